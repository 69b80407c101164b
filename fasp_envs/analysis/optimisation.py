"""The best reactive stochastic policy that gradient ascent finds, under requirements if there are any."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fasp_envs import catalogue
from fasp_envs.analysis.arena import Arena
from fasp_envs.analysis.ascent import Climber, Point, linear
from fasp_envs.analysis.chains import Criterion
from fasp_envs.analysis.evaluation import Occupancy, paid_to, seats_of
from fasp_envs.analysis.profiles import seat_policies
from fasp_envs.analysis.requirements import Report, Requirement, report
from fasp_envs.model.errors import ConvergenceError, DivergenceError
from fasp_envs.model.options import whole
from fasp_envs.model.scenarios import Measure
from fasp_envs.model.types import Array

MARGIN = 1e-6  # hard bounds are aimed this far inside, relative to their size, so that they end up met


@dataclass(frozen=True)
class Optimum:
    """A local optimum: the best of several climbs, and no proof that none is better."""

    policies: dict[str, Array] = field(repr=False)
    value: float  # before penalties
    climbs: tuple[float, ...]  # each feasible climb's value after penalties, best first
    requirements: Report
    local: bool = True


def optimise(
    game: catalogue.GameLike,
    agents: str | Sequence[str] | None = None,
    others: Any = "random",
    *,
    of: Measure | Sequence[str] | None = None,
    requirements: Sequence[Requirement] = (),
    restarts: int = 8,
    seed: int | None = 0,
    tolerance: float = 1e-12,
    discount: float | None = None,
    horizon: int | None = None,
    average: bool = False,
) -> Optimum:
    """Maximise the agents' mean reward, or the measure `of`, over their reactive policies.

    `agents` defaults to the first agent's side. The first climb starts from uniform play, and the rest at random.
    """
    game = catalogue.game(game)
    seats = game.sides[0] if agents is None else seats_of(game, agents)
    names, rest = (
        [game.agents[seat] for seat in seats],
        [s for s in range(len(game.agents)) if s not in seats],
    )
    arena = Arena(game, seat_policies(game, others, rest) if rest else [])
    climber = Climber(arena, seats, Criterion.of(game.discount, discount, horizon, average))
    weights, generator = paid_to(game, names if of is None else of), np.random.default_rng(seed)
    results = []
    for restart in range(whole("restarts", restarts, 1)):
        start = [generator.dirichlet(np.ones(t.shape[1]), len(t)) if restart else t for t in climber.uniform()]
        point = (
            climber.climb(start, linear(weights), tolerance)
            if not requirements
            else _climb_within(climber, start, weights, requirements, tolerance)
        )
        if point.solved is not None:
            value, found = point.solved.weigh(weights), report(point.solved, requirements)
            results.append((value - found.penalty, value, found, point.tables))
    if not results:
        raise DivergenceError(
            "the undiscounted sum diverges from every start; give a discount, a horizon or average=True"
        )
    feasible = sorted((result for result in results if result[2].feasible), key=lambda result: -result[0])
    if not feasible:
        missed = next(f for f in results[0][2].findings if not f.met and f.requirement.penalty is None)
        raise ConvergenceError(
            f"no policy was found that meets {missed.requirement}; one climb reached {missed.value:.6g}"
        )
    _, value, found, tables = feasible[0]
    return Optimum(dict(zip(names, tables)), value, tuple(result[0] for result in feasible), found)


def _climb_within(
    climber: Climber,
    tables: list[Array],
    weights: Array,
    requirements: Sequence[Requirement],
    tolerance: float,
) -> Point:
    """The augmented Lagrangian method. A soft requirement's price never rises above its penalty."""
    rows, bounds, caps = [], [], []
    for required in requirements:
        room = (required.at_most - required.at_least) / 2
        for sign, bound in ((-1, required.at_least), (1, required.at_most)):
            if np.isfinite(bound):
                rows.append(sign * paid_to(climber.arena.game, required.measure))
                bounds.append(sign * bound - min(MARGIN * abs(bound), room) * (required.penalty is None))
                caps.append(np.inf if required.penalty is None else required.penalty)
    measures = climber.arena.tables.measures
    sizes = np.array([abs(measures @ row).max() or 1 for row in rows])
    stiffness, prices = (abs(measures @ weights).max() or 1) / sizes**2, np.zeros(len(rows))

    def excess_and_prices(solved: Occupancy) -> tuple[Array, Array]:
        excess = np.array([solved.weigh(row) for row in rows]) - bounds
        return excess, (prices + stiffness * excess).clip(0, caps)

    def objective(solved: Occupancy) -> tuple[float, Array]:
        excess, present = excess_and_prices(solved)
        cost = present @ excess - ((present - prices) ** 2 / (2 * stiffness)).sum()
        return solved.weigh(weights) - cost, weights - present @ rows

    last = np.inf
    for _ in range(40):
        point = climber.climb(tables, objective, tolerance)
        if point.solved is None:
            break
        present = excess_and_prices(point.solved)[1]
        unsettled = (abs(present - prices) / stiffness / sizes).max()
        if unsettled < 10 * MARGIN and report(point.solved, requirements).feasible:
            break
        tables, prices, stiffness, last = (
            point.tables,
            present,
            stiffness * (3 if unsettled > last / 2 else 1),
            unsettled,
        )
    return point
