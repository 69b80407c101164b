"""What a player sees of a position."""

import itertools
import math

import numpy as np

from fasp_envs.games.soccer.pitch import (
    OPEN,
    Pitch,
    holder_of,
    is_goal,
    lift,
    mark_goal,
    place,
    side_of,
    square_at,
    team_of,
)
from fasp_envs.jit.decorators import inline
from fasp_envs.jit.intrinsics import copy_items, select
from fasp_envs.util.types import Array, Label

VIEWS = ("neighbours", "walls", "full")
NEIGHBOURS, WALLS, FULL, UNLISTED = range(4)  # the last is a full view with too many positions to index
GOALS = ("red scored", "blue scored")
SQUARES = {"open": 0.0, "occupied": 1.0, "off": -1.0}
HOLDERS = {"me": (1.0, 1.0), "teammate": (0.0, 1.0), "opponent": (0.0, -1.0)}
FULL_HOLDS_BALL, LOCAL_HOLDS_BALL = 2, 4  # the feature that says so


@inline
def _kind(cell: int) -> int:
    """Its place in SQUARES."""
    return (cell >= 0) + 2 * (cell < OPEN)


@inline
def observe_neighbours(pitch: Pitch, position: Array, view: int, out: Array) -> None:
    """Each agent's index into `local_labels`. After a goal nobody is on the pitch."""
    holder, board, span = holder_of(pitch, position), pitch.board, pitch.cols + 2
    if is_goal(pitch, position):
        for seat in range(len(out)):
            out[seat] = 0 if view == NEIGHBOURS else 1 + (side_of(pitch, seat) != holder - pitch.players)
        return
    place(pitch, position)
    for seat in range(len(out)):
        here = position[seat]
        north, south = board[np.uint64(here - span)], board[np.uint64(here + span)]
        east, west = board[np.uint64(here + 1)], board[np.uint64(here - 1)]
        if view == NEIGHBOURS:
            out[seat] = 16 * (north >= 0) + 8 * (south >= 0) + 4 * (east >= 0) + 2 * (west >= 0) + (seat == holder)
        else:
            around = 27 * _kind(north) + 9 * _kind(south) + 3 * _kind(east) + _kind(west)
            out[seat] = 3 * around + (seat != holder) + (side_of(pitch, seat) != side_of(pitch, holder))
    lift(pitch, position)


def local_labels(view: int) -> list[Label]:
    """((north, south, east, west), ball)."""
    squares, balls = ((False, True), (False, True)) if view == NEIGHBOURS else (SQUARES, HOLDERS)
    return list(itertools.product(itertools.product(squares, repeat=4), balls))


def local_features(pitch: Pitch, view: int, seat: int) -> Array:
    """The four squares, the ball, the side, and the player's rank in its team."""
    side = side_of(pitch, seat)
    first, last = team_of(pitch, side)
    who = (1 - 2 * side, (seat - first) / max(last - first - 1, 1))
    rows = [
        (*around, ball, *who) if view == NEIGHBOURS else (*map(SQUARES.get, around), *HOLDERS[ball], *who)
        for around, ball in local_labels(view)
    ]
    return np.array(rows, np.float32)


def count_positions(pitch: Pitch) -> int:
    """Without the two goals."""
    return math.perm(pitch.rows * pitch.cols, pitch.players) * pitch.players


def list_positions(pitch: Pitch, count: int) -> Array:
    """The first positions in the order of `position_index`, where the two goals come last."""
    inside = np.flatnonzero(pitch.board == OPEN).astype(np.int32)
    positions = np.empty((1, 0), np.int32)
    for options in [inside] * pitch.players:
        rows, chosen = np.nonzero((positions[:, :, None] != options).all(1))
        positions = np.column_stack([positions[rows], options[chosen]])
    holders = np.tile(np.arange(pitch.players, dtype=np.int32), len(positions))
    scored = np.empty((2, pitch.players + 1), np.int32)
    for side, position in enumerate(scored):
        mark_goal(pitch, position, side)
    return np.vstack([np.column_stack([positions.repeat(pitch.players, axis=0), holders]), scored])[:count]


@inline
def position_index(pitch: Pitch, position: Array) -> int:
    squares, index, total = pitch.rows * pitch.cols, 0, 1
    for player in range(pitch.players):
        square = np.uint64(position[player])
        rank = pitch.places[square, 0] * pitch.cols + pitch.places[square, 1]
        for earlier in range(player):
            rank -= position[earlier] < position[player]
        index = index * (squares - player) + rank
        total *= squares - player
    return (total - 1 if is_goal(pitch, position) else index) * pitch.players + holder_of(pitch, position)


@inline
def encode_position(pitch: Pitch, position: Array, seat: int, out: Array) -> None:
    """Row, column and ball for each player, starting from this seat; then the side and who has just scored."""
    holder, playing = holder_of(pitch, position), int(not is_goal(pitch, position))
    side = side_of(pitch, seat)
    first, last = team_of(pitch, side)
    for slot in range(pitch.players):
        mate = seat + slot - (last - first) * (seat + slot >= last)
        player = select(slot < last - first, mate, first + slot - pitch.players * (first + slot >= pitch.players))
        copy_items(out, 3 * slot, pitch.scaled, 2 * position[np.uint64(player)], 2)
        out[np.uint64(3 * slot + 2)] = select(player == holder, 1, -playing)
    out[np.uint64(3 * pitch.players)] = 1 - 2 * side
    out[np.uint64(3 * pitch.players + 1)] = select(playing, 0, 1 - 2 * (holder - pitch.players))
    if pitch.players > 2:
        out[3 * pitch.players + 2] = (seat - first) / max(last - first - 1, 1)


def position_label(pitch: Pitch, position: Array) -> Label:
    *squares, holder = position[: pitch.players + 1].tolist()
    if holder >= pitch.players:
        return GOALS[holder - pitch.players]
    span = pitch.cols + 2
    return (*((square // span - 1, square % span - 1) for square in squares), holder)


def position_vector(pitch: Pitch, label: Label) -> Array:
    position = np.empty(pitch.players + 1, np.int32)
    if label in GOALS:
        mark_goal(pitch, position, GOALS.index(label))
        return position
    *places, holder = label
    on_pitch = all(row in range(pitch.rows) and col in range(pitch.cols) for row, col in places)
    if not (on_pitch and len(set(places)) == len(places) == pitch.players and holder in range(pitch.players)):
        raise ValueError(f"{label!r} is not {pitch.players} different squares of the pitch and a holder")
    position[:] = [*(square_at(pitch, row, col) for row, col in places), holder]
    return position
