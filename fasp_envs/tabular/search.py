"""Finding every state and transition of Python rules, from the first states."""

import gc
from array import array
from collections.abc import Iterable, Iterator
from typing import Any

from fasp_envs.stochastic.distributions import Distribution, outcomes
from fasp_envs.stochastic.labels import kinds, signature
from fasp_envs.tabular.agents import NATURE
from fasp_envs.tabular.calls import blame, place_of, turn_probabilities
from fasp_envs.tabular.observations import Sensing
from fasp_envs.tabular.python_rules import PythonRules
from fasp_envs.util.errors import ModelError, TooLargeError
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Label


class Search:
    """States are numbered as they are found. A row is `number * moves + move`."""

    def __init__(self, rules: PythonRules, sensing: Sensing) -> None:
        self.rules, self.sensing = rules, sensing
        self.index: dict[Label, int] = {}
        self.terminal: dict[int, bool] = {}
        self.turns: dict[int, list[float]] = {}
        self.rows, self.next_states, self.probabilities = array("i"), array("i"), array("d")
        self.masked_rows = array("i")  # whose move is never legal, so that no rule was asked
        self.twins: dict[tuple[int, str], Label] = {}  # labels that equal a known state, but differ in type
        self._signatures: list[int] = []
        self._label_bytes = 0

    def run(self, root: Label) -> None:
        """Depth first, so that a game without end meets the limit after few calls."""
        if root in self.index:
            self.note_twin(root)
            return
        stack = [self._explore(root, self._add(root))]
        thresholds = gc.get_threshold()
        gc.set_threshold(1_000_000)  # a deep stack holds no garbage, and would be searched for it again and again
        try:
            while stack:
                if (deeper := next(stack[-1], None)) is None:
                    stack.pop()
                else:
                    stack.append(deeper)
        finally:
            gc.set_threshold(*thresholds)

    def note_twin(self, label: Label) -> None:
        self.twins.setdefault((self.index[label], kinds(label)), label)

    def _add(self, state: Label) -> int:
        name, number = self.rules.name, len(self.index)
        if state is None:
            raise ModelError("it returned None; is a `return` missing?")
        try:
            own = signature(state)
        except RecursionError:
            raise TooLargeError(f"the states of {name} nest without end; a state cannot hold all its past") from None
        self._label_bytes += len(own)
        if number >= limits.rule_states or len(self.rows) > limits.entries or self._label_bytes > limits.label_bytes:
            limits.check("rule_states", number + 1, f"{name} has at least {{}} states")
            limits.check("entries", len(self.rows), f"{name} has at least {{}} transitions")
            limits.check("label_bytes", self._label_bytes, f"{name}'s states take at least {{}} bytes")
        self._signatures.append(hash(own))
        self.index[state] = number
        return number

    def _moves(self, state: Label, number: int) -> Iterable[tuple[int, tuple[Label, ...]]]:
        """The row and the arguments of each move that can be made."""
        rules, first = self.rules, number * len(self.rules.arguments)
        moves: Iterable[tuple[int, Any]] = enumerate(rules.arguments, first)
        movers, rule = (*rules.agents, NATURE), "terminal"
        try:
            over = self.terminal[number] = bool(rules.terminal(state))
            if rules.turn:
                rule = "turn"
                due = self.turns[number] = turn_probabilities(
                    (lambda _: movers[0]) if over else rules.turn, state, movers
                )
                moves = [(row, given) for row, given in moves if due[movers.index(given[0])]]
        except Exception as error:
            raise blame(f"{rules.name}.{rule}", place_of(state), error) from error
        if over or not (rules.allowed and rules.masks_bind):
            return () if over else moves
        seats = [seat for seat in range(len(rules.agents)) if not rules.turn or due[seat]]
        legal, moves = self.sensing.legal_moves(state, seats), list(moves)
        self.masked_rows.extend(row for row, _ in moves if row - first not in legal)
        return [(row, given) for row, given in moves if row - first in legal]

    def _explore(self, state: Label, number: int) -> Iterator[Any]:
        """Record a state's transitions, pausing with the exploration of each new state."""
        find, transition, signatures = self.index.get, self.rules.transition, self._signatures
        add_row, add_target, add_probability = self.rows.append, self.next_states.append, self.probabilities.append
        for row, arguments in self._moves(state, number):
            try:
                result = transition(state, *arguments)
                is_random = type(result) is Distribution
                for target, probability in result.probabilities.items() if is_random else outcomes(result):
                    if target is state:
                        found = number
                    elif (found := find(target)) is None:  # type: ignore[assignment]
                        yield self._explore(target, found := self._add(target))
                    elif hash(signature(target)) != signatures[found]:
                        self.note_twin(target)
                    add_row(row)
                    add_target(found)
                    add_probability(probability)
                for twin in result.twins if is_random else ():
                    self.note_twin(twin)
            except TooLargeError:
                raise
            except Exception as error:
                raise blame(f"{self.rules.name}.transition", place_of(state, arguments), error) from error
