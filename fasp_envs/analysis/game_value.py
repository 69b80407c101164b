"""What a zero-sum game is worth, which a side that is graded alone is measured against."""

from functools import cache
from typing import Any, cast

import numpy as np

from fasp_envs.analysis.occupancy import exact_values
from fasp_envs.analysis.opposition import Opposition, opposition
from fasp_envs.analysis.responses.best_response import respond
from fasp_envs.analysis.solutions.solve import solve, solve_spec
from fasp_envs.analysis.structure import is_fully_observed
from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.mixture import mixture
from fasp_envs.policies.seating import resolve
from fasp_envs.solvers.criterion import smallest_reward

EXACT_ORACLE_ROUNDS, BOUNDED_ORACLE_ROUNDS = 300, 2


def value_bounds(spec: GameSpec, any_action: bool = False) -> tuple[float, float]:
    """Bounds on the first side's value. A spec whose sides could swap places says so by `is_symmetric`."""
    if getattr(spec, "is_symmetric", False):
        return 0.0, 0.0
    if is_fully_observed(spec):
        value = solve_spec(spec, any_action=any_action).values[spec.agents[0]]
        return value, value
    return _double_oracle(spec, cast(Opposition, opposition(spec)), any_action)


def value_bounds_of_any_action(spec: GameSpec) -> tuple[float, float]:
    return value_bounds(spec, any_action=True)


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
            respond(spec, resolve(spec, present[1], second), first, any_action=any_action),
            respond(spec, resolve(spec, present[0], first), second, any_action=any_action),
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
