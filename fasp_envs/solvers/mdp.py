"""A Markov decision process whose deciders may see a signal before they act."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from fasp_envs.util.types import Array, Sparse


class MDP(NamedTuple):
    """Sparse arrays over S states, P decision points and A actions.

    A *decision point* is a state together with what the deciders observe in it. Its A actions fall into one group
    for each possible mover. A state's value is the sum, over its points and their groups, of the best action's
    reward and future: rows are already weighted by the probability of the point and of the mover.
    """

    matrix: Sparse  # (P * A, S)
    rewards: Array  # (P * A,)
    first_points: Array  # (S + 1,) where each state's decision points begin
    groups: Array  # each group's first action, then A
    observations: Array  # (P, deciders)
    initial: Array  # (S,)
    terminal: Array  # (S,)
    unit: float = 0.0  # the smallest reward that the game pays
    stand_ins: Array | None = None  # (P, A) itself for a legal action, and for a masked one the action whose row it has

    @property
    def action_count(self) -> int:
        return int(self.groups[-1])

    def point_states(self) -> Array:
        """(P,) each decision point's state."""
        return np.repeat(np.arange(len(self.initial)), np.diff(self.first_points))

    def arrays(self) -> tuple[Array, Array, Array, Array]:
        """The matrix's indptr, indices and data, and the rewards, for kernels."""
        return self.matrix.indptr, self.matrix.indices, self.matrix.data, self.rewards

    def by_state(self, numbers: Array) -> Array:
        """(S,) sums of a (P * A,) number for each row."""
        return np.add.reduceat(numbers, self.first_points[:-1] * self.action_count)

    def start_value(self, values: Array) -> float:
        """From (S,) values, which may be NaN where play never starts."""
        starts = np.flatnonzero(self.initial)
        return float(self.initial[starts] @ values[starts])

    def floor(self, values: Array) -> float:
        """What an error is held to in a state where play pays next to nothing."""
        return min(self.unit, float(np.nanmax(abs(values))))

    def legal(self, policy: Array) -> Array:
        """The same (P, A) policy, with no weight on masked actions."""
        if self.stand_ins is None:
            return policy
        cells = self.stand_ins + np.arange(len(policy))[:, None] * self.action_count
        return np.bincount(cells.ravel(), policy.ravel(), policy.size).reshape(policy.shape)

    def under(self, policy: Array) -> tuple[Sparse, Array]:
        """The (S, S) chain and the (S,) rewards under a policy, which is a (P * A,) probability for each row."""
        indptr, shape = self.first_points * self.action_count, (len(self.initial), len(self.rewards))
        mixing = sparse.csr_array((policy, np.arange(len(policy)), indptr), shape=shape)
        return mixing @ self.matrix, mixing @ self.rewards


class MDPSolution(NamedTuple):
    values: Array  # (S,)
    sizes: Array  # (S,) at most the value of the absolute rewards; each error is small beside it
    policy: Array  # (P, A): the probability of each action within its group
    residual: float  # the largest Bellman error
