"""Smooth shapes in a game's own units."""

from functools import cache
from typing import Any

from PIL import Image, ImageDraw, ImageFont

RED, BLUE, INK, PAPER, MUTED, GOLD = "#e5484d", "#2f7de1", "#1f2933", "#f7f5f0", "#c9c4b8", "#f5b83d"
OVERSAMPLING = 3

Position = tuple[float, float]
Box = tuple[float, float, float, float]


@cache
def _font(size: int) -> Any:
    return ImageFont.load_default(size)


class Canvas:
    def __init__(self, width: float, height: float, unit: float, colour: Any = PAPER) -> None:
        self.scale = unit * OVERSAMPLING
        size = (round(width * unit) * OVERSAMPLING, round(height * unit) * OVERSAMPLING)
        self.image = Image.new("RGB" if isinstance(colour, str) else "RGBA", size, colour)
        self.pen = ImageDraw.Draw(self.image, "RGBA")

    def _scaled(self, *numbers: float) -> Any:
        return [number * self.scale for number in numbers]

    def _stroke(self, width: float) -> int:
        return max(1, round(width * self.scale))

    def box(self, box: Box, fill: Any = None, outline: Any = None, width: float = 0.03, radius: float = 0) -> None:
        self.pen.rounded_rectangle(self._scaled(*box), radius * self.scale, fill, outline, self._stroke(width))

    def disc(self, centre: Position, radius: float, fill: Any = None, outline: Any = None, width: float = 0.03) -> None:
        x, y = centre
        self.pen.ellipse(
            self._scaled(x - radius, y - radius, x + radius, y + radius), fill, outline, self._stroke(width)
        )

    def line(self, start: Position, end: Position, colour: Any, width: float = 0.03) -> None:
        self.pen.line(self._scaled(*start, *end), colour, self._stroke(width))

    def text(self, centre: Position, text: str, size: float, colour: Any = INK, anchor: str = "mm") -> None:
        font = _font(max(1, round(size * self.scale)))
        self.pen.multiline_text(self._scaled(*centre), text, colour, font, anchor=anchor, align="center")

    def finish(self) -> Image.Image:
        return self.image.reduce(OVERSAMPLING)


@cache
def token(colour: str, label: str, pixels: int, is_faint: bool = False) -> Image.Image:
    """A player, on a transparent square."""
    canvas = Canvas(1, 1, pixels, (0, 0, 0, 0))
    if is_faint:
        canvas.disc((0.5, 0.5), 0.3, colour + "40", colour + "b0", 0.035)
    else:
        canvas.disc((0.53, 0.56), 0.35, "#00000045")
        canvas.disc((0.5, 0.5), 0.34, colour, "white", 0.045)
        canvas.text((0.5, 0.5), label, 0.34, "white")
    return canvas.finish()


def stamp(image: Image.Image, sprite: Image.Image, centre: Position) -> None:
    image.paste(sprite, (round(centre[0] - sprite.width / 2), round(centre[1] - sprite.height / 2)), sprite)
