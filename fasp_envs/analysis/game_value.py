"""What a zero-sum game is worth, which a side that is graded alone is measured against."""

import contextlib
from dataclasses import replace
from functools import cache
from typing import Any, cast

import numpy as np

from fasp_envs.analysis.method import NoMethodError
from fasp_envs.analysis.occupancy import exact_values
from fasp_envs.analysis.opposition import Opposition, opposition
from fasp_envs.analysis.responses.bounds import GRADIENT_ASCENT
from fasp_envs.analysis.responses.problem import ResponseProblem
from fasp_envs.analysis.responses.respond import respond
from fasp_envs.analysis.solutions.solve import solve, solve_spec
from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.mixture import mixture
from fasp_envs.policies.seating import resolve
from fasp_envs.solvers.criterion import smallest_reward
from fasp_envs.util.errors import TooLargeError

EXACT_ORACLE_ROUNDS, BOUNDED_ORACLE_ROUNDS = 300, 2
MOST_NODES = 30  # of a controller. A larger one would take too long to answer, so a reactive policy stands in.


def value_bounds(setting: ResponseProblem) -> tuple[float, float]:
    """Bounds on the first side's value, in the game of some problem. Those of the default effort are kept with it."""
    known = setting.spec.derived(_known_bounds) if setting.effort.is_default else {}
    if (key := (setting.any_action, setting.horizon)) not in known:
        known[key] = _value_bounds(setting)
    return known[key]


def _known_bounds(spec: GameSpec) -> dict[Any, tuple[float, float]]:
    return {}


def _value_bounds(setting: ResponseProblem) -> tuple[float, float]:
    """A spec whose sides could swap places says so by `is_symmetric`."""
    if getattr(setting.spec, "is_symmetric", False):
        return 0.0, 0.0
    with contextlib.suppress(NoMethodError, TooLargeError):  # best responses may still fit
        solution = solve_spec(setting.spec, setting.any_action, setting.effort, setting.horizon)
        return solution.lower, solution.upper
    return _double_oracle(replace(setting, effort=setting.effort.share(1 / 4)))


def _double_oracle(setting: ResponseProblem) -> tuple[float, float]:
    """Each side's best response to the other's equilibrium over past responses bounds the value."""
    spec, opposed = setting.spec, cast(Opposition, opposition(setting.spec, setting.horizon))
    (first, second), low, high = spec.sides, -np.inf, np.inf
    pools: tuple[list[Any], list[Any]] = (["random"], ["random"])
    present: list[Any] = ["random", "random"]
    unit = smallest_reward(spec.reward_table[:, 0])

    @cache
    def payoff(row: int, column: int) -> float:
        policies = resolve(spec, pools[0][row], first) + resolve(spec, pools[1][column], second)
        return exact_values(spec, policies, setting.horizon)[0][0]

    for done in range(1, EXACT_ORACLE_ROUNDS):
        problems = [
            replace(setting, others=resolve(spec, present[1], second), seats=first),
            replace(setting, others=resolve(spec, present[0], first), seats=second),
        ]
        replies = list(map(respond, problems))
        low, high = max(low, opposed.convert(replies[1].upper, 1, 0)), min(high, replies[0].upper)
        if high - low <= 1e-11 * max(min(abs(low), abs(high)), unit):
            return (low + high) / 2, (low + high) / 2
        are_small = all(getattr(own, "nodes", 0) <= MOST_NODES for reply in replies for own in reply.policy.values())
        is_exact = len(spec.agents) == 2 and all(reply.exact for reply in replies)
        if done >= BOUNDED_ORACLE_ROUNDS and not (is_exact and are_small):
            break
        present = [reply.policy for reply in (replies if are_small else map(GRADIENT_ASCENT.run, problems))]
        if len(spec.agents) == 2:  # a team's members would each draw from a mixture alone
            for pool, policy in zip(pools, present):
                pool.append(policy)
            meta = solve([[payoff(row, column) for column in range(done + 1)] for row in range(done + 1)])
            present = [mixture(pool, weights) for pool, weights in zip(pools, meta.policies.values())]
    return low, high
