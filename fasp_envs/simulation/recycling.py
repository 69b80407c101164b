"""Large arrays that are given to the caller at every step. The system would clear new pages for each."""

import math
import weakref
from typing import Any

import numpy as np

from fasp_envs.util.types import Array

SMALLEST, MOST_KEPT, ALIGNMENT = 100_000, 5, 64  # bytes, blocks, bytes


class Recycler:
    """Makes blank arrays of one shape, in the memory of any that nothing refers to any more."""

    def __init__(self, shape: tuple[int, ...], dtype: Any) -> None:
        self.shape, self.dtype = shape, np.dtype(dtype)
        self._size = math.prod(shape) * self.dtype.itemsize
        self._blocks: list[list[Any]] = []  # memory, and a weak reference to the array that was last made in it

    def __reduce__(self) -> tuple[Any, ...]:
        return Recycler, (self.shape, self.dtype)

    def __call__(self) -> Array:
        if self._size >= SMALLEST:
            for block in self._blocks:
                if block[1]() is None:
                    return self._lend(block)
            if len(self._blocks) == MOST_KEPT:
                del self._blocks[0]
            memory = np.empty(self._size + ALIGNMENT, np.uint8)
            self._blocks.append([memory[-memory.ctypes.data % ALIGNMENT :][: self._size].data, None])
            return self._lend(self._blocks[-1])
        return np.empty(self.shape, self.dtype)

    def _lend(self, block: list[Any]) -> Array:
        """Every view of the result keeps `flat` alive, because its own base is no array."""
        block[1] = weakref.ref(flat := np.frombuffer(block[0], self.dtype))
        return flat.reshape(self.shape)
