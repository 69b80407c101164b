"""Any game's tables as compiled rules. A state vector is the state's number."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.jit.alias import AliasBuilder, AliasTable, draw, peek
from fasp_envs.jit.decorators import compiled_as, inline
from fasp_envs.jit.intrinsics import copy_items, prefetch, select
from fasp_envs.jit.rules import CompiledRules, Dynamics, everyone_moves, no_encoding
from fasp_envs.model.spec import GameSpec
from fasp_envs.tabular.legal import LegalTables
from fasp_envs.tabular.tables import BaseTables
from fasp_envs.util.csr import CSR, distinct_rows
from fasp_envs.util.types import Array, Label

CACHED_BYTES = 250_000


class TableSampler(NamedTuple):
    alias: AliasTable  # the rows of the transitions, then those that begin at the numbers below
    sensing_row: int  # 0 if signals are certain
    first_row: int
    facts: Array  # (states, 1 + agents): twice the turn's row, plus 1 if the game is over; and any certain observations
    signals: Array  # flat, or empty if they are certain
    offsets: Array
    moves: int
    listed: Array | None  # where only legal moves have rows: those rows' numbers, and then where each state's begin


def _place(listed: Array | None, sampler: TableSampler, state: Any, row: int) -> int:
    """The row's place among those of `alias`, or -1. Compiled code only."""
    raise TypeError("this runs only in compiled rules")


@compiled_as(_place)
def _compiled_place(listed: Any, sampler: Any, state: Any, row: Any) -> Any:
    def search(listed: Any, sampler: Any, state: Any, row: Any) -> Any:
        firsts = listed[len(listed) - len(sampler.facts) - 1 :]
        low, high = firsts[state], firsts[state + 1]
        while high - low > 1:
            middle = (low + high) >> 1
            low, high = (middle, high) if listed[middle] <= row else (low, middle)
        return low if low < high else -1

    return search if hasattr(listed, "ndim") else lambda listed, sampler, state, row: row


@inline
def _take(sampler: TableSampler, state: Array, row: int, rng: Array | None) -> Any:
    place = _place(sampler.listed, sampler, np.int64(state[0]), row)
    if sampler.listed is not None and place < 0:  # the game is over
        return 0
    if rng is None:
        only, reward_id, is_drawn = peek(sampler.alias, place)
        state[0] = select(is_drawn, state[0], only)
        return select(is_drawn, -1, reward_id)
    state[0], reward_id = draw(sampler.alias, place, rng)
    return reward_id


@inline
def _start(sampler: TableSampler, state: Array, rng: Array) -> None:
    state[0] = draw(sampler.alias, sampler.first_row, rng)[0]


@inline
def _turn(sampler: TableSampler, state: Array, rng: Array) -> Any:
    return draw(sampler.alias, np.uint32(sampler.facts[state[0], 0]) >> 1, rng)[0]


@inline
def _joint_row(sampler: TableSampler, state: Array, mover: int, actions: Array) -> Any:
    row = state[0] * sampler.moves + actions[-1]
    for seat in range(len(actions) - 1):
        row += actions[seat] * sampler.offsets[seat]
    return row


@inline
def _movers_row(sampler: TableSampler, state: Array, mover: int, actions: Array) -> Any:
    last = sampler.moves - 1  # nature's move, whatever action is read for it
    move = sampler.offsets[np.uint64(mover)] + actions[np.uint64(mover * (mover < len(actions)))]
    return state[0] * sampler.moves + min(move, last)


@inline
def _is_over(sampler: TableSampler, state: Array) -> Any:
    return sampler.facts[state[0], 0] & 1 != 0


@inline
def _observe(sampler: TableSampler, state: Array, rng: Array, out: Array) -> None:
    if sampler.sensing_row:
        signal = draw(sampler.alias, sampler.sensing_row + state[0], rng)[0]
        copy_items(out, 0, sampler.signals, signal * len(out), len(out))
    else:
        copy_items(out, 0, sampler.facts, state[0] * (1 + len(out)) + 1, len(out))


@inline
def _fits(sampler: TableSampler, state: Array, agents: int) -> bool:
    return bool(sampler.facts.shape[1] == 1 + agents)


def _dynamics(turn: Callable[..., int], row_of: Callable[..., int]) -> Dynamics:
    @inline
    def advance(sampler: TableSampler, state: Array, mover: int, actions: Array, rng: Array | None) -> Any:
        return _take(sampler, state, row_of(sampler, state, mover, actions), rng)

    @inline
    def fetch(sampler: TableSampler, state: Array, mover: int, actions: Array) -> None:
        prefetch(sampler.alias.headers, 2 * row_of(sampler, state, mover, actions))

    return Dynamics(_start, turn, advance, _is_over, _observe, no_encoding, fits=_fits, tries=True, prefetch=fetch)


SIMULTANEOUS, TURN_TAKING = _dynamics(everyone_moves, _joint_row), _dynamics(_turn, _movers_row)


def table_rules(tables: BaseTables) -> CompiledRules:
    alias, facts = AliasBuilder(), np.zeros((tables.size, 1 + tables.signals.shape[1]), np.int32)
    alias.add(tables.steps, tables.reward_ids)
    sensing_row = 0 if tables.sensing.is_certain else alias.add(tables.sensing)
    if tables.turns is not None:  # states share few distributions of the turn, which then stay in the cache
        order = distinct_rows(np.unique(tables.turns, return_inverse=True)[1].reshape(tables.turns.shape))[1]
        _, firsts, uses = np.unique(order, return_index=True, return_counts=True)
        facts[:, 0] = 2 * (alias.add(CSR.from_dense(tables.turns[firsts]), uses=uses) + order)
    first_row = alias.add(CSR.from_dense(tables.initial[None]))
    facts[:, 0] += tables.terminal
    if not sensing_row:
        facts[:, 1:] = tables.signals[tables.sensing.indices]
    sampler = TableSampler(
        alias.finish(),
        sensing_row,
        first_row,
        facts,
        tables.signals.astype(np.int32).ravel() if sensing_row else np.zeros(0, np.int32),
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
        outgrows_cache=sampler.alias.headers.nbytes > CACHED_BYTES and sampler.listed is None,
        dealt=None if (row := _deal_row(tables, sampler)) is None else partial(sampler._replace, first_row=row),
    )


def _deal_row(tables: BaseTables, sampler: TableSampler) -> int | None:
    """The row of a deal that opens every episode, if nothing is drawn before it and it measures nothing."""
    first, *others = np.flatnonzero(tables.initial).tolist()
    if others or tables.turns is None or tables.turns[first, -1] < 1 or tables.terminal[first] or sampler.sensing_row:
        return None
    row = (first + 1) * sampler.moves - 1
    is_free = not tables.measures[tables.entries(np.array([row])).reward_ids].any()
    if not is_free or peek(sampler.alias, sampler.facts[first, 0] >> 1)[2]:
        return None
    return int(np.searchsorted(tables.listed, row)) if isinstance(tables, LegalTables) else row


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
