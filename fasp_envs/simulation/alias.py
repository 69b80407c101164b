"""Drawing from rows of probabilities: one look-up for a certain row, and an alias table's probe for any other."""

from typing import Any, NamedTuple

import numpy as np

from fasp_envs.model.compiled import inline, kernel
from fasp_envs.model.dice import below, bits
from fasp_envs.model.rows import Rows
from fasp_envs.model.types import Array

SLOT_WIDTH = 5  # a threshold, then (column, outcome) for below it and for above it
CERTAIN = 2**32 - 1
DRAWN = 2**31  # a head from here up is a row's number of slots, not its only column


class Urns(NamedTuple):
    heads: Array  # a flat pair for each row: (column, outcome), or (DRAWN + slots, first slot)
    slots: Array


@inline
def draw(urns: Urns, row: Any, dice: Array) -> tuple[Any, Any]:
    """A column and its outcome."""
    head, tail = urns.heads[np.uint64(2 * row)], urns.heads[np.uint64(2 * row + 1)]
    if head < DRAWN:
        return head, tail
    word = bits(dice)
    slot = np.uint64(SLOT_WIDTH * (tail + below(word, head - DRAWN)))
    cell = slot + np.uint64(1) + np.uint64(2) * np.uint64(np.uint32(word) >= urns.slots[slot])
    return urns.slots[cell], urns.slots[cell + np.uint64(1)]


class UrnBuilder:
    def __init__(self) -> None:
        self.heads, self.slots = [np.empty((0, 2), np.uint32)], [np.empty((0, SLOT_WIDTH), np.uint32)]

    def add(self, rows: Rows, outcomes: Array | None = None, order: Any = slice(None)) -> int:
        """Append some rows, or the selection `order` of them. Returns the number of the first."""
        labels = np.zeros_like(rows.columns) if outcomes is None else outcomes
        heads = np.column_stack([rows.columns[rows.starts[:-1]], labels[rows.starts[:-1]]]).astype(np.uint32)
        is_drawn = np.diff(rows.starts) > 1
        # Where neither kind of row is rare, drawing from all of them is quicker than a mispredicted branch.
        uncertain = np.flatnonzero(is_drawn | (is_drawn[order].mean() > 0.3))
        drawn, entries = rows.take(uncertain)
        heads[uncertain, 0] = DRAWN + np.diff(drawn.starts).astype(np.int64)
        heads[uncertain, 1] = sum(map(len, self.slots)) + drawn.starts[:-1].astype(np.int64)
        self.heads.append(heads[order])
        self.slots.append(np.empty((len(entries), SLOT_WIDTH), np.uint32))
        _fill_slots(drawn.starts, drawn.columns, labels[entries], drawn.probabilities, self.slots[-1])
        return sum(map(len, self.heads[:-1]))

    def finish(self) -> Urns:
        return Urns(np.concatenate(self.heads).ravel(), np.concatenate(self.slots).ravel())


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
