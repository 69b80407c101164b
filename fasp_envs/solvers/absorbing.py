"""Sums over an absorbing chain, with every component right relative to its own size.

The system is (I - Q) x = source. Its diagonal is never formed as 1 - Q[s, s], which loses a small chance of
leaving to rounding. It is the sum of the chances of going elsewhere.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lu_solve
from scipy.sparse import linalg

from fasp_envs.jit.decorators import kernel
from fasp_envs.util.errors import ConvergenceError
from fasp_envs.util.types import Array, Sparse

SMALL_STATES = 200  # up to here, dense elimination is also the quickest
DIRECT_STATES = 1500  # above this, factorising a well-connected chain takes far longer than iterating
DENSE_STATES = 5000  # above this, dense elimination is no longer a last resort
SETTLED, NEGLIGIBLE = 1e-11, 1e-28  # a correction this small beside its component, or the largest, ends refinement


@kernel
def _eliminate(matrix: Array, leak: Array) -> None:
    """Grassmann, Taksar and Heyman's elimination, which never subtracts. It leaves the negated LU factors."""
    for state in range(len(leak)):
        onward, pivot = matrix[state, state + 1 :], leak[state]
        for probability in onward:
            pivot += probability
        matrix[state, state] = -pivot
        for row in range(state + 1, len(leak)):
            if matrix[row, state]:
                factor = matrix[row, state] = matrix[row, state] / pivot
                leak[row] += factor * leak[state]
                own = matrix[row, state + 1 :]
                for column in range(len(own)):
                    own[column] += factor * onward[column]


class AbsorbingChain:
    """Solves x = source + Q x, or the same with Q transposed.

    Args:
        matrix: Q, sparse (S, S), with any discount in it.
        leak: (S,) each state's probability of leaving the chain, which is 1 less the sum of its row.
    """

    def __init__(self, matrix: Sparse, leak: Array) -> None:
        self.matrix, self.leak = matrix, leak

    def solve(self, source: Array, transposed: bool = False) -> tuple[Array, Array]:
        """The (S,) solution, and that for the source's absolute value, beside which its error is small."""
        gains, losses = (self._solve(np.maximum(sign * source, 0.0), transposed) for sign in (1, -1))
        return gains - losses, gains + losses

    def _solve(self, source: Array, transposed: bool) -> Array:
        size, x = len(source), None
        if not source.any():
            return np.zeros(size)
        with np.errstate(all="ignore"):
            if size > DIRECT_STATES and "_sparse_factors" not in vars(self):
                x = self._refined(self._iterate, source, transposed)
            if x is None and size > SMALL_STATES and "_dense_factors" not in vars(self):
                x = self._refined(self._substitute, source, transposed)
            if x is None and size <= DENSE_STATES:
                x = lu_solve((self._dense_factors, np.arange(size)), source, int(transposed), check_finite=False)
        if x is None or not np.isfinite(x).all():
            raise ConvergenceError("play comes too close to never ending to be summed; try a smaller discount")
        return x

    @cached_property
    def _dense_factors(self) -> Array:
        matrix = self.matrix.toarray(order="C")
        _eliminate(matrix, self.leak.astype(float))
        return np.asfortranarray(-matrix)

    @cached_property
    def _systems(self) -> tuple[Sparse, Sparse]:
        """I - Q, in the widest floats that the machine has, and in ordinary ones."""
        onward = (self.matrix - sparse.diags_array(self.matrix.diagonal())).astype(np.longdouble)
        system = (sparse.diags_array(self.leak + onward.sum(axis=1)) - onward).tocsr()
        return system, system.astype(float)

    @cached_property
    def _sparse_factors(self) -> Any:
        try:
            return linalg.splu(self._systems[1].tocsc(), diag_pivot_thresh=0)
        except RuntimeError:  # singular, once rounded
            return None

    def _substitute(self, source: Array, transposed: bool) -> Array | None:
        return self._sparse_factors and self._sparse_factors.solve(source, "T" if transposed else "N")  # type: ignore[no-any-return]

    def _iterate(self, source: Array, transposed: bool) -> Array | None:
        system, scale = self._systems[1], abs(source).max() or 1
        # A small chain that needs more rounds is poorly connected, and so factorises quickly.
        rounds = min(3 * len(source) // DIRECT_STATES, 30)  # never 0, which lgmres reports as success
        x, failed = linalg.lgmres(system.T if transposed else system, source / scale, rtol=1e-10, maxiter=rounds)
        return None if failed else np.asarray(x * scale)

    def _refined(self, solver: Callable[[Array, bool], Array | None], source: Array, transposed: bool) -> Array | None:
        """Correct a rough solver by its residuals. The size of the last correction is the check on the answer."""
        system, x = self._systems[0].T if transposed else self._systems[0], np.zeros(len(source), np.longdouble)
        for _ in range(6):
            if (correction := solver((source - system @ x).astype(float), transposed)) is None:
                break
            x += correction
            if (abs(correction) <= SETTLED * x + NEGLIGIBLE * x.max()).all():
                return x.astype(float)
        return None
