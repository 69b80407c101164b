"""Compiling Python rules to tables, by search from the first states."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from fasp_envs.stochastic.distributions import Distribution, outcomes
from fasp_envs.tabular.agents import NATURE
from fasp_envs.tabular.calls import blame, for_each, turn_probabilities
from fasp_envs.tabular.measures import MeasureTable
from fasp_envs.tabular.observations import feature_tables, mask_tables, observation_tables
from fasp_envs.tabular.python_rules import PythonRules, in_order
from fasp_envs.tabular.tables import LabelledTables, Tables, Transitions
from fasp_envs.util.errors import ModelError, TooLargeError
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array, Label


def compile_rules(rules: PythonRules, roots: Iterable[Label] = ()) -> LabelledTables:
    """The tables over every state that play reaches from the start, or from one of the `roots`."""
    return _Compiler(rules).compile(roots)


class _Compiler:
    def __init__(self, rules: PythonRules) -> None:
        self.rules, self.arguments = rules, rules.arguments
        self.index: dict[Label, int] = {}
        self.terminal: dict[int, bool] = {}
        self.turns: dict[int, list[float]] = {}
        self.rows, self.next_states, self.probabilities = array("i"), array("i"), array("d")

    def compile(self, roots: Iterable[Label]) -> LabelledTables:
        rules, width = self.rules, len(self.arguments)
        try:
            opening = dict(outcomes(rules.initial() if callable(rules.initial) else rules.initial))
        except Exception as error:
            raise blame(f"{rules.name}.initial", "at the start", error) from error
        for root in (*opening, *roots):
            self._search(root)
        states = in_order(self.index)
        found = [self.index[state] for state in states]
        rank = np.argsort(found).astype(np.int32)
        sources, moves = np.divmod(np.asarray(self.rows), width)
        rows, next_states = rank[sources] * width + moves, rank[np.asarray(self.next_states)]
        names, reward_ids, measuring = self._measures(states, rows, next_states)
        labels, sensing, signals = observation_tables(rules, states)
        initial = np.array([opening.get(state, 0.0) for state in states])
        tables = Tables.assemble(
            Transitions(rows, next_states, np.asarray(self.probabilities), reward_ids),
            states=states,
            initial=initial / initial.sum(),
            terminal=np.array([self.terminal[number] for number in found]),
            moves=rules.moves,
            sensing=sensing,
            signals=signals,
            turns=np.array([self.turns[number] for number in found]) if rules.turn else None,
            **measuring,
        )
        features, masks = feature_tables(rules, labels), mask_tables(rules, labels)
        return LabelledTables(rules.name, rules.agents, rules.action_labels, labels, names, tables, features, masks)

    def _search(self, root: Label) -> None:
        """Depth first, so that a game without end meets the limit after few calls."""
        if root in self.index:
            return
        self.index[root] = len(self.index)
        stack = [self._explore(root, self.index[root])]
        while stack:
            deeper = next(stack[-1], None)
            if deeper is None:
                stack.pop()
            else:
                stack.append(deeper)

    def _explore(self, state: Label, number: int) -> Iterator[Any]:
        """Record a state's transitions, pausing with the exploration of each new state."""
        rules, index, transition = self.rules, self.index, self.rules.transition
        add_row, add_target, add_probability = self.rows.append, self.next_states.append, self.probabilities.append
        if number >= limits.rule_states or len(self.rows) > limits.entries:
            limits.check("rule_states", number + 1, f"{rules.name} has at least {{}} states")
            limits.check("entries", len(self.rows), f"{rules.name} has at least {{}} transitions")
        rule, arguments = "terminal", ()
        try:
            over = self.terminal[number] = bool(rules.terminal(state))
            moves: Iterable[tuple[int, Any]] = enumerate(self.arguments, number * len(self.arguments))
            if rules.turn:
                rule, movers = "turn", (*rules.agents, NATURE)
                distribution = self.turns[number] = turn_probabilities(
                    (lambda _: movers[0]) if over else rules.turn, state, movers
                )
                moves = [(row, given) for row, given in moves if distribution[movers.index(given[0])]]
            rule = "transition"
            for row, arguments in () if over else moves:
                result = transition(state, *arguments)
                for target, probability in (
                    result.probabilities.items() if type(result) is Distribution else outcomes(result)
                ):
                    if target not in index:
                        if target is None:
                            raise ModelError("it returned None; is a `return` missing?")
                        index[target] = len(index)
                        yield self._explore(target, index[target])
                    add_row(row)
                    add_target(index[target])
                    add_probability(probability)
        except TooLargeError:
            raise
        except Exception as error:
            raise blame(f"{rules.name}.{rule}", _place(state, arguments), error) from error

    def _measures(
        self, states: Sequence[Label], rows: Array, next_states: Array
    ) -> tuple[tuple[str, ...], Array, dict[str, Any]]:
        rules, measure_table = self.rules, MeasureTable()

        def measure(state: Label) -> tuple[Any, int]:
            result = rules.measures(state)
            return result, measure_table.add(result)

        results, numbers = zip(*for_each(f"{rules.name}.measures", states, measure))
        arrival_ids = np.array(numbers, np.int32)
        reward_ids = arrival_ids[next_states]
        if rules.transition_measures:
            for entry, (row, target) in enumerate(zip(rows.tolist(), next_states.tolist())):
                source, move = divmod(row, len(self.arguments))
                state, arguments = states[source], self.arguments[move]
                try:
                    paid = rules.transition_measures(state, *arguments, states[target])
                    reward_ids[entry] = measure_table.add(results[target], paid)
                except Exception as error:
                    raise blame(f"{rules.name}.transition_measures", _place(state, arguments), error) from error
        names, measures, noise = measure_table.tabulate()
        if not names:
            raise ModelError(f"{rules.name} measures nothing; write `measures` or `transition_measures`")
        on_states = None if rules.transition_measures else arrival_ids
        return names, reward_ids, {"measures": measures, "noise": noise, "arrival_ids": on_states}


def _place(state: Label, arguments: tuple[Any, ...]) -> str:
    mover = f" for {arguments[0]}" if len(arguments) == 2 else ""
    return f"in state {state!r}" + (f" with action {arguments[-1]!r}{mover}" if arguments else "")
