"""Listing the items that have a flag, without a branch for each."""

import numpy as np

from fasp_envs.jit.decorators import inline
from fasp_envs.jit.intrinsics import lowest_bit
from fasp_envs.util.types import Array


@inline
def keep_flagged(queue: Array, flags: Array, out: Array) -> int:
    """Write those of `queue` whose flag is 1 to `out`, which may be `queue` itself. Returns how many there are.

    Flags are gathered in a word first. Were each to move the place of the next write, every later read would wait.
    """
    count = 0
    for first in range(0, len(queue), 64):
        word = np.uint64(0)
        for bit in range(min(64, len(queue) - first)):
            word |= np.uint64(flags[np.uint64(first + bit)]) << np.uint64(bit)
        while word:
            out[np.uint64(count)] = queue[np.uint64(first) + lowest_bit(word)]
            count, word = count + 1, word & (word - np.uint64(1))
    return count
