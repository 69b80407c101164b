"""The decision process that some agents face once everyone else's policy is fixed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fasp_envs.analysis.arena import Arena
from fasp_envs.model.rows import distinct_rows
from fasp_envs.model.types import Array, Sparse


class Process(NamedTuple):
    """A *point* is a state with what the deciders observe in it. It has K options, in one group for each mover.

    A state's value is the sum, over its points and their groups, of the best option's reward and future. Rows
    are already weighted by the chance of the point and of the mover.
    """

    matrix: Sparse  # (points * K, states)
    rewards: Array  # (points * K,)
    starts: Array  # each state's first point
    groups: Array  # each group's first option, then K
    seen: Array  # (points, deciders)
    initial: Array
    terminal: Array

    @property
    def width(self) -> int:
        return int(self.groups[-1])

    def states(self) -> Array:
        """Each point's state."""
        return np.repeat(np.arange(len(self.initial)), np.diff(self.starts))

    def summed(self, weights: Array) -> tuple[Sparse, Array]:
        """The chain and the rewards, given a weight for each row."""
        shape = (len(self.initial), len(self.rewards))
        mixing = sparse.csr_array((weights, np.arange(len(weights)), self.starts * self.width), shape=shape)
        return mixing @ self.matrix, mixing @ self.rewards


def decision_process(arena: Arena, seats: Sequence[int], reward_weights: Array, blind: bool = False) -> Process:
    """With turns, the last group is everyone else's move. If `blind`, each state is a single point."""
    tables, moves = arena.tables, arena.tables.moves
    if moves.turn_taking:
        own = np.isin(moves.movers, seats)
        options = np.where(own, np.cumsum(own) - 1, own.sum())
        groups = np.cumsum([0, *(moves.action_counts[seat] for seat in seats), 1])
    else:
        options = moves.joint(tuple(seats))
        groups = np.array([0, options.max() + 1])
    states, seen = arena.states, np.column_stack([arena.seen(seat) for seat in seats])
    rewards = arena.expected(reward_weights).ravel()
    if not arena.choices and not moves.turn_taking and (blind or tables.sensing.is_certain):
        first = tables.sensing.starts[:-1]
        return Process(
            arena.steps,
            rewards,
            np.arange(tables.size + 1),
            groups,
            seen[first],
            tables.initial,
            tables.terminal,
        )
    weights = arena.weights(arena.choices)
    if not tables.sensing.is_certain:
        points, which = distinct_rows(np.column_stack([states, seen * (not blind)]))
        weights = sparse.csr_array((np.ones(len(which)), (which, np.arange(len(which))))) @ weights
        states, seen = points[:, 0], points[:, 1:]
    order = np.argsort(options, kind="stable").astype(np.int32)
    firsts = np.arange(len(states))[:, None] * moves.count + np.searchsorted(options[order], np.arange(groups[-1]))
    mixing = sparse.csr_array(
        (
            weights.take(order, axis=1).ravel(),
            tables.rows(states, order).astype(np.int32),
            np.append(firsts, weights.size).astype(np.int32),
        ),
        shape=(firsts.size, len(rewards)),
    )
    mixing.eliminate_zeros()
    starts = np.searchsorted(states, np.arange(tables.size + 1))
    return Process(mixing @ arena.steps, mixing @ rewards, starts, groups, seen, tables.initial, tables.terminal)
