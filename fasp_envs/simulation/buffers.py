"""Memory for the arrays that every step goes through."""

import math
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from fasp_envs.util.types import Array

SMALLEST, ALIGNMENT, PAGE = 100_000, 64, 4096  # bytes
MOST_KEPT = 5


def staggered(arrays: Sequence[Array]) -> list[Array]:
    """Copies that begin at different places in their pages. A processor confuses addresses that differ by a page."""
    copies = []
    for number, array in enumerate(arrays, 1):
        copies.append(_memory(array.nbytes, number * 9 * ALIGNMENT % PAGE, PAGE).view(array.dtype).reshape(array.shape))
        copies[-1][:] = array
    return copies


def _memory(size: int, offset: int, period: int) -> Array:
    memory = np.empty(size + period, np.uint8)
    return memory[(offset - memory.ctypes.data) % period :][:size]


class Recycler:
    """Makes blank arrays of one shape, in the memory of any that nothing refers to any more.

    The system would clear new pages for each large array.
    """

    def __init__(self, shape: tuple[int, ...], dtype: Any) -> None:
        self.shape, self.dtype = shape, np.dtype(dtype)
        self._size = math.prod(shape) * self.dtype.itemsize
        self._blocks: list[list[Any]] = []  # memory, and a weak reference to the array that was last made in it

    def __reduce__(self) -> tuple[Any, ...]:
        return Recycler, (self.shape, self.dtype)

    def __call__(self) -> Array:
        if self._size < SMALLEST:
            return np.empty(self.shape, self.dtype)
        for block in self._blocks:
            if block[1]() is None:
                return self._lend(block)
        if len(self._blocks) == MOST_KEPT:
            del self._blocks[0]
        self._blocks.append([_memory(self._size, 0, ALIGNMENT).data, None])
        return self._lend(self._blocks[-1])

    def _lend(self, block: list[Any]) -> Array:
        """Every view of the result keeps `flat` alive, because its own base is no array."""
        block[1] = weakref.ref(flat := np.frombuffer(block[0], self.dtype))
        return flat.reshape(self.shape)
