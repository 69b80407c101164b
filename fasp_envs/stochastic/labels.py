"""Slips in labels: those that cannot be hashed, and those that are equal by accident, such as True and 1."""

import dataclasses
import itertools
import marshal
import re
from collections.abc import Sequence
from numbers import Number
from typing import Any

import numpy as np

from fasp_envs.util.types import Label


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
    """marshal writes a list's start, a tuple's start and a small int as five bytes, of which the first is its kind."""
    try:
        return not marshal.dumps(labels, 2)[5::5].translate(None, b"(i")
    except ValueError:
        return False


def label_bytes(labels: list[Label]) -> int:
    """About how much memory they hold."""
    try:
        return len(marshal.dumps(labels, 2))
    except ValueError:
        return sum(map(len, map(signature, labels)))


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
