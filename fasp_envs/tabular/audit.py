"""Checks that tables can stand for the rules: each rule repeats itself, and equal states are alike."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from fasp_envs.stochastic.distributions import outcomes
from fasp_envs.tabular.calls import blame, place_of
from fasp_envs.tabular.measures import Measured, MeasureTable, pairs_of
from fasp_envs.tabular.python_rules import PythonRules
from fasp_envs.tabular.search import Search
from fasp_envs.util.errors import ModelError
from fasp_envs.util.generators import Generators
from fasp_envs.util.types import Array, Label

FEWEST_REPLAYS, REPLAYED_SHARE = 300, 50  # of the transitions, one in so many is asked for again
ADVICE = "a rule must return a distribution, such as fasp.chance(...), and depend on its arguments alone"


def watched(rules: PythonRules, generators: Sequence[Any]) -> PythonRules:
    """The same rules, each of which raises if it draws a random number."""

    def call(rule: Callable[..., Any], *arguments: Any) -> Any:
        before, result = Generators(generators), rule(*arguments)
        if before.have_drawn() and before.are_used_by(partial(rule, *arguments)):
            raise ModelError(f"it draws its own random numbers; {ADVICE}")
        return result

    changes: Any = {name: partial(call, own) for name, own in vars(rules).items() if callable(own)}
    return replace(rules, **changes)


def _answers(rules: PythonRules, state: Label, moves: Sequence[int]) -> Iterator[tuple[str, tuple[Label, ...], Any]]:
    """All that the rules say of a state and some of its moves, each with the rule's name and its other arguments."""
    yield "terminal", (), bool(rules.terminal(state))
    yield "measures", (), pairs_of(rules.measures(state))
    if rules.turn and moves:
        yield "turn", (), dict(outcomes(rules.turn(state)))
    for arguments in map(rules.arguments.__getitem__, moves):
        yield "transition", arguments, (targets := dict(outcomes(rules.transition(state, *arguments))))
        if paid := rules.transition_measures:
            yield from (("transition_measures", arguments, pairs_of(paid(state, *arguments, to))) for to in targets)
    if rules.joint_observation:
        yield "joint_observation", (), (joints := dict(outcomes(rules.joint_observation(state))))
    if not (rules.observation or rules.encode or rules.allowed):
        return
    for seat, agent in enumerate(rules.agents):
        seen = next(iter(joints))[seat] if rules.joint_observation else state
        if rules.observation and not rules.joint_observation:
            yield "observation", (), (own := dict(outcomes(rules.observation(state, agent))))
            seen = next(iter(own))
        if rules.encode:
            yield "encode", (), list(map(float, rules.encode(seen, agent)))
        if rules.allowed:
            yield "allowed", (), set(rules.allowed(seen, agent))


def _measure_alike(first: Measured, second: Measured) -> bool:
    """scipy's distributions are equal only by their parameters."""
    table = MeasureTable()
    return table.add(first) == table.add(second)


def _first_difference(rules: PythonRules, first: Label, second: Label, moves: Sequence[int]) -> tuple[str, Any] | None:
    try:
        for one, other in zip(_answers(rules, first, moves), _answers(rules, second, moves)):
            if one != other and not (one[0].endswith("measures") and _measure_alike(one[2], other[2])):
                return one[:2]
        return None
    except Exception as error:
        raise blame(rules.name, f"when asked again {place_of(second)}", error) from error


def _replays(search: Search, rows: Array) -> Iterator[tuple[int, list[int]]]:
    """The states to ask about again, each with some of its moves. A small game's come round several times."""
    count = max(FEWEST_REPLAYS, len(search.steps.columns) // REPLAYED_SHARE) if len(rows) else 0
    sampled = np.sort(rows[np.random.default_rng(0).choice(len(rows), min(count, len(rows)), replace=False)])
    numbers, moves = np.divmod(np.resize(sampled, count), len(search.rules.arguments))
    edges = np.flatnonzero(np.diff(numbers, prepend=-1) | (count > len(rows))).tolist()
    listed = moves.tolist()
    yield from zip(numbers[edges].tolist(), (listed[first:last] for first, last in pairwise([*edges, count])))
    yield from ((end, []) for end in np.flatnonzero(search.terminal)[:FEWEST_REPLAYS].tolist() * 4)


def audit(search: Search) -> None:
    """Raise a ModelError if a rule answers differently when asked again, or tells apart states that are equal."""
    rules, states, width = search.rules, search.steps.labels, len(search.rules.arguments)
    rows = search.rows()[0]
    if callable(rules.initial) and len({frozenset(outcomes(rules.initial())) for _ in range(FEWEST_REPLAYS)}) > 1:
        raise ModelError(f"{rules.name}.initial does not repeat itself; {ADVICE}")
    for number, moves in _replays(search, rows):
        if found := _first_difference(rules, states[number], states[number], moves):
            place = place_of(states[number], found[1])
            raise ModelError(f"{rules.name}.{found[0]} does not repeat itself {place}; {ADVICE}")
    for (number, _), twin in search.steps.twins.items():
        own = rows[slice(*np.searchsorted(rows, [number * width, (number + 1) * width]))] % width
        if found := _first_difference(rules, states[number], twin, own.tolist()):
            raise ModelError(
                f"Python takes the states {states[number]!r} and {twin!r} for one, but {rules.name}.{found[0]} "
                "tells them apart; use labels that are not equal, such as strings"
            )
