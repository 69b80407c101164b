"""Numbering the labels that a rule returns, a batch at a time, so that Python's own loops do the work."""

import marshal
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, islice, repeat
from struct import pack
from typing import Any

import numpy as np

from fasp_envs.stochastic.distributions import Distribution, outcomes
from fasp_envs.stochastic.labels import are_plain, kinds, signature
from fasp_envs.tabular.calls import Place, blame
from fasp_envs.util.csr import CSR
from fasp_envs.util.errors import ModelError
from fasp_envs.util.types import Label


def _unpacked(results: Sequence[Any]) -> tuple[list[Label], list[float], list[int], list[Label]]:
    """All their labels and probabilities, how many each has, and their twins."""
    labels, probabilities, lengths, twins = list[Label](), list[float](), list[int](), list[Label]()
    for own in results:
        if type(own) is Distribution:
            labels += (row := own.probabilities)
            probabilities += row.values()
            lengths.append(len(row))
            if own.twins:
                twins += own.twins
        else:
            labels.append(own)
            probabilities.append(1.0)
            lengths.append(1)
    return labels, probabilities, lengths, twins


class Draws:
    """A row of probabilities for each of a rule's results, over labels that are numbered as they are met."""

    def __init__(self, rule: str) -> None:
        self.rule = rule
        self.labels: list[Label] = []
        self.index: dict[Label, int] = defaultdict(count().__next__)
        self.twins: dict[tuple[int, str], Label] = {}  # labels that equal a known one, but differ in type
        self.lengths, self.columns, self.probabilities = array("I"), array("I"), array("d")  # "i" fills slowly
        self._last: tuple[list[int], list[int] | None] = [], None
        self._signatures: list[Any] = []
        self._is_plain = True

    def add(self, results: Sequence[Any], place: Place) -> None:
        """Append a row for each result."""
        try:
            numbers, lengths = self._take(results)
        except TypeError, ValueError:
            for position, result in enumerate(results):
                try:
                    dict(outcomes(result))
                except Exception as error:
                    raise blame(self.rule, place(position), error) from error
            raise
        self._last = numbers, lengths
        self.columns.fromlist(numbers)
        self.lengths += array("I", lengths) if lengths else array("I", [1]) * len(results)

    def _take(self, results: Sequence[Any]) -> tuple[list[int], list[int] | None]:
        """Keep their probabilities. Returns their labels' numbers, and the rows' lengths unless all are 1."""
        try:
            numbers = self.number(results)
        except TypeError:  # a distribution cannot be hashed
            labels, probabilities, lengths, twins = _unpacked(results)
            numbers = self.number(labels)
            self.probabilities.frombytes(pack(f"{len(numbers)}d", *probabilities))
            if twins:
                self.number(twins)
            return numbers, lengths
        self.probabilities += array("d", [1]) * len(results)
        return numbers, None

    def number(self, labels: Sequence[Label]) -> list[int]:
        """Each label's number, without a row for it."""
        numbers = list(map(self.index.__getitem__, labels))
        self.labels += reversed(list(islice(reversed(self.index), len(self.index) - len(self.labels))))
        self._is_plain = self._is_plain and are_plain(labels)
        if self._is_plain:
            return numbers
        try:
            if marshal.dumps(list(labels), 2) == marshal.dumps(list(map(self.labels.__getitem__, numbers)), 2):
                return numbers  # they have the same types throughout
        except ValueError:  # some are of the author's own classes
            pass
        self._signatures += map(hash, map(signature, self.labels[len(self._signatures) :]))
        for label, number in zip(labels, numbers):
            known = self.labels[number]
            if label is not known and hash(signature(label)) != self._signatures[number]:
                self.twins.setdefault((number, kinds(label)), label)
        return numbers

    def last_rows(self, meanings: Sequence[Any]) -> Iterator[tuple[Any, ...]]:
        """For each result of the last batch, the meanings of its labels, which are listed by number."""
        numbers, lengths = self._last
        found = map(meanings.__getitem__, numbers)
        return zip(found) if lengths is None else map(tuple, map(islice, repeat(found), lengths))

    def refuse(self, labels: Iterable[Label], cause: Callable[[Label], Any], place: Place) -> None:
        """Raise for the first of these labels that has a cause, and name a result of the last batch that holds it."""
        for label in labels:
            if text := cause(label):
                position = next(at for at, row in enumerate(self.last_rows(self.labels)) if label in row)
                raise blame(self.rule, place(position), ModelError(text))

    def rows(self) -> CSR:
        indptr = np.append(0, np.cumsum(self.lengths, dtype=np.int64)).astype(np.int32)
        return CSR(indptr, np.frombuffer(self.columns, np.int32), np.asarray(self.probabilities))
