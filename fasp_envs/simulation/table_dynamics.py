"""The compiled rules that step any game by its tables. A state vector is the state's number."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.jit.alias import AliasTable, draw, draw_slot, peek
from fasp_envs.jit.decorators import compiled_as, inline
from fasp_envs.jit.intrinsics import copy_items, prefetch
from fasp_envs.jit.rules import Dynamics, everyone_moves, no_encoding
from fasp_envs.util.types import Array


class TableSampler(NamedTuple):
    steps: AliasTable  # `moves` rows for each state, unless they are `listed`
    others: AliasTable  # the initial distribution, and then the rows that begin at the numbers below
    sensing_row: int  # 0 if signals are certain
    turn_row: int  # the first seat's, if each state has one mover; and else 0
    facts: Array  # (states, 1 + agents): twice the turn's row, plus 1 if the game is over; and any certain observations
    signals: Array  # flat, or empty if they are certain
    offsets: Array  # as in `Moves`, but 0 where a state has only its one mover's rows
    moves: int
    listed: Array | None  # where only legal moves have rows: those rows' numbers, and then where each state's begin


def _place(listed: Array | None, sampler: TableSampler, state: Any, row: int) -> int:
    """The row's place among those of `steps`, or -1. Compiled code only."""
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
def _take(sampler: TableSampler, state: Array, row: int) -> Any:
    """If the row is drawn from, the state holds half of its header until `_finish`."""
    place = _place(sampler.listed, sampler, np.int64(state[0]), row)
    if sampler.listed is not None and place < 0:  # the game is over
        return 0
    state[0], detail, is_drawn = peek(sampler.steps, place)
    return np.int64(detail) | -np.int64(is_drawn) << 32


@inline
def _finish(sampler: TableSampler, state: Array, detail: int, rng: Array) -> Any:
    state[0], reward_id = draw_slot(sampler.steps, state[0], detail, rng)
    return reward_id


@inline
def _start(sampler: TableSampler, state: Array, rng: Array) -> None:
    state[0] = draw(sampler.others, 0, rng)[0]


@inline
def _turn(sampler: TableSampler, state: Array, rng: Array | None) -> Any:
    row = np.uint32(sampler.facts[state[0], 0]) >> 1
    if rng is None:
        return row - sampler.turn_row
    return np.int64(draw(sampler.others, row, rng)[0])


@inline
def _joint_row(sampler: TableSampler, state: Array, mover: int, actions: Array) -> Any:
    row = state[0] * sampler.moves + actions[-1]
    for seat in range(len(actions) - 1):
        row += actions[seat] * sampler.offsets[seat]
    return row


@inline
def _movers_row(sampler: TableSampler, state: Array, mover: int, actions: Array) -> Any:
    """For nature, some agent's action is read. Any leads to nature's row."""
    seat = np.uint64(mover)
    return state[0] * sampler.moves + sampler.offsets[seat] + actions[min(seat, np.uint64(len(actions) - 1))]


@inline
def _is_over(sampler: TableSampler, state: Array) -> Any:
    return sampler.facts[state[0], 0] & 1 != 0


@inline
def _observe(sampler: TableSampler, state: Array, rng: Array | None, out: Array) -> None:
    if rng is not None and sampler.sensing_row:
        signal = draw(sampler.others, sampler.sensing_row + state[0], rng)[0]
        copy_items(out, 0, sampler.signals, signal * len(out), len(out))
    else:
        copy_items(out, 0, sampler.facts, state[0] * (1 + len(out)) + 1, len(out))


@inline
def _fits(sampler: TableSampler, state: Array, agents: int) -> bool:
    return bool(sampler.facts.shape[1] == 1 + agents)


def _dynamics(turn: Callable[..., int], row_of: Callable[..., int]) -> Dynamics:
    all_move = turn is everyone_moves

    @inline
    def advance(sampler: TableSampler, state: Array, mover: int, actions: Array, rng: Array) -> Any:
        return _take(sampler, state, row_of(sampler, state, mover, actions))

    @inline
    def fetch(sampler: TableSampler, state: Array, mover: int, actions: Array) -> None:
        prefetch(sampler.steps.headers, 2 * row_of(sampler, state, mover, actions))

    @inline
    def is_plain(sampler: TableSampler) -> bool:
        return sampler.sensing_row == 0 and (all_move or sampler.turn_row > 0)

    hints: Any = {"fits": _fits, "finish": _finish, "prefetch": fetch, "is_plain": is_plain}
    return Dynamics(_start, turn, advance, _is_over, _observe, no_encoding, **hints)


SIMULTANEOUS, TURN_TAKING = _dynamics(everyone_moves, _joint_row), _dynamics(_turn, _movers_row)
