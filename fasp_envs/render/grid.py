"""`draw_grid`."""

import zlib
from collections.abc import Mapping, Sequence

from PIL import Image, ImageColor

from fasp_envs.render.canvas import BLUE, GOLD, INK, MUTED, RED, Canvas
from fasp_envs.util.checks import check_integer
from fasp_envs.util.types import Label

EMPTY, WALL = (None, "", " ", ".", 0), "#"
PALETTE = (RED, BLUE, GOLD, "#3f9b57", "#8e5bd1", "#0e9594", "#d9662a")
UNIT, WIDEST, MOST_SQUARES = 64, 900, 300  # pixels for a square and for the grid; squares along a side


def draw_grid(rows: Sequence[Sequence[Label]], colours: Mapping[Label, str] | None = None) -> Image.Image:
    """A picture of a grid, for a game's own `picture(state)` to return.

    Args:
        rows: from the top down, each a string or a list. "." or " ", 0 and None are empty squares, and "#" is a wall.
            Anything else is a disc with that text on it.
        colours: for any of those, a colour such as "gold" or "#2f7de1".

    Returns:
        A Pillow image.

    Raises:
        ValueError: there are no squares or over 300 along a side, or a colour is unknown.

    Example:
        >>> fasp.draw_grid(["A.#", "..G"], {"G": "gold"}).size
        (205, 141)
    """
    if isinstance(rows, str):
        rows = rows.split()
    height = check_integer("the number of rows", len(rows), 1, MOST_SQUARES)
    width = check_integer("the number of columns", max(map(len, rows)), 1, MOST_SQUARES)
    canvas, colours = Canvas(width + 0.2, height + 0.2, min(UNIT, WIDEST / max(width, height))), colours or {}
    for row, squares in enumerate(rows):
        for col, mark in enumerate(squares):
            is_plain, (x, y) = mark in EMPTY or mark == WALL, (col + 0.6, row + 0.6)
            fill = colours.get(mark, INK if mark == WALL else "white") if is_plain else "white"
            canvas.box((x - 0.47, y - 0.47, x + 0.47, y + 0.47), fill, MUTED, radius=0.1)
            if not is_plain:
                text = str(mark)
                colour = colours.get(mark, PALETTE[zlib.crc32(text.encode()) % len(PALETTE)])
                canvas.disc((x, y), 0.36, colour)
                is_light = ImageColor.getcolor(colour, "L") > 150  # type: ignore[operator]
                canvas.text((x, y), text, min(0.4, 1 / len(text)), INK if is_light else "white")
    return canvas.finish()
