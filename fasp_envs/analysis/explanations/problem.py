"""What the methods of `explain` take and give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from fasp_envs.analysis.exploitability import Exploitability
from fasp_envs.analysis.method import Answer
from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Policy
from fasp_envs.policies.seating import resolve
from fasp_envs.util.types import Label


@dataclass(frozen=True)
class Situation:
    """One row of `fasp.explain`: an observation or an information set, and its part of the grade.

    Attributes:
        agents: who decide there. For several, an action is a tuple with one of each's.
        observation: the label that they see; for a team that sees different things, a tuple of each one's.
        history: the agent's earlier (observation, action) pairs, in a game that is graded over information sets.
        loss: this row's part of the grade, which is never negative.
        reach: how often play comes here: a probability in a game that is graded over information sets, and else the
            discounted number of decisions.
        played: from each action that the policy takes here to its probability.
        better: the same for what it should do.
        state: the likeliest state behind the observation.

    Example:
        >>> timid = fasp.explain("KuhnPoker", {"player_1": lambda seen: (1, 0)}).rows[0]
        >>> timid.agents, timid.played, timid.better
        (('player_1',), {'pass': 1.0}, {'bet': 1.0})
    """

    agents: tuple[str, ...]
    observation: Label
    history: tuple[tuple[Label, Label], ...]
    loss: float
    reach: float
    played: dict[Label, float]
    better: dict[Label, float]
    state: Label


class Blame(NamedTuple):
    """One side's situations, with losses that are still in proportion only."""

    situations: list[Situation]
    unlisted: float  # the losses of those that were too many to list
    total: float  # what they must add up to


@dataclass(frozen=True)
class Split(Answer):
    blames: list[Blame]
    against: str  # with whom the situations are reached


class ExplanationProblem(NamedTuple):
    spec: GameSpec
    policies: Sequence[Policy]
    grade: Exploitability

    @property
    def sides(self) -> list[tuple[int, ...]]:
        return [self.spec.seats(agents) for agents in self.grade.gains]

    def of(self, seats: Sequence[int]) -> list[Policy]:
        return [policy for policy in self.policies if policy.seats[0] in seats]

    def response(self, seats: Sequence[int], spec: GameSpec | None = None) -> list[Policy]:
        """The best that these seats can do against the others' policies."""
        return resolve(spec or self.spec, self.grade.responses[self.spec.names(seats)].policy, seats)


def chances(actions: Sequence[Label], probabilities: Any) -> dict[Label, float]:
    return {action: chance for action, chance in zip(actions, probabilities) if chance > 1e-12}
