"""The options that all soccer games share."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fasp_envs.games.soccer import match
from fasp_envs.games.soccer.pitch import ACTIONS, PASS, Pitch, make_pitch
from fasp_envs.model.game import Game
from fasp_envs.model.spec import own_spec
from fasp_envs.util.checks import check_choice, check_integer, check_number
from fasp_envs.util.types import Array, Label, lazy

LONGEST_SIDE = 1000


class Soccer(Game):
    rows: int = 4
    cols: int = 5
    goal_size: int = 2
    kickoff: Literal["random", "fixed"] = "random"
    episodic: bool = False

    if TYPE_CHECKING:  # each subclass makes some of these options, and fixes the rest
        red: int
        blue: int
        view: str
        turns: Any
        formulation: int
        opponent: str | None

    red, blue, view, turns, opponent = 1, 1, "full", "fair", None
    can_pass = False

    def check(self) -> None:
        check_integer("red", self.red, 1, 11)
        check_integer("blue", self.blue, 1, 11)
        check_integer("rows", self.rows, 1, LONGEST_SIDE)
        check_integer("cols", self.cols, 2, LONGEST_SIDE)
        if check_integer("goal_size", self.goal_size, 1) > self.rows:
            raise ValueError(f"a goal of {self.goal_size} squares is wider than the pitch's {self.rows} rows")
        if (crowd := max(self.red, self.blue)) > (room := self.rows * (self.cols // 2)):
            raise ValueError(f"too many players for the pitch: {crowd} a side, in halves of {room} squares")
        if self.kickoff == "fixed" and (self.rows, self.cols, self.red, self.blue) != (4, 5, 1, 1):
            raise ValueError("kickoff='fixed' needs the 4 by 5 pitch and one player a side")
        if not self.turn_taking and not (isinstance(self.turns, str) and self.turns == "fair"):
            raise ValueError("turns needs timing='async'")
        self.turn_rule()

    @cached_property
    def players(self) -> tuple[str, ...]:
        return (*(f"red_{i}" for i in range(self.red)), *(f"blue_{i}" for i in range(self.blue)))

    @lazy
    def agents(self) -> tuple[str, ...]:
        return self.players[: self.red] if self.opponent else self.players

    @lazy
    def action_labels(self) -> tuple[Sequence[Label], ...]:
        return (ACTIONS if self.can_pass else ACTIONS[:PASS],) * len(self.agents)

    @lazy
    def measure_names(self) -> tuple[str, ...]:
        return match.MEASURES if self.can_pass else match.MEASURES[:4]

    @lazy
    def reward_weights(self) -> Array:
        weights = np.zeros((len(self.agents), len(self.measure_names)))
        weights[: self.red, :2], weights[self.red :, :2] = (1, -1), (-1, 1)
        return weights

    @lazy
    def turn_taking(self) -> bool:
        return self.formulation >= match.STALE

    @lazy
    def max_cycles(self) -> int:
        return max(100, 10 * self.cols)

    @cached_property
    def pitch(self) -> Pitch:
        return make_pitch(self.rows, self.cols, self.goal_size, self.red, self.blue, self.kickoff == "fixed")

    def turn_rule(self) -> tuple[int, Array]:
        """Who is eager to move, as one of `match.TURNS`, and each player's weight."""
        weights = np.ones(len(self.players))
        if isinstance(self.turns, str):
            return match.TURNS.index(check_choice("turns", self.turns, match.TURNS)), weights
        if not callable(self.turns):
            if not isinstance(self.turns, Mapping) and np.shape(self.turns) != weights.shape:
                raise ValueError(f"turns takes a name, a function or {len(weights)} weights, not {self.turns!r}")
            named = self.turns if isinstance(self.turns, Mapping) else dict(zip(self.players, self.turns))
            for player, weight in named.items():
                seat = self.players.index(check_choice("player", player, self.players))
                weights[seat] = check_number(f"the turn weight of {player}", weight, 0)
            if not weights[: len(self.agents)].any():
                raise ValueError("turns must give some agent a positive weight")
        return match.FAIR, weights

    def position(self, state: Label) -> Label:
        """Where the players really are in a state."""
        return state[0] if self.turn_taking else state

    def count_squares(self, vectors: Array) -> Array:
        """(players, rows, cols): how often each player stands on each square, among some state vectors."""
        counts = [np.bincount(own, minlength=len(self.pitch.board)) for own in vectors.T[: len(self.players)]]
        return np.reshape(counts, (-1, self.rows + 2, self.cols + 2))[:, 1:-1, 1:-1]

    def policies(self) -> Mapping[str, Callable[[str], Any]]:
        return own_spec(self).named_policies()
