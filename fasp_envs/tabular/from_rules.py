"""Compiling Python rules to tables."""

import contextlib
import gc
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from fasp_envs.stochastic.distributions import outcomes
from fasp_envs.tabular.audit import audit, watched
from fasp_envs.tabular.calls import Place, among, blame
from fasp_envs.tabular.masks import with_masked_rows
from fasp_envs.tabular.measures import MeasureTable
from fasp_envs.tabular.observations import feature_tables
from fasp_envs.tabular.python_rules import PythonRules, in_order
from fasp_envs.tabular.search import Search
from fasp_envs.tabular.tables import LabelledTables, Tables, Transitions
from fasp_envs.util.errors import ModelError, TooLargeError
from fasp_envs.util.generators import Generators
from fasp_envs.util.types import Array, Label

BATCH = 1024


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """The states hold no garbage, and would be searched for it again and again."""
    thresholds = gc.get_threshold()
    gc.set_threshold(10_000, 1_000_000)  # new ones are searched once, while they are still in the cache
    try:
        yield
    except RecursionError:
        raise TooLargeError("the states nest without end; a state cannot hold all its past") from None
    finally:
        gc.set_threshold(*thresholds)


@_without_collection()
def compile_rules(rules: PythonRules, roots: Sequence[Label], generators: Sequence[Any] | None) -> LabelledTables:
    """The tables over every state that play reaches from the start, or from one of the `roots`.

    `generators` are the random ones within the rules' reach, or None for rules that need no audit.
    """
    before, search = Generators(generators or ()), Search(rules)
    model = _compile(search, roots)
    if generators is not None:
        if before.have_drawn():  # find which rule drew, unless it was another thread
            careful = watched(rules, generators)
            _compile(Search(careful), roots)
        audit(search)
    return model


def _compile(search: Search, roots: Iterable[Label]) -> LabelledTables:
    rules = search.rules
    try:
        start = rules.initial() if callable(rules.initial) else rules.initial
        opening = dict(outcomes(start))
    except Exception as error:
        raise blame(f"{rules.name}.initial", "at the start", error) from error
    search.run(roots := [*opening, *getattr(start, "twins", ()), *roots])
    states, found = in_order(search.steps.labels, search.census.order())
    rank, over = np.argsort(found).astype(np.int32), np.array(search.terminal, bool)
    rows, places = search.rows(found)
    steps = search.steps.rows().take(places)[0]
    entries = Transitions(rows[steps.row_ids()], rank[steps.indices], steps.probabilities, steps.indices[:0])
    starts = rank[[search.steps.index[root] for root in roots]]
    names, reward_ids, measuring = _measures(rules, states, entries, starts)
    labels, sensing, signals = search.sensing.tables(states, found)
    initial = np.bincount(starts[: len(opening)], list(opening.values()), len(states))
    tables = Tables.assemble(
        entries._replace(reward_ids=reward_ids),
        states=states,
        initial=initial / initial.sum(),
        terminal=over[found],
        moves=rules.moves,
        sensing=sensing,
        signals=signals,
        turns=search.options.turns.table(over)[found] if search.options.turns else None,
        **measuring,
    )
    features, masks = feature_tables(rules, labels), search.sensing.masks(labels)
    if masks and search.options.is_masked:
        tables = with_masked_rows(tables, masks, rows)
    return LabelledTables(rules.name, rules.agents, rules.action_labels, labels, names, tables, features, masks)


def _measures(
    rules: PythonRules, states: Sequence[Label], entries: Transitions, starts: Array
) -> tuple[tuple[str, ...], Array, dict[str, Any]]:
    table, numbers = MeasureTable(), list[int]()
    for first in range(0, len(states), BATCH):
        own = states[first : first + BATCH]
        numbers += table.add_all(f"{rules.name}.measures", map(rules.measures, own), among(own), len(own))
    arrival_ids, arrivals = np.array(numbers, np.int32), list(table.ids)
    reward_ids = arrival_ids[entries.next_states]
    for first in range(0, len(reward_ids) if rules.transition_measures else 0, BATCH):
        span = slice(first, first + BATCH)
        bases = list(map(arrivals.__getitem__, reward_ids[span].tolist()))
        results, place = _paid(rules, states, entries.rows[span], entries.next_states[span])
        reward_ids[span] = table.add_all(f"{rules.name}.transition_measures", results, place, len(bases), bases)
    deep = (reward_ids[entry] for entry in _depth_first(entries, starts, len(states), len(rules.arguments)))
    names, measures, noise = table.tabulate(itertools.chain(range(len(arrivals)), deep))
    if not names:
        raise ModelError(f"{rules.name} measures nothing; write `measures` or `transition_measures`")
    on_states = None if rules.transition_measures else arrival_ids
    return names, reward_ids, {"measures": measures, "noise": noise, "arrival_ids": on_states}


def _paid(rules: Any, states: Sequence[Label], rows: Array, targets: Array) -> tuple[Iterable[Any], Place]:
    """The calls of `transition_measures` on some transitions, yet to be made, and their places."""
    sources, moves = (part.tolist() for part in np.divmod(rows, len(rules.arguments)))
    own, reached = list(map(states.__getitem__, sources)), map(states.__getitem__, targets.tolist())
    arguments = (map(column.__getitem__, moves) for column in rules.columns)
    results = map(rules.transition_measures, own, *arguments, reached)
    return results, among(own, lambda at: rules.arguments[moves[at]])


def _depth_first(entries: Transitions, starts: Array, size: int, width: int) -> Iterator[int]:
    """Each entry, after those of the new state that it leads to. Saved policies rest on the order of measures."""
    firsts, targets = np.searchsorted(entries.rows, np.arange(size + 1) * width).tolist(), entries.next_states.data
    is_new = [True] * size
    for root in starts.tolist():
        stack, is_new[root] = [firsts[root : root + 2]] * is_new[root], False
        while stack:
            entry, end = stack[-1]
            if entry == end:
                stack.pop()
            elif is_new[target := targets[entry]]:
                is_new[target] = False
                stack.append(firsts[target : target + 2])
            else:
                stack[-1][0] += 1
                yield entry
