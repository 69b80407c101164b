"""Choosing a game's drawing, and showing it."""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from fasp_envs.games.coordination import Boutilier, RepeatedGame
from fasp_envs.games.corridor import ShortCorridor
from fasp_envs.games.crossing import Crossing
from fasp_envs.games.dilemmas import CoinGame
from fasp_envs.games.goofspiel import Goofspiel
from fasp_envs.games.kuhn import KuhnPoker
from fasp_envs.games.leduc import LeducPoker
from fasp_envs.games.liars_dice import LiarsDice
from fasp_envs.games.memory import DecTiger, Tiger, TMaze
from fasp_envs.games.navigation.rooms import NavigationRoom
from fasp_envs.games.phantom import PhantomGame
from fasp_envs.games.soccer.base import Soccer
from fasp_envs.model.game import Game
from fasp_envs.model.repeated import MatrixGame, RepeatedMatrix
from fasp_envs.model.spec import own_spec
from fasp_envs.render import hidden, navigation, small, soccer
from fasp_envs.util.types import Label

SMALLEST = 160  # pixels
PICTURES: dict[type, Callable[[Any, Label], Image.Image]] = {
    Soccer: soccer.picture,
    NavigationRoom: navigation.picture,
    Crossing: small.crossing,
    ShortCorridor: small.corridor,
    KuhnPoker: hidden.kuhn,
    LeducPoker: hidden.leduc,
    LiarsDice: hidden.liars_dice,
    Goofspiel: hidden.goofspiel,
    PhantomGame: hidden.phantom,
    RepeatedGame: small.payoffs,
    MatrixGame: small.bimatrix,
    RepeatedMatrix: small.card,
    CoinGame: small.coins,
    Tiger: small.tiger,
    DecTiger: small.tiger,
    TMaze: small.maze,
    Boutilier: small.boutilier,
    Game: small.card,
}
TEXTS: dict[type, Callable[[Any, Label], str]] = {
    Soccer: soccer.text,
    NavigationRoom: navigation.text,
    PhantomGame: lambda game, state: hidden.board_text(game, state[0]),
    Game: lambda game, state: f"{own_spec(game).name}: {own_spec(game).state_name(state)}",
}


def _drawing(game: Game, state: Label, method: str, drawings: dict[type, Callable[[Any, Label], Any]]) -> Any:
    """A game's own `picture(state)` or `text(state)` comes first."""
    if callable(own := getattr(game, method, None)):
        return own(state)
    return next(drawings[kind] for kind in type(game).__mro__ if kind in drawings)(game, state)


def picture(game: Game, state: Label) -> Image.Image:
    drawn = _drawing(game, state, "picture", PICTURES)
    return drawn if isinstance(drawn, Image.Image) else Image.fromarray(drawn)


def legible_picture(game: Game, state: Label) -> Image.Image:
    """For people to look at: one with a pixel for each square is scaled up."""
    drawn = picture(game, state).convert("RGB")
    factor = 1 if max(drawn.size) >= SMALLEST else -(-2 * SMALLEST // max(drawn.size))
    return drawn.resize((drawn.width * factor, drawn.height * factor), Image.Resampling.NEAREST)


def text(game: Game, state: Label) -> str:
    return str(_drawing(game, state, "text", TEXTS))


def observation_text(game: Game, observation: Label) -> str:
    """What one agent may be shown."""
    return (
        hidden.board_text(game, observation) if isinstance(game, PhantomGame) else f"You see {label_text(observation)}"
    )


def label_text(label: Label) -> str:
    return "nothing" if label is None else label if isinstance(label, str) and label.isprintable() else repr(label)


class Screen:
    """Human mode opens a window. Where there can be none, it prints text."""

    def __init__(self, game: Game, frames_per_second: float) -> None:
        self.game, self.interval = game, 1 / frames_per_second
        self.window: Any = None
        self.has_display, self.shown_at = True, 0.0
        self._last: tuple[int, Label, tuple[int, int] | None] = 0, None, None  # the step, state and score last drawn

    def _picture(self, state: Label, step: int | None, draw: Callable[[Game, Label], Image.Image]) -> Image.Image:
        """Soccer shows its step; and its score, for as long as every step of the episode has been drawn."""
        if step is None or not isinstance(self.game, Soccer):
            return draw(self.game, state)
        last, previous, score = self._last
        if step <= 1:
            score = soccer.after(self.game, (0, 0), None, state) if step else (0, 0)
        elif score and step == last + 1:
            score = soccer.after(self.game, score, previous, state)
        elif (step, state) != (last, previous):
            score = None
        self._last = step, state, score
        return soccer.with_score(draw(self.game, state), step, score)

    def render(self, mode: str, state: Label, step: int | None = None) -> Any:
        if mode == "rgb_array":
            return np.array(self._picture(state, step, picture))
        if mode == "ansi":
            return text(self.game, state)
        self.has_display = self.has_display and self._show(state, step)
        if not self.has_display:
            print(text(self.game, state), flush=True)
        if self.has_display or sys.stdout.isatty():
            time.sleep(max(0, self.shown_at + self.interval - time.monotonic()))
            self.shown_at = time.monotonic()
        return None

    def _show(self, state: Label, step: int | None) -> bool:
        try:
            import tkinter

            from PIL import ImageTk
        except ImportError:
            return False
        try:
            if self.window is None:
                self.window = tkinter.Label(tkinter.Tk(), borderwidth=0)
                self.window.master.title(own_spec(self.game).name)
                self.window.pack()
            self.window.photo = ImageTk.PhotoImage(self._picture(state, step, legible_picture), master=self.window)
            self.window.configure(image=self.window.photo)
            self.window.update()
        except tkinter.TclError, RuntimeError:  # no display, or the user closed the window
            self.window = None
        return self.window is not None

    def close(self) -> None:
        if self.window is not None:
            self.window.master.destroy()
            self.window = None
