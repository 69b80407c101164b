"""Two-sided zero-sum Markov games: an MDP in which some choices are the minimiser's.

Each solver tries modified policy iteration, which is quick, and goes on by strategy iteration if that cannot
certify its own answer.
"""

import itertools
from functools import partial

import numpy as np

from fasp_envs.solvers.dynamic_programming import (
    SWEEPS_UP_TO,
    Improvement,
    greedy_improvement,
    modified_policy_iteration,
)
from fasp_envs.solvers.mdp import MDP, MDPSolution
from fasp_envs.solvers.stage_games import StageGames
from fasp_envs.solvers.strategy_iteration import Side, strategy_iteration
from fasp_envs.util.types import Array

STAGES = 1 - 0.1 ** np.arange(2, 12)


def _by_stages(mdp: MDP, discount: float, improve: Improvement) -> tuple[MDPSolution, bool]:
    """Near a discount of 1, values that overshoot come back very slowly. So each lower discount starts the next."""
    start = None
    if SWEEPS_UP_TO < discount < 1:
        for lower in STAGES[2 * (1 - discount) < 1 - STAGES].tolist():
            start = modified_policy_iteration(mdp, lower, improve, start)[0].values
    return modified_policy_iteration(mdp, discount, improve, start)


def solve_in_turns(mdp: MDP, discount: float, signs: Array) -> MDPSolution:
    """The equilibrium where one side moves at a time. `signs` has 1 or -1 for the mover of each group."""
    found, is_certified = _by_stages(mdp, discount, greedy_improvement(mdp, signs))
    if is_certified:
        return found
    sides, strategies, sizes = [], [], np.diff(mdp.groups)
    for sign in (1, -1):
        own = np.repeat(signs == sign, sizes)
        # The other side keeps its groups, and all of this side's become one more.
        replies, groups = np.where(own, (~own).sum(), np.cumsum(~own) - 1), np.cumsum([0, *sizes[signs != sign], 1])
        sides.append(Side(sign, replies, groups, partial(_improve_turns, mdp, own)))
        strategies.append(np.where(own, found.policy, 1.0))
    return strategy_iteration(mdp, discount, sides, strategies)[0]


def _improve_turns(mdp: MDP, own: Array, strategy: Array, advantage: Array, noise: Array) -> Array:
    advantage, noise, better = advantage.reshape(strategy.shape), noise.reshape(strategy.shape), strategy.copy()
    for first, last in itertools.pairwise(mdp.groups):
        if own[first]:
            sure, bar = (advantage - noise)[:, first:last], (strategy * (advantage + noise))[:, first:last].sum(1)
            gains = sure.max(1) > bar
            better[gains, first:last] = np.arange(last - first) == sure[gains].argmax(1)[:, None]
    return better


def solve_simultaneous(mdp: MDP, discount: float, layout: Array) -> tuple[MDPSolution, tuple[Array, Array]]:
    """Shapley's equilibrium, for an MDP with one decision point in each state.

    `layout` is (rows, columns): the MDP's action for each pair of the maximiser's and the minimiser's. Returns the
    solution, and the two sides' strategies as (S, rows) and (S, columns).
    """
    stage = StageGames(layout, len(mdp.initial), mdp.unit)
    found, is_certified = _by_stages(mdp, discount, stage.solve)
    if is_certified:
        return found, (stage.rows, stage.columns)
    rows, columns = np.divmod(np.argsort(layout.ravel()), layout.shape[1])
    sides = [
        Side(1, columns, np.array([0, layout.shape[1]]), partial(_improve_mixed, layout, rows, mdp.unit)),
        Side(-1, rows, np.array([0, len(layout)]), partial(_improve_mixed, layout.T.copy(), columns, mdp.unit)),
    ]
    found, (first, second) = strategy_iteration(mdp, discount, sides, [stage.rows[:, rows], stage.columns[:, columns]])
    return found, (first[:, layout[:, 0]], second[:, layout[0]])


def _improve_mixed(layout: Array, parts: Array, unit: float, strategy: Array, advantage: Array, noise: Array) -> Array:
    """The maximin strategy of each state's advantages, where it surely guarantees more than the present one's 0."""
    stage = StageGames(layout, len(strategy), unit)
    stage.solve(advantage, np.empty(len(strategy)), np.empty(strategy.size))
    guaranteed = np.einsum("sr,src->sc", stage.rows, (advantage - noise).reshape(strategy.shape)[:, layout]).min(1)
    return np.where(guaranteed[:, None] > 0, stage.rows[:, parts], strategy)
