"""Scripted players. Each sees the whole position, and plays uniformly among the actions that it likes best."""

import numpy as np

from fasp_envs.games.soccer.pitch import (
    EAST,
    HOLD,
    NORTH,
    OPEN,
    PASS,
    RED,
    SOUTH,
    WEST,
    Pitch,
    distance,
    holder_of,
    is_goal,
    lift,
    nearest_teammate,
    place,
    side_of,
    square_at,
    team_of,
)
from fasp_envs.jit.decorators import inline, kernel
from fasp_envs.jit.intrinsics import select
from fasp_envs.util.types import Array

STYLES = ("random", "greedy", "defensive", "scripted")
RANDOM, GREEDY, DEFENSIVE, SCRIPTED = range(4)
BARRED = 1 << 30


@inline
def _mouth(pitch: Pitch, attacker: int, near: int) -> int:
    return int(pitch.mouths[np.uint64(2 * near + attacker)])


@inline
def _danger(pitch: Pitch, position: Array, player: int, square: int) -> int:
    """2 if an opponent is on the square, 1 if one can step onto it first."""
    first, last = team_of(pitch, 1 - side_of(pitch, player))
    nearest = 2
    for opponent in range(first, last):
        nearest = min(nearest, distance(pitch, position[opponent], square))
    return 2 - nearest


@inline
def _head_for(pitch: Pitch, here: int, target: int) -> int:
    """Straight toward the target, whoever is in the way."""
    own, other = pitch.places[np.uint64(here)], pitch.places[np.uint64(target)]
    down, across = other[0] - own[0], other[1] - own[1]
    return int(
        (down < 0) << NORTH
        | (down > 0) << SOUTH
        | (across > 0) << EAST
        | (across < 0) << WEST
        | (here == target) << HOLD
    )


@inline
def _weave_to(pitch: Pitch, position: Array, player: int, target: int) -> int:
    """Toward the target round other players, and with the ball, away from squares that an opponent could block."""
    best, liked, has_ball = BARRED - 1, 0, holder_of(pitch, position) == player
    for action in range(HOLD + 1):
        square = position[player] + pitch.steps[action]
        detour = 3 if action == HOLD else _danger(pitch, position, player, square) if has_ball else 0
        cost = 2 * distance(pitch, square, target) + detour * (square != target)
        cost = select((pitch.board[np.uint64(square)] != OPEN) & (action != HOLD), BARRED, cost)
        liked = select(cost < best, 0, liked) | select(cost <= best, 1 << action, 0)
        best = min(best, cost)
    return liked


@inline
def _should_pass(pitch: Pitch, position: Array, player: int) -> bool:
    side, here, there = (
        side_of(pitch, player),
        position[player],
        position[nearest_teammate(pitch, position, player)],
    )
    return distance(pitch, there, _mouth(pitch, side, there)) + 1 < distance(pitch, here, _mouth(pitch, side, here))


@inline
def _post(pitch: Pitch, position: Array, player: int, own_goal: int) -> int:
    """Where a team player without the ball belongs. The last one keeps goal, unless the team is small."""
    holder, side = holder_of(pitch, position), side_of(pitch, player)
    first, last = team_of(pitch, side)
    if side_of(pitch, holder) == side:  # run ahead, each in a lane of its own, to take a pass
        lane = square_at(pitch, pitch.goal_row + (player - first) % pitch.goal_size, 0)
        return own_goal if player == last - 1 and last - first > 2 else _mouth(pitch, side, lane)
    in_the_way = int(position[holder] + pitch.steps[EAST if side == RED else WEST])
    keeps_goal = player == last - 1 and last - first > 1
    return own_goal if keeps_goal or pitch.board[in_the_way] < OPEN else in_the_way


@inline
def liked_actions(pitch: Pitch, position: Array, player: int, style: int) -> int:
    """A bit for each action, on a board that holds the players."""
    if style == RANDOM:
        return (1 << PASS) - 1
    holder, side = holder_of(pitch, position), side_of(pitch, player)
    ball, has_ball = position[np.uint64(holder)], holder == player
    post = ball if style == GREEDY else _mouth(pitch, 1 - side, ball)
    if style == SCRIPTED:
        if has_ball and _should_pass(pitch, position, player):
            return 1 << PASS
        post = _post(pitch, position, player, post)
    mouth = _mouth(pitch, side, ball)
    target = select(has_ball, mouth, post)
    liked = (
        _weave_to(pitch, position, player, target)
        if style == SCRIPTED
        else _head_for(pitch, position[np.uint64(player)], target)
    )
    return select(has_ball & (ball == mouth), 1 << (WEST if side == RED else EAST), liked)


@inline
def liked_off_board(pitch: Pitch, position: Array, player: int, style: int) -> int:
    """The same on an empty board, and for any position."""
    if is_goal(pitch, position):
        return 1 << HOLD
    place(pitch, position)
    liked = liked_actions(pitch, position, player, style)
    lift(pitch, position)
    return liked


@kernel
def script_probabilities(pitch: Pitch, positions: Array, player: int, style: int, out: Array) -> None:
    for row in range(len(positions)):
        liked, count = liked_off_board(pitch, positions[row], player, style), 0
        for action in range(out.shape[1]):
            count += liked >> action & 1
        for action in range(out.shape[1]):
            out[row, action] = (liked >> action & 1) / count
