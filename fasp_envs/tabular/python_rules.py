"""What the table builder takes from a game that is written in Python."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from fasp_envs.tabular.moves import Moves
from fasp_envs.util.types import Label


def in_order(labels: Iterable[Label]) -> tuple[Label, ...]:
    """Sorted, so that indices do not depend on the order of discovery."""
    listed = list(labels)
    try:
        return tuple(sorted(listed))
    except TypeError:
        return tuple(sorted(listed, key=repr))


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
