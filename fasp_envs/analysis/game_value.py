"""What a zero-sum game is worth, which a side that is graded alone is measured against."""

import contextlib
from functools import cache
from typing import Any, cast

import numpy as np

from fasp_envs.analysis.occupancy import exact_values
from fasp_envs.analysis.opposition import Opposition, opposition
from fasp_envs.analysis.responses.best_response import respond
from fasp_envs.analysis.responses.problem import ResponseProblem
from fasp_envs.analysis.solutions.solve import solve, solve_spec
from fasp_envs.analysis.solutions.tree import is_zero_sum_tree
from fasp_envs.analysis.structure import is_fully_observed
from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.mixture import mixture
from fasp_envs.policies.seating import resolve
from fasp_envs.solvers.criterion import smallest_reward
from fasp_envs.solvers.effort import Effort
from fasp_envs.util.errors import TooLargeError

EXACT_ORACLE_ROUNDS, BOUNDED_ORACLE_ROUNDS = 300, 2


def value_bounds(spec: GameSpec, any_action: bool, effort: Effort) -> tuple[float, float]:
    """Bounds on the first side's value. Those of the default effort are kept with the game."""
    known = spec.derived(_known_bounds) if effort.is_default else {}
    if any_action not in known:
        known[any_action] = _value_bounds(spec, any_action, effort)
    return known[any_action]


def _known_bounds(spec: GameSpec) -> dict[bool, tuple[float, float]]:
    return {}


def _value_bounds(spec: GameSpec, any_action: bool, effort: Effort) -> tuple[float, float]:
    """A spec whose sides could swap places says so by `is_symmetric`."""
    if getattr(spec, "is_symmetric", False):
        return 0.0, 0.0
    if is_fully_observed(spec) or is_zero_sum_tree(spec):
        with contextlib.suppress(TooLargeError):  # a tree's best responses may still fit
            solution = solve_spec(spec, any_action, effort)
            return solution.lower, solution.upper
    return _double_oracle(spec, cast(Opposition, opposition(spec)), any_action)


def _double_oracle(spec: GameSpec, opposed: Opposition, any_action: bool) -> tuple[float, float]:
    """Each side's best response to the other's equilibrium over past responses bounds the value."""
    (first, second), low, high = spec.sides, -np.inf, np.inf
    pools: tuple[list[Any], list[Any]] = (["random"], ["random"])
    present: list[Any] = ["random", "random"]
    unit = smallest_reward(spec.reward_table[:, 0])

    @cache
    def payoff(row: int, column: int) -> float:
        return exact_values(spec, resolve(spec, pools[0][row], first) + resolve(spec, pools[1][column], second))[0][0]

    for done in range(1, EXACT_ORACLE_ROUNDS):
        replies = [
            respond(ResponseProblem(spec, resolve(spec, present[1], second), first, any_action=any_action)),
            respond(ResponseProblem(spec, resolve(spec, present[0], first), second, any_action=any_action)),
        ]
        low, high = max(low, opposed.convert(replies[1].upper, 1, 0)), min(high, replies[0].upper)
        if high - low <= 1e-11 * max(min(abs(low), abs(high)), unit):
            return (low + high) / 2, (low + high) / 2
        if done >= BOUNDED_ORACLE_ROUNDS and not (len(spec.agents) == 2 and all(reply.exact for reply in replies)):
            break
        present = [reply.policy for reply in replies]
        if len(spec.agents) == 2:  # a team's members would each draw from a mixture alone
            for pool, policy in zip(pools, present):
                pool.append(policy)
            meta = solve([[payoff(row, column) for column in range(done + 1)] for row in range(done + 1)])
            present = [mixture(pool, weights) for pool, weights in zip(pools, meta.policies.values())]
    return low, high
