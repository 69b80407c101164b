"""Slips in labels: those that cannot be hashed, and those that are equal by accident, such as True and 1."""

import dataclasses
import itertools
import marshal
import re
from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np

from fasp_envs.util.types import Array, Label

TOKEN = np.dtype([("kind", "S1"), ("number", "<i4")])  # how marshal writes a small int, or a list's or tuple's length
MOST_TOKEN_BYTES = 64  # of a label that numpy sorts more quickly than Python


def signature(label: Label) -> Any:
    """Equal labels with equal signatures have the same types throughout. Its length follows the label's size."""
    kind = type(label)
    if kind is tuple or kind is int or kind is str:
        try:
            return marshal.dumps(label, 2)  # many times quicker than the walk below
        except ValueError:
            pass
    return kinds(label)


def are_plain(labels: Sequence[Label]) -> bool:
    """Whether they are evenly nested tuples of whole numbers and strings. Such labels are never equal by accident."""
    if _has_only_ints(labels[:1]) and _has_only_ints(labels):
        return True
    while (found := set(map(type, labels))) == {tuple}:
        labels = list(itertools.chain.from_iterable(labels))
    return found <= {int, str}


def _has_only_ints(labels: Any) -> bool:
    try:
        return _are_tokens(marshal.dumps(labels, 2))
    except ValueError:
        return False


def _are_tokens(written: bytes) -> bool:
    """Whether a marshalled list holds only tuples and small ints."""
    return not written[TOKEN.itemsize :: TOKEN.itemsize].translate(None, b"(i")


class Census:
    """Notes on labels, which are taken while those are new and in the cache."""

    def __init__(self) -> None:
        self.count = self.size = 0  # the size is about how many bytes they hold
        self._tokens: bytearray | None = bytearray()

    def add(self, labels: list[Label]) -> None:
        self.count += len(labels)
        try:
            self.size += len(written := marshal.dumps(labels, 2))
        except ValueError:
            self.size, self._tokens = self.size + sum(map(len, map(signature, labels))), None
            return
        if self._tokens is not None and _are_tokens(written) and self.size <= MOST_TOKEN_BYTES * self.count:
            self._tokens += written[TOKEN.itemsize :]
        else:
            self._tokens = None

    def order(self) -> Array | None:
        """What sorts them, if they are short, hold only small ints and are all nested alike."""
        if not self._tokens or len(self._tokens) % (self.count * TOKEN.itemsize):
            return None
        tokens = np.frombuffer(self._tokens, TOKEN).reshape(self.count, -1)
        is_int, numbers = tokens["kind"] == b"i", tokens["number"]
        if ((is_int != is_int[0]) | (~is_int & (numbers != numbers[0]))).any():
            return None
        return np.lexsort(numbers.T[::-1])


def kinds(label: Label) -> str:
    """The types in a label, with all numbers alike, and all truth values."""
    kind = type(label)
    if kind is int or kind is str:
        return kind.__name__
    if isinstance(label, tuple):
        return f"{kind.__qualname__}({' '.join(map(kinds, label))})"
    if isinstance(label, frozenset):
        return f"set({' '.join(sorted(map(kinds, label)))})"
    if dataclasses.is_dataclass(label):
        return kinds(tuple(getattr(label, field.name) for field in dataclasses.fields(label)))
    if isinstance(label, bool | np.bool_):
        return "bool"
    return "int" if isinstance(label, Number) and not hasattr(label, "name") else kind.__qualname__.rstrip("_")


def unhashable_advice(error: Exception) -> str | None:
    """What to do, if this error came from a label that cannot be hashed."""
    if not isinstance(error, TypeError) or not (found := re.search(r"unhashable type: '(?:\w+\.)*(\w+)'", str(error))):
        return None
    if found[1] == "Distribution":
        return "a distribution cannot be part of a label; for a tuple with random parts, use fasp.independent(a, b)"
    instead = {"set": "a frozenset", "dict": "a tuple of its items", "list": "a tuple", "ndarray": "a tuple"}
    return f"a {found[1]} is unhashable, so it cannot be a label; use {instead.get(found[1], 'a frozen dataclass')}"
