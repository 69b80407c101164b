"""The geometry of learning curves, which the page draws as SVG."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fasp_agents.leaderboard.entries import BUILT_IN
from fasp_agents.leaderboard.standings import Board, Row
from fasp_envs.toolkit.basics import Array

LEFT, RIGHT, TOP, BOTTOM = 50, 326, 10, 196  # the plot's edges in a picture of 340 by 236
COLOURS = (
    *("#0072b2", "#d55e00", "#007a5a", "#a3479b", "#8a6d00", "#1f2933"),
    *("#c2185b", "#00838f", "#5e35b1", "#6d4c41", "#558b2f", "#e08a00"),
    *("#b71c1c", "#3a9fd8", "#1a237e", "#78808a", "#d870ad"),
)
DASHES = ("none", "7 3", "2 2", "8 2 2 2", "1 4")
MARKERS = (  # around (0, 0)
    "M-3.2 0a3.2 3.2 0 1 0 6.4 0a3.2 3.2 0 1 0-6.4 0",
    "M-3-3h6v6h-6z",
    "M0-4L3.8 3h-7.6z",
    "M0-4.2L4.2 0L0 4.2L-4.2 0z",
    "M0 4L3.8-3h-7.6z",
    "M-1-4h2v3h3v2h-3v3h-2v-3h-3v-2h3z",
    "M4 0L-3 3.8v-7.6z",
)


class Style(NamedTuple):
    colour: str
    dashes: str
    marker: str


def styles(boards: Sequence[Board]) -> dict[str, Style]:
    """A method has the same one on every page. No two among 35 share both their dashes and their marker."""
    names = [name for name, entry in BUILT_IN.items() if entry.kind == "learned"]
    names += sorted({row["entry"] for board in boards for row in board.rows} - set(names))
    return {
        name: Style(*(own[place % len(own)] for own in (COLOURS, DASHES, MARKERS))) for place, name in enumerate(names)
    }


class Curve(NamedTuple):
    name: str
    points: list[tuple[float, float]]  # the mean
    band: list[tuple[float, float]]  # round the range of the seeds


class Chart(NamedTuple):
    quantity: str
    curves: list[Curve]
    columns: list[tuple[float, str]]  # ticks
    rows: list[tuple[float, str]]


def chart(board: Board) -> Chart | None:
    """Steps are on a logarithmic axis, since budgets differ many times over; and so is exploitability."""
    drawn = {row["entry"]: _series(row) for row in board.rows if row["curve"] and row["steps"]}
    if not drawn:
        return None
    quantity = next(row["curve_measures"] for row in board.rows if row["curve"])
    steps, values = (np.concatenate([own[part].ravel() for own in drawn.values()]) for part in range(2))
    is_log = quantity == "exploitability" and values.min() > 1e-4 * values.max() and values.max() > 4 * values.min()
    across, up = _Axis(steps, True, LEFT, RIGHT), _Axis(values, is_log, BOTTOM, TOP)

    def placed(steps: Array, values: Array) -> list[tuple[float, float]]:
        return list(zip(across(steps).tolist(), up(values).tolist()))

    curves = [
        Curve(name, placed(x, y.mean(0)), placed(x, y.min(0)) + placed(x, y.max(0))[::-1])
        for name, (x, y) in drawn.items()
    ]
    return Chart(quantity, curves, across.ticks(), up.ticks())


def _series(row: Row) -> tuple[Array, Array]:
    """(points,) steps, and (seeds, points) values."""
    curves = [np.array(sorted(run["curve"])).T for run in row.runs if run["curve"]]
    shares = curves[0][0][np.linspace(0, len(curves[0][0]) - 1, min(len(curves[0][0]), 12)).round().astype(int)]
    return shares * row["steps"], np.array([np.interp(shares, *curve) for curve in curves])


class _Axis:
    def __init__(self, values: Array, is_log: bool, start: float, end: float) -> None:
        self.is_log, self.ends = is_log, (start, end)
        low, high = (self._scaled(own) for own in (values.min(), values.max()))
        margin = 0.05 * (high - low) if high - low > 1e-3 * abs(high) else 0.01 * abs(high) or 1
        self.range = float(low - margin), float(high + margin)

    def _scaled(self, values: Array) -> Array:
        return np.log10(values) if self.is_log else values

    def __call__(self, values: Array) -> Array:
        return np.interp(self._scaled(values), self.range, self.ends).round(1)

    def ticks(self) -> list[tuple[float, str]]:
        from matplotlib.ticker import EngFormatter, MaxNLocator

        low, high = self.range
        if self.is_log:
            parts = (1, 2, 5) if high - low < 1.6 else (1, 3) if high - low < 2.8 else (1,)
            values = np.array(
                [part * 10.0**power for power in range(math.floor(low), math.ceil(high)) for part in parts]
            )
        else:
            values = np.round(MaxNLocator(5).tick_values(low, high), 12) + 0.0
        values = values[(low <= self._scaled(values)) & (self._scaled(values) <= high)]
        texts = (EngFormatter(sep="")(own) if abs(own) >= 1000 else f"{own:g}" for own in values)
        return list(zip(self(values).tolist(), texts))
