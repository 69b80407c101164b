"""Zero-sum games, which include every game in which one side's value fixes the other's."""

from typing import NamedTuple

import numpy as np

from fasp_envs.analysis.induced import InducedGame
from fasp_envs.model.spec import GameSpec
from fasp_envs.solvers.criterion import smallest_reward
from fasp_envs.solvers.policy_iteration import solve_mdp
from fasp_envs.tabular.clock import Clock
from fasp_envs.util.errors import ConvergenceError, DivergenceError
from fasp_envs.util.types import Array


class Opposition(NamedTuple):
    """Whatever anyone plays, the second side's value is `total - rate * the first's`."""

    rate: float
    total: float

    def convert(self, value: float, source: int, target: int) -> float:
        """One side's value as another's. Each is 0 for the first side, or 1."""
        first = (self.total - value) / self.rate if source else value
        return value if source == target else self.total - self.rate * first if target else first


def opposition(spec: GameSpec, horizon: int | None = None) -> Opposition | None:
    """None unless there are two sides whose interests are exactly opposed."""
    return spec.derived(_opposition) if horizon is None else _opposition(spec, Clock(horizon))


def _opposition(spec: GameSpec, clock: Clock | None = None) -> Opposition | None:
    if len(spec.sides) != 2:
        return None
    seats = [side[0] for side in spec.sides]
    first, second = spec.reward_table[:, seats].T
    if spec.is_zero_sum:
        return Opposition(float(abs(second).max() / abs(first).max()), 0.0)
    if spec.why_no_tables():
        return None
    # The rewards may lie on a line: all those of live steps, or all that are paid at all.
    tables = spec.tables()
    paid = np.unique(tables.reward_ids)
    paid = paid[(first[paid] != 0) | (second[paid] != 0)]
    slope = float(np.ptp(second[paid]) / np.ptp(first[paid])) if len(paid) and np.ptp(first[paid]) else 0.0
    for rate in dict.fromkeys([1.0, slope or 1.0]):
        if (
            total := _fixed_value(spec, clock, rate * spec.reward_weights[seats[0]], spec.reward_weights[seats[1]])
        ) is not None:
            return Opposition(rate, total)
    return None


def _fixed_value(spec: GameSpec, clock: Clock | None, first: Array, second: Array) -> float | None:
    """The value of the sum of two rewards, given as (measures,) weights, if no policy can change it."""
    induced, everyone = InducedGame(spec, [], clock=clock), range(len(spec.agents))
    mdp, sizes = induced.mdp(everyone, first + second), abs(first) + abs(second)
    try:
        best, worst = (solve_mdp(mdp._replace(rewards=sign * mdp.rewards), spec.discount) for sign in (1, -1))
    except DivergenceError, ConvergenceError:
        return None
    smallest = smallest_reward(abs(induced.tables.measures) @ sizes)
    is_fixed = not (best.values + worst.values > 1e-11 * np.maximum(best.sizes + worst.sizes, smallest)).any()
    return mdp.start_value(best.values) if is_fixed else None
