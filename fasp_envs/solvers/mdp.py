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

    @property
    def action_count(self) -> int:
        return int(self.groups[-1])

    def point_states(self) -> Array:
        """(P,) each decision point's state."""
        return np.repeat(np.arange(len(self.initial)), np.diff(self.first_points))

    def under(self, policy: Array) -> tuple[Sparse, Array]:
        """The (S, S) chain and the (S,) rewards under a policy, which is a (P * A,) probability for each row."""
        indptr, shape = self.first_points * self.action_count, (len(self.initial), len(self.rewards))
        mixing = sparse.csr_array((policy, np.arange(len(policy)), indptr), shape=shape)
        return mixing @ self.matrix, mixing @ self.rewards


class MDPSolution(NamedTuple):
    values: Array  # (S,)
    policy: Array  # (P, A): the probability of each action within its group
    residual: float  # the largest Bellman error
