"""Choosing an algorithm from an ordered list."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from fasp_envs.util.display import Displayed


@dataclass(frozen=True, kw_only=True)
class Answer(Displayed):
    """What every result of a method says about itself."""

    exact: bool
    method: str = ""
    reason: str | None = None


class NoMethodError(ValueError):
    """No method applies. The text is the last one's reason."""


class InapplicableError(Exception):
    """A method found out only while it ran that it cannot finish. The text is the reason."""


@dataclass(frozen=True)
class Method[Problem, Found: Answer]:
    name: str  # or "" for one that hands the problem on, whose answer has a name already
    obstacle: Callable[[Problem], str | None]  # None if it applies; else why not, or "" if that goes without saying
    run: Callable[[Problem], Found]


def run_first[Problem, Found: Answer](methods: Sequence[Method[Problem, Found]], problem: Problem) -> Found:
    """The answer of the first method that applies, with its name.

    An answer that is not exact, and gives no reason of its own, is given those against the methods before it.

    Raises:
        NoMethodError: none applies.
    """
    reasons: list[str] = []
    for method in methods:
        if (obstacle := method.obstacle(problem)) is not None:
            reasons.append(obstacle)
            continue
        try:
            answer = method.run(problem)
        except InapplicableError as error:
            reasons.append(str(error))
        else:
            reason = None if answer.exact else answer.reason or "; ".join(filter(None, dict.fromkeys(reasons)))
            return replace(answer, method=method.name or answer.method, reason=reason)
    raise NoMethodError(reasons[-1])
