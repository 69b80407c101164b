"""Any game's tables as compiled rules. A draw is one probe of an alias table.

A state vector is (state, signal).
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.model.compiled import inline, kernel
from fasp_envs.model.dice import below, bits
from fasp_envs.model.rows import Rows
from fasp_envs.model.rules import Rules, Verbs, nothing_to_describe
from fasp_envs.model.tables import Tables
from fasp_envs.model.types import Array, Label

SLOT_WIDTH = 5  # a threshold, then (column, outcome) for below it and for above it
CERTAIN = 2**32 - 1


class Sampler(NamedTuple):
    """The rows of the transitions, the signals, the turns and the first state, one after another."""

    starts: Array
    slots: Array
    emitted: Array  # for each state: twice its signal, where that is certain, plus 1 if it is terminal
    signals: Array  # flat
    offsets: Array
    moves: int
    sensing_row: int
    turn_row: int
    first_row: int
    draws_signals: bool


@kernel
def _fill_slots(starts: Array, columns: Array, outcomes: Array, shares: Array, slots: Array) -> None:
    """Vose's alias method, in place: two cursors take the place of its work lists."""
    for row in range(len(starts) - 1):
        first, last = starts[row], starts[row + 1]
        for entry in range(first, last):
            shares[entry] *= last - first
            slots[entry, 0] = CERTAIN
            slots[entry, 1] = slots[entry, 3] = columns[entry]
            slots[entry, 2] = slots[entry, 4] = outcomes[entry]
        donor = first
        for entry in range(first, last):
            short = entry
            while shares[short] < 1:
                while donor < last and shares[donor] < 1:
                    donor += 1
                if donor == last:
                    break
                slots[short, 0] = int(shares[short] * CERTAIN)
                slots[short, 3], slots[short, 4] = columns[donor], outcomes[donor]
                shares[donor] -= 1 - shares[short]
                if donor > entry:
                    break
                short = donor  # it was passed over while it had enough


@inline
def _draw(sampler: Sampler, row: Any, dice: Array) -> tuple[Any, Any]:
    word, first = bits(dice), sampler.starts[np.uint64(row)]
    slot = np.uint64(SLOT_WIDTH * (first + below(word, sampler.starts[np.uint64(row + 1)] - first)))
    cell = slot + np.uint64(1) + np.uint64(2) * np.uint64(np.uint32(word) >= sampler.slots[slot])
    return sampler.slots[cell], sampler.slots[cell + np.uint64(1)]


@inline
def _start(sampler: Sampler, state: Array, dice: Array) -> None:
    state[0] = _draw(sampler, sampler.first_row, dice)[0]


@inline
def _emit(sampler: Sampler, state: Array, dice: Array) -> int:
    if sampler.draws_signals:
        state[1] = _draw(sampler, sampler.sensing_row + state[0], dice)[0]
    else:
        state[1] = sampler.emitted[state[0]] >> 1
    return 0


@inline
def _emit_and_turn(sampler: Sampler, state: Array, dice: Array) -> int:
    _emit(sampler, state, dice)
    return int(_draw(sampler, sampler.turn_row + state[0], dice)[0])


@inline
def _advance_together(sampler: Sampler, state: Array, mover: int, actions: Array, dice: Array) -> Any:
    row = state[0] * sampler.moves
    for seat in range(len(actions)):
        row += actions[seat] * sampler.offsets[seat]
    state[0], outcome = _draw(sampler, row, dice)
    return outcome


@inline
def _advance_one(sampler: Sampler, state: Array, mover: int, actions: Array, dice: Array) -> Any:
    action = actions[np.uint64(min(mover, len(actions) - 1))] * (mover < len(actions))
    state[0], outcome = _draw(sampler, state[0] * sampler.moves + sampler.offsets[np.uint64(mover)] + action, dice)
    return outcome


@inline
def _is_over(sampler: Sampler, state: Array) -> bool:
    return bool(sampler.emitted[state[0]] & 1)


@inline
def _look(sampler: Sampler, state: Array, out: Array) -> None:
    first = state[1] * len(out)
    for seat in range(len(out)):
        out[seat] = sampler.signals[np.uint64(first + seat)]


SIMULTANEOUS = Verbs(_start, _emit, _advance_together, _is_over, _look, nothing_to_describe)
TURN_TAKING = Verbs(_start, _emit_and_turn, _advance_one, _is_over, _look, nothing_to_describe)


def table_rules(tables: Tables) -> Rules:
    draws_signals = not tables.sensing.is_certain
    blocks = [
        tables.steps,
        tables.sensing if draws_signals else Rows.certain(np.zeros(0)),
        Rows.certain(np.zeros(0)) if tables.turns is None else Rows.from_dense(tables.turns),
        Rows.from_dense(tables.initial[None]),
    ]
    firsts = np.cumsum([0, *(len(block.columns) for block in blocks)])
    slots = np.empty((firsts[-1], SLOT_WIDTH), np.uint32)
    for block, first in zip(blocks, firsts):
        outcomes = tables.outcomes if block is tables.steps else np.zeros_like(block.columns)
        copies = (np.array(array) for array in (block.starts, block.columns, outcomes, block.probabilities))
        _fill_slots(*copies, slots[first:])
    starts = [block.starts[:-1] + first for block, first in zip(blocks, firsts)]
    sensing_row, turn_row, first_row = np.cumsum([block.height for block in blocks[:-1]]).tolist()
    sampler = Sampler(
        np.concatenate([*starts, firsts[-1:]]).astype(np.uint32),
        slots.ravel(),
        (2 * tables.sensing.columns[tables.sensing.starts[:-1]] + tables.terminal).astype(np.uint32),
        tables.signals.astype(np.int32).ravel(),
        tables.moves.offsets,
        tables.moves.count,
        sensing_row,
        turn_row,
        first_row,
        draws_signals,
    )
    return Rules(
        SIMULTANEOUS if tables.turns is None else TURN_TAKING,
        lambda: sampler,
        np.array([tables.size, len(tables.signals)], np.uint32),
        tables.measures,
        lambda state: tables.states[int(state[0])],
        partial(_vector, tables),
    )


def _vector(tables: Tables, label: Label) -> Array:
    if label not in tables.index:
        raise ValueError(f"{label!r} is not a state that this game can reach")
    return np.array([tables.index[label], 0], np.uint32)
