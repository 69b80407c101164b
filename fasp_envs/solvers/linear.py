"""Sparse systems x = source + discount * P x, by sweeps or by factorising."""

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from fasp_envs.jit.decorators import kernel
from fasp_envs.util.errors import ConvergenceError
from fasp_envs.util.types import Array, Sparse

DIRECT_STATES = 1500  # above this, factorising a well-connected chain takes far longer than iterating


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
            total = 0.0
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                total += probabilities[entry] * x[np.uint32(indices[entry])]
            spare[row] = source[row] + discount * total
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


def solve_linear(matrix: Sparse, source: Array) -> Array:
    """x = source + matrix @ x, for a matrix whose powers vanish."""
    if not source.any():
        return np.zeros(len(source))
    system = sparse.eye_array(len(source), format="csr") - matrix

    def is_accurate(x: Array) -> bool:
        return bool(abs(system @ x - source).max() <= 1e-12 * abs(x).max() < np.inf)

    if len(source) > DIRECT_STATES:
        with np.errstate(all="ignore"):
            x = linalg.lgmres(system, source, rtol=1e-14, maxiter=30)[0]
        if is_accurate(x):
            return np.asarray(x)
    try:
        x = linalg.splu(system.tocsc()).solve(source)
    except RuntimeError as error:
        raise ConvergenceError(f"the chain is too close to never ending to be solved: {error}") from error
    if not is_accurate(x):
        raise ConvergenceError("the chain is too close to never ending to be solved")
    return np.asarray(x)
