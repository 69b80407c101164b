"""The exact model of a finite game."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, cast

import numpy as np

from fasp_envs.stochastic.maps import RandomNumber
from fasp_envs.tabular.moves import Moves
from fasp_envs.util.csr import CSR
from fasp_envs.util.serialise import digest
from fasp_envs.util.types import Array, Label, Sparse


class Labels(Sequence[Label]):
    """A long list of labels, each made when it is asked for."""

    def __init__(self, keys: Any, to_label: Callable[[Any], Label]) -> None:
        self.keys, self.to_label = keys, to_label

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self.to_label(key) for key in self.keys[index]]
        return self.to_label(self.keys[index])


class Transitions(NamedTuple):
    """Transitions in any order, as four arrays of equal length. A row is `state * moves + move`."""

    rows: Array
    next_states: Array
    probabilities: Array
    reward_ids: Array


@dataclass(frozen=True, eq=False, repr=False)
class BaseTables:
    """Read-only sparse tables over S states, M moves, K measures and n agents. A subclass says which rows `steps` has.

    A transition has a *reward id*, which is a row of `measures`: the table of distinct measure vectors. `signals` is
    the table of distinct joint observations, and `sensing` gives each state's probability of each, so that agents'
    observations may be correlated. Reward id 0 measures nothing.
    """

    states: Sequence[Label]
    initial: Array  # (S,)
    terminal: Array  # (S,)
    moves: Moves
    steps: CSR  # (rows, S): transition probabilities
    reward_ids: Array  # one for each entry of `steps`
    measures: Array  # (reward ids, K), expected values
    sensing: CSR  # (S, joint observations): probabilities
    signals: Array  # (joint observations, n): each agent's observation index
    turns: Array | None = None  # (S, n + 1), nature last
    noise: Mapping[tuple[int, int], RandomNumber] = field(default_factory=dict)  # by (reward id, measure)
    arrival_ids: Array | None = None  # (S,) the reward id of reaching a state, where states alone are measured

    def __post_init__(self) -> None:
        for value in (getattr(self, entry.name) for entry in fields(self)):
            for array in value if isinstance(value, CSR) else [value]:
                if isinstance(array, np.ndarray):
                    array.flags.writeable = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def entries(self, rows: Array) -> Transitions:
        """The transitions of the listed rows, `state * M + move`, which are renumbered by their place in the list."""
        positions, found = self.steps.expand(self.places(rows))
        return Transitions(
            positions, self.steps.indices[found], self.steps.probabilities[found], self.reward_ids[found]
        )

    def moves_in(self, states: Array) -> tuple[Array, Array]:
        """Each move that can be made in the listed states, as (position in `states`, move)."""
        return np.divmod(np.flatnonzero(self.playable(states)), self.moves.count)

    @classmethod
    def assemble(cls, entries: Transitions, **parts: Any) -> Self:
        """From transitions in any order, and the other fields."""
        raise NotImplementedError

    def with_entries(self, entries: Transitions, **changes: Any) -> Self:
        """These tables with other transitions."""
        parts = {entry.name: getattr(self, entry.name) for entry in fields(BaseTables)} | changes
        del parts["steps"], parts["reward_ids"]
        return self.assemble(entries, **parts)

    def per_state(self, states: Array) -> dict[str, Any]:
        """The fields that have a row for each state, for new states that copy the listed ones."""
        return {
            "terminal": self.terminal[states],
            "sensing": self.sensing.take(states)[0],
            "turns": None if self.turns is None else self.turns[states],
            "arrival_ids": None if self.arrival_ids is None else self.arrival_ids[states],
        }

    def places(self, rows: Array) -> Array:
        """Where the rows `state * M + move` are in `steps`."""
        return rows

    @cached_property
    def checksum(self) -> str:
        """Tells these tables from any others."""
        raise NotImplementedError

    def vectors(self, states: Array) -> Array:
        """The listed states as the vectors of the compiled rules that these tables came from."""
        return np.asarray(cast(Labels, self.states).keys[states])

    @property
    def size(self) -> int:
        return len(self.terminal)

    @cached_property
    def index(self) -> dict[Label, int]:
        """Each state's number, by its label."""
        return {state: number for number, state in enumerate(self.states)}

    def playable(self, states: Array) -> Array:
        """For each row of the listed states, whether its mover ever has the turn there."""
        if self.turns is None:
            return np.ones(len(states) * self.moves.count, bool)
        return np.asarray(self.turns[states][:, self.moves.movers] > 0).ravel()

    def shown_in(self, states: Array | int) -> Array:
        """(..., agents) observations, for states that are seen in only one way."""
        return np.asarray(self.signals[self.sensing.indices[self.sensing.indptr[states]]])


