"""Timing two pieces of work side by side."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

ROUNDS, SECONDS = 7, 3  # at least, beside a peer: one slow spell of the machine could decide seven short rounds


class Work(NamedTuple):
    """A call, and how many steps or jobs it does."""

    call: Callable[[], object]
    units: float = 1


class Target(NamedTuple):
    """What a figure must reach, and what it is meant to. More is better only if the goal is above the floor."""

    name: str
    figure: float
    floor: float
    goal: float

    def reaches(self, mark: float) -> bool:
        return self.figure >= mark if self.goal > self.floor else self.figure <= mark

    def __str__(self) -> str:
        verdict = "goal met" if self.reaches(self.goal) else "floor met" if self.reaches(self.floor) else "FLOOR MISSED"
        return f"{self.name}: {self.figure:,.4g} (floor {self.floor:,g}, goal {self.goal:,g}), {verdict}"


TARGETS: list[Target] = []


def check(name: str, figure: float, floor: float | None = None, goal: float | None = None) -> None:
    """Targets decide the exit code. They are printed, and stay off the page."""
    if floor is not None:
        TARGETS.append(Target(name, figure, floor, goal))
        print(TARGETS[-1], flush=True)


def once(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def ratio(figure: float) -> str:
    return f"{figure:,.{0 if figure > 20 else 1 if figure > 5 else 2}f}×"


def seconds_each(*works: Work, rounds: int = ROUNDS) -> list[float]:
    """The median time for a unit of each work. They take turns, so that the machine's noise falls on all alike."""
    times, end = [], time.perf_counter() + SECONDS * (len(works) > 1)
    while len(times) <= rounds or time.perf_counter() < end:
        times.append([once(work.call) / work.units for work in works])
    return np.median(times[1:], axis=0).tolist()


def duration(seconds: float) -> str:
    unit, name = next(
        pair for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")) if seconds >= pair[0] or pair[1] == "ns"
    )
    return f"{seconds / unit:.3g} {name}" if seconds < 999.5 * unit else f"{seconds / unit:.0f} {name}"
