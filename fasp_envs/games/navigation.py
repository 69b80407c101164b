"""Two robots cross a unit square to opposite corners (section 5 of the ABAP paper).

A state is (x0, y0, x1, y1). A wall is a closed rectangle (left, bottom, right, top).
"""

from collections.abc import Sequence
from functools import cached_property
from statistics import NormalDist
from typing import Any, Literal, NamedTuple

import numpy as np

from fasp_envs.model.compiled import inline, kernel
from fasp_envs.model.dice import normal
from fasp_envs.model.game import Game
from fasp_envs.model.grid import Grid
from fasp_envs.model.options import number, whole
from fasp_envs.model.rules import Rules, Verbs, everyone_moves
from fasp_envs.model.types import Array, Label, lazy

HEADINGS = np.array([(0.0, 1.0), (0.0, -1.0), (1.0, 0.0), (-1.0, 0.0)])
GOAL_SIZE = CRASH_DISTANCE = 0.1
CLEARANCE = 1e-6  # a robot stops this short of a wall, so it can slide along one but never between two
GOAL, CRASH = 1, 2
GOAL_REWARD, CRASH_REWARD = 20.0, -10.0


class Room(NamedTuple):
    walls: Array
    starts: Array
    stride: float
    noise: float
    restarts: bool
    episodic: bool


@inline
def _slide(walls: Array, axis: int, along: float, across: float, length: float) -> float:
    low, high = 0.0, 1.0
    for index in range(len(walls)):
        in_line = (walls[index, 1 - axis] <= across) & (across <= walls[index, 3 - axis])
        near, far = walls[index, axis], walls[index, 2 + axis]
        high = min(high, near - CLEARANCE if in_line & (along < near) else 1.0)
        low = max(low, far + CLEARANCE if in_line & (along > far) else 0.0)
    return min(max(along + length, min(low, along)), max(high, along))


@inline
def move(room: Room, x: float, y: float, action: int, slip_x: float, slip_y: float) -> tuple[float, float]:
    """Along x and then along y, each as far as the first wall. The slips are in standard deviations."""
    x = _slide(room.walls, 0, x, y, room.stride * HEADINGS[np.uint64(action), 0] + room.noise * slip_x)
    return x, _slide(room.walls, 1, y, x, room.stride * HEADINGS[np.uint64(action), 1] + room.noise * slip_y)


@inline
def arrived(x0: Any, y0: Any, x1: Any, y1: Any) -> Any:
    return (x0 >= 1 - GOAL_SIZE) & (y0 >= 1 - GOAL_SIZE) & (x1 <= GOAL_SIZE) & (y1 >= 1 - GOAL_SIZE)


@inline
def too_close(first: Any, second: Any) -> Any:
    """On one axis. The robots crash when this holds on both."""
    return abs(first - second) < CRASH_DISTANCE


@inline
def _start(room: Room, state: Array, dice: Array) -> None:
    for part in range(4):
        state[part] = room.starts[part]


@inline
def _advance(room: Room, state: Array, mover: int, actions: Array, dice: Array) -> int:
    x0, y0 = move(room, state[0], state[1], actions[0], normal(dice), normal(dice))
    x1, y1 = move(room, state[2], state[3], actions[1], normal(dice), normal(dice))
    state[0], state[1], state[2], state[3] = x0, y0, x1, y1
    if not arrived(x0, y0, x1, y1):
        return int(CRASH * (too_close(x0, x1) & too_close(y0, y1)))
    if room.restarts:
        _start(room, state, dice)
    return GOAL


@inline
def _is_over(room: Room, state: Array) -> bool:
    return room.episodic and arrived(state[0], state[1], state[2], state[3])


@inline
def _no_index(room: Room, state: Array, dice: Array, out: Array) -> None:
    pass


@inline
def _describe(room: Room, state: Array, seat: int, out: Array) -> None:
    for part in range(4):
        out[part] = state[part]
    out[4] = seat


