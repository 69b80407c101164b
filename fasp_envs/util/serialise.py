"""Options and arrays as data that a file can record."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np


def to_json(value: Any) -> Any:
    """An option as JSON data that compares equal after a round trip through a file."""
    if isinstance(value, np.ndarray | np.generic):
        return to_json(value.tolist()) if value.size <= 1000 else digest(value)
    if isinstance(value, Mapping):
        return {str(key): to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    return f"<{value.__qualname__}>" if hasattr(value, "__qualname__") else repr(value)


def digest(*arrays: Any) -> str:
    """A checksum of some arrays' bytes, as 16 hexadecimal digits."""
    hashed = hashlib.sha256()
    for array in arrays:
        hashed.update(np.ascontiguousarray(array).data)
    return hashed.hexdigest()[:16]
