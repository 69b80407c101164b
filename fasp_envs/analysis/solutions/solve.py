"""`solve`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fasp_envs.analysis.method import run_first
from fasp_envs.analysis.solutions.continuous import GRID
from fasp_envs.analysis.solutions.problem import Solution, SolutionProblem
from fasp_envs.analysis.solutions.team import POLICY_ITERATION
from fasp_envs.analysis.solutions.zero_sum import MINIMAX_IN_TURNS, SHAPLEY_ITERATION
from fasp_envs.catalogue import spec_of
from fasp_envs.model.arrays import repeated_game
from fasp_envs.model.game import GameLike
from fasp_envs.model.spec import GameSpec
from fasp_envs.util.types import Array

METHODS = (GRID, POLICY_ITERATION, MINIMAX_IN_TURNS, SHAPLEY_ITERATION)


def solve(game: GameLike | Array | Sequence[Sequence[float]]) -> Solution:
    """The minimax equilibrium of two zero-sum or constant-sum sides, or the optimum of one shared reward.

    The game must be fully observed, and the answer is certified in every state.
    It solves V(s) = max_x min_y Σ_a,b x(a) y(b) [r(s, a, b) + discount Σ_s' T(s' | s, a, b) V(s')]. With one
    shared reward there is no minimiser.

    Args:
        game: a game, an id or a model file. A (rows, columns) matrix stands for a one-shot game in which the row
            player gets the entry and the column player pays it; each policy is then one vector.

    Returns:
        A `Solution`, with `.policies` and `.values` by agent.

    Raises:
        ValueError: the game is not fully observed, or its rewards are neither shared nor zero-sum.
        TooLargeError: its tables do not fit.
        ConvergenceError, DivergenceError: the solver stopped short, or an undiscounted sum has no finite value.

    Example:
        >>> solution = fasp.solve([[2, -1], [-1, 1]])
        >>> round(solution.values["player_0"], 9), solution.policies["player_0"]
        (0.2, array([0.4, 0.6]))
    """
    if isinstance(game, str) or not isinstance(game, np.ndarray | Sequence):
        return solve_spec(spec_of(game))
    if np.ndim(game) != 2:
        raise ValueError(f"a payoff matrix has two axes, not shape {np.shape(game)}")
    solution = solve_spec(spec_of(repeated_game(game, -np.asarray(game, float), discount=0)))
    return replace(solution, policies={agent: table[0] for agent, table in solution.policies.items()})


def solve_spec(spec: GameSpec, any_action: bool = False) -> Solution:
    solution = run_first(METHODS, SolutionProblem(spec, any_action))
    return replace(
        solution, policies=dict(solution.policies), values=dict(solution.values)
    )  # a method may keep its own
