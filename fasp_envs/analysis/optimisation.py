"""The best reactive stochastic policy that gradient ascent finds, under requirements if there are any."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fasp_envs.analysis.ascent import Iterate, ProjectedAscent, linear
from fasp_envs.analysis.induced import InducedGame
from fasp_envs.analysis.occupancy import Occupancy, weights_of
from fasp_envs.analysis.profiles import seat_others
from fasp_envs.analysis.requirements import Requirement, RequirementReport, report
from fasp_envs.catalogue import spec_of
from fasp_envs.model.game import GameLike
from fasp_envs.model.scenarios import Measure
from fasp_envs.policies.forms import PolicyLike
from fasp_envs.solvers.criterion import Criterion
from fasp_envs.util.checks import check_integer
from fasp_envs.util.display import Displayed
from fasp_envs.util.errors import ConvergenceError, DivergenceError
from fasp_envs.util.types import Array

MARGIN = 1e-6  # hard bounds are aimed this far inside, relative to their size, so that they end up met


@dataclass(frozen=True)
class Optimum(Displayed):
    """The result of `fasp.optimise`: the best of several climbs, and no proof that none is better.

    Attributes:
        policies: for each agent that was optimised, (observations, actions) probabilities.
        value: theirs, before penalties.
        climbs: each feasible climb's value after penalties, best first.
        requirements: how they meet the requirements, as `fasp.check` reports it.
        local: always True.

    Example:
        >>> found = fasp.optimise("Climbing", horizon=1, restarts=40)
        >>> round(found.climbs[0], 6), round(found.climbs[-1], 6)  # most climbs end on a lower hill
        (11.0, 7.0)
    """

    policies: dict[str, Array] = field(repr=False)
    value: float
    climbs: tuple[float, ...]
    requirements: RequirementReport
    local: bool = True


def optimise(
    game: GameLike,
    agents: str | Sequence[str] | None = None,
    others: PolicyLike = "random",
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
    """Search for the best reactive stochastic policies, by projected gradient ascent from several starts.

    Args:
        game: a finite game, an id or a model file.
        agents: whose policies to optimise; by default, the first agent's side.
        others: policies for the remaining agents.
        of: what to maximise: a measure, an agent's value or a group's. By default, the mean value of `agents`.
        requirements: bounds to respect, or to pay for missing.
        restarts: how many climbs. The first starts from uniform play, and the rest at random.
        seed: for those starts.
        tolerance: a climb ends when its steps gain less than this, relative to the value.
        discount: in place of the game's own.
        horizon: sum only this many steps.
        average: take the mean reward of a step, in the long run or over the horizon.

    Returns:
        An `Optimum`, which is a local one.

    Raises:
        ConvergenceError: no climb met the hard requirements.
        DivergenceError: the undiscounted sum diverges from every start.

    Example:
        >>> fasp.optimise("ShortCorridor").policies["player_0"].round(3)  # right with probability 2 - √2
        array([[0.414, 0.586]])
    """
    spec = spec_of(game)
    seats = spec.sides[0] if agents is None else spec.seats(agents)
    criterion = Criterion.of(spec.discount, discount, horizon, average)
    names, induced = spec.names(seats), InducedGame(spec, seat_others(spec, others, seats, criterion))
    ascent = ProjectedAscent(induced, seats, criterion)
    weights, generator = weights_of(spec, names if of is None else of), np.random.default_rng(seed)
    results = []
    for restart in range(check_integer("restarts", restarts, 1)):
        start = [generator.dirichlet(np.ones(t.shape[1]), len(t)) if restart else t for t in ascent.uniform()]
        iterate = (
            ascent.climb(start, linear(weights), tolerance)
            if not requirements
            else _climb_within(ascent, start, weights, requirements, tolerance)
        )
        if iterate.solved is not None:
            value, found = iterate.solved.weigh(weights), report(iterate.solved, requirements)
            results.append((value - found.penalty, value, found, iterate.tables))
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
    ascent: ProjectedAscent,
    tables: list[Array],
    weights: Array,
    requirements: Sequence[Requirement],
    tolerance: float,
) -> Iterate:
    """The augmented Lagrangian method. A soft requirement's price never rises above its penalty."""
    rows, bounds, caps = [], [], []
    for required in requirements:
        room = (required.at_most - required.at_least) / 2
        for sign, bound in ((-1, required.at_least), (1, required.at_most)):
            if np.isfinite(bound):
                rows.append(sign * weights_of(ascent.induced.spec, required.measure))
                bounds.append(sign * bound - (min(MARGIN * abs(bound), room) if required.penalty is None else 0))
                caps.append(np.inf if required.penalty is None else required.penalty)
    measures = ascent.induced.tables.measures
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
        iterate = ascent.climb(tables, objective, tolerance)
        if iterate.solved is None:
            break
        present = excess_and_prices(iterate.solved)[1]
        unsettled = (abs(present - prices) / stiffness / sizes).max()
        if unsettled < 10 * MARGIN and report(iterate.solved, requirements).feasible:
            break
        if unsettled > last / 2:
            stiffness = stiffness * 3
        tables, prices, last = iterate.tables, present, unsettled
    return iterate
