"""Opening what users name on the command line."""

import importlib.util
import pkgutil
import runpy
from functools import cache
from pathlib import Path
from typing import Any

from fasp_envs.toolkit.basics import is_sb3_archive


def open_policy(name: str, trust: bool) -> Any:
    """A name or a policy file stays as it is. An SB3 archive can run code, so it is opened only on trust."""
    if trust and is_sb3_archive(name):
        from fasp_agents.sb3 import load_archive

        return load_archive(name)
    return name


def load_object(location: str) -> Any:
    """`file.py:name` or `module:name`."""
    place, _, name = location.rpartition(":")
    try:
        return _run_file(place, source_of(location))[name] if place.endswith(".py") else pkgutil.resolve_name(location)
    except (KeyError, AttributeError) as error:
        raise ValueError(f"{location} cannot be loaded: {error!r}") from error


def source_of(location: str) -> bytes:
    place = location.rpartition(":")[0]
    if not place:
        raise ValueError(f"give file.py:name or module:name, not {location!r}")
    spec = None if place.endswith(".py") else importlib.util.find_spec(place)
    return Path(spec.origin if spec and spec.origin else place).read_bytes()


@cache
def _run_file(path: str, content: bytes) -> dict[str, Any]:
    return runpy.run_path(path)
