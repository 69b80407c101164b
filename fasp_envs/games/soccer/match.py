"""The formulations: how single moves make up a step.

A simultaneous game's state is a position. A turn-taking game's is (now, before, who must move next).
"""

from typing import NamedTuple

import numpy as np

from fasp_envs.games.soccer.pitch import (
    PASSED,
    RED,
    SCORED,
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
from fasp_envs.games.soccer.scripts import liked_actions, liked_off_board
from fasp_envs.games.soccer.views import FULL, UNLISTED, encode_position, observe_neighbours, position_index
from fasp_envs.jit.choices import pick, roll
from fasp_envs.jit.decorators import inline
from fasp_envs.jit.intrinsics import select
from fasp_envs.jit.rules import Dynamics, everyone_moves
from fasp_envs.util.types import Array

LITTMAN, SYNC, STALE, ROUND, ALTERNATE = range(5)
TURNS = ("fair", "fierce", "patient")
FAIR, FIERCE, PATIENT = range(3)
ANYONE = 2  # in place of red's or blue's index, as who must move next

# A reward id is the sum of these, each times a count or a side + 1.
GOAL, POSSESSION, RED_PASS, BLUE_PASS = 1, 3, 9, 9 * 12
MEASURES = ("red_goals", "blue_goals", "red_possession", "blue_possession", "red_passes", "blue_passes")

# For each set of actions, written as bits: its size, and its members first.
_BITS = np.arange(64)[:, None] >> np.arange(6) & 1
SIZES, MEMBERS = _BITS.sum(1), np.argsort(-_BITS, axis=1, kind="stable")


class MatchSettings(NamedTuple):
    """The constants of soccer's compiled rules."""

    pitch: Pitch
    formulation: int
    episodic: bool
    view_kind: int  # one of views.VIEWS
    agents: int  # a player past these is scripted
    style: int  # its script
    turn_rule: int
    turn_weights: Array
    weights: Array  # scratch, one for each player
    order: Array  # scratch, one for each player


def measure_table(passes: bool) -> Array:
    """(reward ids, measures), in the order of MEASURES."""
    codes = np.arange(BLUE_PASS * 12 if passes else RED_PASS)
    goal, ball = codes % 3, codes // POSSESSION % 3
    columns = [goal == 1, goal == 2, ball == 1, ball == 2, codes // RED_PASS % 12, codes // BLUE_PASS]
    return np.column_stack(columns[: 6 if passes else 4]).astype(float)


@inline
def _scripted_action(match: MatchSettings, position: Array, rng: Array) -> int:
    liked = np.uint64(liked_actions(match.pitch, position, match.agents, match.style))
    return int(MEMBERS[liked, np.uint64(roll(rng, SIZES[liked]))])


@inline
def _script(match: MatchSettings, position: Array, seat: int, style: int, uniform: float) -> int:
    liked = np.uint64(liked_off_board(match.pitch, position, seat, style))
    return int(MEMBERS[liked, np.uint64(uniform * SIZES[liked])])


@inline
def _move_of(player: int, actions: Array, scripted: int) -> int:
    """A player and its action in one number."""
    return player + (select(player < len(actions), actions[np.uint64(min(player, len(actions) - 1))], scripted) << 8)


@inline
def _play(pitch: Pitch, position: Array, order: Array) -> int:
    """Run the listed moves until a goal, and clear the board. Returns the goal and the passes."""
    reward_id, holder = 0, holder_of(pitch, position)
    for listed in order:
        player, action = listed & 255, listed >> 8
        holder, outcome = move(pitch, position, holder, player, action)
        if outcome == SCORED:
            lift(pitch, position)
            mark_goal(pitch, position, side_of(pitch, player))
            return reward_id + GOAL * (1 + side_of(pitch, player))
        if outcome == PASSED:
            reward_id += select(side_of(pitch, player) == RED, RED_PASS, BLUE_PASS)
    position[np.uint64(pitch.players)] = holder
    lift(pitch, position)
    return reward_id


@inline
def _possession(pitch: Pitch, position: Array) -> int:
    return 0 if is_goal(pitch, position) else POSSESSION * (1 + side_of(pitch, holder_of(pitch, position)))


@inline
def _before(match: MatchSettings) -> int:
    """Where the earlier position begins in a state."""
    return match.pitch.players + 1


@inline
def _remember(match: MatchSettings, state: Array) -> None:
    width = _before(match)
    for part in range(width):
        state[width + part] = state[part]


# Formulations 1 and 2


@inline
def _start(match: MatchSettings, state: Array, rng: Array) -> None:
    kick_off(match.pitch, state, rng)


@inline
def _advance_together(match: MatchSettings, state: Array, mover: int, actions: Array, rng: Array) -> int:
    pitch, order, reward_id = match.pitch, match.order, 0
    restart = is_goal(pitch, state)
    if not restart:
        place(pitch, state)
        scripted = _scripted_action(match, state, rng) if match.agents < pitch.players else 0
        order[0] = _move_of(0, actions, scripted)
        for player in range(1, pitch.players):  # an inside-out shuffle
            slot = np.uint64(roll(rng, player + 1))
            order[player] = order[slot]
            order[slot] = _move_of(player, actions, scripted)
        reward_id = _play(pitch, state, order)
        restart = is_goal(pitch, state) and match.formulation == LITTMAN and not match.episodic
    if restart:
        kick_off(pitch, state, rng)
    return reward_id + _possession(pitch, state)


@inline
def _is_over(match: MatchSettings, state: Array) -> bool:
    return match.episodic and is_goal(match.pitch, state)


@inline
def _observe(match: MatchSettings, position: Array, rng: Array, out: Array) -> None:
    if match.view_kind == FULL:
        index = position_index(match.pitch, position)
        for seat in range(len(out)):
            out[seat] = index
    elif match.view_kind != UNLISTED:
        observe_neighbours(match.pitch, position, match.view_kind, out)


@inline
def _encode(match: MatchSettings, position: Array, seat: int, out: Array) -> None:
    encode_position(match.pitch, position, seat, out)


# Formulations 3 and 4


@inline
def _start_turns(match: MatchSettings, state: Array, rng: Array) -> None:
    kick_off(match.pitch, state, rng)
    _remember(match, state)
    state[-1] = roll(rng, 2) if match.formulation == ALTERNATE else ANYONE


@inline
def _is_eager(match: MatchSettings, state: Array, player: int) -> bool:
    pitch, before = match.pitch, state[_before(match) :]
    if match.turn_rule == FAIR or is_goal(pitch, state):
        return False
    if match.turn_rule == PATIENT:
        return bool(state[player] == before[player]) and not is_goal(pitch, before)
    row, col = pitch.places[state[player], 0], pitch.places[state[player], 1]
    own_end = pitch.cols - 1 if side_of(pitch, player) == RED else 0
    return bool(col == own_end and pitch.goal_row <= row < pitch.goal_row + pitch.goal_size)


@inline
def _whose_turn(match: MatchSettings, state: Array, rng: Array) -> int:
    if state[-1] != ANYONE:
        return int(state[-1])
    for player in range(match.pitch.players):
        match.weights[player] = match.turn_weights[player] * (1 + _is_eager(match, state, player))
    return pick(rng, match.weights)


@inline
def _advance_one(match: MatchSettings, state: Array, mover: int, actions: Array, rng: Array) -> int:
    pitch, before, reward_id = match.pitch, state[_before(match) :], 0
    in_rounds = match.formulation == ROUND
    ends_round = not in_rounds or state[-1] != ANYONE
    seen_goal = is_goal(pitch, before if in_rounds else state)
    scripted = 0
    if mover == match.agents and not is_goal(pitch, before):
        place(pitch, before)
        scripted = _scripted_action(match, before, rng)
        lift(pitch, before)
    if not in_rounds:
        _remember(match, state)
    if not is_goal(pitch, state):
        place(pitch, state)
        match.order[0] = _move_of(mover, actions, scripted)
        reward_id = _play(pitch, state, match.order[:1])
    elif seen_goal and ends_round:
        kick_off(pitch, state, rng)
    if in_rounds:  # a goal pays when the round ends
        scored = ends_round and is_goal(pitch, state)
        reward_id = GOAL * (1 + holder_of(pitch, state) - pitch.players) if scored else 0
        if ends_round:
            _remember(match, state)
    state[-1] = 1 - mover if match.formulation == ALTERNATE or not ends_round else ANYONE
    return reward_id + _possession(pitch, state)


@inline
def _turns_are_over(match: MatchSettings, state: Array) -> bool:
    return _is_over(match, state) and (match.formulation != ROUND or bool(state[-1] == ANYONE))


@inline
def _observe_before(match: MatchSettings, state: Array, rng: Array, out: Array) -> None:
    _observe(match, state[_before(match) :], rng, out)


@inline
def _encode_before(match: MatchSettings, state: Array, seat: int, out: Array) -> None:
    encode_position(match.pitch, state[_before(match) :], seat, out)


@inline
def _has_ball(match: MatchSettings, position: Array, seat: int, observation: int) -> int:
    return int(holder_of(match.pitch, position) == seat)


@inline
def _had_ball(match: MatchSettings, state: Array, seat: int, observation: int) -> int:
    return _has_ball(match, state[_before(match) :], seat, observation)


@inline
def _script_before(match: MatchSettings, state: Array, seat: int, style: int, uniform: float) -> int:
    return _script(match, state[_before(match) :], seat, style, uniform)


@inline
def _fits(match: MatchSettings, state: Array, agents: int) -> bool:
    return (
        match.pitch.players == len(match.order) == len(state) - 1
        and match.agents == agents
        and match.pitch.places.shape[1] == 2
    )


@inline
def _fits_turns(match: MatchSettings, state: Array, agents: int) -> bool:
    return _fits(match, state[: len(state) // 2], agents) and len(match.weights) == match.pitch.players


SIMULTANEOUS = Dynamics(
    _start, everyone_moves, _advance_together, _is_over, _observe, _encode, _has_ball, _fits, _script
)
TURN_TAKING = Dynamics(
    _start_turns,
    _whose_turn,
    _advance_one,
    _turns_are_over,
    _observe_before,
    _encode_before,
    _had_ball,
    _fits_turns,
    _script_before,
)
