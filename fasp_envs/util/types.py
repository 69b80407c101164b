"""Type names shared by the whole package."""

import os
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeAlias, TypeVar, cast

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Label: TypeAlias = Any  # a state, an action or an observation as an ordinary hashable value
Sparse: TypeAlias = Any  # a scipy.sparse.csr_array
FilePath: TypeAlias = str | os.PathLike[str]

Value = TypeVar("Value")


def lazy(method: Callable[[Any], Value]) -> Value:
    """A cached property that may stand in for a base class's plain attribute."""
    return cast(Value, cached_property(method))
