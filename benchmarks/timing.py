"""Timing two pieces of work side by side."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

ROUNDS = 7


class Work(NamedTuple):
    """A call, and how many steps or jobs it does."""

    call: Callable[[], object]
    units: float = 1


def seconds_each(*works: Work, rounds: int = ROUNDS) -> list[float]:
    """The median time for a unit of each work. They take turns, so that the machine's noise falls on all alike."""
    times = np.empty((rounds + 1, len(works)))
    for row in times:
        for column, work in enumerate(works):
            began = time.perf_counter()
            work.call()
            row[column] = (time.perf_counter() - began) / work.units
    return np.median(times[1:], axis=0).tolist()


def duration(seconds: float) -> str:
    unit, name = next(
        pair for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")) if seconds >= pair[0] or pair[1] == "ns"
    )
    return f"{seconds / unit:.3g} {name}" if seconds < 999.5 * unit else f"{seconds / unit:.0f} {name}"
