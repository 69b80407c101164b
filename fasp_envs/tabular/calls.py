"""Calling users' rules, so that a mistake names the rule and the place."""

from collections.abc import Callable, Sequence
from typing import Any

from fasp_envs.stochastic.labels import unhashable_advice
from fasp_envs.util.errors import ModelError, TooLargeError
from fasp_envs.util.types import Label

type Place = Callable[[int], str]  # says where a rule was called, from the position of the call


def blame(rule: str, place: str, error: Exception) -> ModelError:
    """The error to raise for a rule that failed at some place."""
    if isinstance(error, TooLargeError):
        raise error
    cause = str(error) if isinstance(error, ModelError) else f"{type(error).__name__}: {error}"
    return ModelError(f"{rule} failed {place}: {unhashable_advice(error) or cause}")


def place_of(state: Label, arguments: tuple[Label, ...] = ()) -> str:
    """Where a rule was called. `arguments` are what `transition` takes after the state."""
    mover = f" for {arguments[0]}" if len(arguments) == 2 else ""
    return f"in state {state!r}" + (f" with action {arguments[-1]!r}{mover}" if arguments else "")


def among(states: Sequence[Label], arguments: Callable[[int], Any] = lambda _: ()) -> Place:
    """The places of calls on each of these states."""
    return lambda at: place_of(states[at], arguments(at))


def call_all[Returned](
    name: str, rule: Callable[..., Returned], place: Place, *columns: Any, count: int | None = None
) -> list[Returned]:
    """Call a rule on each row of these columns, and name the one on which it fails.

    There are `count` rows; by default, the length of the first column.
    """
    results: list[Returned] = []
    try:
        results.extend(map(rule, *columns))  # which keeps what came before a failure
        if len(results) < (len(columns[0]) if count is None else count):
            raise StopIteration("an iterator was empty")  # which `map` took for its own end
    except Exception as error:
        raise blame(name, place(len(results)), error) from error
    return results


def for_each[Returned](
    rule: str, values: Sequence[Label], call: Callable[[Label], Returned], noun: str = "state"
) -> list[Returned]:
    return call_all(rule, call, lambda at: f"in {noun} {values[at]!r}", values)
