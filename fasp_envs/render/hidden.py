"""Pictures and text of the games with hidden information. They show the whole state, as a spectator sees it."""

from typing import Any

from PIL import Image

from fasp_envs.games.leduc import HIDDEN, stakes
from fasp_envs.games.phantom import MARKS, DarkHex
from fasp_envs.render.canvas import BLUE, GOLD, INK, MUTED, RED, Canvas
from fasp_envs.util.types import Label

UNIT, FELT, COLOURS = 80, "#2b6e3f", (RED, BLUE)
BETS = {"p": "pass", "b": "bet", "f": "fold", "c": "call", "r": "raise"}


def _card(canvas: Canvas, x: float, y: float, face: str, colour: str, size: float = 1) -> None:
    box = x - 0.55 * size, y - 0.75 * size, x + 0.55 * size, y + 0.75 * size
    canvas.box(box, "white", colour, 0.06 * size, radius=0.12 * size)
    canvas.text((x, y), face, 0.8 * size, colour)


def _bets(betting: str, seat: int) -> str:
    return "\n".join(", ".join(BETS[bet] for bet in bets[seat::2]) for bets in betting.split("/"))


def kuhn(game: Any, state: Label) -> Image.Image:
    (cards, betting), canvas = state, Canvas(5, 3, UNIT, FELT)
    for seat, colour in enumerate(COLOURS):
        _card(canvas, x := 1.4 + 2.2 * seat, 1.05, cards[seat], colour)
        canvas.text((x, 2.05), game.agents[seat], 0.22, "white")
        canvas.text((x, 2.55), _bets(betting, seat), 0.32, GOLD)
    return canvas.finish()


def leduc(game: Any, state: Label) -> Image.Image:
    (*cards, public, betting), canvas = state, Canvas(6, 3.2, UNIT, FELT)
    for seat, colour in enumerate(COLOURS):
        _card(canvas, x := 1.1 + 3.8 * seat, 1.05, cards[seat][0], colour)
        canvas.text((x, 2.05), game.agents[seat], 0.22, "white")
        canvas.text((x, 2.65), _bets(betting, seat), 0.28, GOLD)
    _card(canvas, 3, 1.05, public[0], MUTED if public == HIDDEN else INK, 0.85)
    canvas.text((3, 2.05), f"pot {sum(stakes(betting))}", 0.28, "white")
    return canvas.finish()


def goofspiel(game: Any, state: Label) -> Image.Image:
    canvas = Canvas(1.5 + 0.8 * game.cards, 3.2, UNIT, FELT)
    for y, name in zip((0.6, 1.6, 2.6), (game.agents[0], "prize", game.agents[1])):
        canvas.text((0.7, y), name, 0.24, "white")
    results = game.observation(state, game.agents[0])[1]
    for turn in range(game.cards):
        x, result = 1.75 + 0.8 * turn, results[turn] if turn < len(results) else None
        canvas.disc((x, 1.6), 0.32, {None: GOLD, 1: RED, -1: BLUE, 0: MUTED}[result])
        canvas.text((x, 1.6), str(game.cards - turn), 0.36, "white" if result else INK)
        for seat, bids in enumerate(state if result is not None else ()):
            _card(canvas, x, 0.6 + 2 * seat, str(bids[turn]), COLOURS[seat], 0.55)
    return canvas.finish()


def liars_dice(game: Any, state: Label) -> Image.Image:
    (*hands, bids), half = state, max(2.5, 0.4 + 0.8 * game.dice)
    canvas = Canvas(2 * half, 3.2, UNIT, FELT)
    for seat, (hand, colour) in enumerate(zip(hands, COLOURS)):
        middle = half * (seat + 0.5)
        for place, face in enumerate(hand):
            x = middle + 0.8 * (place - (game.dice - 1) / 2)
            canvas.box((x - 0.35, 0.25, x + 0.35, 0.95), GOLD if face == game.faces else "white", colour, 0.05, 0.12)
            canvas.text((x, 0.6), str(face), 0.44, INK)
        canvas.text((middle, 1.25), game.agents[seat], 0.22, "white")
    for row, turn in enumerate(range(len(bids))[-5:]):
        said = "liar!" if bids[turn] == "liar" else bids[turn].replace("-", " x ")
        canvas.text((half * (turn % 2 + 0.5), 1.7 + 0.3 * row), said, 0.3, GOLD)
    return canvas.finish()


def phantom(game: Any, state: Label) -> Image.Image:
    """The true board, between the two players' own."""
    board, *tries, _ = state
    slant = 0.5 * isinstance(game, DarkHex)
    span = 3.6 + 3 * slant
    canvas = Canvas(2.2 * span, 3.7, UNIT * 0.8)
    is_merged = not any(tries) and set(board) != {"."}  # the exact model's states do not list the tries
    for seat, own in enumerate(() if is_merged else tries):
        known = "".join(mark if cell in own else "." for cell, mark in enumerate(board))
        _board(canvas, known, (0.3 + 1.6 * seat) * span, 0.6, slant)
        canvas.text(((0.3 + 1.6 * seat) * span, 3.3), f"{game.agents[seat]} knows", 0.25, COLOURS[seat])
    _board(canvas, board, 1.1 * span, 1, slant)
    return canvas.finish()


def _board(canvas: Canvas, board: str, middle: float, size: float, slant: float) -> None:
    def centre(row: float, col: float) -> tuple[float, float]:
        return middle + size * (col - 1 + slant * (row - 1)), 1.85 + size * (row - 1) * (0.87 if slant else 1)

    for edge in (-0.65, 2.65) if slant else ():
        canvas.line(centre(edge, -0.3), centre(edge, 2.3), RED, 0.1 * size)
        canvas.line(centre(-0.3, edge), centre(2.3, edge), BLUE, 0.1 * size)
    for cell, mark in enumerate(board):
        (x, y), radius = centre(*divmod(cell, 3)), 0.46 * size
        fill = "white" if mark == "." else COLOURS[MARKS.index(mark)]
        canvas.box(
            (x - radius, y - radius, x + radius, y + radius), fill, MUTED, radius=radius if slant else 0.1 * size
        )
        canvas.text((x, y), str(cell) if mark == "." else mark.upper(), 0.45 * size, MUTED if mark == "." else "white")


def board_text(game: Any, board: str) -> str:
    """A free cell shows its number."""
    cells = [str(cell) if mark == "." else mark.upper() for cell, mark in enumerate(board)]
    return "\n".join(" " * row * isinstance(game, DarkHex) + " ".join(cells[3 * row : 3 * row + 3]) for row in range(3))
