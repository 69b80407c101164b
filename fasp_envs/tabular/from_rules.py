"""Compiling Python rules to tables."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fasp_envs.stochastic.distributions import outcomes
from fasp_envs.tabular.audit import audit, watched
from fasp_envs.tabular.calls import blame, for_each, place_of
from fasp_envs.tabular.masks import with_masked_rows
from fasp_envs.tabular.measures import MeasureTable
from fasp_envs.tabular.observations import Sensing, feature_tables
from fasp_envs.tabular.python_rules import PythonRules, in_order
from fasp_envs.tabular.search import Search
from fasp_envs.tabular.tables import LabelledTables, Tables, Transitions
from fasp_envs.util.errors import ModelError
from fasp_envs.util.generators import Generators
from fasp_envs.util.types import Array, Label


def compile_rules(rules: PythonRules, roots: Sequence[Label], generators: Sequence[Any] | None) -> LabelledTables:
    """The tables over every state that play reaches from the start, or from one of the `roots`.

    `generators` are the random ones within the rules' reach, or None for rules that need no audit.
    """
    before, search = Generators(generators or ()), Search(rules, Sensing(rules))
    model = _compile(search, roots)
    if generators is not None:
        if before.have_drawn():  # find which rule drew, unless it was another thread
            careful = watched(rules, generators)
            _compile(Search(careful, Sensing(careful)), roots)
        audit(search)
    return model


def _compile(search: Search, roots: Iterable[Label]) -> LabelledTables:
    rules, width = search.rules, len(search.rules.arguments)
    try:
        start = rules.initial() if callable(rules.initial) else rules.initial
        opening = dict(outcomes(start))
    except Exception as error:
        raise blame(f"{rules.name}.initial", "at the start", error) from error
    for root in (*opening, *getattr(start, "twins", ()), *roots):
        search.run(root)
    states = in_order(search.index)
    found = [search.index[state] for state in states]
    rank = np.argsort(found).astype(np.int32)

    def renumbered(rows: Any) -> Array:
        return np.asarray(rank[np.asarray(rows) // width] * width + np.asarray(rows) % width)

    rows, next_states = renumbered(search.rows), rank[np.asarray(search.next_states)]
    names, reward_ids, measuring = _measures(rules, states, rows, next_states)
    labels, sensing, signals = search.sensing.tables(states)
    initial = np.array([opening.get(state, 0.0) for state in states])
    tables = Tables.assemble(
        Transitions(rows, next_states, np.asarray(search.probabilities), reward_ids),
        states=states,
        initial=initial / initial.sum(),
        terminal=np.array([search.terminal[number] for number in found]),
        moves=rules.moves,
        sensing=sensing,
        signals=signals,
        turns=np.array([search.turns[number] for number in found]) if rules.turn else None,
        **measuring,
    )
    features, masks = feature_tables(rules, labels), search.sensing.masks(labels)
    if masks and search.masked_rows:
        tables = with_masked_rows(tables, masks, renumbered(search.masked_rows))
    return LabelledTables(rules.name, rules.agents, rules.action_labels, labels, names, tables, features, masks)


def _measures(
    rules: PythonRules, states: Sequence[Label], rows: Array, next_states: Array
) -> tuple[tuple[str, ...], Array, dict[str, Any]]:
    measure_table = MeasureTable()

    def measure(state: Label) -> tuple[Any, int]:
        result = rules.measures(state)
        return result, measure_table.add(result)

    results, numbers = zip(*for_each(f"{rules.name}.measures", states, measure))
    arrival_ids = np.array(numbers, np.int32)
    reward_ids = arrival_ids[next_states]
    if rules.transition_measures:
        for entry, (row, target) in enumerate(zip(rows.tolist(), next_states.tolist())):
            source, move = divmod(row, len(rules.arguments))
            state, arguments = states[source], rules.arguments[move]
            try:
                paid = rules.transition_measures(state, *arguments, states[target])
                reward_ids[entry] = measure_table.add(results[target], paid)
            except Exception as error:
                raise blame(f"{rules.name}.transition_measures", place_of(state, arguments), error) from error
    names, measures, noise = measure_table.tabulate()
    if not names:
        raise ModelError(f"{rules.name} measures nothing; write `measures` or `transition_measures`")
    on_states = None if rules.transition_measures else arrival_ids
    return names, reward_ids, {"measures": measures, "noise": noise, "arrival_ids": on_states}
