"""Checks that tables can stand for the rules: each rule repeats itself, and equal states are alike."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched, compress, count, repeat
from operator import ne
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.stochastic.distributions import outcomes
from fasp_envs.tabular.calls import Place, among, call_all
from fasp_envs.tabular.measures import Measured, MeasureTable, pairs_of
from fasp_envs.tabular.python_rules import PythonRules
from fasp_envs.tabular.search import Search
from fasp_envs.util.errors import ModelError
from fasp_envs.util.generators import Generators
from fasp_envs.util.types import Array, Label

FEWEST_REPLAYS, REPLAYED_SHARE = 300, 50  # of the transitions, one in so many is asked for again
BATCH = 256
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


class _Questions(NamedTuple):
    """Each is asked twice in a row: of a state, and then of the same one or of its twin."""

    states: list[Label]
    sources: list[Label]  # the states again, for each of their moves
    moves: list[int]


def _law(result: Any) -> dict[Label, float]:
    return dict(outcomes(result))


def _answers(rules: PythonRules, questions: _Questions) -> Iterator[tuple[str, Place, list[Any]]]:
    """All that each rule says, with its name and the places. An answer is copied, since a rule may reuse it."""
    states, sources, moves = questions
    here, there = among(states), among(sources, lambda at: rules.arguments[moves[at]])

    def ask(name: str, copy: Callable[[Any], Any], place: Place, *columns: Any) -> tuple[str, Place, list[Any]]:
        rule, results = f"{rules.name}.{name}", map(getattr(rules, name), *columns)
        answers = call_all(rule, copy, lambda at: f"when asked again {place(at)}", results, count=len(columns[0]))
        return name, place, answers

    yield ask("terminal", bool, here, states)
    yield ask("measures", pairs_of, here, states)
    if rules.turn:
        yield ask("turn", _law, among(sources), sources)
    arguments = [list(map(column.__getitem__, moves)) for column in rules.columns]
    yield (reached := ask("transition", _law, there, sources, *arguments))
    if rules.transition_measures:
        pairs = enumerate(batched(reached[2], 2, strict=True))
        steps = [step for at, laws in pairs for targets in zip(*laws) for step in enumerate(targets, 2 * at)]
        columns = ([column[at] for at, _ in steps] for column in (sources, *arguments))
        yield ask("transition_measures", pairs_of, lambda at: there(steps[at][0]), *columns, [to for _, to in steps])
    if rules.joint_observation:
        yield (joints := ask("joint_observation", _law, here, states))
    for seat, agent in enumerate(rules.agents):
        seen = [next(iter(law))[seat] for law in joints[2]] if rules.joint_observation else states
        if rules.observation and not rules.joint_observation:
            yield (own := ask("observation", _law, here, states, repeat(agent)))
            seen = [next(iter(law)) for law in own[2]]
        if rules.encode:
            yield ask("encode", lambda features: list(map(float, features)), here, seen, repeat(agent))
        if rules.allowed:
            yield ask("allowed", set, here, seen, repeat(agent))


def _measure_alike(first: Measured, second: Measured) -> bool:
    """scipy's distributions are equal only by their parameters."""
    table = MeasureTable()
    return table.add(first) == table.add(second)


def _first_difference(rules: PythonRules, questions: _Questions) -> tuple[str, str] | None:
    """The rule whose two answers differ, and where."""
    for name, place, answers in _answers(rules, questions):
        for at in compress(count(0, 2), map(ne, answers[::2], answers[1::2])):
            if not (name.endswith("measures") and _measure_alike(answers[at], answers[at + 1])):
                return name, place(at)
    return None


def _replays(search: Search, rows: Array) -> Iterator[_Questions]:
    """Some states to ask about again, with some of their moves. A small game's come round several times."""

    def twice(numbers: Array) -> list[Label]:
        return list(map(search.steps.labels.__getitem__, numbers.repeat(2).tolist()))

    total = max(FEWEST_REPLAYS, len(search.steps.columns) // REPLAYED_SHARE) if len(rows) else 0
    sampled = np.sort(rows[np.random.default_rng(0).choice(len(rows), min(total, len(rows)), replace=False)])
    sampled = np.resize(sampled, total)
    for first in range(0, total, BATCH):
        numbers, moves = np.divmod(sampled[first : first + BATCH], len(search.rules.arguments))
        distinct = numbers[(np.diff(numbers, prepend=-1) != 0) | (total > len(rows))]
        yield _Questions(twice(distinct), twice(numbers), moves.repeat(2).tolist())
    yield _Questions(twice(np.flatnonzero(search.terminal)[:FEWEST_REPLAYS]) * 4, [], [])


def audit(search: Search) -> None:
    """Raise a ModelError if a rule answers differently when asked again, or tells apart states that are equal."""
    rules, states, width = search.rules, search.steps.labels, len(search.rules.arguments)
    rows = search.rows()[0]
    if callable(rules.initial) and len({frozenset(outcomes(rules.initial())) for _ in range(FEWEST_REPLAYS)}) > 1:
        raise ModelError(f"{rules.name}.initial does not repeat itself; {ADVICE}")
    for questions in _replays(search, rows):
        if found := _first_difference(rules, questions):
            raise ModelError(f"{rules.name}.{found[0]} does not repeat itself {found[1]}; {ADVICE}")
    for (number, _), twin in search.steps.twins.items():
        own = rows[slice(*np.searchsorted(rows, [number * width, (number + 1) * width]))] % width
        pair = [states[number], twin]
        if found := _first_difference(rules, _Questions(pair, pair * len(own), own.repeat(2).tolist())):
            raise ModelError(
                f"Python takes the states {states[number]!r} and {twin!r} for one, but {rules.name}.{found[0]} "
                "tells them apart; use labels that are not equal, such as strings"
            )
