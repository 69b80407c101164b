"""A cross-play matrix as a picture."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageColor

from fasp_envs.render.canvas import INK, MUTED, Canvas
from fasp_envs.util.figures import fixed
from fasp_envs.util.types import Array

UNIT, WIDEST, LONGEST_NAME = 76, 2400, 28  # pixels for a cell and for the picture; letters
LOW, HIGH = (np.array(ImageColor.getrgb(colour)) for colour in ("#f3f7fc", "#174a8c"))


def matrix_picture(
    names: Sequence[object],
    seats: Sequence[Sequence[str]],
    values: Array,
    margins: Array,
    weights: Array,
    limits: tuple[float, float] | None,
) -> Image.Image:
    """Rows are numbered and named, and columns have the same numbers."""
    labels = [f"{_short(str(name))} ({number})" for number, name in enumerate(names, 1)]
    size, left, top = len(names), 0.5 + 0.125 * max(16, *map(len, labels)), 1.25
    width = left + max(size, 3) + 1.5
    canvas = Canvas(width, top + size + 1.35, min(UNIT, WIDEST / width), "white")
    rows, columns = (_short(", ".join(agents)) for agents in seats)
    canvas.text((left + size / 2, 0.55), f"plays {columns}", 0.22)
    canvas.text((left - 0.15, top - 0.25), f"plays {rows}", 0.22, anchor="rm")
    canvas.text((left + size + 0.75, top - 0.4), "Nash\naverage", 0.2)
    low, high = limits or (float(values.min()), float(values.max()))
    for row, label in enumerate(labels):
        canvas.text((left - 0.15, top + row + 0.5), label, 0.22, anchor="rm")
        canvas.text((left + row + 0.5, top - 0.25), f"({row + 1})", 0.22)
        canvas.text((left + size + 0.75, top + row + 0.5), f"{weights[row]:.0%}", 0.22)
        for column, (value, margin) in enumerate(zip(values[row], margins[row])):
            x, y, share = left + column, top + row, min(max((value - low) / (high - low or 1), 0), 1)
            canvas.box((x + 0.02, y + 0.02, x + 0.98, y + 0.98), _shade(share))
            ink = "white" if share > 0.55 else INK
            canvas.text((x + 0.5, y + 0.5 - 0.12 * bool(margin)), _figure(value, values), 0.24, ink)
            canvas.text((x + 0.5, y + 0.7), f"±{_figure(margin, values)}" * bool(margin), 0.17, ink)
    y = top + size + 0.35
    for step in range(30):
        canvas.box((left + step / 10, y, left + (step + 1) / 10, y + 0.22), _shade(step / 29))
    canvas.box((left, y, left + 3, y + 0.22), None, MUTED, 0.015)
    canvas.text((left - 0.1, y + 0.11), _figure(low, values), 0.2, anchor="rm")
    canvas.text((left + 3.1, y + 0.11), _figure(high, values), 0.2, anchor="lm")
    kind = "with its 95% interval" if margins.any() else "exact"
    canvas.text((left + 1.5, y + 0.55), f"The row's value, {kind}", 0.2)
    return canvas.finish()


def _short(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= LONGEST_NAME else text[: LONGEST_NAME - 3] + "..."


def _shade(share: float) -> tuple[int, ...]:
    return tuple(np.rint(LOW + share * (HIGH - LOW)).astype(int).tolist())


def _figure(number: float, among: Array) -> str:
    """All to the third digit of the largest."""
    largest = float(abs(among).max()) or 1.0
    if not 1e-3 <= largest < 1e5:
        return f"{number if abs(number) > 1e-9 * largest else 0:.2g}"
    return fixed(number, max(2 - math.floor(math.log10(largest)), 0))
