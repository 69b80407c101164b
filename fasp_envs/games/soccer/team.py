"""Team soccer (section 4.1), from Peshkin's two against one to eleven a side."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from fasp_envs.games.soccer import match
from fasp_envs.games.soccer.base import Soccer
from fasp_envs.games.soccer.spec import SoccerSpec
from fasp_envs.model.scenarios import centred, measure_weights
from fasp_envs.util.checks import check_choice
from fasp_envs.util.types import Array, lazy

SIDES = ("red", "blue")
SIDE_MEASURES = ("goals_for", "goals_against", "possession", "possession_against", "passes", "passes_against")
TEAM = {"goals_for": 1, "goals_against": -1}
STRIKER = {"goals_for": 2, "goals_against": -1}
DEFENDER = {"goals_for": 1, "goals_against": -2}


class _Teams(Soccer):
    view: Literal["neighbours", "walls", "full"] = "neighbours"
    timing: Literal["sync", "async"] = "sync"
    turns: Any = "fair"
    rewards: Any = "team"
    can_pass = True
    _fasp_spec_class = SoccerSpec

    def check(self) -> None:
        super().check()
        _ = self.reward_weights

    @lazy
    def formulation(self) -> int:
        return match.SYNC if self.timing == "sync" else match.STALE

    @lazy
    def reward_weights(self) -> Array:
        return np.vstack(self._side_weights())[: len(self.agents)]

    def _side_weights(self) -> list[Array]:
        """For each side, (players, the game's measures)."""
        by_side = isinstance(self.rewards, Mapping) and set(self.rewards) & set(SIDES)
        given = self.rewards if by_side else dict.fromkeys(SIDES, self.rewards)
        for side in given:
            check_choice("side", side, SIDES)
        structures = [given.get(side, "team") for side in SIDES]
        if structures == ["opposite", "opposite"]:
            raise ValueError("only one side's rewards can be 'opposite': use {'blue': 'opposite'}")
        weights = [_structure_weights(kind, size) for kind, size in zip(structures, (self.red, self.blue))]
        weights[1] = weights[1][:, [1, 0, 3, 2, 5, 4]]  # what is "for" blue is the second of each pair
        for side, kind in enumerate(structures):
            if kind == "opposite":
                weights[side][:] = -weights[1 - side].mean(0)
        return weights


def _structure_weights(structure: Any, size: int) -> Array:
    if isinstance(structure, str):
        strikers = (size + 1) // 2
        roles = [STRIKER] * strikers + [DEFENDER] * (size - strikers)
        structure = roles if check_choice("rewards", structure, ("team", "roles", "opposite")) == "roles" else TEAM
    each = [structure] * size if isinstance(structure, Mapping) else structure
    if not isinstance(each, Sequence) or len(each) != size or not all(isinstance(w, Mapping) for w in each):
        raise ValueError(f"a side's rewards are a name, weights, or {size} players' weights, not {structure!r}")
    return np.array([measure_weights(weights, SIDE_MEASURES) for weights in each])


class TeamSoccer(_Teams):
    """Soccer with passing and partial views, from 1 to 11 a side.

    Pass hands the ball to the nearest teammate. The pitch grows with the teams unless it is given. Each side
    has its own reward structure, so that shared rewards can play against roles.
    """

    red: int = 2
    blue: int = 2
    zero_sum: Literal[False, None, "agents", "teams"] = False

    @lazy
    def rows(self) -> int:
        return max(self.red, self.blue, 1) + 3

    @lazy
    def cols(self) -> int:
        return 5 + 8 * (max(self.red, self.blue, 1) - 1) // 5

    @lazy
    def goal_size(self) -> int:
        third = max(2, self.rows // 3)
        return min(third + (self.rows - third) % 2, self.rows)

    @lazy
    def reward_weights(self) -> Array:
        weights, seats = np.vstack(self._side_weights()), range(len(self.agents))
        if self.zero_sum == "teams":
            return centred(weights, [seats[: self.red], seats[self.red :]])
        return centred(weights, [[seat] for seat in seats]) if self.zero_sum else weights


class PeshkinSoccer(_Teams):
    """Peshkin's game: two red learners, who see only their neighbouring squares, against a scripted player.

    The opponent is part of the environment. `"random"` moves at random, `"greedy"` chases the holder and then
    runs for goal, and `"defensive"` guards its goal mouth until it has the ball.
    """

    rows: int = 5
    cols: int = 6
    goal_size: int = 3
    opponent: Literal["random", "greedy", "defensive"] = "greedy"
    red = 2
