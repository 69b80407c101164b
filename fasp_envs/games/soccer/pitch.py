"""The pitch, and the one rule by which a player moves on it.

A *position* is each player's square, red first, and then the holder. A holder past the last player means that
red, or else blue, has just scored. A square indexes a board that has a one-square border.
"""

from typing import NamedTuple

import numpy as np

from fasp_envs.jit.choices import roll
from fasp_envs.jit.decorators import inline
from fasp_envs.jit.intrinsics import select
from fasp_envs.util.types import Array

ACTIONS = ("north", "south", "east", "west", "hold", "pass")
NORTH, SOUTH, EAST, WEST, HOLD, PASS = range(6)
OPEN, OUTSIDE, LEFT_GOAL, RIGHT_GOAL = -1, -2, -3, -4  # any other cell of the board is a player
RED, BLUE = 0, 1
MOVED, PASSED, SCORED = range(3)


class Pitch(NamedTuple):
    rows: int
    cols: int
    goal_row: int
    goal_size: int
    reds: int
    players: int
    fixed_kickoff: bool
    board: Array  # scratch: holds players only between `place` and `lift`
    steps: Array  # how each action changes a square
    places: Array  # (squares, 2): row and column
    mouths: Array  # at 2 * square + side: the square in front of the goal that the side attacks, as level as can be
    scaled: Array  # at 2 * square: its row and column, from -1 to 1; both are 0 for the square that marks a goal


def make_pitch(rows: int, cols: int, goal_size: int, reds: int, blues: int, fixed_kickoff: bool) -> Pitch:
    goal_row = (rows - goal_size) // 2
    board = np.full((rows + 2, cols + 2), OUTSIDE, np.int8)
    board[1:-1, 1:-1] = OPEN
    board[goal_row + 1 : goal_row + 1 + goal_size, [0, -1]] = LEFT_GOAL, RIGHT_GOAL
    steps = np.array([-cols - 2, cols + 2, 1, -1, 0, 0], np.int32)
    places = np.ascontiguousarray(np.indices(board.shape, np.int32).reshape(2, -1).T - 1)
    levels = places[:, :1].clip(goal_row, goal_row + goal_size - 1)
    mouths = ((levels + 1) * (cols + 2) + [1, cols]).astype(np.int32).ravel()
    scaled = ((2 * places - [rows - 1, cols - 1]) * (1 / np.maximum([rows - 1, cols - 1], 1))).astype(np.float32)
    scaled[-1] = 0
    return Pitch(
        rows,
        cols,
        goal_row,
        goal_size,
        reds,
        reds + blues,
        fixed_kickoff,
        board.ravel(),
        steps,
        places,
        mouths,
        scaled.ravel(),
    )


@inline
def square_at(pitch: Pitch, row: int, col: int) -> int:
    return (row + 1) * (pitch.cols + 2) + col + 1


@inline
def side_of(pitch: Pitch, player: int) -> int:
    return int(player >= pitch.reds)


@inline
def team_of(pitch: Pitch, side: int) -> tuple[int, int]:
    """A side's first player, and the one after its last."""
    return select(side == RED, 0, pitch.reds), select(side == RED, pitch.reds, pitch.players)


@inline
def holder_of(pitch: Pitch, position: Array) -> int:
    return int(position[np.uint64(pitch.players)])


@inline
def is_goal(pitch: Pitch, position: Array) -> bool:
    return holder_of(pitch, position) >= pitch.players


@inline
def distance(pitch: Pitch, first: int, second: int) -> int:
    here, there = pitch.places[np.uint64(first)], pitch.places[np.uint64(second)]
    return int(abs(here[0] - there[0]) + abs(here[1] - there[1]))


@inline
def _mark(pitch: Pitch, position: Array, is_placed: bool) -> None:
    """Four at a time, since a read that follows a write to the board must wait to learn where that went."""
    last = pitch.players - 1
    for a in range(0, pitch.players, 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        squares = position[np.uint64(a)], position[np.uint64(b)], position[np.uint64(c)], position[np.uint64(d)]
        pitch.board[np.uint64(squares[0])] = a if is_placed else OPEN
        pitch.board[np.uint64(squares[1])] = b if is_placed else OPEN
        pitch.board[np.uint64(squares[2])] = c if is_placed else OPEN
        pitch.board[np.uint64(squares[3])] = d if is_placed else OPEN


@inline
def place(pitch: Pitch, position: Array) -> None:
    _mark(pitch, position, True)


@inline
def lift(pitch: Pitch, position: Array) -> None:
    _mark(pitch, position, False)


@inline
def nearest_teammate(pitch: Pitch, position: Array, player: int) -> int:
    """By Manhattan distance, the lowest index on a tie. A player who is alone is its own."""
    first, last = team_of(pitch, side_of(pitch, player))
    best = (1 << 40) + player
    for mate in range(first, last):
        ranked = (distance(pitch, position[player], position[mate]) << 8) + mate
        best = min(best, select(mate != player, ranked, best))
    return best & 255


@inline
def move(pitch: Pitch, position: Array, holder: int, player: int, action: int) -> tuple[int, int]:
    """One player's move, on a board that holds the players. Returns the new holder, and MOVED, PASSED or SCORED.

    The caller keeps the holder, since reading it back from the position would stall each move on the last.
    """
    here = position[np.uint64(player)]
    target = here + pitch.steps[np.uint64(action)]
    found = pitch.board[np.uint64(target)]
    pitch.board[np.uint64(here)] = select(found == OPEN, OPEN, player)
    pitch.board[np.uint64(target)] = select(found == OPEN, player, found)
    position[np.uint64(player)] = select(found == OPEN, target, here)
    met = select(holder == player, found, OPEN)  # by the ball
    if select(holder == player, action, HOLD) == PASS:
        mate = nearest_teammate(pitch, position, player)
        return mate, select(mate != player, PASSED, MOVED)
    return select(met >= 0, met, holder), SCORED if met == LEFT_GOAL - side_of(pitch, player) else MOVED


@inline
def mark_goal(pitch: Pitch, position: Array, side: int) -> None:
    """All goals of a side are one position, which sorts after those in play."""
    for player in range(pitch.players):
        position[player] = len(pitch.board) - 1
    position[pitch.players] = pitch.players + side


@inline
def kick_off(pitch: Pitch, position: Array, rng: Array) -> None:
    if pitch.fixed_kickoff:
        position[0], position[1] = square_at(pitch, 1, 3), square_at(pitch, 2, 1)
    else:
        half = pitch.cols // 2
        for player in range(pitch.players):
            side = side_of(pitch, player)
            first = team_of(pitch, side)[0]
            rank = roll(rng, pitch.rows * half - (player - first))
            skipped, before = 0, -1
            while skipped != before:  # step over the squares that teammates took
                row, col = divmod(rank + skipped, half)
                position[player] = square_at(pitch, row, col + (pitch.cols - half) * (side == RED))
                skipped, before = 0, skipped
                for mate in range(first, player):
                    skipped += position[mate] <= position[player]
    position[pitch.players] = roll(rng, pitch.players)
