"""Writing files whole or not at all."""

import os
import shutil
import uuid
from pathlib import Path

from fasp_envs.util.types import FilePath


def write_atomically(path: FilePath, content: bytes) -> None:
    """Readers see the old file or the new one, never a part. A link is followed, and stays a link."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise (IsADirectoryError if target.is_dir() else OSError)(f"{path} is not a regular file")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
