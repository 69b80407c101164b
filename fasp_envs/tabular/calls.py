"""Calling users' rules, so that a mistake names the rule and the place."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from fasp_envs.stochastic.distributions import outcomes
from fasp_envs.stochastic.labels import unhashable_advice
from fasp_envs.tabular.agents import NATURE
from fasp_envs.util.checks import suggest
from fasp_envs.util.errors import ModelError, TooLargeError
from fasp_envs.util.types import Array, Label

Returned = TypeVar("Returned")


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


def for_each(
    rule: str, values: Iterable[Label], call: Callable[[Label], Returned], noun: str = "state"
) -> list[Returned]:
    """Call a rule on each value, and name the one on which it fails."""
    results = []
    for value in values:
        try:
            results.append(call(value))
        except Exception as error:
            raise blame(rule, f"in {noun} {value!r}", error) from error
    return results


def turn_probabilities(rule: Callable[[Label], Label], state: Label, movers: Sequence[str]) -> list[float]:
    """Each mover's probability of having the turn in a state."""
    distribution = [0.0] * len(movers)
    for mover, probability in outcomes(rule(state)):
        if mover not in movers:
            raise ModelError(f"{mover!r} is not an agent; {suggest(mover, movers)}")
        distribution[movers.index(mover)] += probability
    total = sum(distribution)
    return [probability / total for probability in distribution]


def tabulate_turns(
    rule: Callable[[Label], Label], states: Sequence[Label], terminal: Array, agents: Sequence[str]
) -> Array:
    """(states, agents + 1). Nobody moves in a terminal state, which names the first agent."""
    turns = np.zeros((len(states), len(agents) + 1))
    turns[terminal, 0] = 1
    live, movers = itertools.compress(states, ~terminal), (*agents, NATURE)
    turns[~terminal] = np.reshape(
        for_each("turn", live, lambda state: turn_probabilities(rule, state, movers)), (-1, len(movers))
    )
    return turns
