"""How the robots move, as compiled rules.

A state is (x0, y0, x1, y1).
"""

from typing import Any, NamedTuple

import numpy as np

from fasp_envs.games.navigation.walls import Zones, slide, zone
from fasp_envs.jit.decorators import inline
from fasp_envs.jit.rules import Dynamics, everyone_moves
from fasp_envs.jit.streams import normal
from fasp_envs.util.types import Array

HEADINGS = np.array([(0.0, 1.0), (0.0, -1.0), (1.0, 0.0), (-1.0, 0.0)])
GOAL_SIZE = CRASH_DISTANCE = 0.1
GOAL, CRASH = 1, 2
GOAL_REWARD, CRASH_REWARD = 20.0, -10.0


class Room(NamedTuple):
    zones: Zones
    starts: Array
    stride: float
    noise: float
    restarts: bool
    episodic: bool


@inline
def move(room: Room, x: float, y: float, action: int, slip_x: float, slip_y: float) -> tuple[float, float]:
    """Along x and then along y, each as far as the first wall. The slips are in standard deviations."""
    zones, heading, row = room.zones, HEADINGS[np.uint64(action)], zone(room.zones, 1, y)
    x = slide(zones, 0, zone(zones, 0, x), row, x, room.stride * heading[0] + room.noise * slip_x)
    return x, slide(zones, 1, row, zone(zones, 0, x), y, room.stride * heading[1] + room.noise * slip_y)


@inline
def arrived(x0: Any, y0: Any, x1: Any, y1: Any) -> Any:
    return (x0 >= 1 - GOAL_SIZE) & (y0 >= 1 - GOAL_SIZE) & (x1 <= GOAL_SIZE) & (y1 >= 1 - GOAL_SIZE)


@inline
def too_close(first: Any, second: Any) -> Any:
    """On one axis. The robots crash when this holds on both."""
    return abs(first - second) < CRASH_DISTANCE


@inline
def _start(room: Room, state: Array, rng: Array) -> None:
    for part in range(4):
        state[part] = room.starts[part]


@inline
def _advance(room: Room, state: Array, mover: int, actions: Array, rng: Array) -> int:
    x0, y0 = move(room, state[0], state[1], actions[0], normal(rng), normal(rng))
    x1, y1 = move(room, state[2], state[3], actions[1], normal(rng), normal(rng))
    state[0], state[1], state[2], state[3] = x0, y0, x1, y1
    if not arrived(x0, y0, x1, y1):
        return int(CRASH * (too_close(x0, x1) & too_close(y0, y1)))
    if room.restarts:
        _start(room, state, rng)
    return GOAL


@inline
def _is_over(room: Room, state: Array) -> bool:
    return room.episodic and arrived(state[0], state[1], state[2], state[3])


@inline
def _no_index(room: Room, state: Array, rng: Array, out: Array) -> None:
    pass


@inline
def _encode(room: Room, state: Array, seat: int, out: Array) -> None:
    for part in range(4):
        out[part] = state[part]
    out[4] = seat


DYNAMICS = Dynamics(_start, everyone_moves, _advance, _is_over, _no_index, _encode)
