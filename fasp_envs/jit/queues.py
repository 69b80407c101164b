"""Work on a queue of environments, without a branch for each."""

import numpy as np

from fasp_envs.jit.decorators import inline
from fasp_envs.jit.intrinsics import copy_items, flag_word, lowest_bit
from fasp_envs.util.types import Array


@inline
def keep_flagged(queue: Array, flags: Array, out: Array) -> int:
    """Write those of `queue` whose flag is 1 to `out`, which may be `queue` itself. Returns how many there are.

    Flags are gathered in a word first. Were each to move the place of the next write, every later read would wait.
    The length of `flags` is a multiple of 64.
    """
    count = 0
    for first in range(0, len(queue), 64):
        word = flag_word(flags, first) & (~np.uint64(0) >> np.uint64(max(first + 64 - len(queue), 0)))
        while word:
            out[np.uint64(count)] = queue[np.uint64(first) + lowest_bit(word)]
            count, word = count + 1, word & (word - np.uint64(1))
    return count


@inline
def copy_chunk(target: Array, source: Array, chunk: Array) -> None:
    """Copy the rows of a queue of consecutive environments."""
    width = source.size // len(source)
    copy_items(target, chunk[0] * width, source, chunk[0] * width, len(chunk) * width)
