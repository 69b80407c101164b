"""`explain`."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fasp_envs.analysis.explanations.problem import Blame, ExplanationProblem, Situation
from fasp_envs.analysis.explanations.sequences import BY_INFORMATION_SET
from fasp_envs.analysis.explanations.states import ALONG_DEVIATIONS, BY_STATE
from fasp_envs.analysis.exploitability import Exploitability, exploitability
from fasp_envs.analysis.method import Answer, run_first
from fasp_envs.analysis.profiles import seat_policies
from fasp_envs.catalogue import spec_of
from fasp_envs.model.game import Game, GameLike
from fasp_envs.policies.forms import PolicyLike
from fasp_envs.reports.replay import Replay, replay
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.files import write_atomically
from fasp_envs.util.types import FilePath

METHODS = (BY_STATE, BY_INFORMATION_SET, ALONG_DEVIATIONS)
ELSEWHERE = "everywhere else"


@dataclass(frozen=True, eq=False)
class Explanation(Answer):
    """The result of `fasp.explain`. A notebook shows its worst rows.

    Attributes:
        rows: a `Situation` for each that is reached, the worst first. Their losses add up to `grade.lower`. In a very
            large game only the worst are listed, and a last row for each side holds the rest.
        grade: the `Exploitability` that is explained.
        reached: in whose play the rows' `reach` is counted.
        game: what was played.
        policies: those that were graded.
        exact: whether the grade is.
        method: how it was split.
        reason: why the grade has only bounds, or None.

    Example:
        >>> found = fasp.explain("Boutilier", "random")
        >>> found.rows[0].observation, abs(sum(row.loss for row in found.rows) - found.grade.lower) < 1e-9
        ('s2', True)
    """

    rows: list[Situation] = field(repr=False)
    grade: Exploitability
    reached: str
    game: Game = field(repr=False)
    policies: Any = field(repr=False)

    def replay(self, steps: int = 60, seed: int | None = 0) -> tuple[tuple[str, ...], Replay]:
        """The side that gains most by deviating, and an episode in which it does."""
        gains, responses = self.grade.gains, self.grade.responses
        agents = max(responses, key=lambda own: gains.get(own, (0, 0))[0])
        policies = dict.fromkeys(self.grade.agents, self.policies) | dict(responses[agents].policy)
        return agents, replay(self.game, policies, steps=steps, seed=seed)

    def page(self) -> str:
        """Self-contained HTML, with the worst situations as the game's own pictures, and the replay."""
        from fasp_envs.reports.explanation_page import page

        return page(self)

    def save(self, path: FilePath) -> None:
        """Write the page, whole or not at all."""
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"{path} must end in .html")
        write_atomically(path, self.page().encode())

    def _repr_html_(self) -> str:
        from fasp_envs.reports.explanation_page import summary

        return summary(self)


def explain(game: GameLike, policies: PolicyLike) -> Explanation:
    """Split the exploitability, or the gap to the optimum, over the situations in which it arises.

    Between two zero-sum sides, a row is a side's own mistake: what it gives up there of the game's value, when it meets
    its best response. In any other game it is what the side would gain there by its best response to the others.

    Args:
        game: a finite game, an id or a model file.
        policies: for every agent, or for one whole side of a zero-sum game.

    Returns:
        An `Explanation`, with `.rows`, and `.save(path)` for a page.

    Raises:
        PolicyError: a policy is missing, does not fit, or has only a sampled grade.
        ValueError: the game need not end, and its observations are noisy or the policies have memory.
        TooLargeError: its tables do not fit.

    Example:
        >>> worst = fasp.explain(fasp.game("Climbing", discount=0), "random").rows[0]
        >>> round(worst.loss, 3), worst.better
        (14.444, {(0, 0): 1.0})
    """
    spec = spec_of(game)
    grade = exploitability(spec.game, policies)
    if grade.sampled:
        raise PolicyError("this policy's grade is only sampled, so it cannot be split")
    seated = [policy if policy.needs_histories else policy.tabulated() for policy in seat_policies(spec, policies)]
    split = run_first(METHODS, ExplanationProblem(spec, seated, grade))
    totals = [max(blame.total, 0.0) for blame in split.blames]
    listed: list[Situation] = []
    unlisted: list[Situation] = []
    for agents, blame, total in zip(grade.gains, split.blames, totals):
        *own, rest = _scaled(blame, agents, grade.lower * total / (sum(totals) or 1))
        listed, unlisted = listed + own, unlisted + [rest] * (rest.loss > 0)
    rows = sorted(listed, key=lambda row: (-row.loss, -row.reach)) + unlisted
    about = {"exact": grade.exact, "method": split.method, "reason": grade.reason}
    return Explanation(rows, grade, split.against, spec.game, policies, **about)  # type: ignore[arg-type]


def _scaled(blame: Blame, agents: tuple[str, ...], total: float) -> list[Situation]:
    """An exploiter may give a little up to steer play toward a mistake. That comes off each mistake in proportion."""
    rows = [*blame.situations, Situation(agents, ELSEWHERE, (), blame.unlisted, float("nan"), {}, {}, None)]
    factor = total / (sum(max(row.loss, 0.0) for row in rows) or 1)
    return [replace(row, loss=max(row.loss, 0.0) * factor) for row in rows]
