"""The two rooms, and their options."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from fasp_envs.games.navigation.rules import CRASH_REWARD, GOAL_REWARD, Room
from fasp_envs.games.navigation.spec import NavigationSpec
from fasp_envs.games.navigation.walls import zones_of
from fasp_envs.model.game import Game
from fasp_envs.util.checks import check_integer, check_number
from fasp_envs.util.types import Array, Label


class NavigationRoom(Game):
    """Two robots in an empty room must reach opposite corners, on paths that cross.

    Each action moves 0.3, with Gaussian noise on both axes. The team gets 20 when both are in their goals, and
    −10 when they are within 0.1 of each other on both axes. The scoring step lands on the starts. Both robots
    see `(x0, y0, x1, y1, seat)`.
    """

    walls: Sequence[Sequence[float]] = ()
    starts: Sequence[Sequence[float]] = ((0.2, 0.1), (0.8, 0.1))
    stride: float = 0.3
    noise: float = 0.03
    after_goal: Literal["restart", "stay", "end"] = "restart"
    cells: int = 20

    agents = ("robot_0", "robot_1")
    action_labels = (("north", "south", "east", "west"),) * 2
    measure_names = ("goals", "crashes")
    reward_weights = np.array([[GOAL_REWARD, CRASH_REWARD]] * 2)
    max_cycles = 50
    turn_taking = False
    _fasp_spec_class = NavigationSpec

    def check(self) -> None:
        check_number("stride", self.stride, 0, 1)
        check_number("noise", self.noise, 0, 1)
        check_integer("cells", self.cells, 10, 50)
        _ = self.room

    @cached_property
    def wall_array(self) -> Array:
        for wall in self.walls:
            if np.shape(wall) != (4,) or not (wall[0] <= wall[2] and wall[1] <= wall[3]):
                raise ValueError(f"a wall is (left, bottom, right, top), not {wall!r}")
        return np.array(self.walls, float).reshape(-1, 4)

    @cached_property
    def room(self) -> Room:
        starts, after = self.state_vector(self.starts), self.after_goal
        zones = zones_of(self.wall_array)
        return Room(zones, starts, float(self.stride), float(self.noise), after == "restart", after == "end")

    def is_free(self, points: Array) -> Array:
        spots, walls = points[:, None], self.wall_array
        walled = np.any(np.all((walls[:, :2] <= spots) & (spots <= walls[:, 2:]), axis=2), axis=1)
        return np.asarray(((points >= 0) & (points <= 1)).all(1) & ~walled)

    def state_vector(self, positions: Label) -> Array:
        points = np.array(positions, float)
        if points.shape != (2, 2) or not self.is_free(points).all():
            raise ValueError(f"the robots need two points in the unit square and off the walls, not {positions!r}")
        return points.ravel()


class NavigationCorridor(NavigationRoom):
    """The two robots of NavigationRoom meet head-on in a U-shaped corridor of width 0.1."""

    walls: Sequence[Sequence[float]] = ((0.0, 0.0, 1.0, 0.6), (0.1, 0.7, 0.9, 1.0))
    starts: Sequence[Sequence[float]] = ((0.2, 0.65), (0.8, 0.65))
