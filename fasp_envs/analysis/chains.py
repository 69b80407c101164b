"""Markov chains: discounted, finite-horizon, undiscounted and long-run sums."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from fasp_envs.model.compiled import kernel
from fasp_envs.model.errors import ConvergenceError, DivergenceError
from fasp_envs.model.options import check_annotation, number, whole
from fasp_envs.model.types import Array, Sparse

PRECISION = 1e-13  # relative to the largest value that the rewards allow
SWEEP_DISCOUNT = 0.99  # above this, sweeps are too slow to trust
DIRECT_STATES = 1500  # above this, factorising a well-connected chain takes far longer than iterating


@kernel
def sweep(
    starts: Array,
    columns: Array,
    shares: Array,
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
            for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                total += shares[entry] * x[np.uint32(columns[entry])]
            spare[row] = source[row] + discount * total
            low, high = min(low, spare[row] - x[row]), max(high, spare[row] - x[row])
        x, spare = spare, x
        if count % 2 and high - low <= goal:
            break
    return low, high


def _sweep_until(matrix: Sparse, source: Array, discount: float, x: Array, goal: float) -> float:
    """Returns the middle of the last changes."""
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


class Slope(NamedTuple):
    """One term of the derivative by a move's probability: `visits * (paid * reward + transitions @ later)`."""

    visits: Array
    paid: float
    later: Array


@dataclass(frozen=True)
class Criterion:
    """How rewards over time become one number."""

    discount: float
    horizon: int | None = None
    average: bool = False
    precision: float = PRECISION

    @classmethod
    def of(
        cls, default: float, discount: float | None, horizon: int | None = None, average: bool = False
    ) -> "Criterion":
        check_annotation("average", average, bool)
        if average and discount is not None:
            raise ValueError("a long-run average takes no discount")
        chosen = 1.0 if average else number("discount", default if discount is None else discount, 0, 1)
        return cls(chosen, None if horizon is None else whole("horizon", horizon, int(average)), average)

    @property
    def is_endless(self) -> bool:
        """Whether the sum may diverge."""
        return self.discount == 1 and self.horizon is None and not self.average

    @property
    def step_weight(self) -> float:
        return 1 / self.horizon if self.average and self.horizon else 1.0


class Chain:
    def __init__(self, matrix: Sparse, initial: Array, criterion: Criterion) -> None:
        self.matrix, self.initial, self.criterion = matrix, initial, criterion

    @cached_property
    def backward(self) -> Sparse:
        return self.matrix.T.tocsr()

    @cached_property
    def visits(self) -> Array:
        """The weight of each state's reward. An endless sum leaves out the states that recur for ever."""
        discount = self.criterion.discount
        if self.criterion.horizon is not None:
            return sum(self._step_by_step(), np.zeros(len(self.initial)))
        if self.criterion.average:
            return self._long_run
        if discount == 1:
            return self._passing_visits
        if discount > SWEEP_DISCOUNT:
            return solve_linear(discount * self.backward, self.initial)
        x = self.initial / (1 - discount)  # the right total, which every sweep keeps
        _sweep_until(self.backward, np.array(self.initial), discount, x, self.criterion.precision / len(x))
        return x

    def values(self, rewards: Array) -> Array:
        """The discounted or endless sum from each state."""
        discount = self.criterion.discount
        if discount == 1:
            self.require_finite(rewards)
            return self._before_recurring(rewards)
        if discount > SWEEP_DISCOUNT:
            return solve_linear(discount * self.matrix, rewards)
        x = np.zeros(len(rewards))
        change = _sweep_until(self.matrix, rewards, discount, x, self.criterion.precision * abs(rewards).max())
        return x + change * discount / (1 - discount)  # MacQueen's extrapolation

    def require_finite(self, rewards: Array) -> None:
        if (
            self.criterion.is_endless
            and (abs(rewards[self._recurring & self._reached]) > 1e-14 * abs(rewards).max()).any()
        ):
            raise DivergenceError(
                "the undiscounted sum diverges, since play can go on for ever and keeps paying; "
                "give a discount below 1, a horizon, or average=True"
            )

    def slopes(self, rewards: Array) -> list[Slope]:
        discount = self.criterion.discount
        if self.criterion.horizon is not None:
            terms, later = [], np.zeros(len(rewards))
            for visits in reversed(list(self._step_by_step())):
                terms.append(Slope(visits, 1, discount * later))
                later = rewards + discount * (self.matrix @ later)
            return terms
        if not self.criterion.average:
            return [Slope(self.visits, 1, discount * self.values(rewards))]
        gain = np.bincount(self._classes, self._stationary * rewards)[self._classes] * self._recurring
        bias = self._restricted(self.matrix, self._recurring & ~self._roots, rewards - gain)
        return [
            Slope(self.visits, 1, bias),
            Slope(self._passing_visits, 0, gain + self._before_recurring(self.matrix @ gain)),
        ]

    def _step_by_step(self) -> Iterator[Array]:
        present = self.initial * self.criterion.step_weight
        for _ in range(self.criterion.horizon or 0):
            yield present
            present = self.criterion.discount * (self.backward @ present)

    # The chain's structure, which undiscounted sums depend on

    @cached_property
    def _classes(self) -> Array:
        return np.asarray(csgraph.connected_components(self.matrix, connection="strong")[1])

    @cached_property
    def _recurring(self) -> Array:
        sources = np.repeat(self._classes, np.diff(self.matrix.indptr))
        return ~np.isin(self._classes, sources[sources != self._classes[self.matrix.indices]])

    @cached_property
    def _reached(self) -> Array:
        return reached_from(self.matrix, self.initial)

    @staticmethod
    def _restricted(matrix: Sparse, states: Array, source: Array) -> Array:
        x = np.zeros(len(source))
        x[states] = solve_linear(matrix[states][:, states], source[states])
        return x

    def _before_recurring(self, rewards: Array) -> Array:
        return self._restricted(self.matrix, ~self._recurring, rewards)

    @cached_property
    def _passing_visits(self) -> Array:
        return self._restricted(self.backward, ~self._recurring, self.initial)

    @cached_property
    def _roots(self) -> Array:
        """One state of each recurrent class; a much visited one, to keep the systems well conditioned."""
        mass = self._recurring.astype(float)
        for _ in range(50):
            mass = (mass + self.backward @ mass) / 2
        order = np.lexsort((-mass, self._classes))
        roots = np.zeros(len(mass), bool)
        roots[order[np.unique(self._classes[order], return_index=True)[1]]] = True
        return np.asarray(roots & self._recurring)

    @cached_property
    def _stationary(self) -> Array:
        """Within each class, from the visits between two returns to its root. This holds for any period."""
        between = self._roots + self._restricted(
            self.backward, self._recurring & ~self._roots, self.backward @ self._roots
        )
        return np.asarray(between / np.where(self._recurring, np.bincount(self._classes, between)[self._classes], 1))

    @cached_property
    def _long_run(self) -> Array:
        entering = (self.initial + self.backward @ self._passing_visits) * self._recurring
        return np.asarray(self._stationary * np.bincount(self._classes, entering)[self._classes])


def reached_from(matrix: Sparse, initial: Array) -> Array:
    distances = csgraph.dijkstra(matrix, indices=np.flatnonzero(initial), unweighted=True, min_only=True)
    return np.asarray(np.isfinite(distances))
