"""Tables of results, in which users' text stays text: in Markdown, in a spreadsheet and in a terminal."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.toolkit.basics import Array

RESAMPLES = 2000


class Spread(NamedTuple):
    """A mean or a median over seeds, with its 95% bootstrap interval."""

    centre: float
    low: float
    high: float

    def __str__(self) -> str:
        return self.text()

    def text(self, digits: int = 3) -> str:
        centre, low, high = (f"{round(number, digits) + 0.0:.{digits}f}" for number in self)
        return centre if low == high else f"{centre} ({low} to {high})"


def spread(samples: Iterable[float] | Array, statistic: Any = np.mean) -> Spread:
    from scipy import stats

    values = np.array(list(samples), float)
    centre = float(statistic(values))
    if np.ptp(values) == 0:
        return Spread(centre, centre, centre)
    found = stats.bootstrap([values], statistic, n_resamples=RESAMPLES, method="percentile", rng=0).confidence_interval
    return Spread(centre, float(found.low), float(found.high))


class Table(NamedTuple):
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]

    def markdown(self) -> str:
        lines = [
            map(markdown_text, self.columns),
            ["---"] * len(self.columns),
            *(map(markdown_text, row) for row in self.rows),
        ]
        return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)

    def csv(self) -> str:
        csv.writer(text := io.StringIO()).writerows([map(_spreadsheet_text, row) for row in (self.columns, *self.rows)])
        return text.getvalue()


def cell_text(value: Any) -> str:
    """Control characters could rewrite a terminal or break a row, so they become spaces."""
    text = "" if value is None else f"{round(value, 12) + 0.0:.6g}" if isinstance(value, float) else str(value)
    return "".join(character if character.isprintable() else " " for character in text)


def markdown_text(value: Any) -> str:
    return re.sub(r"([\\`*\[\]|~$<>&@#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.)", r"\\\1", cell_text(value))


def _spreadsheet_text(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = cell_text(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
