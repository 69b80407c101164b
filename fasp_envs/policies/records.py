"""One policy's entry in a policy file."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Policy
from fasp_envs.util.types import Array


class Record(NamedTuple):
    fields: Mapping[str, Any]  # what `Policy.to_record` returned
    arrays: Mapping[str, Array]  # all of the file's, by name
    read: Callable[[Record, GameSpec, tuple[int, ...]], Policy]  # for a record of any kind

    def array(self, name: str) -> Array:
        return self.arrays[self.fields[name]]
