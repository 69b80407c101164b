"""The values that a model file's entries leave in T, O and R, when later ones overwrite earlier ones."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from fasp_envs.formats import lexicon, text
from fasp_envs.formats.entries import ARRAY, DIAGONAL, EVERY, ROW_TOLERANCE, SCALAR, START
from fasp_envs.formats.parser import ModelFile
from fasp_envs.util.csr import CSR, distinct_rows, runs
from fasp_envs.util.errors import ModelError, TooLargeError
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array


class _Layer:
    """Some of a table's entries, on its first few axes. A cell's key counts the state first, and then the move."""

    def __init__(self, file: ModelFile, numbers: Array, axes: Sequence[Sequence[int]]) -> None:
        self.file, self.numbers, self.axes = file, numbers, axes
        self.sizes = [math.prod(own) for own in axes]
        if math.prod(self.sizes) >= 2**63:
            raise TooLargeError(f"the tables of {file.path} have too many cells to number")

    def keys(self, cells: Sequence[Array] | Array) -> Array:
        keys = cells[1] * np.int64(self.sizes[0]) + cells[0]
        for coordinates, size in zip(cells[2:], self.sizes[2:]):
            keys = keys * size + coordinates
        return np.asarray(keys)

    def _patterns(self) -> Iterator[tuple[list[int], Array, Array]]:
        """Each arrangement of stars, the entries that have it, and the key of each one's first cell."""
        listed, depth = self.file.entries.listed, len(self.axes)
        patterns, which = distinct_rows(listed["stars"][self.numbers, :depth] - EVERY)
        order = np.argsort(which, kind="stable")
        for stars, own in zip(patterns + EVERY, np.split(self.numbers[order], np.cumsum(np.bincount(which)))):
            yield stars.tolist(), own, self.keys(listed["indices"][own].T[:depth])

    def _starred(self, axis: int, stars: int) -> list[tuple[int, int]]:
        """The stride and the size of each starred part of an axis."""
        parts = [size for size in self.axes[axis] if size > 1]
        return [(math.prod(parts[bit + 1 :]), size) for bit, size in enumerate(parts) if stars >> bit & 1]

    def latest(self, cells: Sequence[Array]) -> Array:
        """The last entry that covers each cell, or -1."""
        found = np.full(len(cells[0]), -1, np.int32)
        for count, (stars, own, keys) in enumerate(self._patterns(), 1):
            limits.check("entries", count * len(found) // 20, f"the stars in {self.file.path} need {{}} entries")
            projected = list(cells)
            for axis, coordinates in enumerate(cells):
                for stride, size in self._starred(axis, stars[axis]):
                    projected[axis] = projected[axis] - coordinates // stride % size * stride
            order, wanted = np.argsort(keys, kind="stable"), self.keys(projected)
            places = order[np.searchsorted(keys[order], wanted, side="right") - 1]
            np.maximum(found, np.where(keys[places] == wanted, own[places], -1), out=found)
        return found

    def covered(self) -> tuple[Array, Array]:
        """Each entry with each cell that it covers, as the entries and the keys."""
        entries, cells, total = [self.numbers[:0]], [np.zeros(0, np.int64)], 0
        for stars, own, keys in self._patterns():
            starred = [(axis, *part) for axis in range(len(stars)) for part in self._starred(axis, stars[axis])]
            total += len(own) * (each := math.prod(size for _, _, size in starred))
            limits.check("entries", 5 * total, f"{self.file.path} needs at least {{}} entries")
            for axis, stride, size in starred:
                keys = (
                    keys[:, None] + self.keys(np.outer(np.arange(len(stars)) == axis, np.arange(size) * stride))
                ).ravel()
            entries.append(own.repeat(each))
            cells.append(keys)
        return np.concatenate(entries), np.concatenate(cells)


def _entries_of(file: ModelFile, table: int) -> Array:
    return np.flatnonzero(file.entries.listed["table"] == table).astype(np.int32)


def names_observations(file: ModelFile) -> bool:
    """Whether a reward may depend on the observation."""
    listed = file.entries.listed[_entries_of(file, lexicon.R)]
    return not file.is_mdp and bool(((listed["depth"] < 4) | (listed["stars"][:, 3] != EVERY)).any())


def rewards(file: ModelFile, rows: Array, targets: Array, seen: Array) -> Array:
    """R at each (row, next state, observation). A row is `state * moves + move`."""
    states, observations = [len(file.states)], [1] if file.is_mdp else list(map(len, file.observations))
    layer = _Layer(file, _entries_of(file, lexicon.R), [list(map(len, file.actions)), states, states, observations])
    sources, moves = np.divmod(rows, layer.sizes[0])
    paid, latest = np.zeros(len(rows)), layer.latest((moves, sources, targets, seen))
    cells, listed = np.flatnonzero(latest >= 0), file.entries.listed
    places, depths = listed["first"][latest[cells]].astype(np.int64), listed["depth"][latest[cells]]
    for axis, coordinates in enumerate((sources, targets, seen), 1):
        if (spans := depths <= axis).any():
            places += spans * coordinates[cells].astype(np.int64) * math.prod(layer.sizes[axis + 1 :])
    paid[cells] = file.entries.numbers[places]
    return paid


def probabilities(file: ModelFile, table: int) -> tuple[CSR, Array]:
    """Rows of T or O, in the order in which the file makes them, and which one each (state, move) has.

    Those that one entry fills whole are a single row, unless another entry changes some of their cells.
    """
    listed, states = file.entries.listed, [len(file.states)]
    axes = [list(map(len, file.actions)), states, states if table == lexicon.T else list(map(len, file.observations))]
    (moves, size, width), own = map(math.prod, axes), _entries_of(file, table)
    fills_rows = listed["stars"][own, 2] == EVERY
    sources, chosen = np.divmod(np.arange(size * moves, dtype=np.int32), moves)
    bases = _Layer(file, own[fills_rows], axes[:2]).latest((chosen, sources))
    changes, cells = _Layer(file, own[~fills_rows], axes).covered()
    if not (counts := changes > bases[cells // width]).all():
        changes, cells = changes[counts], cells[counts]
    changed = cells // width
    makers, lasts = np.full(len(bases), len(listed), np.int32), bases.copy()
    np.minimum.at(makers, changed, changes)
    np.maximum.at(lasts, changed, changes)
    if (lasts < 0).any():
        raise _row_error(file, table, int(lasts.argmin()), file.last_line, "the file ends without {}")

    # A row is named by the entry that made it, and by its place among that entry's.
    is_changed = lasts > bases
    is_by_state = (listed["depth"][bases] == 1) & np.isin(listed["form"][bases], (ARRAY, DIAGONAL))
    places = np.where(is_changed, np.arange(len(bases)), sources * is_by_state)
    _, firsts, kinds = np.unique(np.where(is_changed, makers, bases) * np.int64(len(bases)) + places, True, True)
    keys, values = _filled(file, bases[firsts], (sources * is_by_state)[firsts], width)
    keys = np.append(keys, cells + (kinds[changed] - changed) * width)
    values = np.append(values, file.entries.numbers[listed["first"][changes]])
    order = np.lexsort((np.append(np.full(len(keys) - len(changes), -1, np.int32), changes), keys))
    order = order[np.append(np.diff(keys[order]) > 0, True)[: len(order)] & (values[order] > 0)]
    rows = CSR.from_sorted(keys[order] // width, keys[order] % width, values[order], len(firsts))
    for cell in np.flatnonzero((abs(rows.sums() - 1) > ROW_TOLERANCE)[kinds])[:1].tolist():
        cause = f"the probabilities of {{}} sum to {rows.sums()[kinds[cell]]:.6g}, not 1"
        raise _row_error(file, table, cell, listed["line"][lasts[cell]], cause)
    return rows, kinds


def _filled(file: ModelFile, entries: Array, states: Array, width: int) -> tuple[Array, Array]:
    """The cells that are not 0 in the row which each entry (or -1) gives a state: `position * width + column`."""
    listed, numbers = file.entries
    forms, firsts = np.where(entries < 0, np.int16(-1), listed["form"][entries]), listed["first"][entries]
    spelt = np.flatnonzero((forms == ARRAY) | (forms == START))
    nonzero, starts = np.flatnonzero(numbers), firsts[spelt] + states[spelt] * np.int64(width)
    low, high = np.searchsorted(nonzero, [starts, starts + width])
    owners, found = runs(low, high - low)
    even = np.flatnonzero(forms == SCALAR)
    even, diagonal = even[numbers[firsts[even]] > 0], np.flatnonzero(forms == DIAGONAL)
    limits.check("entries", len(even) * width, f"{file.path} needs {{}} entries")
    keys = (
        (spelt * width - starts)[owners] + nonzero[found],
        (even[:, None] * width + np.arange(width)).ravel(),
        diagonal * width + states[diagonal],
    )
    values = numbers[nonzero[found]], numbers[firsts[even]].repeat(width), np.ones(len(diagonal))
    return np.concatenate(keys), np.concatenate(values)


def _row_error(file: ModelFile, table: int, cell: int, line: int, cause: str) -> ModelError:
    state, move = divmod(cell, file.moves.count)
    parts = file.moves.actions[move]
    action = " ".join(str(names.labels[part]) for names, part in zip(file.actions, parts))
    subject = f"{lexicon.MARKED[table]} for action {action} and state {file.states.labels[state]}"
    return text.line_error(file.path, line, cause.format(subject))
