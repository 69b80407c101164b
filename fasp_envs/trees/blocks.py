"""Two agents' payoffs past a cut through the graph, where histories that reach one node share their future.

At a node of the cut, M says which pairs of the agents' past sequences lead there, and F what each pair of their
futures pays. That block of the payoff matrix is M ⊗ F. The sequences of one agent in a block form a table, with a row
for each future and a column for each past, whose cells lie in long runs of neighbours.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fasp_envs.jit.decorators import inline, kernel
from fasp_envs.jit.intrinsics import multiply
from fasp_envs.trees.histories import Cut, Entries, Walker, walk
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array

PASTS, FUTURES, FIRST_RUN, LAST_RUN = range(4)
DENSE_SHARE = 40  # M is multiplied as a dense matrix if at least one cell in so many is used
BATCH = 1 << 20  # entries of the blocks that are built, and applied, in one call


class Blocks(NamedTuple):
    sides: Array  # (blocks, 2, 4): for each agent, its table's columns and rows, and its span of `runs`
    runs: Array  # (runs, 2) uint32: the first sequence and the length of each run of a table's cells, row by row
    first_pasts: Array  # (blocks + 1,)
    pasts: Entries  # M, by column numbers
    first_futures: Array  # (blocks + 1,)
    futures: Entries  # F, by row numbers

    @property
    def room(self) -> int:
        """The most cells of any matrix that applying a block needs."""
        return int((self.sides[:, :, :FIRST_RUN].max((1, 2)) * self.sides[:, :, PASTS].max(1)).max())


class _Scratch(NamedTuple):
    slots_of: Array  # (2, sequences) the slot of each past sequence
    sizes: Array  # (slots,) their numbers of instances
    columns: Array  # (slots,) each one's first column in the present block, or -1
    present: Array  # (2, slots) those of the present block
    rows: Array  # (2, sequences) each future's row in the present block, or -1
    leaders: Array  # (2, most futures) the first entry in each row


def build_blocks(
    walker: Walker, sizes: Array, nodes: Array, pasts: Entries, counts: tuple[Array, Array]
) -> list[Blocks]:
    """From the nodes of a cut, the arrivals at them in order, and each one's numbers of arrivals and paid futures.

    `sizes` has the number of instances of each slot of the walker's forest. `pasts` is overwritten.
    """
    first_pasts, first_futures = (np.append(0, np.cumsum(own)) for own in counts)
    owned = np.split(np.arange(len(sizes), dtype=np.int32), walker.forest.roots[1:])
    slots_of = np.zeros((2, max(sizes[own].sum() for own in owned)), np.int32)
    for row, own in zip(slots_of, owned):
        row[: sizes[own].sum()] = own.repeat(sizes[own])
    scratch = _Scratch(
        slots_of,
        sizes,
        np.full(len(sizes), -1),
        np.zeros((2, len(sizes)), np.int64),
        np.full(slots_of.shape, -1, np.int32),
        np.zeros((2, counts[1].max()), np.int64),
    )
    edges = np.unique([0, *np.flatnonzero(np.diff((first_pasts + first_futures) // BATCH)) + 1, len(nodes)])
    built = []
    for first, last in pairwise(edges):
        spans = first_pasts[first : last + 1], first_futures[first : last + 1] - first_futures[first]
        sides, classes = np.zeros((last - first, 2, 4), np.int64), np.zeros(last - first, np.int64)
        _count_slots(scratch, spans[0], pasts.sequences, classes)
        needed = classes * counts[1][first:last]
        limits.check("entries", 2 * int(needed.sum()), "the game's payoffs need {} entries")
        runs = np.empty((2 * needed.sum(), 2), np.uint32)
        blocks = Blocks(sides, runs, spans[0], pasts, spans[1], Entries.blank(spans[1][-1], 2))
        used = _build(walker, scratch, nodes[first:last], Cut.nowhere(), Entries.blank(needed.max(), 2), blocks)
        built.append(blocks._replace(runs=runs[:used].copy()))
        limits.check("entries", built[-1].room, "the game's payoffs need {} entries")
    return built


def add_gradient(blocks: list[Blocks], seat: int, plan: Array, rewards: Array, out: Array) -> None:
    """Add what each of a seat's sequences pays, given the other's plan and a reward for each id."""
    scratch = np.empty((4, max((own.room for own in blocks), default=0)))
    for own in blocks:
        _apply(own, seat, plan, rewards, out, scratch)


@inline
def _list_slots(scratch: _Scratch, sequences: Array, seat: int) -> int:
    """Write the distinct slots of a seat's past sequences to `present`, in order. Returns how many there are."""
    count, present = 0, scratch.present[seat]
    for entry in range(len(sequences)):
        slot = scratch.slots_of[seat, sequences[entry, seat]]
        if scratch.columns[slot] < 0:
            scratch.columns[slot], place = 0, count
            while place and present[place - 1] > slot:
                present[place] = present[place - 1]
                place -= 1
            present[place] = slot
            count += 1
    for slot in present[:count]:
        scratch.columns[slot] = -1
    return count


