"""Pictures of the small games, and a card for any other."""

import textwrap
from typing import Any

from PIL import Image

from fasp_envs.model.game import Game
from fasp_envs.model.spec import own_spec
from fasp_envs.render.canvas import BLUE, GOLD, INK, MUTED, RED, Canvas
from fasp_envs.util.types import Label

UNIT = 80


def _square(canvas: Canvas, row: int, col: int, colour: str) -> None:
    canvas.box((0.23 + col, 0.23 + row, 1.17 + col, 1.17 + row), colour, MUTED, radius=0.1)


def _player(canvas: Canvas, centre: tuple[float, float], seat: int) -> None:
    canvas.disc(centre, 0.32, (RED, BLUE)[seat], "white", 0.04)
    canvas.text(centre, str(seat), 0.34, "white")


def card(game: Game, state: Label) -> Image.Image:
    canvas = Canvas(5, 3, UNIT)
    canvas.box((0, 0, 5, 0.6), INK)
    canvas.text((2.5, 0.3), textwrap.shorten(own_spec(game).name, 34), 0.26, "white")
    canvas.text((2.5, 1.8), textwrap.fill(own_spec(game).state_name(state), 30, max_lines=6), 0.28)
    return canvas.finish()


def crossing(game: Any, state: Label) -> Image.Image:
    canvas = Canvas(3.4, 3.4, UNIT)
    goals = dict(zip(game.initial, (BLUE + "50", RED + "50")))
    for row in range(3):
        for col in range(3):
            _square(canvas, row, col, goals.get((row, col), "white"))
    for seat, (row, col) in enumerate(state):
        _player(canvas, (0.7 + col, 0.7 + row), seat)
    return canvas.finish()


def corridor(game: Any, state: Label) -> Image.Image:
    canvas = Canvas(4.4, 1.8, UNIT)
    for square, note in enumerate(("start", "swapped", "", "exit")):
        _square(canvas, 0, square, GOLD if square == 3 else "white")
        canvas.text((0.7 + square, 1.45), note, 0.2)
    _player(canvas, (0.7 + state, 0.7), 0)
    return canvas.finish()


def tiger(game: Any, state: Label) -> Image.Image:
    canvas = Canvas(4.4, 3.2, UNIT)
    for x, door in ((1.2, "left"), (3.2, "right")):
        canvas.box((x - 0.75, 0.25, x + 0.75, 2.3), RED if door == state[0] else GOLD, INK, 0.05, radius=0.1)
        canvas.text((x, 1.2), "tiger" if door == state[0] else "treasure", 0.32, "white" if door == state[0] else INK)
    last = {None: "the start", True: "after listening", False: "hidden again, after an opening"}[state[1]]
    canvas.text((2.2, 2.75), last + (f", step {state[2]}" if state[2:] and state[2] else ""), 0.24)
    return canvas.finish()


def maze(game: Any, state: Label) -> Image.Image:
    (cue, square, arm), length = state, game.length
    canvas, rows = Canvas(length + 1.4, 3.4, min(UNIT, 800 / length)), {"north": 0, None: 1, "south": 2}
    for row, col in [*((1, col) for col in range(length + 1)), (0, length), (2, length)]:
        _square(canvas, row, col, GOLD if row == rows[cue] else "white")
    canvas.text((0.7, 0.95), f"go {cue}", 0.24)
    _player(canvas, (0.7 + square, 0.7 + rows[arm]), 0)
    return canvas.finish()


def payoffs(game: Any, state: Label) -> Image.Image:
    """The first two players' payoff matrix, with any others on their first action."""
    size, rest = len(game.actions), (0,) * (len(game.agents) - 2)
    table = {(row, col): game.payoff((row, col, *rest)) for row in range(size) for col in range(size)}
    canvas = Canvas(size + 0.8, size + 0.8 + 0.3 * bool(rest), UNIT)
    for (row, col), payoff in table.items():
        colour = GOLD if payoff == max(table.values()) else RED + "50" if payoff < 0 else "white"
        canvas.box((0.63 + col, 0.63 + row, 1.57 + col, 1.57 + row), colour, MUTED, radius=0.1)
        canvas.text((1.1 + col, 1.1 + row), f"{payoff:g}", 0.32)
    for action in range(size):
        canvas.text((0.33, 1.1 + action), str(action), 0.3, RED)
        canvas.text((1.1 + action, 0.33), str(action), 0.3, BLUE)
    canvas.text((0.6 + size / 2, size + 0.83), "if the others play 0" if rest else "", 0.2)
    return canvas.finish()


def bimatrix(game: Any, state: Label) -> Image.Image:
    """Both players' payoffs, with the last joint action in gold."""
    size = len(game.actions)
    canvas = Canvas(1.5 * size + 1.6, size + 0.8, UNIT)
    for row, first in enumerate(game.actions):
        canvas.text((0.75, 1.1 + row), first, 0.26, RED)
        canvas.text((2.15 + 1.5 * row, 0.33), first, 0.26, BLUE)
        for col, second in enumerate(game.actions):
            x, y, colour = 2.15 + 1.5 * col, 1.1 + row, GOLD if state[-2:] == (first, second) else "white"
            canvas.box((x - 0.72, y - 0.47, x + 0.72, y + 0.47), colour, MUTED, radius=0.1)
            for payoff, shift, ink in zip(game.paid((first, second)), (-0.3, 0.3), (RED, BLUE)):
                canvas.text((x + shift, y), f"{payoff:g}", 0.34, ink)
    return canvas.finish()


def coins(game: Any, state: Label) -> Image.Image:
    (*players, (row, col), owner), canvas = state, Canvas(game.size + 0.4, game.size + 0.4, UNIT)
    for y in range(game.size):
        for x in range(game.size):
            _square(canvas, y, x, "white")
    canvas.disc((0.7 + col, 0.7 + row), 0.24, GOLD, (RED, BLUE)[owner], 0.08)
    canvas.text((0.7 + col, 0.7 + row), str(owner), 0.22)
    for seat, (y, x) in enumerate(players):
        shift = (0.3 * seat - 0.15) * (players[0] == players[1])
        _player(canvas, (0.7 + x + shift, 0.7 + y + shift), seat)
    return canvas.finish()


def boutilier(game: Any, state: Label) -> Image.Image:
    places = {
        "s1": (0.7, 1.9),
        "s2": (2.3, 1.15),
        "s3": (2.3, 2.75),
        "s4": (3.9, 0.65),
        "s5": (3.9, 1.7),
        "s6": (3.9, 2.75),
    }
    canvas = Canvas(5.2, 3.4, UNIT)
    for source in ("s1", "s2", "s3"):
        for actions in ((0, 0), (0, 1), (1, 1)):
            canvas.line(places[source], places[game.transition(source, actions)], MUTED, 0.05)
    for name, (x, y) in places.items():
        canvas.disc((x, y), 0.4, GOLD if name == state else "white", INK)
        canvas.text((x, y), name, 0.3)
        canvas.text((x + 0.8, y), f"{game.measures(name):+}" if game.measures(name) else "", 0.3)
    return canvas.finish()
