"""The compiled loop over a batch of environments, written once for all rules. `episodes.py` has its state machine.

Where environments take different paths (restarts, nature's turns, opponents' turns), each part of the work runs over
a queue of them, in place of a branch that the processor could not predict. Arithmetic on flags has the same purpose.
Indices are unsigned because numba otherwise checks each for wrapping around.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.jit.decorators import inline, kernel
from fasp_envs.jit.held import Held, contents
from fasp_envs.jit.intrinsics import as_number, copy_items, select
from fasp_envs.jit.queues import keep_flagged
from fasp_envs.jit.rules import Dynamics
from fasp_envs.simulation.details import Details, clear_details, record_details
from fasp_envs.simulation.episodes import ENDED, OPENING, PLACE, RESTART, RESUME, SKIP, STEP, TERMINATED, TRUNCATED
from fasp_envs.simulation.masks import Masking, mask_binder, row_finder
from fasp_envs.simulation.opponents import IS_AUTOMATIC, NONE, Opponents, opponent_sampler
from fasp_envs.util.types import Array

MOST_TURNS = 1_000_000  # in one step
STALLED = -1
WIDEST_BLOCK = 16  # features
CHUNK = 256  # environments whose data stays in the fastest cache between passes


class BatchState(NamedTuple):
    states: Array  # (envs, width) state vectors
    rng: Array  # (envs, 1) random streams
    episodes: Array  # (envs,) of EPISODE
    observations: Array  # (envs, agents) indices
    pending_rewards: Array  # (envs, agents) of the present step, in a turn-taking game
    members: Array  # (envs, agents) the member that a mixture of tables has drawn for this episode, or NONE
    numbers: Array  # (envs,) uint32: 0, 1, 2 and so on


class Queues(NamedTuple):
    """A thread's scratch space. Each is (CHUNK,)."""

    movers: Array
    starters: Array
    shown: Array
    masked: Array
    flags: Array


def blank_queues() -> Queues:
    return Queues(*np.zeros((4, CHUNK), np.uint32), np.zeros(CHUNK, np.uint8))  # type: ignore[call-arg]


class Setup(NamedTuple):
    rewards: Array  # (reward ids, agents)
    features: Array  # flat rows of every seat's table, or empty if the rules encode states
    feature_rows: int  # for each seat
    shown: Array  # the seats whose features, masks and rewards are written
    pauses: bool  # stop after every turn
    queues: Queues
    opponents: Opponents
    masking: Masking
    details: Details


class Output(NamedTuple):
    features: Array  # (envs, shown, width)
    rewards: Array  # (envs, shown)
    terminated: Array
    truncated: Array
    masks: Array  # (envs, shown or 0, most actions)


