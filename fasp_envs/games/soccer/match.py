"""The formulations: how single moves make up a step.

A simultaneous game's state is a position. A turn-taking game's is (now, before, who must move next).
"""

from typing import NamedTuple

import numpy as np

from fasp_envs.games.soccer.pitch import (
    PASS,
    RED,
    Pitch,
    holder_of,
    is_goal,
    kick_off,
    lift,
    mark_goal,
    move,
    place,
    side_of,
)
from fasp_envs.games.soccer.scripts import liked_actions
from fasp_envs.games.soccer.views import FULL, UNLISTED, describe_position, look_around, position_index
from fasp_envs.model.compiled import either, inline
from fasp_envs.model.dice import pick, roll
from fasp_envs.model.rules import Verbs, everyone_moves
from fasp_envs.model.types import Array

LITTMAN, SYNC, STALE, ROUND, ALTERNATE = range(5)
TURNS = ("fair", "fierce", "patient")
FAIR, FIERCE, PATIENT = range(3)
ANYONE = 2  # in place of red's or blue's index, as who must move next

# An outcome is the sum of these, each times a count or a side + 1.
GOAL, POSSESSION, RED_PASS, BLUE_PASS = 1, 3, 9, 9 * 12
MEASURES = ("red_goals", "blue_goals", "red_possession", "blue_possession", "red_passes", "blue_passes")

# For each set of actions, written as bits: its size, and its members first.
_BITS = np.arange(64)[:, None] >> np.arange(6) & 1
SIZES, MEMBERS = _BITS.sum(1), np.argsort(-_BITS, axis=1, kind="stable")


class Match(NamedTuple):
    pitch: Pitch
    formulation: int
    episodic: bool
    sight: int  # the view; numba reserves that name
    agents: int  # a player past these is scripted
    style: int  # its script
    turn_rule: int
    turn_weights: Array
    weights: Array  # scratch, one for each player
    order: Array  # scratch, one for each player


