"""Two-sided zero-sum Markov games: an MDP in which some choices are the minimiser's."""

from fractions import Fraction
from typing import Any

import numpy as np

from fasp_envs.jit.decorators import inline, kernel
from fasp_envs.solvers.dynamic_programming import Improvement, greedy_improvement, modified_policy_iteration
from fasp_envs.solvers.matrix_games import Workspace, minimax, workspace
from fasp_envs.solvers.mdp import MDP, MDPSolution
from fasp_envs.util.types import Array

ACCEPTED_GAP = 1e-12  # of a matrix game, relative to the largest value


@inline
def _play_matrix(layout: Array, work: Workspace, q: Array, state: int, out: Any) -> None:
    values, policy, gaps, rows, columns = out
    height, width = layout.shape
    for row in range(height):
        for column in range(width):
            work.payoffs[row, column] = q[np.uint64(layout[row, column])]
    floor, ceiling = minimax(work)
    values[state], gaps[state] = (floor + ceiling) / 2, ceiling - floor
    for row in range(height):
        rows[state, row] = work.rows[row]
        for column in range(width):
            policy[np.uint64(state * layout.size + layout[row, column])] = work.rows[row] * work.columns[column]
    for column in range(width):
        columns[state, column] = work.columns[column]


@kernel
def _play_matrices(layout: Array, work: Workspace, q: Array, out: Any) -> None:
    for state in range(len(q)):
        _play_matrix(layout, work, q[state], state, out)


def _minimax_improvement(layout: Array, strategies: tuple[Array, Array]) -> Improvement:
    """Each state is a matrix game whose cells are these actions. Both sides' strategies are written too."""
    work, exact = (workspace(len(layout), layout.shape[1], exact) for exact in (False, True))
    gaps = np.zeros(len(strategies[0]))

    def improve(q: Array, values: Array, policy: Array) -> float:
        matrices, out = q.reshape(len(values), -1), (values, policy, gaps, *strategies)
        _play_matrices(layout, work, matrices, out)
        astray = ~(gaps <= ACCEPTED_GAP * abs(q).max())  # where rounding misled the simplex
        for state in np.flatnonzero(astray).tolist():
            _play_matrix(layout, exact, np.array(list(map(Fraction, matrices[state]))), state, out)
        return float(gaps.max())

    return improve


def solve_in_turns(mdp: MDP, discount: float, signs: Array) -> MDPSolution:
    """The equilibrium where one side moves at a time. `signs` has 1 or -1 for the mover of each group."""
    return modified_policy_iteration(mdp, discount, greedy_improvement(mdp, signs))


def solve_simultaneous(mdp: MDP, discount: float, layout: Array) -> tuple[MDPSolution, tuple[Array, Array]]:
    """Shapley's equilibrium, for an MDP with one decision point in each state.

    `layout` is (rows, columns): the MDP's action for each pair of the maximiser's and the minimiser's. Returns the
    solution, and the two sides' strategies as (S, rows) and (S, columns).
    """
    size, (rows, columns) = len(mdp.initial), layout.shape
    strategies = np.empty((size, rows)), np.empty((size, columns))
    return modified_policy_iteration(mdp, discount, _minimax_improvement(layout, strategies)), strategies
