"""Sweeps toward x = source + discount * P x. They are quick, and right relative to the largest component."""

import numpy as np

from fasp_envs.jit.decorators import inline, kernel
from fasp_envs.util.types import Array, Sparse


@inline
def row_product(indptr: Array, indices: Array, probabilities: Array, row: int, x: Array) -> float:
    """A sparse matrix's row times x."""
    total, entry, end = 0.0, np.uint64(indptr[row]), np.uint64(indptr[row + 1])
    while entry != end:  # quicker than `range`, for rows of a few entries
        total += probabilities[entry] * x[np.uint32(indices[entry])]
        entry += np.uint64(1)
    return total


@kernel
def sweep(
    indptr: Array,
    indices: Array,
    probabilities: Array,
    source: Array,
    discount: float,
    x: Array,
    spare: Array,
    goal: float,
    most: int,
) -> tuple[float, float]:
    """Repeat x = source + discount * P x, an even number of times, until the changes differ by at most `goal`.

    Returns the least and the greatest of the last changes.
    """
    low = high = 0.0
    for count in range(2 * ((most + 1) // 2)):
        low, high = np.inf, -np.inf
        for row in range(len(x)):
            spare[row] = source[row] + discount * row_product(indptr, indices, probabilities, row, x)
            low, high = min(low, spare[row] - x[row]), max(high, spare[row] - x[row])
        x, spare = spare, x
        if count % 2 and high - low <= goal:
            break
    return low, high


def sweep_until(matrix: Sparse, source: Array, discount: float, x: Array, goal: float) -> float:
    """Sweep x in place until its changes differ by at most `goal`. Returns the middle of the last changes."""
    spare, batch = np.empty_like(x), max(2, 50_000_000 // max(matrix.nnz, 1))  # short enough for Ctrl-C
    left = 10 + int(50 / (1 - discount))  # by then only rounding is left
    while left > 0:
        low, high = sweep(
            matrix.indptr, matrix.indices, matrix.data, source, discount, x, spare, goal, min(batch, left)
        )
        left -= batch
        if high - low <= goal:
            break
    return (low + high) / 2
