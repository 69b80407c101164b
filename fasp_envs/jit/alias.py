"""Drawing from rows of probabilities: one look-up for a certain row, and an alias table's probe for any other."""

from typing import Any, NamedTuple

import numpy as np

from fasp_envs.jit.decorators import inline, kernel
from fasp_envs.jit.streams import below, bits
from fasp_envs.util.csr import CSR, distinct_rows, equal_rows
from fasp_envs.util.types import Array

SLOT_WIDTH = 5  # a threshold, then (column, id) for below it and for above it
CACHED_SLOTS = 30_000
CERTAIN = 2**32 - 1
DRAWN = 2**31  # a header from here up is a row's number of slots, not its only column


class AliasTable(NamedTuple):
    """Rows of probabilities, each of which can be sampled in constant time."""

    headers: Array  # a flat pair for each row: (column, id), or (DRAWN + slots, first slot)
    slots: Array


@inline
def peek(alias: AliasTable, row: Any) -> tuple[Any, Any, Any]:
    """The row's header, and whether it is drawn from."""
    header, detail = alias.headers[np.uint64(2 * row)], alias.headers[np.uint64(2 * row + 1)]
    return header, detail, header >= DRAWN


@inline
def draw(alias: AliasTable, row: Any, rng: Array) -> tuple[Any, Any]:
    """A column of the row, and the id that was stored with it."""
    header, detail, is_drawn = peek(alias, row)
    return draw_slot(alias, header, detail, rng) if is_drawn else (header, detail)


@inline
def draw_slot(alias: AliasTable, header: Any, detail: Any, rng: Array) -> tuple[Any, Any]:
    """The same, given the header of a row that is drawn from."""
    word = bits(rng)
    slot = np.uint64(SLOT_WIDTH * (detail + below(word, header - DRAWN)))
    cell = slot + np.uint64(1) + np.uint64(2) * np.uint64(np.uint32(word) >= alias.slots[slot])
    return alias.slots[cell], alias.slots[cell + np.uint64(1)]


class AliasBuilder:
    """Collects the rows of one alias table from several matrices."""

    def __init__(self) -> None:
        self.headers, self.slots = [np.empty((0, 2), np.uint32)], [np.empty((0, SLOT_WIDTH), np.uint32)]

    def add(self, rows: CSR, reward_ids: Array | None = None, uses: Array | None = None) -> int:
        """Append rows, with an id for each entry and how often each row is used. Returns the first's number."""
        ids = np.zeros_like(rows.indices) if reward_ids is None else reward_ids
        headers = np.column_stack([rows.indices[rows.indptr[:-1]], ids[rows.indptr[:-1]]]).astype(np.uint32)
        is_drawn = np.diff(rows.indptr) > 1
        # Where neither kind of row is rare, drawing from all of them is quicker than a mispredicted branch.
        uncertain = np.flatnonzero(is_drawn | (np.average(is_drawn, weights=uses) > 0.3))
        distinct, which = _distinct(rows, ids, uncertain)
        drawn, entries = rows.take(distinct)
        headers[uncertain, 0] = DRAWN + np.diff(drawn.indptr).astype(np.int64)[which]
        headers[uncertain, 1] = sum(map(len, self.slots)) + drawn.indptr[:-1].astype(np.int64)[which]
        self.headers.append(headers)
        self.slots.append(np.empty((len(entries), SLOT_WIDTH), np.uint32))
        _fill_slots(drawn.indptr, drawn.indices, ids[entries], drawn.probabilities, self.slots[-1])
        return sum(map(len, self.headers[:-1]))

    def finish(self, rows: Array | slice = slice(None)) -> AliasTable:
        """The table of all rows, or of the listed ones in that order."""
        return AliasTable(np.concatenate(self.headers)[rows].ravel(), np.concatenate(self.slots).ravel())


def _distinct(rows: CSR, ids: Array, listed: Array) -> tuple[Array, Any]:
    """Rows that are the same share their slots, which may then fit in the cache. Returns one of each, and which."""
    if not CACHED_SLOTS < len(rows.indices) < 30 * CACHED_SLOTS:
        return listed, slice(None)
    own, entries = rows.take(listed)
    places = np.arange(len(entries)) - own.indptr[own.row_ids()]
    cells = distinct_rows(np.column_stack([places, own.indices, ids[entries]]))[1]
    firsts, which = equal_rows(own._replace(indices=cells), exactly=True)
    return listed[firsts], which


def alias_table(weights: Array) -> AliasTable:
    """For a dense (rows, columns) array, each row in proportion to its weights."""
    (builder := AliasBuilder()).add(CSR.from_dense(weights).normalised())
    return builder.finish()


@kernel
def _fill_slots(indptr: Array, indices: Array, reward_ids: Array, probabilities: Array, slots: Array) -> None:
    """Vose's alias method, in place: two cursors take the place of its work lists."""
    for row in range(len(indptr) - 1):
        first, last = indptr[row], indptr[row + 1]
        for entry in range(first, last):
            probabilities[entry] *= last - first
            slots[entry, 0] = CERTAIN
            slots[entry, 1] = slots[entry, 3] = indices[entry]
            slots[entry, 2] = slots[entry, 4] = reward_ids[entry]
        donor = first
        for entry in range(first, last):
            short = entry
            while probabilities[short] < 1:
                while donor < last and probabilities[donor] < 1:
                    donor += 1
                if donor == last:
                    break
                slots[short, 0] = int(probabilities[short] * CERTAIN)
                slots[short, 3], slots[short, 4] = indices[donor], reward_ids[donor]
                probabilities[donor] -= 1 - probabilities[short]
                if donor > entry:
                    break
                short = donor  # it was passed over while it had enough


@kernel
def sample_rows(probabilities: Array, uniforms: Array, out: Array) -> None:
    """Write a column of each (n, columns) row by inverse transform, for rows that change too often for a table.

    Each uniform is replaced by its position within the chosen column's probability. That is uniform again, and
    independent of the column, so one number from a stream can make a second draw.
    """
    for row in range(len(out)):
        total = 0.0
        for probability in probabilities[row]:
            total += probability
        mark, reached, column = uniforms[row] * total, 0.0, 0
        while column < probabilities.shape[1] - 1 and reached + probabilities[row, column] < mark:
            reached += probabilities[row, column]
            column += 1
        out[row], uniforms[row] = column, min((mark - reached) / probabilities[row, column], 1.0)
