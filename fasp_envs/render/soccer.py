"""The pitch."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise

from PIL import Image

from fasp_envs.games.soccer.base import Soccer
from fasp_envs.model.spec import GameSpec, own_spec
from fasp_envs.render.canvas import BLUE, INK, RED, Canvas, stamp, token
from fasp_envs.util.types import Label

GRASS, CHALK, SURROUND = ("#3f9b57", "#48a661"), "#ffffffd0", "#2b6e3f"
SIDE_MARGIN, TOP_MARGIN = 0.9, 0.35


def _unit(game: Soccer) -> int:
    return max(2, min(80, 960 // (max(game.cols, game.rows) + 2)))


def _field(spec: GameSpec) -> Image.Image:
    game = spec.game
    rows, cols, left, top = game.rows, game.cols, SIDE_MARGIN, TOP_MARGIN
    canvas = Canvas(cols + 2 * left, rows + 2 * top, _unit(game), SURROUND)
    for col in range(cols):
        canvas.box((left + col, top, left + col + 1, top + rows), GRASS[col % 2])
    for row in range(1, rows):
        canvas.line((left, top + row), (left + cols, top + row), "#ffffff22", 0.02)
    canvas.box((left, top, left + cols, top + rows), outline=CHALK, width=0.05)
    centre = (left + cols / 2, top + rows / 2)
    canvas.line((centre[0], top), (centre[0], top + rows), CHALK, 0.04)
    canvas.disc(centre, min(rows, cols) / 6, outline=CHALK, width=0.04)
    canvas.disc(centre, 0.06, CHALK)
    post, far_post = top + game.pitch.goal_row, top + game.pitch.goal_row + game.goal_size
    for line, outwards, keeper in ((left, -1, BLUE), (left + cols, 1, RED)):
        near, far = sorted((line, line + 0.6 * outwards))
        canvas.box((near, post, far, far_post), keeper + "90")
        for strand in range(1, 5 * game.goal_size):
            canvas.line((near, post + strand / 5), (far, post + strand / 5), "#ffffff70", 0.015)
        for strand in (1, 2):
            canvas.line((near + strand / 5, post), (near + strand / 5, far_post), "#ffffff70", 0.015)
        canvas.box((near, post, far, far_post), outline="white", width=0.05)
        near, far = sorted((line, line - min(cols / 6, 3) * outwards))
        canvas.box((near, max(post - 0.4, top), far, min(far_post + 0.4, top + rows)), outline=CHALK, width=0.04)
    return canvas.finish()


@cache
def _ball(pixels: int) -> Image.Image:
    canvas = Canvas(1, 1, pixels, (0, 0, 0, 0))
    canvas.disc((0.5, 0.5), 0.17, "white", INK, 0.02)
    canvas.disc((0.5, 0.5), 0.05, INK)
    for patch in range(5):
        angle = 2 * math.pi * patch / 5
        canvas.disc((0.5 + 0.125 * math.sin(angle), 0.5 - 0.125 * math.cos(angle)), 0.032, INK)
    return canvas.finish()


@cache
def _banner(text: str, colour: str, width: int) -> Image.Image:
    canvas = Canvas(1, 0.26, width, (0, 0, 0, 0))
    canvas.box((0.01, 0.01, 0.99, 0.25), colour, "white", 0.012, radius=0.06)
    canvas.text((0.5, 0.13), text, 0.14, "white")
    return canvas.finish()


def picture(game: Soccer, state: Label) -> Image.Image:
    """In a turn-taking game, faint rings show the stale position that the players see."""
    image, unit, position = own_spec(game).derived(_field).copy(), _unit(game), game.position(state)

    def centre(row: float, col: float) -> tuple[float, float]:
        return (SIDE_MARGIN + col + 0.5) * unit, (TOP_MARGIN + row + 0.5) * unit

    if isinstance(position, str):
        is_red = position.startswith("red")
        stamp(
            image,
            _ball(unit),
            centre(game.pitch.goal_row + (game.goal_size - 1) / 2, -0.8 if is_red else game.cols - 0.2),
        )
        stamp(
            image,
            _banner(f"{position.capitalize()}!", RED if is_red else BLUE, image.width // 2),
            (image.width / 2, image.height / 2),
        )
        return image
    *squares, holder = position
    colours = [RED] * game.red + [BLUE] * game.blue
    if game.turn_taking and not isinstance(state[1], str):
        for colour, square in zip(colours, state[1]):
            stamp(image, token(colour, "", unit, is_faint=True), centre(*square))
    for player, colour, square in zip(game.players, colours, squares):
        stamp(
            image,
            token(colour, player.partition("_")[2] if len(squares) > 2 else player[0].upper(), unit),
            centre(*square),
        )
    row, col = squares[holder]
    stamp(image, _ball(unit), centre(row + 0.24, col + (-0.29 if holder < game.red else 0.29)))
    return image


def after(game: Soccer, score: tuple[int, int], previous: Label, state: Label) -> tuple[int, int]:
    """Red's and blue's goals after a step. A `previous` of None stands for the kick-off."""
    position = game.position(state)
    if not isinstance(position, str) or (previous is not None and isinstance(game.position(previous), str)):
        return score
    return score[0] + position.startswith("red"), score[1] + position.startswith("blue")


def scores(game: Soccer, states: Sequence[Label]) -> list[tuple[int, int]]:
    """Those up to each of an episode's states."""
    return list(accumulate(pairwise(states), lambda score, step: after(game, score, *step), initial=(0, 0)))


def with_score(image: Image.Image, step: int, score: tuple[int, int] | None) -> Image.Image:
    """Write them above the pitch, in place."""
    height = max(12, min(24, image.height // 14))
    canvas = Canvas(9, 1, height, (0, 0, 0, 0))
    canvas.box((0 if score else 2.2, 0, 9 if score else 6.8, 1), INK, radius=0.3)
    canvas.text((6.6 if score else 4.5, 0.5), f"step {step}", 0.7, "white")
    for x, goals, colour in zip((1.2, 3.1), score or (), (RED, BLUE)):
        canvas.box((x - 0.9, 0.08, x + 0.9, 0.92), colour, radius=0.2)
        canvas.text((x, 0.5), str(goals), 0.72, "white")
    stamp(image, canvas.finish(), (image.width / 2, height / 2 + 1))
    return image


def text(game: Soccer, state: Label) -> str:
    """R and B are the players, a star is the ball, and the gaps in the ends are the goals."""
    position, cells = game.position(state), [[" .  "] * game.cols for _ in range(game.rows)]
    if not isinstance(position, str):
        for number, (player, (row, col)) in enumerate(zip(game.players, position[:-1])):
            name = player[0].upper() + (player.partition("_")[2] if len(game.players) > 2 else "")
            cells[row][col] = f"{'*' if number == position[-1] else ' '}{name:3}"
    ends = [" " if 0 <= row - game.pitch.goal_row < game.goal_size else "|" for row in range(game.rows)]
    edge = f"+{'-' * 4 * game.cols}+"
    caption = position if isinstance(position, str) else f"{game.players[position[-1]]} has the ball"
    return "\n".join([edge, *(f"{end}{''.join(row)}{end}" for end, row in zip(ends, cells)), edge, caption])
