"""Scripted players. Each sees the whole position, and plays uniformly among the actions that it likes best."""

from fasp_envs.games.soccer.pitch import (
    EAST,
    HOLD,
    OPEN,
    PASS,
    RED,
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
from fasp_envs.model.compiled import inline, kernel
from fasp_envs.model.types import Array

STYLES = ("random", "greedy", "defensive", "scripted")
RANDOM, GREEDY, DEFENSIVE, SCRIPTED = range(4)


@inline
def _mouth(pitch: Pitch, attacker: int, near: int) -> int:
    """The square in front of the goal that a side attacks, as level as can be with the square `near`."""
    row = min(max(pitch.places[near, 0], pitch.goal_row), pitch.goal_row + pitch.goal_size - 1)
    return square_at(pitch, row, 0 if attacker == RED else pitch.cols - 1)


@inline
def _danger(pitch: Pitch, position: Array, player: int, square: int) -> int:
    """2 if an opponent is on the square, 1 if one can step onto it first."""
    first, last = team_of(pitch, 1 - side_of(pitch, player))
    nearest = 2
    for opponent in range(first, last):
        nearest = min(nearest, distance(pitch, position[opponent], square))
    return 2 - nearest


@inline
def _approach(pitch: Pitch, position: Array, player: int, target: int, careful: bool) -> int:
    """The steps that end nearest to the target. A careful player goes round others."""
    best, liked = 1 << 30, 0
    for action in range(HOLD + 1):
        square = position[player] + pitch.steps[action]
        if pitch.board[square] < OPEN or (careful and action != HOLD and pitch.board[square] != OPEN):
            continue
        cost = 2 * distance(pitch, square, target)
        if careful and square != target:
            has_ball = holder_of(pitch, position) == player
            cost += 3 if action == HOLD else has_ball * _danger(pitch, position, player, square)
        if cost < best:
            best, liked = cost, 0
        if cost == best:
            liked |= 1 << action
    return liked


@inline
def _attack(pitch: Pitch, position: Array, player: int, style: int) -> int:
    side, here = side_of(pitch, player), position[player]
    mouth = _mouth(pitch, side, here)
    if here == mouth:
        return 1 << (WEST if side == RED else EAST)
    if style == SCRIPTED:
        there = position[nearest_teammate(pitch, position, player)]
        if distance(pitch, there, _mouth(pitch, side, there)) + 1 < distance(pitch, here, mouth):
            return 1 << PASS
    return _approach(pitch, position, player, mouth, style == SCRIPTED)


@inline
def liked_actions(pitch: Pitch, position: Array, player: int, style: int) -> int:
    """A bit for each action, on a board that holds the players."""
    holder, side = holder_of(pitch, position), side_of(pitch, player)
    if style == RANDOM:
        return (1 << PASS) - 1
    if holder == player:
        return _attack(pitch, position, player, style)
    ball = position[holder]
    target = ball if style == GREEDY else _mouth(pitch, 1 - side, ball)
    if style == SCRIPTED:
        first, last = team_of(pitch, side)
        if side_of(pitch, holder) == side:  # run ahead, each in a lane of its own, to take a pass
            lane = square_at(pitch, pitch.goal_row + (player - first) % pitch.goal_size, 0)
            target = _mouth(pitch, side, lane) if player != last - 1 or last - first < 3 else target
        elif player != last - 1 or last - first == 1:  # stand in the holder's way; the last man keeps goal
            ahead = ball + pitch.steps[EAST if side == RED else WEST]
            target = ahead if pitch.board[ahead] >= OPEN else target
    return _approach(pitch, position, player, target, style == SCRIPTED) or 1 << HOLD


@kernel
def script_probabilities(pitch: Pitch, positions: Array, player: int, style: int, out: Array) -> None:
    for row in range(len(positions)):
        position, liked, count = positions[row], 1 << HOLD, 0
        if not is_goal(pitch, position):
            place(pitch, position)
            liked = liked_actions(pitch, position, player, style)
            lift(pitch, position)
        for action in range(out.shape[1]):
            count += liked >> action & 1
        for action in range(out.shape[1]):
            out[row, action] = (liked >> action & 1) / count
