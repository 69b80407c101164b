"""Sparse rows of probabilities in plain numpy, so that stepping never waits for scipy to load."""

from typing import NamedTuple

import numpy as np

from fasp_envs.model.limits import limits
from fasp_envs.model.types import Array, Sparse


class Rows(NamedTuple):
    """Compressed sparse rows. A column may appear twice in a row."""

    starts: Array
    columns: Array
    probabilities: Array

    @classmethod
    def from_sorted(cls, rows: Array, columns: Array, probabilities: Array, count: int) -> "Rows":
        starts = np.zeros(count + 1, np.int32)
        np.cumsum(np.bincount(rows, minlength=count), out=starts[1:])
        return cls(starts, columns.astype(np.int32, copy=False), probabilities)

    @classmethod
    def from_dense(cls, matrix: Array) -> "Rows":
        rows, columns = np.nonzero(matrix)
        return cls.from_sorted(rows, columns, matrix[rows, columns], len(matrix))

    @classmethod
    def certain(cls, columns: Array) -> "Rows":
        count = len(columns)
        return cls(np.arange(count + 1, dtype=np.int32), columns.astype(np.int32), np.ones(count))

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    @property
    def is_certain(self) -> bool:
        return len(self.columns) == self.height

    def owners(self) -> Array:
        """The row of each entry."""
        return np.repeat(np.arange(self.height, dtype=np.int32), np.diff(self.starts))

    def sums(self) -> Array:
        return np.bincount(self.owners(), self.probabilities, self.height)

    def normalised(self) -> "Rows":
        return self._replace(probabilities=self.probabilities / np.repeat(self.sums(), np.diff(self.starts)))

    def expand(self, rows: Array) -> tuple[Array, Array]:
        """Every entry of the listed rows, as (position in `rows`, entry)."""
        first = self.starts[rows]
        lengths = self.starts[rows + 1] - first
        limits.check("entries", int(lengths.sum(dtype=np.int64)), "the tables need {} entries")
        positions = np.repeat(np.arange(len(rows), dtype=np.int32), lengths)
        shifts = (first - (np.cumsum(lengths) - lengths)).astype(np.int32)
        return positions, np.arange(len(positions), dtype=np.int32) + shifts[positions]

    def take(self, rows: Array) -> tuple["Rows", Array]:
        """The listed rows, and where each of their entries came from."""
        positions, entries = self.expand(rows)
        taken = Rows.from_sorted(positions, self.columns[entries], self.probabilities[entries], len(rows))
        return taken, entries

    def matrix(self, width: int) -> Sparse:
        """The same memory as a scipy matrix."""
        from scipy.sparse import csr_array

        return csr_array((self.probabilities, self.columns, self.starts), shape=(self.height, width))


def distinct_rows(table: Array) -> tuple[Array, Array]:
    """The distinct rows of an integer table in order, and which of them each row is."""
    ranks = np.zeros(len(table), np.int64)
    for column in table.T:  # far quicker than np.unique(axis=0)
        _, first, ranks = np.unique(ranks * (int(column.max()) + 1) + column, True, True)
    return table[first], ranks