def outcome_measures(passes: bool) -> Array:
    codes = np.arange(BLUE_PASS * 12 if passes else RED_PASS)
    goal, ball = codes % 3, codes // POSSESSION % 3
    columns = [goal == 1, goal == 2, ball == 1, ball == 2, codes // RED_PASS % 12, codes // BLUE_PASS]
    return np.column_stack(columns[: 6 if passes else 4]).astype(float)


@inline
def _scripted_action(match: Match, position: Array, dice: Array) -> int:
    liked = np.uint64(liked_actions(match.pitch, position, match.agents, match.style))
    return int(MEMBERS[liked, np.uint64(roll(dice, SIZES[liked]))])


@inline
def _play(pitch: Pitch, position: Array, order: Array, actions: Array, scripted: int) -> int:
    """Run the listed players' moves until a goal, and clear the board. Returns the goal and the passes."""
    outcome = 0
    for player in order:
        action = either(player < len(actions), actions[np.uint64(min(player, len(actions) - 1))], scripted)
        had_ball = holder_of(pitch, position) == player
        if move(pitch, position, player, action):
            lift(pitch, position)
            mark_goal(pitch, position, side_of(pitch, player))
            return outcome + GOAL * (1 + side_of(pitch, player))
        passed = had_ball & (action == PASS) & (holder_of(pitch, position) != player)
        outcome += either(passed, either(side_of(pitch, player) == RED, RED_PASS, BLUE_PASS), 0)
    lift(pitch, position)
    return outcome


@inline
def _possession(pitch: Pitch, position: Array) -> int:
    return 0 if is_goal(pitch, position) else POSSESSION * (1 + side_of(pitch, holder_of(pitch, position)))


@inline
def _before(match: Match) -> int:
    """Where the earlier position begins in a state."""
    return match.pitch.players + 1


@inline
def _remember(match: Match, state: Array) -> None:
    width = _before(match)
    for part in range(width):
        state[width + part] = state[part]


# Formulations 1 and 2


@inline
def _start(match: Match, state: Array, dice: Array) -> None:
    kick_off(match.pitch, state, dice)


@inline
def _advance_together(match: Match, state: Array, mover: int, actions: Array, dice: Array) -> int:
    pitch, order, outcome = match.pitch, match.order, 0
    restart = is_goal(pitch, state)
    if not restart:
        place(pitch, state)
        scripted = _scripted_action(match, state, dice) if match.agents < pitch.players else 0
        order[0] = 0
        for player in range(1, pitch.players):  # an inside-out shuffle
            slot = np.uint64(roll(dice, player + 1))
            order[player] = order[slot]
            order[slot] = player
        outcome = _play(pitch, state, order, actions, scripted)
        restart = is_goal(pitch, state) and match.formulation == LITTMAN and not match.episodic
    if restart:
        kick_off(pitch, state, dice)
    return outcome + _possession(pitch, state)


@inline
def _is_over(match: Match, state: Array) -> bool:
    return match.episodic and is_goal(match.pitch, state)


@inline
def _look(match: Match, position: Array, dice: Array, out: Array) -> None:
    if match.sight == FULL:
        index = position_index(match.pitch, position)
        for seat in range(len(out)):
            out[seat] = index
    elif match.sight != UNLISTED:
        look_around(match.pitch, position, match.sight, out)


@inline
def _describe(match: Match, position: Array, seat: int, out: Array) -> None:
    describe_position(match.pitch, position, seat, out)


# Formulations 3 and 4


@inline
def _start_turns(match: Match, state: Array, dice: Array) -> None:
    kick_off(match.pitch, state, dice)
    _remember(match, state)
    state[-1] = roll(dice, 2) if match.formulation == ALTERNATE else ANYONE


@inline
def _is_eager(match: Match, state: Array, player: int) -> bool:
    pitch, before = match.pitch, state[_before(match) :]
    if match.turn_rule == FAIR or is_goal(pitch, state):
        return False
    if match.turn_rule == PATIENT:
        return bool(state[player] == before[player]) and not is_goal(pitch, before)
    row, col = pitch.places[state[player], 0], pitch.places[state[player], 1]
    own_end = pitch.cols - 1 if side_of(pitch, player) == RED else 0
    return bool(col == own_end and pitch.goal_row <= row < pitch.goal_row + pitch.goal_size)


@inline
def _whose_turn(match: Match, state: Array, dice: Array) -> int:
    if state[-1] != ANYONE:
        return int(state[-1])
    for player in range(match.pitch.players):
        match.weights[player] = match.turn_weights[player] * (1 + _is_eager(match, state, player))
    return pick(dice, match.weights)


@inline
def _advance_one(match: Match, state: Array, mover: int, actions: Array, dice: Array) -> int:
    pitch, before, outcome = match.pitch, state[_before(match) :], 0
    in_rounds = match.formulation == ROUND
    ends_round = not in_rounds or state[-1] != ANYONE
    seen_goal = is_goal(pitch, before if in_rounds else state)
    scripted = 0
    if mover == match.agents and not is_goal(pitch, before):
        place(pitch, before)
        scripted = _scripted_action(match, before, dice)
        lift(pitch, before)
    if not in_rounds:
        _remember(match, state)
    if not is_goal(pitch, state):
        place(pitch, state)
        match.order[0] = mover
        outcome = _play(pitch, state, match.order[:1], actions, scripted)
    elif seen_goal and ends_round:
        kick_off(pitch, state, dice)
    if in_rounds:  # a goal pays when the round ends
        scored = ends_round and is_goal(pitch, state)
        outcome = GOAL * (1 + holder_of(pitch, state) - pitch.players) if scored else 0
        if ends_round:
            _remember(match, state)
    state[-1] = 1 - mover if match.formulation == ALTERNATE or not ends_round else ANYONE
    return outcome + _possession(pitch, state)


@inline
def _turns_are_over(match: Match, state: Array) -> bool:
    return _is_over(match, state) and (match.formulation != ROUND or bool(state[-1] == ANYONE))


@inline
def _look_back(match: Match, state: Array, dice: Array, out: Array) -> None:
    _look(match, state[_before(match) :], dice, out)


@inline
def _describe_before(match: Match, state: Array, seat: int, out: Array) -> None:
    describe_position(match.pitch, state[_before(match) :], seat, out)


SIMULTANEOUS = Verbs(_start, everyone_moves, _advance_together, _is_over, _look, _describe)
TURN_TAKING = Verbs(_start_turns, _whose_turn, _advance_one, _turns_are_over, _look_back, _describe_before)
