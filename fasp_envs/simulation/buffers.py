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
        memory = np.empty(array.nbytes + PAGE, np.uint8)
        start = (number * 9 * ALIGNMENT - memory.ctypes.data) % PAGE
        copies.append(memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape))
        copies[-1][:] = array
    return copies


class Recycler:
    """Makes blank arrays of one shape, in the memory of any that nothing refers to any more.

    The system would clear new pages for each large array.
    """

    def __init__(self, shape: tuple[int, ...], dtype: Any) -> None:
        self.shape, self.dtype = shape, np.dtype(dtype)
        self._size = math.prod(shape) * self.dtype.itemsize
        self._blocks: list[list[Any]] = []  # memory, an offset, and a weak reference to the last array made there

    def __reduce__(self) -> tuple[Any, ...]:
        return Recycler, (self.shape, self.dtype)

    def __call__(self) -> Array:
        if self._size < SMALLEST:
            return np.empty(self.shape, self.dtype)
        for block in self._blocks:
            if block[2]() is None:
                break
        else:
            memory = bytearray(self._size + ALIGNMENT)  # no array, so that views keep the one made here alive
            block = [memory, -np.frombuffer(memory, np.uint8).ctypes.data % ALIGNMENT, None]
            self._blocks = [*self._blocks[1 - MOST_KEPT :], block]
        block[2] = weakref.ref(array := np.ndarray(self.shape, self.dtype, block[0], block[1]))
        return array