@kernel
def _count_landings(room: Room, points: Array, slips: Array, cells: int, counts: Array) -> None:
    for index in range(len(points)):
        x, y = points[index, 0], points[index, 1]
        origin = int(x * cells) * cells + int(y * cells)
        for action in range(4):
            for slip_x in slips:
                for slip_y in slips:
                    to_x, to_y = move(room, x, y, action, slip_x, slip_y)
                    counts[
                        action,
                        origin,
                        min(int(to_x * cells), cells - 1) * cells + min(int(to_y * cells), cells - 1),
                    ] += 1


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
    is_listable = False
    shares_observation = True
    feature_widths = (5, 5)
    feature_range = (0.0, 1.0)

    def check(self) -> None:
        number("stride", self.stride, 0, 1)
        number("noise", self.noise, 0, 1)
        whole("cells", self.cells, 10, 50)
        _ = self.room

    @cached_property
    def wall_array(self) -> Array:
        for wall in self.walls:
            if np.shape(wall) != (4,) or not (wall[0] <= wall[2] and wall[1] <= wall[3]):
                raise ValueError(f"a wall is (left, bottom, right, top), not {wall!r}")
        return np.array(self.walls, float).reshape(-1, 4)

    @cached_property
    def room(self) -> Room:
        starts, after = self._vector(self.starts), self.after_goal
        return Room(self.wall_array, starts, float(self.stride), float(self.noise), after == "restart", after == "end")

    def is_free(self, points: Array) -> Array:
        spots, walls = points[:, None], self.wall_array
        walled = np.any(np.all((walls[:, :2] <= spots) & (spots <= walls[:, 2:]), axis=2), axis=1)
        return np.asarray(((points >= 0) & (points <= 1)).all(1) & ~walled)

    def _vector(self, positions: Label) -> Array:
        points = np.array(positions, float)
        if points.shape != (2, 2) or not self.is_free(points).all():
            raise ValueError(f"the robots need two points in the unit square and off the walls, not {positions!r}")
        return points.ravel()

    @lazy
    def rules(self) -> Rules:
        return Rules(
            Verbs(_start, everyone_moves, _advance, _is_over, _no_index, _describe),
            lambda: self.room,
            np.full(4, np.nextafter(1, 2)),
            np.array([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]]),
            lambda state: tuple(map(tuple, state.reshape(2, 2).tolist())),
            self._vector,
            describes=True,
        )

    def translate(self, features: Array, agent: str, other: str) -> Array:
        translated = np.array(features)
        translated[:, 4] = self.seat(other)
        return translated

    def state_shown(self, features: Array) -> Label:
        return features[:4].reshape(2, 2)

    def grid(self) -> Grid:
        """Each cell stands for 5×5 points, and the noise on each axis for 15 quantiles."""
        cells, ticks = self.cells, (np.arange(5 * self.cells) + 0.5) / (5 * self.cells)
        points = np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)
        slips = np.array([NormalDist().inv_cdf((rank + 0.5) / 15) for rank in range(15)])
        counts = np.zeros((4, cells**2, cells**2))
        _count_landings(self.room, points[self.is_free(points)], slips, cells, counts)
        free = np.flatnonzero(counts.any((0, 2)))
        corners = np.indices((cells, cells)).reshape(2, -1).T
        places = abs(corners[:, None] - corners[free]).sum(2).argmin(1)
        counts = counts[:, free] @ np.eye(len(free))[places]
        # The offset splits pairs of points that are exactly the crash distance apart.
        close = too_close(ticks[:, None], ticks + 1e-9).reshape(cells, 5, cells, 5).mean((1, 3))
        close = (close + close.T) / 2
        centres = (np.arange(cells) + 0.5) / cells
        goal = arrived(*np.ix_(centres, centres, centres, centres)).reshape(cells**2, cells**2)
        rewards = GOAL_REWARD * goal + CRASH_REWARD * np.kron(close, close)
        pairs, moves = np.ix_(free, free), counts / counts.sum(2, keepdims=True)
        return Grid(
            places.reshape(cells, cells),
            moves,
            rewards[pairs],
            goal[pairs],
            self.room.starts,
            self.after_goal,
        )


class NavigationCorridor(NavigationRoom):
    """The two robots of NavigationRoom meet head-on in a U-shaped corridor of width 0.1."""

    walls: Sequence[Sequence[float]] = ((0.0, 0.0, 1.0, 0.6), (0.1, 0.7, 0.9, 1.0))
    starts: Sequence[Sequence[float]] = ((0.2, 0.65), (0.8, 0.65))