@kernel
def _count_slots(scratch: _Scratch, first_pasts: Array, sequences: Array, most: Array) -> None:
    for block in range(len(most)):
        for seat in range(2):
            own = sequences[first_pasts[block] : first_pasts[block + 1]]
            most[block] = max(most[block], _list_slots(scratch, own, seat))


@inline
def _number_pasts(scratch: _Scratch, starts: Array, sequences: Array, seat: int, slots: Array) -> int:
    """Replace a seat's past sequences by columns: each slot's instances in turn. Returns how many there are."""
    columns = 0
    for slot in slots:
        scratch.columns[slot] = columns
        columns += scratch.sizes[slot]
    for entry in range(len(sequences)):
        slot = scratch.slots_of[seat, sequences[entry, seat]]
        sequences[entry, seat] = sequences[entry, seat] - starts[slot] + scratch.columns[slot]
    for slot in slots:
        scratch.columns[slot] = -1
    return columns


@inline
def _number_futures(scratch: _Scratch, walked: Array, numbered: Array, seat: int) -> int:
    """Give each distinct sequence that a walk found a row. Returns how many there are."""
    count, rows, leaders = 0, scratch.rows[seat], scratch.leaders[seat]
    for entry in range(len(numbered)):
        if rows[walked[entry, seat]] < 0:
            rows[walked[entry, seat]], leaders[count] = count, entry
            count += 1
        numbered[entry, seat] = rows[walked[entry, seat]]
    for entry in leaders[:count]:
        rows[walked[entry, seat]] = -1
    return count


@kernel
def _build(walker: Walker, scratch: _Scratch, nodes: Array, nowhere: Cut, walked: Entries, blocks: Blocks) -> int:
    """Walk each future from the first instance of each past slot. The other instances' sequences come next to those."""
    runs, used = blocks.runs, 0
    for block in range(len(nodes)):
        pasts = blocks.pasts.sequences[blocks.first_pasts[block] : blocks.first_pasts[block + 1]]
        first, size = blocks.first_futures[block], blocks.first_futures[block + 1] - blocks.first_futures[block]
        counts = _list_slots(scratch, pasts, 0), _list_slots(scratch, pasts, 1)
        for turn in range(max(counts)):
            for seat in range(2):
                walker.slots[seat] = scratch.present[seat, min(turn, counts[seat] - 1)]
            found = Entries(
                walked.sequences[turn * size :], blocks.futures.weights[first:], blocks.futures.reward_ids[first:]
            )
            walk(walker, np.int64(nodes[block]), nowhere, found)
        for seat in range(2):
            side, slots = blocks.sides[block, seat], scratch.present[seat, : counts[seat]]
            side[PASTS] = _number_pasts(scratch, walker.forest.starts, pasts, seat, slots)
            side[FUTURES] = _number_futures(
                scratch, walked.sequences, blocks.futures.sequences[first : first + size], seat
            )
            side[FIRST_RUN] = used
            for entry in scratch.leaders[seat, : side[FUTURES]]:
                for turn in range(len(slots)):
                    start, length = walked.sequences[turn * size + entry, seat], scratch.sizes[slots[turn]]
                    if used > side[FIRST_RUN] and runs[used - 1, 0] + runs[used - 1, 1] == start:
                        runs[used - 1, 1] += length
                    else:
                        runs[used, 0], runs[used, 1] = start, length
                        used += 1
            side[LAST_RUN] = used
    return used


