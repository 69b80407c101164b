"""What the methods of `evaluate` take and give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fasp_envs.analysis.method import Answer
from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Policy
from fasp_envs.solvers.criterion import Criterion
from fasp_envs.tabular.clock import Clock


class EvaluationProblem(NamedTuple):
    spec: GameSpec
    policies: Sequence[Policy]  # for every seat
    criterion: Criterion
    episodes: int | None  # if the caller asked for sampling
    seed: int | None
    clock: Clock | None = None  # one that does not count nature's turns, and so is no horizon


@dataclass(frozen=True)
class Evaluation(Answer):
    """The result of `fasp.evaluate`.

    Attributes:
        values: each agent's value from the start.
        measures: the same for each measure, without those whose undiscounted sum diverges.
        intervals: if sampled, each agent's 95% interval.
        standard_errors: if sampled, that of each agent's value.
        episodes: if sampled, how many were played.
        centralised: whether a policy plays or watches several agents at once.
        exact: False if it was sampled.
        method: "sequence form", "Markov chain" or "sampling".
        reason: why it is not exact, or None.

    Example:
        >>> result = fasp.evaluate("NavigationRoom", "random", horizon=5)
        >>> result.method, result.reason
        ('sampling', 'fasp/NavigationRoom-v0 has infinitely many states, so it has no tables')
    """

    values: dict[str, float]
    measures: dict[str, float]
    intervals: dict[str, tuple[float, float]] | None = None
    episodes: int | None = None
    centralised: bool = False
    standard_errors: dict[str, float] | None = None
