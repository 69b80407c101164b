"""The experiments of `fasp reproduce`. Each module's docstring is its method, and `run` gives its results."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from fasp_agents.reports import Table

NAMES = (
    "abap",
    "bap",
    "conventions",
    "littman",
    "memory",
    "mpe",
    "peshkin",
    "phantom",
    "roles",
    "selfplay",
    "wrapping",
)


class Tracker(Protocol):
    """Shows progress through some items."""

    def __call__[Item](self, items: Sequence[Item], /) -> Iterable[Item]: ...


@dataclass
class Results:
    tables: list[Table]
    notes: list[str] = field(default_factory=list)
    figures: dict[str, Callable[[Any], None]] = field(default_factory=dict)  # each draws on a matplotlib Figure
