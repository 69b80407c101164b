"""Tables of results, in which users' text stays text: in Markdown, in a spreadsheet and in a terminal."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.toolkit.basics import Array, brief, fixed


class Spread(NamedTuple):
    """A mean or a median over seeds, with its 95% interval."""

    centre: float
    low: float
    high: float

    def __str__(self) -> str:
        return self.text()

    def text(self, digits: int = 3) -> str:
        centre, low, high = (fixed(number, digits) for number in self)
        return centre if low == high else f"{centre} ({low} to {high})"


def spread(samples: Iterable[float] | Array) -> Spread:
    """The mean, with Student's interval."""
    from scipy.special import stdtrit

    values = np.array(list(samples), float)
    count, mean = len(values), float(values.mean())
    margin = float(stdtrit(count - 1, 0.975) * values.std(ddof=1) / count**0.5) if np.ptp(values) else 0.0
    return Spread(mean, mean - margin, mean + margin)


def median_spread(samples: Iterable[float] | Array) -> Spread:
    """The median, between the order statistics that hold it for any distribution. Under 6 samples give their range."""
    from scipy.special import bdtr

    values = np.sort(np.array(list(samples), float))
    skipped = int((bdtr(np.arange(1, len(values)), len(values), 0.5) <= 0.025).sum())
    return Spread(float(np.median(values)), float(values[skipped]), float(values[-1 - skipped]))


def pair_spread(scores: Array) -> Spread:
    """The mean of a (seeds, seeds) table off its diagonal. Pairs share seeds, so the interval is the jackknife's."""
    count, others = len(scores), scores - np.diag(scores.diagonal())
    if count == 2:
        return spread([scores[0, 1], scores[1, 0]])
    without = (others.sum() - others.sum(0) - others.sum(1)) / ((count - 1) * (count - 2))
    return spread(others.sum() / (count - 1) - (count - 1) * without)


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
    text = "" if value is None else brief(value) if isinstance(value, float) else str(value)
    return "".join(character if character.isprintable() else " " for character in text)


def markdown_text(value: Any) -> str:
    return re.sub(r"([\\`*\[\]|~$<>&@#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.)", r"\\\1", cell_text(value))


def _spreadsheet_text(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = cell_text(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
