"""The paper's four formulations of Littman's game."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal

import numpy as np

from fasp_envs.games.soccer import match
from fasp_envs.games.soccer.base import Soccer
from fasp_envs.games.soccer.spec import SoccerSpec
from fasp_envs.model.options import all_options
from fasp_envs.model.spec import GameSpec, own_spec
from fasp_envs.util.types import Array, Label, lazy


class LittmanSoccer(Soccer):
    """Littman's one-on-one soccer on a grid, as he gave it (the FASP paper's formulation 1).

    Both players choose, and their moves run in random order. The scoring step pays and lands on the next
    kickoff.
    """

    discount: float = 0.9
    formulation = match.LITTMAN
    _fasp_spec_class = SoccerSpec


class SyncSoccer(Soccer):
    """One-on-one soccer on a grid, in which both players move at once (formulation 2).

    The scoring step lands on a goal state, which pays. Any joint action there leads to a kickoff.
    """

    discount: float = 0.9
    formulation = match.SYNC
    _fasp_spec_class = SoccerSpec


class StaleSoccer(Soccer):
    """Soccer in which one player moves at a time, and sees the pitch as it was a step ago (formulation 3).

    The state is `(now, before)`. With `turns="fair"` each player has weight 1. `"fierce"` gives weight 2 to a
    player next to its own goal mouth, and `"patient"` to one whose square has not changed. A function from
    the state to an agent, or to a distribution of agents, also serves.
    """

    discount: float = math.sqrt(0.9)
    turns: Literal["fair", "fierce", "patient"] | Callable[[Label], Any] = "fair"
    formulation = match.STALE
    _fasp_spec_class = SoccerSpec


class RoundSpec(SoccerSpec):
    def _turn(self, state: Label) -> Any:
        return state[2] or super()._turn(state)

    @cached_property
    def simultaneous_form(self) -> tuple[GameSpec, float] | None:
        """With random turns, a round is a step of SyncSoccer, and pays one turn late."""
        options = all_options(self.game) | {"discount": self.discount**2}
        return (own_spec(SyncSoccer(**options)), self.discount) if options.pop("turns") == "random" else None


class RoundSoccer(Soccer):
    """Littman's soccer exactly, but with each step played as two turns (formulation 4).

    Two turns in random order make a round, and both movers see the position at its start. A goal pays once,
    when the round ends. The state is `(now, before, who must move next)`. With `turns="alternate"` a toss
    picks the first mover, the players then strictly alternate, and they see and score as in StaleSoccer. A
    function of the state picks who opens each round.
    """

    discount: float = math.sqrt(0.9)
    turns: Literal["random", "alternate"] | Callable[[Label], Any] = "random"
    _fasp_spec_class = RoundSpec

    def check(self) -> None:
        if self.turns not in ("random", "alternate") and not callable(self.turns):
            raise ValueError(f"turns must be 'random', 'alternate' or a function, not {self.turns!r}")
        super().check()

    @lazy
    def formulation(self) -> int:
        return match.ALTERNATE if self.turns == "alternate" else match.ROUND

    def turn_rule(self) -> tuple[int, Array]:
        return match.FAIR, np.ones(2)