@dataclass(frozen=True, eq=False, repr=False)
class Tables(BaseTables):
    """Tables with a row for every state and move, numbered `state * M + move`.

    A terminal state, and a move whose mover never has the turn there, leads back to the same state with reward id 0.
    """

    @classmethod
    def assemble(cls, entries: Transitions, **parts: Any) -> Self:
        """Sort the entries into rows. Terminal states' rows, and rows with no entry, stay where they are."""
        width, terminal = parts["moves"].count, parts["terminal"]
        height = len(terminal) * width
        kept = (entries.probabilities > 0) & ~terminal[entries.rows // width]
        if not kept.all():
            entries = Transitions(*(column[kept] for column in entries))
        empty = np.flatnonzero(np.bincount(entries.rows, minlength=height) == 0).astype(np.int32)
        if len(empty):
            loops: tuple[Array, ...] = (empty, empty // width, np.ones(len(empty)), np.zeros(len(empty), np.int32))
            entries = Transitions(*map(np.concatenate, zip(entries, loops)))
        if (entries.rows[1:] < entries.rows[:-1]).any():
            order = np.argsort(entries.rows, kind="stable")
            entries = Transitions(*(column[order] for column in entries))
        steps = CSR.from_sorted(entries.rows, entries.next_states, entries.probabilities, height)
        return cls(steps=steps.normalised(), reward_ids=entries.reward_ids.astype(np.int32, copy=False), **parts)

    def rows(self, states: Array, moves: Array | None = None) -> Array:
        """The row of each listed move (default: all) in each listed state."""
        chosen = np.arange(self.moves.count) if moves is None else moves
        return np.asarray(states[:, None] * self.moves.count + chosen).ravel()

    def reachable(self) -> Tables:
        """These tables without the states that no play reaches."""
        seen = self.initial > 0
        frontier = np.flatnonzero(seen)
        while len(frontier):
            next_states = self.steps.indices[self.steps.expand(self.rows(frontier)[self.playable(frontier)])[1]]
            frontier = np.unique(next_states[~seen[next_states]])
            seen[frontier] = True
        if seen.all():
            return self
        kept = np.flatnonzero(seen)
        entries = self.entries(self.rows(kept))
        renumbered = entries._replace(
            next_states=(np.cumsum(seen) - 1)[entries.next_states],
            probabilities=entries.probabilities * self.playable(kept)[entries.rows],
        )
        listed = self.states
        states = (
            Labels(listed.keys[kept], listed.to_label)
            if isinstance(listed, Labels)
            else [listed[s] for s in kept.tolist()]
        )
        return self.with_entries(renumbered, states=states, initial=self.initial[kept], **self.per_state(kept))

    def with_turns(self, turns: Array) -> Tables:
        return replace(self, turns=turns).reachable()

    @cached_property
    def transitions(self) -> Sparse:
        """(S * M, S): the probability of each next state, in row `state * M + move`."""
        return _frozen(self.steps.matrix(self.size).copy())

    @cached_property
    def observations(self) -> tuple[Sparse, ...]:
        """For each agent, (S, observations): the probabilities of its own observations."""
        return tuple(
            _frozen(self.sensing._replace(indices=own[self.sensing.indices]).matrix(own.max() + 1).copy())
            for own in self.signals.T
        )

    @cached_property
    def outcome_matrix(self) -> Sparse:
        """(S * M, reward ids): times `measures`, it gives each row's expected measures."""
        return self.steps._replace(indices=self.reward_ids).matrix(len(self.measures))

    @cached_property
    def checksum(self) -> str:
        """Depends on the model alone, not on the order in which its entries were given."""
        matrices = (self.transitions, *self.observations)
        numbers = [self.initial, self.outcome_matrix @ self.measures, *(matrix.data for matrix in matrices)]
        numbers += [] if self.turns is None else [self.turns]
        columns = (matrix.indices.astype(np.int64) for matrix in matrices)
        return digest(*(part.round(9).astype(np.float32) + 0 for part in numbers), *columns, self.terminal)

    def __repr__(self) -> str:
        return f"Tables({self.size:,} states, {self.moves.count} moves, {len(self.reward_ids):,} transitions)"


def _frozen(matrix: Sparse) -> Sparse:
    matrix.sum_duplicates()
    for array in (matrix.data, matrix.indices, matrix.indptr):
        array.flags.writeable = False
    return matrix


@dataclass(frozen=True, eq=False, repr=False)
class LabelledTables:
    """Tables, with the names of what they number. Every builder of a finite game ends in one of these."""

    title: str
    agents: tuple[str, ...]
    action_labels: tuple[Sequence[Label], ...]
    observation_labels: tuple[Sequence[Label], ...]
    measure_names: tuple[str, ...]
    tables: Tables
    features: Sequence[Array] | None = None  # for each agent, (observations, width); None for the default ones
    masks: Sequence[Array] | None = None  # for each agent, (observations, actions); None if there are none
    redraws_masked: bool = True  # as on a spec
    inputs_digest: str | None = None  # that of the game which these were made from, if agents see what they saw there
    has_folded_states: bool = False  # whether a state is a file's own, and then the law of what is seen there

    def __repr__(self) -> str:
        return self.title
