"""Markov chains: discounted, finite-horizon, undiscounted and long-run sums."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csgraph

from fasp_envs.solvers.absorbing import AbsorbingChain
from fasp_envs.solvers.criterion import Criterion, without_residue
from fasp_envs.solvers.sweeps import sweep_until
from fasp_envs.util.errors import DivergenceError
from fasp_envs.util.types import Array, Sparse

SWEEP_DISCOUNT = 0.99  # above this, sweeps are too slow to trust


class GradientTerm(NamedTuple):
    """One term of the derivative by a move's chance: `visits * (reward_weight * reward + P @ next_values)`."""

    visits: Array  # (states,)
    reward_weight: float  # 1 if the move's own reward counts, else 0
    next_values: Array  # (states,) the value of arriving in each


class Chain:
    """A Markov chain over S states, with the occupancy and the values that a criterion gives it.

    Args:
        matrix: sparse (S, S) transition probabilities, without stored zeros.
        initial: (S,) probabilities.
        criterion: how rewards over time add up.
    """

    def __init__(self, matrix: Sparse, initial: Array, criterion: Criterion) -> None:
        self.matrix, self.initial, self.criterion = matrix, initial, criterion

    @cached_property
    def backward(self) -> Sparse:
        return self.matrix.T.tocsr()

    @cached_property
    def visits(self) -> Array:
        """(S,) the weight of each state's reward. An endless sum leaves out the states that recur for ever."""
        discount = self.criterion.discount
        if self.criterion.horizon is not None:
            return sum(self._step_by_step(), np.zeros(len(self.initial)))
        if self.criterion.average:
            return self._long_run
        if not self.is_swept:
            return self.precise_visits
        x = self.initial / (1 - discount)  # the right total, which every sweep keeps
        sweep_until(self.backward, np.array(self.initial), discount, x, self.criterion.precision / len(x))
        return x

    @property
    def is_swept(self) -> bool:
        """Whether `visits` and `values` are right only relative to their largest component."""
        return self.criterion.horizon is None and self.criterion.discount <= SWEEP_DISCOUNT

    @cached_property
    def precise_visits(self) -> Array:
        """(S,) discounted visits, each of which is right relative to its own size."""
        return self._passing.solve(self.initial, transposed=True)[0]

    def values(self, rewards: Array) -> Array:
        """(S,) the discounted or endless sum from each state, of (S,) rewards."""
        discount = self.criterion.discount
        if not self.is_swept:
            return self.precise_values(rewards)[0]
        x = np.zeros(len(rewards))
        change = sweep_until(self.matrix, rewards, discount, x, self.criterion.precision * abs(rewards).max())
        return x + change * discount / (1 - discount)  # MacQueen's extrapolation

    def precise_values(self, rewards: Array) -> tuple[Array, Array]:
        """(S,) values, and those of the absolute rewards, beside which each is right. Recurrent states count 0."""
        return self._passing.solve(rewards)

    def require_finite(self, rewards: Array, sizes: Array) -> None:
        """Raise a DivergenceError if an endless sum of (S,) rewards, whose terms have these sizes, is not finite."""
        if self.criterion.is_endless and without_residue(rewards, sizes)[self._recurrent & self._reached].any():
            raise DivergenceError(
                "the undiscounted sum diverges, since play can go on for ever and keeps paying; "
                "give the game a discount below 1, or give a horizon; fasp.evaluate also takes average=True"
            )

    def gradient_terms(self, rewards: Array) -> list[GradientTerm]:
        """The policy gradient theorem for this criterion and these (S,) rewards, as terms to add up."""
        discount = self.criterion.discount
        if self.criterion.horizon is not None:
            terms, next_values = [], np.zeros(len(rewards))
            for visits in reversed(list(self._step_by_step())):
                terms.append(GradientTerm(visits, 1, discount * next_values))
                next_values = rewards + discount * (self.matrix @ next_values)
            return terms
        if not self.criterion.average:
            return [GradientTerm(self.visits, 1, discount * self.values(rewards))]
        gain = np.bincount(self._classes, self._stationary * rewards)[self._classes] * self._recurrent
        bias = self._between_roots.solve(rewards - gain)[0]
        return [
            GradientTerm(self.visits, 1, bias),
            GradientTerm(self.precise_visits, 0, gain + self.precise_values(self.matrix @ gain)[0]),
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
    def _recurrent(self) -> Array:
        sources = np.repeat(self._classes, np.diff(self.matrix.indptr))
        return ~np.isin(self._classes, sources[sources != self._classes[self.matrix.indices]])

    @cached_property
    def _reached(self) -> Array:
        return reached_from(self.matrix, self.initial)

    @cached_property
    def _passing(self) -> _Part:
        """Where play does not stay for ever, as it never does under a discount."""
        discount = self.criterion.discount
        return _Part(self.matrix, ~self._recurrent if discount == 1 else None, discount)

    @cached_property
    def _between_roots(self) -> _Part:
        return _Part(self.matrix, self._recurrent & ~self._roots)

    @cached_property
    def _roots(self) -> Array:
        """One state of each recurrent class; a much visited one, to keep the systems well conditioned."""
        mass = self._recurrent.astype(float)
        for _ in range(50):
            mass = (mass + self.backward @ mass) / 2
        order = np.lexsort((-mass, self._classes))
        roots = np.zeros(len(mass), bool)
        roots[order[np.unique(self._classes[order], return_index=True)[1]]] = True
        return np.asarray(roots & self._recurrent)

    @cached_property
    def _stationary(self) -> Array:
        """Within each class, from the visits between two returns to its root. This holds for any period."""
        between = self._roots + self._between_roots.solve(self.backward @ self._roots, transposed=True)[0]
        return np.asarray(between / np.where(self._recurrent, np.bincount(self._classes, between)[self._classes], 1))

    @cached_property
    def _long_run(self) -> Array:
        entering = (self.initial + self.backward @ self.precise_visits) * self._recurrent
        return np.asarray(self._stationary * np.bincount(self._classes, entering)[self._classes])


class _Part:
    """The chain within some states, or all, as an absorbing one. Its solutions are 0 elsewhere."""

    def __init__(self, matrix: Sparse, states: Array | None, discount: float = 1.0) -> None:
        self.states: Any = slice(None) if states is None else states
        if states is None:
            self.chain = AbsorbingChain(discount * matrix, np.full(matrix.shape[0], 1 - discount))
        else:
            self.chain = AbsorbingChain(matrix[states][:, states], (matrix @ ~states)[states])

    def solve(self, source: Array, transposed: bool = False) -> tuple[Array, Array]:
        x, sizes = np.zeros((2, len(source)))
        x[self.states], sizes[self.states] = self.chain.solve(source[self.states], transposed)
        return x, sizes


def reached_from(matrix: Sparse, initial: Array) -> Array:
    """(S,) flags: the states to which some path leads from one where `initial` is not 0."""
    distances = csgraph.dijkstra(matrix, indices=np.flatnonzero(initial), unweighted=True, min_only=True)
    return np.asarray(np.isfinite(distances))
