"""Checks that tables can stand for the rules: each rule repeats itself, and equal states are alike."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fasp_envs.stochastic.distributions import outcomes
from fasp_envs.tabular.calls import blame, place_of
from fasp_envs.tabular.measures import MeasureTable
from fasp_envs.tabular.python_rules import PythonRules
from fasp_envs.tabular.search import Search
from fasp_envs.util.errors import ModelError
from fasp_envs.util.generators import Generators
from fasp_envs.util.types import Label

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


def _answers(
    rules: PythonRules, table: MeasureTable, state: Label, moves: Sequence[int]
) -> Iterator[tuple[str, tuple[Label, ...], Any]]:
    """All that the rules say of a state and some of its moves, each with the rule's name and its other arguments."""
    yield "terminal", (), bool(rules.terminal(state))
    yield "measures", (), table.add(rules.measures(state))
    if rules.turn and moves:
        yield "turn", (), dict(outcomes(rules.turn(state)))
    for arguments in (rules.arguments[move] for move in moves):
        yield "transition", arguments, (targets := dict(outcomes(rules.transition(state, *arguments))))
        for target in targets if rules.transition_measures else ():
            yield "transition_measures", arguments, table.add(rules.transition_measures(state, *arguments, target))  # type: ignore[misc]
    if rules.joint_observation:
        yield "joint_observation", (), (joints := dict(outcomes(rules.joint_observation(state))))
    for seat, agent in enumerate(rules.agents):
        seen = next(iter(joints))[seat] if rules.joint_observation else state
        if rules.observation and not rules.joint_observation:
            yield "observation", (), (own := dict(outcomes(rules.observation(state, agent))))
            seen = next(iter(own))
        if rules.encode:
            yield "encode", (), list(map(float, rules.encode(seen, agent)))
        if rules.allowed:
            yield "allowed", (), set(rules.allowed(seen, agent))


def _first_difference(rules: PythonRules, first: Label, second: Label, moves: Sequence[int]) -> tuple[str, Any] | None:
    table = MeasureTable()
    try:
        pairs = zip(_answers(rules, table, first, moves), _answers(rules, table, second, moves))
        return next((one[:2] for one, other in pairs if one != other), None)
    except Exception as error:
        raise blame(rules.name, f"when asked again {place_of(second)}", error) from error


def audit(search: Search) -> None:
    """Raise a ModelError if a rule answers differently when asked again, or tells apart states that are equal."""
    rules, states, width = search.rules, list(search.index), len(search.rules.arguments)
    rows = np.asarray(search.rows)
    if callable(rules.initial) and len({frozenset(outcomes(rules.initial())) for _ in range(FEWEST_REPLAYS)}) > 1:
        raise ModelError(f"{rules.name}.initial does not repeat itself; {ADVICE}")
    count = max(FEWEST_REPLAYS, len(rows) // REPLAYED_SHARE) if len(rows) else 0
    sampled = np.resize(np.random.default_rng(0).choice(rows, min(count, len(rows)), replace=False), count)
    ends = [number for number, over in search.terminal.items() if over][:FEWEST_REPLAYS]
    for number, moves in [
        *((row // width, [row % width]) for row in sampled.tolist()),
        *((end, []) for end in ends * 4),
    ]:
        if found := _first_difference(rules, states[number], states[number], moves):
            place = place_of(states[number], found[1])
            raise ModelError(f"{rules.name}.{found[0]} does not repeat itself {place}; {ADVICE}")
    rows = np.unique(rows) if search.twins else rows
    for (number, _), twin in search.twins.items():
        own = rows[slice(*np.searchsorted(rows, [number * width, (number + 1) * width]))] % width
        if found := _first_difference(rules, states[number], twin, own.tolist()):
            raise ModelError(
                f"Python takes the states {states[number]!r} and {twin!r} for one, but {rules.name}.{found[0]} "
                "tells them apart; use labels that are not equal, such as strings"
            )
