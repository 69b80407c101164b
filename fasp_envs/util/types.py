"""Type names shared by the whole package."""

import os
from collections.abc import Callable
from functools import cached_property
from typing import Any, cast

from numpy.typing import NDArray

type Array = NDArray[Any]
type Label = Any  # a state, an action or an observation as an ordinary hashable value
type Sparse = Any  # a scipy.sparse.csr_array
type FilePath = str | os.PathLike[str]


def lazy[Value](method: Callable[[Any], Value]) -> Value:
    """A cached property that may stand in for a base class's plain attribute."""
    return cast(Value, cached_property(method))
