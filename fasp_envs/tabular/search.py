"""Finding every state and transition of Python rules, from the first states."""

import contextlib
from array import array
from collections.abc import Sequence
from functools import cache
from itertools import islice

import numpy as np

from fasp_envs.stochastic.distributions import outcomes
from fasp_envs.stochastic.labels import Census
from fasp_envs.tabular.calls import among, blame, call_all, place_of
from fasp_envs.tabular.draws import Draws
from fasp_envs.tabular.observations import Sensing
from fasp_envs.tabular.python_rules import PythonRules
from fasp_envs.tabular.turns import MoveFinder
from fasp_envs.util.csr import runs
from fasp_envs.util.errors import ModelError
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array, Label

BATCH_OUTCOMES = 512
NARROW_BATCHES, MANY_OUTCOMES = 100, 4_000_000  # after which a game may have no end


class Search:
    """States are numbered as they are found, and explored in that order. A row is `number * moves + move`."""

    def __init__(self, rules: PythonRules) -> None:
        self.rules, self.sensing = rules, Sensing(rules)
        self.options = MoveFinder(rules, self.sensing)
        # A row for each move that can be made. Its labels are the states.
        self.steps = Draws(f"{rules.name}.transition")
        self.terminal = bytearray()
        self._moves, self._move_counts = array("I"), array("I")
        self._packed = cache(lambda moves: array("I", moves).tobytes())
        self.census = Census()

    def run(self, roots: Sequence[Label]) -> None:
        states, size, narrow, many = self.steps.labels, 1, 0, MANY_OUTCOMES
        self.steps.number(roots)
        if None in self.steps.index:
            raise ModelError(f"{self.rules.name}.initial gave None; is a `return` missing?")
        while batch := states[len(self.terminal) : len(self.terminal) + size]:
            before = len(self.steps.columns)
            self._explore(batch)
            size = max(1, min(2 * size, BATCH_OUTCOMES * len(batch) // (len(self.steps.columns) - before + 1)))
            narrow = narrow + 1 if len(states) - len(self.terminal) < min(size, 8) else 0
            if (narrow > NARROW_BATCHES or len(self.steps.columns) > many) and len(states) > len(self.terminal):
                narrow, many = 0, max(many, 2 * len(self.steps.columns))
                self._dive()

    def rows(self, order: Array | None = None) -> tuple[Array, Array]:
        """Each row's number, and its place in `steps`, if the states are put in this order."""
        counts = np.frombuffer(self._move_counts, np.int32)
        listed = slice(None) if order is None else order
        sources, places = runs((np.cumsum(counts) - counts)[listed], counts[listed])
        return sources * len(self.rules.arguments) + np.frombuffer(self._moves, np.int32)[places], places

    def _explore(self, states: list[Label]) -> None:
        rules = self.rules
        over = list(map(bool, call_all(f"{rules.name}.terminal", rules.terminal, among(states), states)))
        options = self.options.add(states, over)

        def place(at: int) -> str:
            asked = ((state, rules.arguments[move]) for state, moves in zip(states, options) for move in moves)
            return place_of(*next(islice(asked, at, None)))

        self.steps.add(self._transitions(states, options), place)
        if None in self.steps.index:
            self.steps.refuse([None], lambda _: "it returned None; is a `return` missing?", place)
        self.terminal.extend(over)
        self._moves.frombytes(b"".join(map(self._packed, options)))
        self._move_counts.fromlist(list(map(len, options)))
        self._check_size()

    def _transitions(self, states: list[Label], options: list[tuple[int, ...]]) -> list[Label]:
        """The rule's result for each move of each state. Python calls it more quickly so than `map` or `*` does."""
        rule, (*movers, actions), results = self.rules.transition, self.rules.columns, []
        try:
            for state, moves in zip(states, options):
                for move in moves:
                    results.append(
                        rule(state, movers[0][move], actions[move]) if movers else rule(state, actions[move])
                    )
        except Exception as error:
            raise blame(self.steps.rule, place_of(state, self.rules.arguments[move]), error) from error
        return results

    def _check_size(self) -> None:
        name, states = self.rules.name, self.steps.labels
        self.census.add(states[self.census.count :])
        count = min(len(states), limits.rule_states + 1)  # so that the message does not depend on the batch
        limits.check("rule_states", count, f"{name} has at least {{}} states")
        limits.check("entries", len(self.steps.columns), f"{name} has at least {{}} transitions")
        limits.check("label_bytes", self.census.size, f"{name}'s states take at least {{}} bytes")

    def _dive(self) -> None:
        """Go on from new state to new state. That fills the batches of a narrow game, and soon shows an endless one."""
        state = self.steps.labels[-1]
        while path := self._path(state):
            self.steps.number(path)
            self._check_size()
            state = path[-1]

    def _path(self, state: Label) -> list[Label]:
        rules, known, path = self.rules, self.steps.index, dict[Label, None]()
        with contextlib.suppress(Exception):  # a rule that fails is blamed when its state is explored
            while len(path) < BATCH_OUTCOMES and not rules.terminal(state):
                results = (rules.transition(state, *rules.arguments[move]) for move in self.options.find(state))
                state = next(
                    (to for own in results for to, _ in outcomes(own) if to not in known and to not in path), None
                )
                if state is None:
                    break
                path[state] = None
        return list(path)
