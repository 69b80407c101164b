"""Hard and soft requirements on the value of a measure."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

from fasp_envs import catalogue
from fasp_envs.analysis.evaluation import Occupancy, occupancy, paid_to
from fasp_envs.model.options import number
from fasp_envs.model.scenarios import Measure

SLACK = 1e-9  # rounding that does not count as a violation


@dataclass(frozen=True)
class Requirement:
    """Bounds on a measure, on weights over measures, on an agent's reward, or on a group's mean reward.

    It is hard unless it has a `penalty`, the price of each unit by which it is missed.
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
            number("penalty", self.penalty, 0)


class Finding(NamedTuple):
    requirement: Requirement
    value: float
    shortfall: float

    @property
    def met(self) -> bool:
        return self.shortfall <= SLACK * max(1, abs(self.value))


@dataclass(frozen=True)
class Report:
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


def report(solved: Occupancy, requirements: Sequence[Requirement]) -> Report:
    values = [solved.weigh(paid_to(solved.game, required.measure)) for required in requirements]
    return Report(
        tuple(
            Finding(required, value, max(required.at_least - value, value - required.at_most, 0.0))
            for required, value in zip(requirements, values)
        )
    )


def check(game: catalogue.GameLike, policies: Any, requirements: Sequence[Requirement], **criterion: Any) -> Report:
    """Hold policies to requirements, exactly. Takes `discount`, `horizon` and `average` as `evaluate` does."""
    return report(occupancy(game, policies, **criterion), requirements)