@cache
def step_kernel(
    dynamics: Dynamics,
    turn_taking: bool,
    multi_turn: bool,
    deals: bool,
    fixed_agents: int,
    state_width: int,
    shows_all: bool,
    has_masks: bool,
) -> Callable[..., int]:
    """The kernel for some rules. A step is `multi_turn` if it may take several turns. If not, nature may still
    take some before the first step, if it `deals`.

    Knowing the number of agents and the width of a state (else 0), and that all of them are shown, unrolls loops.
    """
    start, turn, advance, is_over, observe, encode, _, fits, _ = dynamics
    bind_masks = mask_binder(dynamics, turn_taking, has_masks)
    mask_row, sample_opponents = row_finder(dynamics, has_masks), opponent_sampler(dynamics, multi_turn)

    @inline
    def continues_step(batch: BatchState, env: Any, opens: bool) -> Any:
        """1 if earlier turns still count: they do within a step, or if they opened the episode."""
        episode = batch.episodes[env]
        status = episode.status
        episode.status = status & (ENDED + OPENING * (not opens))
        return as_number((not opens) | (status >= OPENING))

    @inline
    def accrue(setup: Setup, batch: BatchState, env: Any, keeps: int, reward_id: Any, turns: int) -> None:
        for seat in range(fixed_agents or batch.pending_rewards.shape[1]):
            batch.pending_rewards[env, seat] = batch.pending_rewards[env, seat] * keeps + setup.rewards[reward_id, seat]
        batch.episodes[env].elapsed = batch.episodes[env].elapsed * keeps + turns

    @inline
    def begin(constants: Any, batch: BatchState, env: Any, restarts: bool) -> None:
        episode = batch.episodes[env]
        episode.clock = episode.reward_id = episode.elapsed = 0
        episode.status = OPENING
        for seat in range((fixed_agents or batch.pending_rewards.shape[1]) * multi_turn):
            batch.pending_rewards[env, seat] = 0
        if restarts:
            start(constants, batch.states[env], batch.rng[env])

    @inline
    def move(constants: Any, setup: Setup, batch: BatchState, env: Any, actions: Array, keeps: int) -> None:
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
            episode.elapsed = 1 + (select(episode.status >= OPENING, episode.elapsed, 0) if deals else 0)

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
    def write_results(setup: Setup, batch: BatchState, env: Any, out: Output, status: Any, is_due: int) -> bool:
        reward_id = batch.episodes[env].reward_id
        out.terminated[env], out.truncated[env] = status & TERMINATED * is_due, status & TRUNCATED * is_due
        for slot in range(fixed_agents if shows_all else out.rewards.shape[1]):
            seat = np.uint64(slot) if shows_all else setup.shown[slot]
            pending_rewards = (
                batch.pending_rewards[env, seat] * is_due + 0.0 if multi_turn else setup.rewards[reward_id, seat]
            )
            out.rewards[env, slot] = pending_rewards
        return bool(is_due & (status != 0))

    @inline
    def copy_features(setup: Setup, batch: BatchState, queue: Any, features: Array, block: int) -> None:
        """Copy each row of features in blocks of a constant size, the last of which may overlap."""
        shown, width = features.shape[1:]
        for env in queue:
            for slot in range(fixed_agents if shows_all else shown):
                seat = np.uint64(slot) if shows_all else setup.shown[slot]
                start = (seat * np.uint64(setup.feature_rows) + np.uint64(batch.observations[env, seat])) * np.uint64(
                    width
                )
                to = (np.int64(env) * shown + slot) * width
                copy_items(features, to, setup.features, start, block)
                if block == WIDEST_BLOCK:
                    for at in range(block, width - block, block):
                        copy_items(features, to + at, setup.features, np.int64(start) + at, block)
                if width != block:
                    copy_items(features, to + width - block, setup.features, np.int64(start) + width - block, block)

    @inline
    def write_features(constants: Any, setup: Setup, batch: BatchState, queue: Any, features: Array) -> None:
        shown, width = features.shape[1:]
        if not len(setup.features):
            for env in queue:
                for slot in range(shown * (width > 0)):
                    encode(constants, batch.states[env], np.int64(setup.shown[slot]), features[env, slot])
        elif width >= WIDEST_BLOCK:
            copy_features(setup, batch, queue, features, WIDEST_BLOCK)
        elif width >= 8:
            copy_features(setup, batch, queue, features, 8)
        elif width >= 4:
            copy_features(setup, batch, queue, features, 4)
        elif width >= 2:
            copy_features(setup, batch, queue, features, 2)
        else:
            copy_features(setup, batch, queue, features, 1)

    @inline
    def write_masks(constants: Any, setup: Setup, batch: BatchState, queue: Any, masks: Array) -> None:
        table, (shown, width) = setup.masking.table, masks.shape[1:]
        for slot in range(shown):
            seat = np.int64(setup.shown[slot])
            for env in queue:
                row = seat * table.shape[1] + mask_row(
                    constants, batch.states[env], seat, batch.observations[env, seat]
                )
                copy_items(masks, (np.int64(env) * shown + slot) * width, table, row * width, width)

    @inline
    def forget(setup: Setup, batch: BatchState, starters: Array) -> None:
        """Clear what only some games or opponents keep about an episode."""
        for seat in range(setup.masking.flags.shape[1]):
            for env in starters:
                setup.masking.flags[env, seat] = False
        for seat in range(batch.members.shape[1] * (setup.opponents.mixtures > 0)):
            for env in starters:
                batch.members[env, seat] = NONE

    @inline
    def needs_another_turn(setup: Setup, mover: int, ending: int) -> bool:
        return bool((ending == 0) & (setup.opponents.seats[IS_AUTOMATIC, np.uint64(mover)] > setup.pauses))

    @inline
    def choose(constants: Any, setup: Setup, batch: BatchState, queue: Array, actions: Array) -> None:
        sample_opponents(constants, setup.opponents, batch, queue, actions)
        bind_masks(constants, setup.masking, batch, queue, actions, setup.queues)

    @inline
    def step_all(
        constants: Any, setup: Setup, batch: BatchState, chunk: Array, actions: Array, out: Output, limit: int
    ) -> tuple[int, int]:
        """The usual case, in fewer passes. Returns how many ended, and how many are queued for another turn."""
        ended, first, queues = 0, np.uint64(chunk[0]), setup.queues
        choose(constants, setup, batch, chunk, actions)
        for env in range(first, first + np.uint64(len(chunk))):
            move(constants, setup, batch, env, actions, continues_step(batch, env, True) if multi_turn else 0)
        record_details(setup.details, batch.episodes, chunk, actions, turn_taking)
        for env in range(first, first + np.uint64(len(chunk))):
            mover, ending = arrive(constants, batch, env, batch.episodes[env].clock >= limit)
            ended += write_results(setup, batch, env, out, ending, 1)
            if multi_turn:
                queues.flags[env - first] = needs_another_turn(setup, mover, ending)
        return ended, keep_flagged(chunk, queues.flags, queues.movers) if multi_turn else 0

    @inline
    def queue_commands(setup: Setup, batch: BatchState, chunk: Array, commands: Array) -> tuple[int, int, int]:
        """List the environments that are shown, that begin and that move, and return how many there are of each."""
        queues, flags, own, moving = setup.queues, setup.queues.flags, commands[chunk[0] :], 0
        for place in range(len(chunk)):
            flags[place] = own[place] != SKIP
        showing = keep_flagged(chunk, flags, queues.shown)
        for place in range(showing):
            flags[place] = commands[queues.shown[place]] >= PLACE
        starting = keep_flagged(queues.shown[:showing], flags, queues.starters)
        if starting < showing:
            for place in range(len(chunk)):
                flags[place] = (own[place] == STEP) | (own[place] == RESUME)
            moving = keep_flagged(chunk, flags, queues.movers)
        if multi_turn:
            for place in range(moving):
                env = queues.movers[place]
                accrue(setup, batch, env, continues_step(batch, env, commands[env] == STEP), 0, 0)
                flags[place] = batch.episodes[env].status & ENDED == 0
            moving = keep_flagged(queues.movers[:moving], flags, queues.movers)
        return showing, starting, moving

    @inline
    def take_turns(
        constants: Any, setup: Setup, batch: BatchState, moving: int, arriving: int, actions: Array, limit: int
    ) -> bool:
        """The first `moving` of the movers move, and the first `arriving` arrive, until none goes on."""
        queue, flags = setup.queues.movers, setup.queues.flags
        for _ in range(MOST_TURNS):
            if not arriving:
                return True
            choose(constants, setup, batch, queue[:moving], actions)
            for env in queue[:moving]:
                move(constants, setup, batch, env, actions, 1)
            record_details(setup.details, batch.episodes, queue[:moving], actions, turn_taking)
            for place in range(arriving):
                env = queue[place]
                mover, ending = arrive(constants, batch, env, batch.episodes[env].clock >= limit)
                if multi_turn or deals:
                    flags[place] = needs_another_turn(setup, mover, ending)
                if not multi_turn and not batch.episodes[env].clock:  # an end before any move ends the first step
                    batch.episodes[env].status |= OPENING
            moving = arriving = keep_flagged(queue[:arriving], flags, queue) if multi_turn or deals else 0
        return False

    @kernel
    def run(lasting: Held, call: Held) -> int:
        """Carry out the commands from `first` to `last`. Returns how many of those episodes have ended, or STALLED."""
        constants, setup, batch, first, last, limit = contents(lasting)
        commands, actions, out = contents(call)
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
        if fits is not None and not fits(constants, batch.states[0], agents):
            return STALLED
        total, queues = 0, setup.queues
        for low in range(first, last, CHUNK):
            chunk, all_step = batch.numbers[low : min(low + CHUNK, last)], True
            clear_details(setup.details, batch.episodes, commands, chunk, turn_taking)
            for env in range(np.uint64(low), np.uint64(low + len(chunk))):
                all_step &= commands[env] == STEP
            if multi_turn and all_step:
                for env in range(np.uint64(low), np.uint64(low + len(chunk))):
                    all_step &= batch.episodes[env].status & ENDED == 0
            if all_step:
                ended, moving = step_all(constants, setup, batch, chunk, actions, out, limit)
                total, showing, starting = total + ended, moving, 0
                copy_items(queues.shown, 0, queues.movers, 0, moving)
            else:
                showing, starting, moving = queue_commands(setup, batch, chunk, commands)
            for place in range(starting):
                begin(constants, batch, queues.starters[place], commands[queues.starters[place]] == RESTART)
            copy_items(queues.movers, moving, queues.starters, 0, starting)
            forget(setup, batch, queues.starters[:starting])
            if not take_turns(constants, setup, batch, moving, moving + starting, actions, limit):
                return STALLED
            for queued in queues.shown[:showing]:
                if starting == showing:  # all are opening, so nothing is due
                    out.terminated[queued] = out.truncated[queued] = False
                    for slot in range(fixed_agents if shows_all else out.rewards.shape[1]):
                        out.rewards[queued, slot] = 0
                else:
                    status = np.int64(batch.episodes[queued].status)
                    total += write_results(setup, batch, queued, out, status, as_number(status < OPENING))
            shown = chunk if all_step else queues.shown[:showing]
            write_features(constants, setup, batch, shown, out.features)
            write_masks(constants, setup, batch, shown, out.masks)
        return total

    return run
