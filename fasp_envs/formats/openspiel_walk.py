"""Every history of an OpenSpiel game, as tables. Chance becomes part of the transitions."""

import itertools
import math
import random
from array import array
from collections.abc import Iterator
from typing import Any

import numpy as np

from fasp_envs.tabular.legal import LegalTables
from fasp_envs.tabular.moves import Moves
from fasp_envs.tabular.tables import Labels, Transitions
from fasp_envs.util.csr import CSR, distinct_rows
from fasp_envs.util.errors import ModelError
from fasp_envs.util.limits import limits
from fasp_envs.util.progress import progress
from fasp_envs.util.types import Array

CHANCE, SIMULTANEOUS, TERMINAL = -1, -2, -4  # OpenSpiel's numbers for a mover
PROBES, LEEWAY = 500, 1.5  # a game is refused unseen if so many random plays put it this far past the limit


class NeedsTurnsError(Exception):
    """In a game of simultaneous moves, somebody sits one out."""


def estimated_size(game: Any, name: str) -> float:
    """Knuth's estimate of the number of histories, from random plays. It raises as soon as that is too large."""
    generator, total, players = random.Random(0), 0, range(game.num_players())
    for _ in range(PROBES):
        state, width = game.new_initial_state(), 1
        while (mover := state.current_player()) != TERMINAL:
            options = [state.legal_actions(one) or [0] for one in players] if mover == SIMULTANEOUS else None
            options = options or [state.legal_actions()]
            chosen, width = list(map(generator.choice, options)), width * math.prod(map(len, options))
            state.apply_actions(chosen) if mover == SIMULTANEOUS else state.apply_action(chosen[0])
            total += width * (not state.is_chance_node())
            if total > LEEWAY * PROBES * limits.states:
                limits.check("states", total // PROBES, f"random plays show that {name} has over {{}} histories")
    return total / PROBES


class Sight:
    """One player's observations, in the order in which they were met."""

    def __init__(self, game: Any, seat: int) -> None:
        kind, self.seat = game.get_type(), seat
        strings = {"information_state": kind.provides_information_state_string, "observation": True}
        tensors = {"information_state": kind.provides_information_state_tensor}
        tensors["observation"] = kind.provides_observation_tensor
        self._string = next(f"{name}_string" for name, is_given in strings.items() if is_given)
        self._tensor = next((f"{name}_tensor" for name, is_given in tensors.items() if is_given), None)
        self._width = getattr(game, f"{self._tensor}_size")() if self._tensor else 0
        # A .efg file says nothing of what a player knows between its turns.
        self._is_blind_while_waiting = kind.short_name == "efg_game"
        self.numbers: dict[str, int] = {}
        self.decisions: dict[int, tuple[Any, list[int]]] = {}  # a state in which each is acted on, and what is legal
        self.features, self.bytes = array("f"), 0

    def see(self, state: Any, legal: list[int] | None) -> int:
        if not legal and self._is_blind_while_waiting:
            return self._blank()
        label = getattr(state, self._string)(self.seat)
        if (number := self.numbers.get(label)) is None:
            number = self.numbers[label] = len(self.numbers)
            self.bytes += len(label)
            if self._tensor:
                self.features.extend(getattr(state, self._tensor)(self.seat))
        elif legal and self._tensor and number not in self.decisions:  # it was first seen while waiting
            row = array("f", getattr(state, self._tensor)(self.seat))
            self.features[number * len(row) : (number + 1) * len(row)] = row
        if legal and self.decisions.setdefault(number, (state, legal))[1] != legal:
            raise ModelError(f"player {self.seat} has different legal actions in states that it sees as {label!r}")
        return number

    def _blank(self) -> int:
        if "" not in self.numbers:
            self.numbers[""] = len(self.numbers)
            self.features.extend([0.0] * self._width)
        return self.numbers[""]

    def masks(self, actions: int) -> Array:
        limits.check("entries", len(self.numbers) * actions, "the masks need {} entries")
        masks = np.ones((len(self.numbers), actions), np.int8)
        for number, (_, legal) in self.decisions.items():
            masks[number] = 0
            masks[number, legal] = 1
        return masks


class Walk:
    """With turns, the players of a simultaneous move choose in order, unseen by each other."""

    def __init__(self, game: Any, name: str, turn_taking: bool, expected: float) -> None:
        self.name, self.count = name, game.num_players()
        self.moves = Moves((game.num_distinct_actions(),) * self.count, turn_taking)
        limits.check("entries", self.moves.count * self.count, f"{name}'s joint actions need {{}} entries")
        self._offsets = self.moves.offsets.tolist()
        self.sights = [Sight(game, seat) for seat in range(self.count)]
        self._histories: list[str] = []
        self._movers, self._seen = array("i"), array("i")
        self._entries = array("q"), array("i"), array("d"), array("i")
        self._reward_ids = {(nothing := (0.0,) * self.count): 0}
        self._open: list[tuple[int, Any, list[list[int]], tuple[int, ...], Any]] = []

        root = game.new_initial_state()
        openings = list(_past_chance(root, 1.0))
        if any(state.is_terminal() for state, _ in openings):  # what it pays needs a step
            self._initial = {self._add(root, (), nothing): 1.0}
        else:
            self._initial = {self._add(state, (), nothing): chance for state, chance in openings}
        with progress(f"Reading {name}") as report:
            for done in itertools.count():
                if not self._open:
                    break
                if not done % 4096:
                    self._check_size(expected)
                    report(len(self._movers), max(expected, len(self._movers)))
                self._expand(*self._open.pop())
        self._check_size(0)

    def _check_size(self, expected: float) -> None:
        limits.check("states", len(self._movers), f"{self.name} has at least {{}} histories")
        limits.check("label_bytes", sum(own.bytes for own in self.sights), f"{self.name}'s strings take {{}} bytes")
        features = max(len(own.features) for own in self.sights)
        # Observations repeat, so the rest of the walk is taken to find new ones at a tenth of the rate so far.
        coming = features * expected / len(self._movers) / 10 if features > limits.entries / 30 else 0
        limits.check("entries", int(max(features, coming)), f"the features of {self.name} need about {{}} entries")

    def _add(self, state: Any, chosen: tuple[int, ...], paid: Any) -> int:
        """Number a state, in which some players may have `chosen` already, and after which `paid` has been paid."""
        number, mover = len(self._movers), state.current_player()
        legal: list[Any] = [None] * self.count
        if mover >= 0:
            legal[mover] = state.legal_actions()
        elif mover == SIMULTANEOUS:
            legal = list(map(state.legal_actions, range(self.count)))
            if self.moves.turn_taking:
                mover = next(seat for seat in range(len(chosen), self.count) if legal[seat])
                chosen += (0,) * (mover - len(chosen))
        if mover != TERMINAL:
            if not self.moves.turn_taking and not all(legal):
                raise NeedsTurnsError
            self._open.append((number, state, legal, chosen, paid))
        self._movers.append(mover)
        self._histories.append(" ".join([state.history_str(), *map(str, chosen)]))
        self._seen.extend([sight.see(state, own) for sight, own in zip(self.sights, legal)])
        return number

    def _expand(self, number: int, state: Any, legal: list[list[int]], chosen: tuple[int, ...], paid: Any) -> None:
        mover, row, offsets = self._movers[number], number * self.moves.count, self._offsets
        if mover == CHANCE:
            self._arrive(row + self.moves.count - 1, state, paid)
        elif mover == SIMULTANEOUS:
            for actions in itertools.product(*legal):
                self._arrive(row + sum(map(int.__mul__, actions, offsets)), _after(state, actions), paid)
        elif not state.is_simultaneous_node():
            for action in legal[mover]:
                self._arrive(row + offsets[mover] + action, state.child(action), paid)
        elif any(legal[mover + 1 :]):
            for action in legal[mover]:
                self._record(row + offsets[mover] + action, self._add(state, (*chosen, action), paid), 1.0, 0)
        else:
            for action in legal[mover]:
                actions = (*chosen, action, *[0] * (self.count - 1 - mover))
                self._arrive(row + offsets[mover] + action, _after(state, actions), paid)

    def _arrive(self, row: int, state: Any, paid: Any) -> None:
        for reached, chance in _past_chance(state, 1.0) if state.is_chance_node() else [(state, 1.0)]:
            returns = reached.returns()
            reward_id = self._reward_ids.setdefault(tuple(map(float.__sub__, returns, paid)), len(self._reward_ids))
            self._record(row, self._add(reached, (), returns), chance, reward_id)

    def _record(self, row: int, target: int, chance: float, reward_id: int) -> None:
        rows, targets, chances, reward_ids = self._entries
        rows.append(row)
        targets.append(target)
        chances.append(chance)
        reward_ids.append(reward_id)

    def tables(self) -> LegalTables:
        movers = np.array(self._movers)
        signals, emitted = distinct_rows(np.array(self._seen).reshape(len(movers), self.count))
        turns = np.eye(self.count + 1)[np.where(movers == TERMINAL, 0, movers)] if self.moves.turn_taking else None
        initial = np.bincount(list(self._initial), list(self._initial.values()), len(movers))
        return LegalTables.assemble(
            Transitions(*map(np.array, self._entries)),
            states=Labels(np.array(self._histories, object), history_of),
            initial=initial / initial.sum(),
            terminal=movers == TERMINAL,
            moves=self.moves,
            measures=np.array(list(self._reward_ids)),
            sensing=CSR.certain(emitted),
            signals=signals,
            turns=turns,
        )


def history_of(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.replace(",", " ").split()))


def _after(state: Any, actions: tuple[int, ...]) -> Any:
    (following := state.clone()).apply_actions(actions)
    return following


def _past_chance(state: Any, probability: float) -> Iterator[tuple[Any, float]]:
    pending = [(state, probability)]
    while pending:
        state, probability = pending.pop()
        if not state.is_chance_node():
            yield state, probability
        else:
            pending += [(state.child(one), probability * own) for one, own in state.chance_outcomes()[::-1] if own > 0]
