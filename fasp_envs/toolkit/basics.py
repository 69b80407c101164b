"""Types, argument checks, figures and files."""

from fasp_envs.util.archives import (
    DAMAGE_ERRORS,
    UNREADABLE,
    is_sb3_archive,
    package_versions,
    read_archive,
    write_archive,
)
from fasp_envs.util.checks import check_choice, check_integer, check_number
from fasp_envs.util.display import description
from fasp_envs.util.figures import brief, fixed
from fasp_envs.util.files import write_atomically
from fasp_envs.util.generators import Generators
from fasp_envs.util.progress import progress
from fasp_envs.util.serialise import to_json
from fasp_envs.util.signatures import signature_of
from fasp_envs.util.types import Array, FilePath, Label, Sparse
