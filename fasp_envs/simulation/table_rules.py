"""Any game's tables as compiled rules. A state vector is the state's number."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.jit.alias import AliasBuilder, AliasTable, draw
from fasp_envs.jit.decorators import compiled_as, inline
from fasp_envs.jit.intrinsics import copy_items
from fasp_envs.jit.rules import CompiledRules, Dynamics, everyone_moves, no_encoding
from fasp_envs.model.spec import GameSpec
from fasp_envs.tabular.legal import LegalTables
from fasp_envs.tabular.tables import BaseTables
from fasp_envs.util.csr import CSR, distinct_rows
from fasp_envs.util.types import Array, Label


class TableSampler(NamedTuple):
    alias: AliasTable  # the rows of the transitions, then those that begin at the numbers below
    sensing_row: int  # 0 if signals are certain
    turn_row: int
    first_row: int
    signals: Array  # flat; by state, if they are certain
    terminal: Array
    offsets: Array
    moves: int
    listed: Array | None  # where only legal moves have rows: those rows' numbers, and then where each state's begin


def _place(listed: Array | None, sampler: TableSampler, state: Any, row: int) -> int:
    """The row's place among those of `alias`, or -1. Compiled code only."""
    raise TypeError("this runs only in compiled rules")


@compiled_as(_place)
def _compiled_place(listed: Any, sampler: Any, state: Any, row: Any) -> Any:
    def search(listed: Any, sampler: Any, state: Any, row: Any) -> Any:
        firsts = listed[len(listed) - len(sampler.terminal) - 1 :]
        low, high = firsts[state], firsts[state + 1]
        while high - low > 1:
            middle = (low + high) >> 1
            low, high = (middle, high) if listed[middle] <= row else (low, middle)
        return low if low < high else -1

    return search if hasattr(listed, "ndim") else lambda listed, sampler, state, row: row


@inline
def _take(sampler: TableSampler, state: Array, row: int, rng: Array) -> Any:
    place = _place(sampler.listed, sampler, np.int64(state[0]), row)
    if sampler.listed is not None and place < 0:  # the game is over
        return 0
    state[0], reward_id = draw(sampler.alias, place, rng)
    return reward_id


@inline
def _start(sampler: TableSampler, state: Array, rng: Array) -> None:
    state[0] = draw(sampler.alias, sampler.first_row, rng)[0]


@inline
def _turn(sampler: TableSampler, state: Array, rng: Array) -> Any:
    return draw(sampler.alias, sampler.turn_row + state[0], rng)[0]


@inline
def _advance_together(sampler: TableSampler, state: Array, mover: int, actions: Array, rng: Array) -> Any:
    row = state[0] * sampler.moves + actions[-1]
    for seat in range(len(actions) - 1):
        row += actions[seat] * sampler.offsets[seat]
    return _take(sampler, state, row, rng)


@inline
def _advance_one(sampler: TableSampler, state: Array, mover: int, actions: Array, rng: Array) -> Any:
    last = sampler.moves - 1  # nature's move, whatever action is read for it
    move = sampler.offsets[np.uint64(mover)] + actions[np.uint64(mover * (mover < len(actions)))]
    return _take(sampler, state, state[0] * sampler.moves + min(move, last), rng)


@inline
def _is_over(sampler: TableSampler, state: Array) -> Any:
    return sampler.terminal[state[0]]


@inline
def _observe(sampler: TableSampler, state: Array, rng: Array, out: Array) -> None:
    signal = draw(sampler.alias, sampler.sensing_row + state[0], rng)[0] if sampler.sensing_row else state[0]
    copy_items(out, 0, sampler.signals, signal * len(out), len(out))


SIMULTANEOUS = Dynamics(_start, everyone_moves, _advance_together, _is_over, _observe, no_encoding)
TURN_TAKING = Dynamics(_start, _turn, _advance_one, _is_over, _observe, no_encoding)


def table_rules(tables: BaseTables) -> CompiledRules:
    alias, turn_row = AliasBuilder(), 0
    alias.add(tables.steps, tables.reward_ids)
    sensing_row = 0 if tables.sensing.is_certain else alias.add(tables.sensing)
    if tables.turns is not None:  # states share few distributions of the turn, which then stay in the cache
        order = distinct_rows(np.unique(tables.turns, return_inverse=True)[1].reshape(tables.turns.shape))[1]
        turn_row = alias.add(CSR.from_dense(tables.turns[np.unique(order, return_index=True)[1]]), order=order)
    first_row = alias.add(CSR.from_dense(tables.initial[None]))
    signals = tables.signals if sensing_row else tables.signals[tables.sensing.indices]
    sampler = TableSampler(
        alias.finish(),
        sensing_row,
        turn_row,
        first_row,
        signals.astype(np.int32).ravel(),
        tables.terminal.copy(),
        tables.moves.offsets,
        tables.moves.count,
        np.append(tables.listed, tables.first_places) if isinstance(tables, LegalTables) else None,
    )
    return CompiledRules(
        SIMULTANEOUS if tables.turns is None else TURN_TAKING,
        lambda: sampler,
        np.array([tables.size], np.uint32),
        tables.measures,
        lambda state: tables.states[int(state[0])],
        partial(_vector, tables),
    )


def _vector(tables: BaseTables, label: Label) -> Array:
    if label not in tables.index:
        raise ValueError(f"{label!r} is not a state that this game can reach")
    return np.array([tables.index[label]], np.uint32)


def rules_of(spec: GameSpec) -> CompiledRules:
    """What steps a game: its own compiled rules, or else its tables."""
    return spec.compiled_rules or spec.derived(_own_table_rules)


def _own_table_rules(spec: GameSpec) -> CompiledRules:
    return table_rules(spec.legal_tables())


def own_vectors(spec: GameSpec, states: Array) -> Array:
    """A batch's state vectors in the form of the game's own compiled rules, even if it steps by their tables."""
    return states if spec.compiled_rules else spec.tables().vectors(states[:, 0])
