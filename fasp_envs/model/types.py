"""Type names shared by the whole package."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Label: TypeAlias = Any  # a state, an action or an observation as an ordinary hashable value
Sparse: TypeAlias = Any  # a scipy.sparse.csr_array
