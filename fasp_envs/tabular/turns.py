"""Which moves Python rules let be made in each state: those of whoever may have the turn, that `allowed` gives."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from fasp_envs.stochastic.distributions import outcomes
from fasp_envs.tabular.agents import NATURE
from fasp_envs.tabular.calls import among, call_all
from fasp_envs.tabular.draws import Draws
from fasp_envs.tabular.observations import Sensing
from fasp_envs.tabular.python_rules import PythonRules
from fasp_envs.util.checks import suggest
from fasp_envs.util.errors import ModelError
from fasp_envs.util.types import Array, Label


class Turns:
    """Who moves, by a rule, in each state that is added and is not terminal."""

    def __init__(self, name: str, rule: Callable[[Label], Label], agents: Sequence[str]) -> None:
        self.rule, self.movers, self._draws = rule, (*agents, NATURE), Draws(name)
        self._draws.number(self.movers)

    def add(self, states: Sequence[Label]) -> Iterable[tuple[str, ...]]:
        """Returns those who may move in each."""
        draws, movers, place = self._draws, self.movers, among(states)
        draws.add(call_all(draws.rule, self.rule, place, states), place)
        draws.refuse(draws.labels[len(movers) :], lambda who: f"{who!r} is not an agent; {suggest(who, movers)}", place)
        return draws.last_rows(movers)

    def table(self, terminal: Array) -> Array:
        """(states, agents + 1). Nobody moves in a terminal state, which names the first agent."""
        turns, rows = np.zeros((len(terminal), len(self.movers))), self._draws.rows()
        turns[terminal, 0] = 1
        turns[np.flatnonzero(~terminal)[rows.row_ids()], rows.indices] = rows.probabilities
        return np.asarray(turns / np.cumsum(turns, axis=1)[:, -1:])


class MoveFinder:
    def __init__(self, rules: PythonRules, sensing: Sensing) -> None:
        self.rules, self.sensing = rules, sensing
        self.is_masked = bool(rules.allowed and rules.masks_bind)
        self.turns = Turns(f"{rules.name}.turn", rules.turn, rules.agents) if rules.turn else None
        self._known: dict[Any, tuple[int, ...]] = {}

    def add(self, states: list[Label], over: list[bool]) -> list[tuple[int, ...]]:
        """The moves of each of the next states."""
        self.sensing.add(states)
        if not (self.turns or self.is_masked):
            every = self._moves(((),), None)
            return [() if own else every for own in over]
        goes_on = [not own for own in over]
        live = list(itertools.compress(states, goes_on))
        parts: list[Iterable[Any]] = [self.turns.add(live) if self.turns else [()] * len(live)]
        parts += [itertools.compress(own, goes_on) for own in self.sensing.last_legal(states)] if self.is_masked else []
        keys = list(zip(*parts))
        for key, state in dict(zip(keys, live)).items():
            self._moves(key, state)
        found = map(self._known.__getitem__, keys)
        return [next(found) if own else () for own in goes_on]

    def find(self, state: Label) -> tuple[int, ...]:
        """Those of a state that is not terminal, and is not recorded."""
        due = tuple(who for who, _ in outcomes(self.rules.turn(state))) if self.rules.turn else ()
        return self._moves((due, *self.sensing.legal_in(state)) if self.is_masked else (due,), state)

    def _moves(self, key: Any, state: Label) -> tuple[int, ...]:
        """The key is who may move, and then any legal actions as `Sensing.last_legal` gives them."""
        if key not in self._known:
            rules, (due, *legal), found = self.rules, key, set[int]()
            every = [[range(count)] for count in rules.moves.action_counts]
            seats = [seat for seat, agent in enumerate(rules.agents) if agent in due or not rules.turn]
            # With joint observations, the seats' legal actions go together.
            cases = [list(zip(case)) for case in legal[0]] if legal and rules.joint_observation else [legal or every]
            for case in cases:
                for seat in seats:
                    if not all(case[seat]):
                        raise ModelError(
                            f"{rules.name}.allowed leaves {rules.agents[seat]} no action in state {state!r}"
                        )
                offsets, parts = rules.moves.offsets.tolist(), [(seat, set().union(*case[seat])) for seat in seats]
                if rules.turn:
                    found.update(offsets[seat] + action for seat, own in parts for action in own)
                else:
                    found.update(map(sum, itertools.product(*([offsets[s] * a for a in own] for s, own in parts))))
            self._known[key] = tuple(sorted(found | {rules.moves.count - 1} if NATURE in due else found))
        return self._known[key]
