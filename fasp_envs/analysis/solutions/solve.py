"""`solve`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fasp_envs.analysis.method import run_first
from fasp_envs.analysis.solutions.continuous import GRID
from fasp_envs.analysis.solutions.partial import BEST_RESPONSE
from fasp_envs.analysis.solutions.problem import Solution, SolutionProblem
from fasp_envs.analysis.solutions.team import POLICY_ITERATION
from fasp_envs.analysis.solutions.tree import (
    LINEAR_PROGRAM,
    REGRET_MINIMISATION,
    is_zero_sum_tree,
    program_payoffs,
)
from fasp_envs.analysis.solutions.zero_sum import MINIMAX_IN_TURNS, SHAPLEY_ITERATION, SHAPLEY_TO_A_HORIZON
from fasp_envs.analysis.structure import is_fully_observed
from fasp_envs.catalogue import spec_of
from fasp_envs.model.game import GameLike
from fasp_envs.model.repeated import repeated_game
from fasp_envs.model.spec import GameSpec
from fasp_envs.model.tree import tree_of
from fasp_envs.solvers.criterion import checked_horizon
from fasp_envs.solvers.effort import DEFAULT_EFFORT, Effort
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.types import Array

METHODS = (
    GRID,
    POLICY_ITERATION,
    MINIMAX_IN_TURNS,
    SHAPLEY_ITERATION,
    SHAPLEY_TO_A_HORIZON,
    BEST_RESPONSE,
    LINEAR_PROGRAM,
    REGRET_MINIMISATION,
)


def solve(
    game: GameLike | Array | Sequence[Sequence[float]],
    *,
    horizon: int | None = None,
    gap: float | None = None,
    seconds: float | None = None,
) -> Solution:
    """The minimax equilibrium of two zero-sum or constant-sum sides, or the optimum of one shared reward.

    In a fully observed game it solves V(s) = max_x min_y Σ_a,b x(a) y(b) [r(s, a, b) + discount Σ_s' T(s' | s, a, b)
    V(s')], and the answer is certified in every state. With one shared reward there is no minimiser.

    Agents who do not see the state may remember all their own observations and actions. One agent, or a team, is
    solved to certified bounds, which often meet. Two rivals are too, if the game always ends. Ctrl-C gives the bounds
    reached so far.

    Args:
        game: a game, an id or a model file. A (rows, columns) matrix stands for a one-shot game in which the row
            player gets the entry and the column player pays it; each policy is then one vector.
        horizon: sum only this many steps.
        gap: go on until the bounds are this close. By default the effort is a fixed amount of work.
        seconds: stop after about this long.

    Returns:
        A `Solution`, with `.policies` and `.values` by agent, and `.lower` and `.upper` on the first agent's value.

    Raises:
        ValueError: the rewards are neither shared nor zero-sum, or rivals do not see the state and may play for ever.
        TooLargeError: its tables do not fit.
        ConvergenceError, DivergenceError: the solver stopped short, or an undiscounted sum has no finite value.

    Example:
        >>> solution = fasp.solve([[2, -1], [-1, 1]])
        >>> round(solution.values["player_0"], 9), solution.policies["player_0"]
        (0.2, array([0.4, 0.6]))
    """
    effort, horizon = Effort.of(gap, seconds), checked_horizon(horizon)
    if isinstance(game, str) or not isinstance(game, np.ndarray | Sequence):
        return solve_spec(spec_of(game), effort=effort, horizon=horizon)
    if np.ndim(game) != 2:
        raise ValueError(f"a payoff matrix has two axes, not shape {np.shape(game)}")
    solution = solve_spec(spec_of(repeated_game(game, -np.asarray(game, float), discount=0)))
    return replace(solution, policies={agent: table[0] for agent, table in solution.policies.items()})


def solve_spec(
    spec: GameSpec, any_action: bool = False, effort: Effort = DEFAULT_EFFORT, horizon: int | None = None
) -> Solution:
    solution = run_first(METHODS, SolutionProblem(spec, any_action, effort, horizon))
    # A method may keep its answer, so the caller gets a copy.
    policies = {agent: own.copy() if isinstance(own, np.ndarray) else own for agent, own in solution.policies.items()}
    return replace(solution, policies=policies, values=dict(solution.values))


def optimal_policies(spec: GameSpec) -> dict[str, Any]:
    """What the name "optimal" stands for. Bounds do not earn it, except on the grid of a continuous game."""
    is_out_of_reach = (
        spec.is_tree_by_design and is_zero_sum_tree(tree_of(spec)) and program_payoffs(tree_of(spec)) is None
    )
    if not is_out_of_reach or is_fully_observed(spec):
        solution = solve_spec(spec)
        if solution.exact or solution.method == GRID.name:
            return solution.policies
    raise PolicyError(
        f"no exact equilibrium or optimum of {spec.name} is known; fasp.solve(game).policies comes close to one"
    )
