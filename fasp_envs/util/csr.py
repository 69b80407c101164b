"""Sparse rows of probabilities in plain numpy, so that stepping never waits for scipy to load."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array, Sparse


class CSR(NamedTuple):
    """Compressed sparse rows of probabilities, laid out as scipy's. A column may appear twice in a row.

    Attributes:
        indptr: (rows + 1,) where each row's entries begin.
        indices: (entries,) each entry's column.
        probabilities: (entries,) each entry's value.
    """

    indptr: Array
    indices: Array
    probabilities: Array

    @classmethod
    def from_sorted(cls, rows: Array, indices: Array, probabilities: Array, count: int) -> CSR:
        """From (entries,) arrays that are in the order of their rows, of which there are `count`."""
        indptr = np.zeros(count + 1, np.int32)
        np.cumsum(np.bincount(rows, minlength=count), out=indptr[1:])
        return cls(indptr, indices.astype(np.int32, copy=False), probabilities)

    @classmethod
    def from_dense(cls, matrix: Array) -> CSR:
        rows, indices = np.nonzero(matrix)
        return cls.from_sorted(rows, indices, matrix[rows, indices], len(matrix))

    @classmethod
    def certain(cls, indices: Array) -> CSR:
        """Row i has all its probability in column `indices[i]`."""
        count = len(indices)
        return cls(np.arange(count + 1, dtype=np.int32), indices.astype(np.int32), np.ones(count))

    @property
    def height(self) -> int:
        return len(self.indptr) - 1

    @property
    def is_certain(self) -> bool:
        return len(self.indices) == self.height

    def row_ids(self) -> Array:
        """The row of each entry."""
        return np.repeat(np.arange(self.height, dtype=np.int32), np.diff(self.indptr))

    def sums(self) -> Array:
        return np.bincount(self.row_ids(), self.probabilities, self.height)

    def normalised(self) -> CSR:
        return self._replace(probabilities=self.probabilities / np.repeat(self.sums(), np.diff(self.indptr)))

    def expand(self, rows: Array) -> tuple[Array, Array]:
        """Every entry of the listed rows, as (position in `rows`, entry)."""
        first = self.indptr[rows]
        return runs(first, self.indptr[rows + 1] - first)

    def take(self, rows: Array) -> tuple[CSR, Array]:
        """The listed rows, and where each of their entries came from."""
        first, indptr = self.indptr[rows], np.zeros(len(rows) + 1, np.int32)
        entries = runs(first, lengths := self.indptr[rows + 1] - first)[1]
        np.cumsum(lengths, out=indptr[1:])
        return CSR(indptr, self.indices[entries].astype(np.int32, copy=False), self.probabilities[entries]), entries

    def matrix(self, width: int) -> Sparse:
        """The same memory as a scipy matrix."""
        from scipy.sparse import csr_array

        return csr_array((self.probabilities, self.indices, self.indptr), shape=(self.height, width))


def runs(first: Array, lengths: Array) -> tuple[Array, Array]:
    """Every number in each run of consecutive numbers, as (the run's position, the number)."""
    limits.check("entries", int(lengths.sum(dtype=np.int64)), "the tables need {} entries")
    positions = np.repeat(np.arange(len(first), dtype=np.int32), lengths)
    shifts = (first - (np.cumsum(lengths) - lengths)).astype(np.int32)
    numbers = np.arange(len(positions), dtype=np.int32)
    numbers += shifts.take(positions)
    return positions, numbers


def side_by_side(parts: Sequence[CSR], codes: Sequence[Array]) -> tuple[Array, Array, Array]:
    """Independent draws from each part's rows, as each combination's row, its columns' codes and its probability."""
    rows = np.arange(parts[0].height, dtype=np.int32)
    seen, probabilities = np.empty((len(rows), 0), np.int32), np.ones(len(rows))
    for part, code in zip(parts, codes):
        earlier, entries = part.expand(rows)
        rows, probabilities = rows[earlier], probabilities[earlier] * part.probabilities[entries]
        seen = np.column_stack([seen[earlier], code[part.indices[entries]]])
    return rows, seen, probabilities


def distinct_rows(table: Array) -> tuple[Array, Array]:
    """The distinct rows of an integer table in order, and which of them each row is."""
    ranks, count = np.zeros(len(table), np.int64), 1
    for column in table.T:  # far quicker than np.unique(axis=0)
        span = int(column.max(initial=0)) + 1
        keys = ranks * span + column
        if 0 < count * span <= 4 * len(table) and column.min() >= 0:  # no need to sort
            ranks = (np.cumsum(np.bincount(keys) > 0) - 1)[keys]
        else:
            ranks = np.unique(keys, return_inverse=True)[1]
        count = int(ranks.max(initial=-1)) + 1
    examples = np.empty(count, np.int64)
    examples[ranks] = np.arange(len(table))
    return table[examples], ranks


def equal_rows(rows: CSR, exactly: bool = False) -> tuple[Array, Array]:
    """One of each set of rows that are equal but for rounding, and which of those each row is.

    Rows are compared by 128-bit sums of hashed entries, in any order. Numbers count to about 13 digits, or to all.
    """
    digits = np.array(rows.probabilities, float).view(np.uint64)
    digits = digits if exactly else (digits + np.uint64(1 << 8)) >> np.uint64(9)
    sums = np.empty((rows.height, 2), np.uint64)
    for column, factor in enumerate(np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F], np.uint64)):
        mixed = rows.indices.astype(np.uint64) + np.uint64(1)
        for part in (np.uint64(0), digits, np.uint64(0)):
            mixed = (mixed + part) * factor
            mixed ^= mixed >> np.uint64(29 + 3 * column)
        sums[:, column] = np.diff(np.append(np.uint64(0), np.cumsum(mixed))[rows.indptr])
    return first_of_each(sums)


def first_of_each(keys: Array) -> tuple[Array, Array]:
    """The first row with each (n, 2) key, in the order of those rows, and the number of each row's key."""
    order = np.lexsort(keys.T)
    is_new = np.append(True, (keys[order[1:]] != keys[order[:-1]]).any(1))[: len(keys)]
    leaders = np.empty(len(keys), np.int64)
    leaders[order] = order[is_new][np.cumsum(is_new) - 1]
    is_first = leaders == np.arange(len(keys))
    return np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[leaders]