@inline
def _clear(matrix: Array) -> None:
    cells = matrix.reshape(matrix.size)
    for cell in range(np.uint64(len(cells))):
        cells[cell] = 0


@inline
def _times_futures(blocks: Blocks, block: int, seat: int, rewards: Array, table: Array, product: Array) -> None:
    """F times a table whose rows are the other's futures."""
    sequences, weights, reward_ids = blocks.futures
    _clear(product)
    for entry in range(blocks.first_futures[block], blocks.first_futures[block + 1]):
        paid = weights[entry] * rewards[reward_ids[entry]]
        target, source = product[sequences[entry, seat]], table[sequences[entry, 1 - seat]]
        for column in range(np.uint64(len(target))):
            target[column] += paid * source[column]


@inline
def _times_pasts(blocks: Blocks, block: int, seat: int, table: Array, product: Array, spare: Array) -> None:
    """A table whose columns are the other's pasts, times M."""
    (sequences, weights, _), (rows, theirs), own = blocks.pasts, table.shape, product.shape[1]
    first, last = np.uint64(blocks.first_pasts[block]), np.uint64(blocks.first_pasts[block + 1])
    if own * theirs <= DENSE_SHARE * (last - first):
        matrix = spare[: theirs * own].reshape(theirs, own)
        _clear(matrix)
        for entry in range(first, last):
            matrix[sequences[entry, 1 - seat], sequences[entry, seat]] += weights[entry]
        multiply(table, matrix, product)
        return
    _clear(product)
    for row in range(rows):
        for entry in range(first, last):
            product[row, sequences[entry, seat]] += weights[entry] * table[row, sequences[entry, 1 - seat]]


@kernel
def _apply(blocks: Blocks, seat: int, plan: Array, rewards: Array, out: Array, scratch: Array) -> None:
    for block in range(len(blocks.sides)):
        own, theirs = blocks.sides[block, seat], blocks.sides[block, 1 - seat]
        cells, cell, is_played = scratch[0], np.uint64(0), False
        for run in range(theirs[FIRST_RUN], theirs[LAST_RUN]):
            start, length = np.uint64(blocks.runs[run, 0]), np.uint64(blocks.runs[run, 1])
            for step in range(length):
                cells[cell + step] = plan[start + step]
                is_played |= plan[start + step] != 0
            cell += length
        if not is_played:
            continue
        table = cells[:cell].reshape(theirs[FUTURES], theirs[PASTS])
        product = scratch[2, : own[FUTURES] * own[PASTS]].reshape(own[FUTURES], own[PASTS])
        if own[FUTURES] < theirs[FUTURES]:  # M is the costly factor, so it meets the fewer rows
            half = scratch[1, : own[FUTURES] * theirs[PASTS]].reshape(own[FUTURES], theirs[PASTS])
            _times_futures(blocks, block, seat, rewards, table, half)
            _times_pasts(blocks, block, seat, half, product, scratch[3])
        else:
            half = scratch[1, : theirs[FUTURES] * own[PASTS]].reshape(theirs[FUTURES], own[PASTS])
            _times_pasts(blocks, block, seat, table, half, scratch[3])
            _times_futures(blocks, block, seat, rewards, half, product)
        cells, cell = scratch[2], np.uint64(0)
        for run in range(own[FIRST_RUN], own[LAST_RUN]):
            start, length = np.uint64(blocks.runs[run, 0]), np.uint64(blocks.runs[run, 1])
            for step in range(length):
                out[start + step] += cells[cell + step]
            cell += length
