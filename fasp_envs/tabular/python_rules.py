"""What the table builder takes from a game that is written in Python."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fasp_envs.tabular.moves import Moves
from fasp_envs.util.types import Array, Label


def in_order(labels: Sequence[Label], order: Any = None) -> tuple[tuple[Label, ...], Array]:
    """Sorted, so that indices do not depend on the order of discovery; and where each of them was, if not known."""
    if order is None:
        try:
            order = sorted(range(len(labels)), key=labels.__getitem__)
        except TypeError:
            order = sorted(range(len(labels)), key=list(map(repr, labels)).__getitem__)
    order = np.array(order, np.int32)
    return tuple(np.fromiter(labels, object, len(labels))[order].tolist()), order


@dataclass(frozen=True)
class PythonRules:
    """An author's rules as plain functions. An optional rule that the author did not write is None."""

    name: str
    agents: tuple[str, ...]
    action_labels: tuple[Sequence[Label], ...]
    moves: Moves
    arguments: Sequence[tuple[Label, ...]]  # what `transition` takes after the state, for each move
    initial: Label
    transition: Callable[..., Label]
    terminal: Callable[[Label], bool]
    measures: Callable[[Label], Any]
    turn: Callable[[Label], Label] | None
    transition_measures: Callable[..., Any] | None
    observation: Callable[[Label, str], Label] | None
    joint_observation: Callable[[Label], Label] | None
    encode: Callable[[Label, str], Iterable[float]] | None
    allowed: Callable[[Label, str], Iterable[Label]] | None
    masks_bind: bool = True  # False gives the tables that version 1 policy files were saved for

    @cached_property
    def columns(self) -> list[tuple[Label, ...]]:
        """The same as `arguments`, with a tuple over the moves for each argument."""
        return list(zip(*self.arguments))
