"""Any game's tables as compiled rules. A state vector is the state's number."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.model.compiled import inline
from fasp_envs.model.game import Game
from fasp_envs.model.rows import Rows, distinct_rows
from fasp_envs.model.rules import Rules, Verbs, everyone_moves, nothing_to_describe
from fasp_envs.model.tables import Tables
from fasp_envs.model.types import Array, Label
from fasp_envs.simulation.alias import UrnBuilder, Urns, draw


class Sampler(NamedTuple):
    urns: Urns  # the rows of the transitions, then those that begin at the numbers below
    sensing_row: int  # 0 if signals are certain
    turn_row: int
    first_row: int
    signals: Array  # flat; by state, if they are certain
    terminal: Array
    offsets: Array
    moves: int


@inline
def _start(sampler: Sampler, state: Array, dice: Array) -> None:
    state[0] = draw(sampler.urns, sampler.first_row, dice)[0]


@inline
def _turn(sampler: Sampler, state: Array, dice: Array) -> Any:
    return draw(sampler.urns, sampler.turn_row + state[0], dice)[0]


@inline
def _advance_together(sampler: Sampler, state: Array, mover: int, actions: Array, dice: Array) -> Any:
    row = state[0] * sampler.moves + actions[-1]
    for seat in range(len(actions) - 1):
        row += actions[seat] * sampler.offsets[seat]
    state[0], outcome = draw(sampler.urns, row, dice)
    return outcome


@inline
def _advance_one(sampler: Sampler, state: Array, mover: int, actions: Array, dice: Array) -> Any:
    last = sampler.moves - 1  # nature's move, whatever action is read for it
    move = sampler.offsets[np.uint64(mover)] + actions[np.uint64(mover * (mover < len(actions)))]
    state[0], outcome = draw(sampler.urns, state[0] * sampler.moves + min(move, last), dice)
    return outcome


@inline
def _is_over(sampler: Sampler, state: Array) -> Any:
    return sampler.terminal[state[0]]


@inline
def _look(sampler: Sampler, state: Array, dice: Array, out: Array) -> None:
    signal = draw(sampler.urns, sampler.sensing_row + state[0], dice)[0] if sampler.sensing_row else state[0]
    for seat in range(len(out)):
        out[seat] = sampler.signals[np.uint64(signal * len(out) + seat)]


SIMULTANEOUS = Verbs(_start, everyone_moves, _advance_together, _is_over, _look, nothing_to_describe)
TURN_TAKING = Verbs(_start, _turn, _advance_one, _is_over, _look, nothing_to_describe)


def table_rules(tables: Tables) -> Rules:
    urns, turn_row = UrnBuilder(), 0
    urns.add(tables.steps, tables.outcomes)
    sensing_row = 0 if tables.sensing.is_certain else urns.add(tables.sensing)
    if tables.turns is not None:  # states share few laws of the turn, which then stay in the cache
        order = distinct_rows(np.unique(tables.turns, return_inverse=True)[1].reshape(tables.turns.shape))[1]
        turn_row = urns.add(Rows.from_dense(tables.turns[np.unique(order, return_index=True)[1]]), order=order)
    first_row = urns.add(Rows.from_dense(tables.initial[None]))
    signals = tables.signals if sensing_row else tables.signals[tables.sensing.columns]
    sampler = Sampler(
        urns.finish(),
        sensing_row,
        turn_row,
        first_row,
        signals.astype(np.int32).ravel(),
        tables.terminal.copy(),
        tables.moves.offsets,
        tables.moves.count,
    )
    return Rules(
        SIMULTANEOUS if tables.turns is None else TURN_TAKING,
        lambda: sampler,
        np.array([tables.size], np.uint32),
        tables.measures,
        lambda state: tables.states[int(state[0])],
        partial(_vector, tables),
    )


def _vector(tables: Tables, label: Label) -> Array:
    if label not in tables.index:
        raise ValueError(f"{label!r} is not a state that this game can reach")
    return np.array([tables.index[label]], np.uint32)


def rules_of(game: Game) -> Rules:
    return game.rules or game.derived(_own_table_rules)


def _own_table_rules(game: Game) -> Rules:
    return table_rules(game.tables())


def feature_table(game: Game) -> Array:
    """Every seat's features, padded to one shape."""
    table = np.zeros((len(game.agents), max(game.observation_counts), max(game.feature_widths)), np.float32)
    for own, features in zip(table, map(game.features, game.agents)):
        own[: len(features), : features.shape[1]] = features
    return table
