"""Hard and soft requirements on the value of a measure."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

from fasp_envs.analysis.evaluations.evaluate import occupancy
from fasp_envs.analysis.occupancy import Occupancy, weights_of
from fasp_envs.model.game import GameLike
from fasp_envs.model.scenarios import Measure
from fasp_envs.policies.forms import PolicyLike
from fasp_envs.util.checks import check_number

SLACK = 1e-9  # rounding that does not count as a violation


@dataclass(frozen=True)
class Requirement:
    """Bounds on a value, for `fasp.check` and `fasp.optimise`.

    Args:
        measure: a measure's name, weights over names, an agent, or a tuple of agents for their mean.
        at_least: the lower bound.
        at_most: the upper bound.
        penalty: the price of each unit by which it is missed. Without one, the requirement is hard.

    Raises:
        ValueError: there is no bound, or the bounds are out of order.

    Example:
        >>> fasp.check("SyncSoccer", "random", [fasp.Requirement("red_possession", at_most=4)]).feasible
        False
    """

    measure: Measure | Sequence[str]
    _: KW_ONLY
    at_least: float = -math.inf
    at_most: float = math.inf
    penalty: float | None = None

    def __post_init__(self) -> None:
        if not self.at_least <= self.at_most or (math.isinf(self.at_least) and math.isinf(self.at_most)):
            raise ValueError("a requirement needs at_least, at_most, or both in that order")
        if self.penalty is not None:
            check_number("penalty", self.penalty, 0)


class Finding(NamedTuple):
    requirement: Requirement
    value: float
    shortfall: float

    @property
    def met(self) -> bool:
        return self.shortfall <= SLACK * max(1, abs(self.value))


@dataclass(frozen=True)
class RequirementReport:
    findings: tuple[Finding, ...]

    @property
    def feasible(self) -> bool:
        """Whether every hard requirement is met."""
        return all(finding.met for finding in self.findings if finding.requirement.penalty is None)

    @property
    def penalty(self) -> float:
        return sum((finding.requirement.penalty or 0) * finding.shortfall for finding in self.findings)

    def __bool__(self) -> bool:
        return self.feasible


def report(solved: Occupancy, requirements: Sequence[Requirement]) -> RequirementReport:
    values = [solved.weigh(weights_of(solved.spec, required.measure)) for required in requirements]
    return RequirementReport(
        tuple(
            Finding(required, value, max(required.at_least - value, value - required.at_most, 0.0))
            for required, value in zip(requirements, values)
        )
    )


def check(
    game: GameLike,
    policies: PolicyLike,
    requirements: Sequence[Requirement],
    *,
    discount: float | None = None,
    horizon: int | None = None,
    average: bool = False,
) -> RequirementReport:
    """Hold policies to requirements, exactly.

    Args:
        game: a finite game, an id or a model file.
        policies: for every agent.
        requirements: the bounds to check.
        discount: in place of the game's own.
        horizon: sum only this many steps.
        average: take the mean reward of a step, in the long run or over the horizon.

    Returns:
        A report with `.feasible` (every hard requirement is met), `.penalty` (the price of the soft ones that are not),
        and `.findings`, each with its `.requirement`, `.value`, `.shortfall` and `.met`.

    Raises:
        ValueError: a requirement names no measure or agent of the game.

    Example:
        >>> report = fasp.check("KuhnPoker", "random", [fasp.Requirement("player_0", at_least=1, penalty=8)])
        >>> report.feasible, round(report.penalty, 9)
        (True, 7.0)
    """
    return report(occupancy(game, policies, discount=discount, horizon=horizon, average=average), requirements)
