"""A game's tables together with seated policies, reduced to reactive choices.

A *situation* is an entry of `tables.sensing`: a state together with a signal that it may emit.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fasp_envs.analysis.chains import Chain, Criterion
from fasp_envs.model.errors import PolicyError
from fasp_envs.model.game import Game, Script
from fasp_envs.model.limits import limits
from fasp_envs.model.moves import Moves
from fasp_envs.model.tables import Tables
from fasp_envs.model.types import Array, Sparse
from fasp_envs.policies.behaviours import Behaviour, Function, Memory, Mixed, Part, Predictor, Table
from fasp_envs.policies.controllers import mix


class Choice(NamedTuple):
    seats: tuple[int, ...]
    table: Array  # probabilities of the seats' flat joint action
    rows: Array  # each situation's row of it

    def by_move(self, moves: Moves) -> Array:
        """This choice's factor in the probability of each move, for each row."""
        if not moves.turn_taking:
            return self.table.take(moves.joint(self.seats), axis=1)
        factors = np.ones((len(self.table), moves.count))
        joint = self.table.reshape(-1, *(moves.action_counts[seat] for seat in self.seats))
        for axis, seat in enumerate(self.seats, 1):
            factors[:, moves.movers == seat] = joint.sum(tuple({*range(1, joint.ndim)} - {axis}))
        return factors


class Arena:
    """The states also hold the memory of any controller or mixture."""

    def __init__(self, game: Game, parts: Sequence[Part]) -> None:
        self.game, self.tables = game, game.tables()
        exact = [Part(part.seats, _summable(part.behaviour, game, part.seats[0])) for part in parts]
        for seats, behaviour in exact:
            if isinstance(behaviour, Memory):
                self.tables = _remember(self.tables, seats[0], behaviour)
        self.memories = self.tables.size // game.tables().size
        limits.check(
            "entries",
            len(self.tables.sensing.columns) * self.tables.moves.count,
            "the analysis needs {} entries",
        )
        self.choices = [self._choice(*part) for part in exact]

    @cached_property
    def states(self) -> Array:
        """Each situation's state."""
        return self.tables.sensing.owners()

    def seen(self, seat: int) -> Array:
        """An agent's observation in each situation."""
        return self.tables.signals[:, seat].take(self.tables.sensing.columns)

    def _choice(self, seats: tuple[int, ...], behaviour: Behaviour) -> Choice:
        if isinstance(behaviour, Function):
            return Choice(seats, behaviour.on_indices(self.tables.signals), self.tables.sensing.columns)
        if isinstance(behaviour, Script):
            base = self.game.tables()
            return Choice(
                seats,
                behaviour.act(base.vectors(np.arange(base.size)), seats[0]),
                self.states // self.memories,
            )
        if isinstance(behaviour, Memory):
            return Choice(
                seats,
                behaviour.choices.reshape(-1, self.tables.moves.action_counts[seats[0]]),
                self.seen(seats[0]),
            )
        assert isinstance(behaviour, Table)
        return Choice(seats, behaviour.probabilities, self.seen(seats[0]))

    def weights(self, choices: Sequence[Choice]) -> Array:
        """(situations, moves): the chance of the signal, of the mover, and of what these choices decide."""
        tables = self.tables
        if tables.turns is None:
            weights = np.repeat(tables.sensing.probabilities[:, None], tables.moves.count, axis=1)
        else:
            weights = (tables.turns[self.states] * tables.sensing.probabilities[:, None]).take(
                tables.moves.movers, axis=1
            )
        for choice in choices:
            factors = choice.by_move(tables.moves)
            weights *= factors if len(factors) == 1 else factors.take(choice.rows, axis=0)
        return weights

    def play(self, choices: Sequence[Choice]) -> Array:
        """(states, moves): how everyone together plays."""
        weights, sensing = self.weights(choices), self.tables.sensing
        return weights if sensing.is_certain else np.add.reduceat(weights, sensing.starts[:-1])

    @cached_property
    def steps(self) -> Sparse:
        return self.tables.steps.matrix(self.tables.size)

    def chain(self, play: Array, criterion: Criterion) -> Chain:
        """The full state transition function (Definitions 4 and 7)."""
        cells = np.arange(play.size + 1, dtype=np.int32)
        mixing = sparse.csr_array(
            (play.flatten(), cells[:-1], cells[:: play.shape[1]].copy()), shape=(len(play), play.size)
        )
        mixing.eliminate_zeros()
        return Chain(mixing @ self.steps, self.tables.initial, criterion)

    def expected(self, weights: Array) -> Array:
        """(states, moves): the expected reward that weighs the measures so."""
        return np.asarray(self.tables.outcome_matrix @ (self.tables.measures @ weights)).reshape(self.tables.size, -1)


def _summable(behaviour: Behaviour, game: Game, seat: int) -> Behaviour:
    if isinstance(behaviour, Predictor):
        raise PolicyError(
            f"{type(behaviour.model).__name__} gives actions but no probabilities, so it cannot be graded exactly; "
            "use fasp.evaluate(..., episodes=2000)"
        )
    if isinstance(behaviour, Function):
        return behaviour.tabulated()
    if not isinstance(behaviour, Mixed):
        return behaviour
    members = [_summable(member, game, seat) for member in behaviour.members]
    usable = [member for member in members if isinstance(member, Table | Memory)]
    if len(usable) < len(members):
        raise PolicyError("a mixture with a member that sees the whole state can only be sampled")
    return usable[0] if len(usable) == 1 else mix(usable, behaviour.weights, game.observation_counts[seat])


def _remember(tables: Tables, seat: int, memory: Memory) -> Tables:
    """States become (state, node), the agent sees (node, observation), and it chooses (action, successor)."""
    nodes, fan_out = memory.successors.shape
    counts = list(tables.moves.action_counts)
    counts[seat] *= fan_out
    moves = Moves(tuple(counts), tables.moves.turn_taking)
    limits.check("entries", tables.size * nodes * moves.count, "the game with its controllers' memory needs {} entries")
    plain = moves.actions.copy()
    plain[:, seat] //= fan_out
    state, node = np.divmod(np.arange(tables.size * nodes), nodes)
    entries = tables.entries(tables.rows(state, tables.moves.index(plain)))
    own = moves.actions[:, seat]
    successors = np.where(own < 0, np.arange(nodes)[:, None], memory.successors[:, own % fan_out]).ravel()
    parts = tables.per_state(state)
    sensing = parts["sensing"]
    signals = tables.signals.repeat(nodes, axis=0)
    signals[:, seat] += np.tile(np.arange(nodes, dtype=signals.dtype), len(tables.signals)) * memory.choices.shape[1]
    return tables.with_entries(
        entries._replace(following=entries.following * nodes + successors[entries.rows % len(successors)]),
        **parts | {"sensing": sensing._replace(columns=sensing.columns * nodes + node[sensing.owners()])},
        signals=signals,
        moves=moves,
        states=range(len(state)),
        initial=np.outer(tables.initial, memory.initial).ravel(),
    )
