"""The compiled loop over a batch of environments, written once for all rules. `episodes.py` has its state machine.

Where environments take different paths (restarts, nature's turns, opponents' turns), each part of the work runs over
a queue of them, in place of a branch that the processor could not predict. Arithmetic on flags has the same purpose.
Indices are unsigned because numba otherwise checks each for wrapping around.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.jit.alias import AliasTable, draw
from fasp_envs.jit.decorators import inline, kernel
from fasp_envs.jit.intrinsics import copy_items, select
from fasp_envs.jit.rules import Dynamics
from fasp_envs.simulation.episodes import ENDED, OPENING, PLACE, RESTART, RESUME, SKIP, STEP, TERMINATED, TRUNCATED
from fasp_envs.simulation.masks import Masking, mask_binder
from fasp_envs.util.types import Array

MOST_TURNS = 1_000_000  # in one step
STALLED = -1
CHUNK = 512  # environments whose data stays in the fastest cache between passes


class BatchState(NamedTuple):
    states: Array  # (envs, width) state vectors
    rng: Array  # (envs, 1) random streams
    episodes: Array  # (envs,) of EPISODE
    observations: Array  # (envs, agents) indices
    pending_rewards: Array  # (envs, agents) of the present step, in a turn-taking game
    queues: Array  # (3, envs) scratch


class Setup(NamedTuple):
    rewards: Array  # (reward ids, agents)
    features: Array  # flat rows of every seat's table, or empty if the rules encode states
    seats: Array  # (2, agents + 1): each mover's first row in `opponents`, and 1 if it has a row for each observation
    feature_rows: int  # for each seat
    opponents: AliasTable  # the other seats' policies that are tables
    shown: Array  # the seats whose features and rewards are written
    has_opponents: bool
    pauses: bool  # stop after every turn
    masking: Masking | None


FIRST_ROW, ROW_STRIDE = range(2)
NO_OPPONENT = -1


class Output(NamedTuple):
    features: Array  # (envs, shown, width)
    rewards: Array  # (envs, shown)
    terminated: Array
    truncated: Array


@cache
def step_kernel(
    dynamics: Dynamics,
    turn_taking: bool,
    multi_turn: bool,
    fixed_agents: int,
    state_width: int,
    shows_all: bool,
    has_masks: bool,
) -> Callable[..., int]:
    """The kernel for some rules. A step is `multi_turn` if it may take several turns.

    Knowing the number of agents and the width of a state (else 0), and that all of them are shown, unrolls loops.
    """
    start, turn, advance, is_over, observe, encode, _ = dynamics
    bind_masks = mask_binder(dynamics, turn_taking, has_masks)

    @inline
    def continues_step(batch: BatchState, env: Any, opens: bool) -> bool:
        """Whether earlier turns still count: they do within a step, or if they opened the episode."""
        episode = batch.episodes[env]
        status = episode.status
        episode.status = status & (ENDED + OPENING * (not opens))
        return bool((not opens) | (status >= OPENING))

    @inline
    def accrue(setup: Setup, batch: BatchState, env: Any, keeps: bool, reward_id: Any, turns: int) -> None:
        for seat in range(batch.pending_rewards.shape[1]):
            batch.pending_rewards[env, seat] = batch.pending_rewards[env, seat] * keeps + setup.rewards[reward_id, seat]
        batch.episodes[env].elapsed = batch.episodes[env].elapsed * keeps + turns

    @inline
    def begin(constants: Any, batch: BatchState, env: Any, restarts: bool) -> None:
        episode = batch.episodes[env]
        episode.clock = episode.reward_id = episode.elapsed = 0
        episode.status = OPENING
        for seat in range(batch.pending_rewards.shape[1] * multi_turn):
            batch.pending_rewards[env, seat] = 0
        if restarts:
            start(constants, batch.states[env], batch.rng[env])

    @inline
    def move(constants: Any, setup: Setup, batch: BatchState, env: Any, actions: Array, keeps: bool) -> None:
        episode, agents = batch.episodes[env], actions.shape[1]
        mover = np.int64(episode.mover) if turn_taking else 0
        if turn_taking and not multi_turn and episode.status & TERMINATED:  # it began in a terminal state
            reward_id = np.uint32(0)
        else:
            reward_id = np.uint32(advance(constants, batch.states[env], mover, actions[env], batch.rng[env]))
        episode.reward_id = reward_id
        episode.clock += mover < agents
        if multi_turn:
            accrue(setup, batch, env, keeps, reward_id, 1)
        elif turn_taking:
            episode.elapsed = 1

    @inline
    def arrive(constants: Any, batch: BatchState, env: Any, late: bool) -> tuple[Any, int]:
        """Draw the turn and the observations. Returns the mover, and how the episode has ended, if it has."""
        state, episode = batch.states[env], batch.episodes[env]
        mover = np.int64(turn(constants, state, batch.rng[env]))
        over = is_over(constants, state)
        observe(constants, state, batch.rng[env], batch.observations[env])
        if multi_turn:
            late &= over | (mover < batch.observations.shape[1])
        if turn_taking:
            episode.mover = select(over, 0, mover)
        ending = TERMINATED * over + TRUNCATED * late
        episode.status = episode.status | ending if multi_turn else ending
        return mover, ending

    @inline
    def write_results(setup: Setup, batch: BatchState, env: Any, out: Output, status: Any, reward_id: Any) -> bool:
        is_due = status < OPENING
        out.terminated[env], out.truncated[env] = status & TERMINATED * is_due, status & TRUNCATED * is_due
        for slot in range(out.rewards.shape[1]):
            seat = np.uint64(slot) if shows_all else setup.shown[slot]
            pending_rewards = (
                batch.pending_rewards[env, seat] * is_due + 0.0 if multi_turn else setup.rewards[reward_id, seat]
            )
            out.rewards[env, slot] = pending_rewards
        return bool(is_due & (status != 0))

    @inline
    def copy_features(setup: Setup, batch: BatchState, queue: Any, features: Array, block: int) -> None:
        """Copy each row of features as two blocks, which may overlap, or as one if it is that wide."""
        shown, width = features.shape[1:]
        for env in queue:
            for slot in range(shown):
                seat = np.uint64(slot) if shows_all else setup.shown[slot]
                start = (seat * np.uint64(setup.feature_rows) + np.uint64(batch.observations[env, seat])) * np.uint64(
                    width
                )
                to = (np.int64(env) * shown + slot) * width
                copy_items(features, to, setup.features, start, block)
                if width != block:
                    copy_items(features, to + width - block, setup.features, np.int64(start) + width - block, block)

    @inline
    def write_features(constants: Any, setup: Setup, batch: BatchState, queue: Any, features: Array) -> None:
        shown, width = features.shape[1:]
        if not len(setup.features):
            for env in queue:
                for slot in range(shown * (width > 0)):
                    encode(constants, batch.states[env], np.int64(setup.shown[slot]), features[env, slot])
        elif width == 8:
            copy_features(setup, batch, queue, features, 8)
        elif 2 <= width < 4:
            copy_features(setup, batch, queue, features, 2)
        elif 4 <= width < 8:
            copy_features(setup, batch, queue, features, 4)
        elif 8 < width <= 16:
            copy_features(setup, batch, queue, features, 8)
        else:
            copy_features(setup, batch, queue, features, width)

    @inline
    def sample_opponents(setup: Setup, batch: BatchState, queue: Any, actions: Array) -> None:
        """With turns, an opponent chooses even when it is not the mover, which is quicker than asking."""
        for seat in range(actions.shape[1] * setup.has_opponents):
            first, stride = setup.seats[FIRST_ROW, seat], setup.seats[ROW_STRIDE, seat]
            if first != NO_OPPONENT:
                for env in queue:
                    rng = batch.rng[env]
                    stream = rng[0]
                    actions[env, seat] = draw(setup.opponents, first + stride * batch.observations[env, seat], rng)[0]
                    if multi_turn:
                        rng[0] = select(batch.episodes[env].mover == seat, rng[0], stream)

    @inline
    def needs_another_turn(setup: Setup, mover: int, ending: int) -> bool:
        return bool((ending == 0) & (setup.seats[FIRST_ROW, np.uint64(mover)] != NO_OPPONENT) & (not setup.pauses))

    @inline
    def step_all(
        constants: Any, setup: Setup, batch: BatchState, span: Any, actions: Array, out: Output, limit: int
    ) -> tuple[int, int]:
        """The usual case, without queues. Returns how many ended, and how many are queued for another turn."""
        ended, moving, first = 0, 0, np.int64(span.start)
        sample_opponents(setup, batch, span, actions)
        bind_masks(constants, setup.masking, batch, span, actions)
        for env in span:
            move(constants, setup, batch, env, actions, multi_turn and continues_step(batch, env, True))
        for env in span:
            mover, ending = arrive(constants, batch, env, batch.episodes[env].clock >= limit)
            ended += write_results(setup, batch, env, out, ending, batch.episodes[env].reward_id)
            if multi_turn:
                batch.queues[0, np.uint64(first + moving)] = env
                moving += needs_another_turn(setup, mover, ending)
        return ended, moving

    @inline
    def queue_commands(
        setup: Setup, batch: BatchState, span: Any, commands: Array, queues: Any
    ) -> tuple[int, int, int]:
        movers, starters, shown = queues
        moving = starting = showing = 0
        for env in span:
            command = commands[env]
            movers[np.uint64(moving)] = starters[np.uint64(starting)] = shown[np.uint64(showing)] = env
            moving += (command == STEP) | (command == RESUME)
            starting, showing = starting + (command >= PLACE), showing + (command != SKIP)
        if multi_turn:
            commanded, moving = moving, 0
            for queued in movers[:commanded]:
                accrue(setup, batch, queued, continues_step(batch, queued, commands[queued] == STEP), 0, 0)
                movers[np.uint64(moving)] = queued
                moving += batch.episodes[queued].status & ENDED == 0
        return moving, starting, showing

    @inline
    def take_turns(
        constants: Any,
        setup: Setup,
        batch: BatchState,
        queue: Array,
        moving: int,
        arriving: int,
        actions: Array,
        limit: int,
    ) -> bool:
        """The first `moving` environments in the queue move, and the first `arriving` arrive, until none goes on."""
        for _ in range(MOST_TURNS):
            if not arriving:
                return True
            sample_opponents(setup, batch, queue[:moving], actions)
            bind_masks(constants, setup.masking, batch, queue[:moving], actions)
            for env in queue[:moving]:
                move(constants, setup, batch, env, actions, True)
            moving = 0
            for env in queue[:arriving]:
                mover, ending = arrive(constants, batch, env, batch.episodes[env].clock >= limit)
                if multi_turn:
                    queue[np.uint64(moving)] = env
                    moving += needs_another_turn(setup, mover, ending)
                elif not batch.episodes[env].clock:  # a first state that is terminal ends the first step
                    batch.episodes[env].status |= OPENING
            arriving = moving
        return False

    @kernel
    def run(
        constants: Any,
        setup: Setup,
        batch: BatchState,
        commands: Array,
        actions: Array,
        out: Output,
        first: int,
        last: int,
        limit: int,
    ) -> int:
        """Carry out each environment's command. Returns how many of those have ended, or STALLED."""
        # These tests never fail. The compiler learns shapes from them.
        agents = fixed_agents or actions.shape[1]
        if (
            not agents
            == actions.shape[1]
            == batch.observations.shape[1]
            == batch.pending_rewards.shape[1]
            == setup.rewards.shape[1]
        ):
            return STALLED
        if batch.rng.shape[1] != 1 or (fixed_agents and batch.states.shape[1] != state_width):
            return STALLED
        if out.features.shape[1] != out.rewards.shape[1] or (shows_all and out.rewards.shape[1] != agents):
            return STALLED
        total = 0
        for low in range(first, last, CHUNK):
            span = range(np.uint64(low), np.uint64(min(low + CHUNK, last)))
            queues = movers, starters, shown = (
                batch.queues[0, low:],
                batch.queues[1, low:],
                batch.queues[2, low:],
            )
            all_step = True
            for env in span:
                all_step &= commands[env] == STEP
            if multi_turn and all_step:
                for env in span:
                    all_step &= batch.episodes[env].status & ENDED == 0
            if all_step:
                ended, moving = step_all(constants, setup, batch, span, actions, out, limit)
                total, starting, showing = total + ended, 0, moving
                for place in range(moving):
                    shown[place] = movers[place]
            else:
                moving, starting, showing = queue_commands(setup, batch, span, commands, queues)
            for place in range(starting):
                begin(constants, batch, starters[place], commands[starters[place]] == RESTART)
                movers[np.uint64(moving + place)] = starters[place]
            if not take_turns(constants, setup, batch, movers, moving, moving + starting, actions, limit):
                return STALLED
            for queued in shown[:showing]:
                episode = batch.episodes[queued]
                total += write_results(setup, batch, queued, out, np.int64(episode.status), episode.reward_id)
            if all_step:
                write_features(constants, setup, batch, span, out.features)
            else:
                write_features(constants, setup, batch, shown[:showing], out.features)
        return total

    return run
