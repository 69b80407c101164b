"""The compiled loop over a batch of environments, written once for all rules. `episodes.py` has its state machine.

The work is cut into short passes over a chunk of environments. Those that call the rules then overlap their waits for
memory, and those that only keep accounts are vectorised. Where environments take different paths (restarts, nature's
turns, opponents' turns), a pass runs over a queue of them, in place of a branch that the processor could not predict.
Arithmetic on flags has the same purpose. Indices are unsigned because numba otherwise checks each for wrapping around.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.jit.decorators import inline, kernel
from fasp_envs.jit.held import Held, contents
from fasp_envs.jit.intrinsics import copy_items
from fasp_envs.jit.loops import each
from fasp_envs.jit.queues import keep_flagged
from fasp_envs.jit.rules import Dynamics
from fasp_envs.simulation.details import Details, clear_details, record_details
from fasp_envs.simulation.episodes import ENDED, OPENING, PLACE, RESTART, RESUME, SKIP, STEP, TERMINATED, TRUNCATED
from fasp_envs.simulation.features import Features, feature_writer
from fasp_envs.simulation.layout import CHUNK, NONE, BatchState, Output, Queues
from fasp_envs.simulation.masks import Masking, mask_binder, mask_writer
from fasp_envs.simulation.opponents import IS_AUTOMATIC, Opponents, opponent_sampler
from fasp_envs.util.types import Array

MOST_TURNS = 1_000_000  # in one step
STALLED = -1


class Setup(NamedTuple):
    rewards: Array  # (reward ids, agents)
    features: Features
    shown: Array  # the seats whose features, masks and rewards are written
    prefetches: bool
    pauses: bool  # stop after every turn
    is_dealt: bool  # `start` takes one turn
    queues: Queues
    opponents: Opponents
    masking: Masking
    details: Details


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
    In the passes, `envs` is a queue, or the first of `count` consecutive environments.
    """
    start, turn, advance, is_over, observe, _, _, fits, _, tries, prefetch = dynamics
    bind_masks, write_masks = mask_binder(dynamics, turn_taking, has_masks), mask_writer(dynamics, has_masks)
    sample_opponents = opponent_sampler(dynamics, multi_turn)
    write_features = feature_writer(dynamics, fixed_agents * shows_all)
    repeats = multi_turn or deals

    @inline
    def open_step(batch: BatchState, envs: Any, count: int) -> None:
        """Earlier turns still count only if they opened the episode."""
        for _, env in each(envs, count * multi_turn):
            for seat in range(fixed_agents or batch.pending_rewards.shape[1]):
                batch.pending_rewards[env, seat] *= batch.status[env] >= OPENING
        for _, env in each(envs, count):
            batch.elapsed[env] *= batch.status[env] >= OPENING
            batch.status[env] &= ENDED

    @inline
    def begin(constants: Any, setup: Setup, batch: BatchState, starters: Array, commands: Array) -> None:
        for _, env in each(starters, len(starters)):
            batch.clock[env] = batch.reward_ids[env] = batch.elapsed[env] = 0
            batch.status[env] = OPENING
            for seat in range((fixed_agents or batch.pending_rewards.shape[1]) * multi_turn):
                batch.pending_rewards[env, seat] = 0
            for seat in range((fixed_agents or batch.pending_rewards.shape[1]) * has_masks):
                setup.masking.flags[env, seat] = False
        for _, env in each(starters, len(starters)):
            if commands[env] == RESTART:
                start(constants, batch.states[env], batch.rng[env])
                if repeats:
                    batch.elapsed[env] = setup.is_dealt
        for seat in range(batch.members.shape[1] * (setup.opponents.mixtures > 0)):
            for _, env in each(starters, len(starters)):
                batch.members[env, seat] = NONE

    @inline
    def play(constants: Any, batch: BatchState, env: Any, actions: Array, rng: Array | None) -> Any:
        reward_id, mover = np.int64(0), np.int64(batch.movers[env]) if turn_taking else 0
        if multi_turn or not turn_taking or not batch.status[env] & TERMINATED:  # it may begin in a terminal state
            reward_id = np.int64(advance(constants, batch.states[env], mover, actions[env], rng))
        batch.reward_ids[env] = reward_id
        return reward_id

    @inline
    def move(constants: Any, setup: Setup, batch: BatchState, envs: Any, queue: Array, actions: Array) -> None:
        """`queue` lists the same environments as `envs`."""
        count, agents = len(queue), fixed_agents or actions.shape[1]
        sample_opponents(constants, setup.opponents, batch, queue, actions)
        bind_masks(constants, setup.masking, batch, envs, queue, actions, setup.queues)
        if prefetch is not None:
            for _, env in each(envs, count * setup.prefetches):
                prefetch(constants, batch.states[env], np.int64(batch.movers[env]), actions[env])
        if tries:
            for place, env in each(envs, count):
                setup.queues.flags[place] = play(constants, batch, env, actions, None) < 0
            for _, env in each(setup.queues.drawing, keep_flagged(queue, setup.queues.flags, setup.queues.drawing)):
                play(constants, batch, env, actions, batch.rng[env])
        else:
            for _, env in each(envs, count):
                play(constants, batch, env, actions, batch.rng[env])
        record_details(setup.details, batch, queue, actions, turn_taking)
        if multi_turn:
            for _, env in each(envs, count):
                reward_id = batch.reward_ids[env]
                for seat in range(agents):
                    batch.pending_rewards[env, seat] += setup.rewards[reward_id, seat]
        for _, env in each(envs, count):
            batch.clock[env] += (batch.movers[env] < agents) if repeats else 1
            if turn_taking:
                batch.elapsed[env] += 1

    @inline
    def arrive(constants: Any, setup: Setup, batch: BatchState, envs: Any, count: int, limit: int) -> None:
        """Draw the turn and the observations, and flag the environments in which another turn follows at once."""
        flags, agents = setup.queues.flags, fixed_agents or batch.observations.shape[1]
        for place, env in each(envs, count):
            state, rng = batch.states[env], batch.rng[env]
            mover = np.uint64(turn(constants, state, rng))
            goes_on = repeats and setup.opponents.seats[IS_AUTOMATIC, mover] > setup.pauses
            flags[place] = is_over(constants, state) + 2 * goes_on
            observe(constants, state, rng, batch.observations[env])
            if turn_taking:
                batch.movers[env] = mover
        for place, env in each(envs, count):
            over, late = flags[place] & 1, batch.clock[env] >= limit
            if multi_turn:
                late &= (over == 1) | (batch.movers[env] < agents)
            if turn_taking:
                batch.movers[env] *= 1 - over
            ending = TERMINATED * over + TRUNCATED * late
            batch.status[env] = batch.status[env] & (ENDED * multi_turn + OPENING * turn_taking) | ending
            if not turn_taking:  # an end before any move ends the first step
                batch.status[env] |= OPENING * (batch.clock[env] == 0)
            if repeats:
                flags[place] = (flags[place] >> 1) * (ending == 0)

    @inline
    def take_turns(
        constants: Any, setup: Setup, batch: BatchState, moving: int, arriving: int, actions: Array, limit: int
    ) -> bool:
        """The first `moving` of the movers move, and the first `arriving` arrive, until none goes on."""
        queue = setup.queues.movers
        for _ in range(MOST_TURNS):
            if not arriving:
                return True
            if moving:
                move(constants, setup, batch, queue, queue[:moving], actions)
            arrive(constants, setup, batch, queue, arriving, limit)
            moving = arriving = keep_flagged(queue[:arriving], setup.queues.flags, queue) if repeats else 0
        return False

    @inline
    def report(setup: Setup, batch: BatchState, envs: Any, count: int, out: Output) -> int:
        """Write the flags and rewards that are due, and return how many episodes have ended."""
        ended = 0
        for _, env in each(envs, count):
            status = batch.status[env] * (batch.status[env] < OPENING)
            out.terminated[env], out.truncated[env] = status & TERMINATED, status & TRUNCATED
            ended += status != 0
        for _, env in each(envs, count):
            reward_id, is_due = batch.reward_ids[env], batch.status[env] < OPENING
            if shows_all and not multi_turn:
                copy_items(
                    out.rewards, np.int64(env) * fixed_agents, setup.rewards, reward_id * fixed_agents, fixed_agents
                )
                continue
            for slot in range(fixed_agents if shows_all else out.rewards.shape[1]):
                seat = np.uint64(slot) if shows_all else setup.shown[slot]
                if multi_turn:
                    out.rewards[env, slot] = batch.pending_rewards[env, seat] * is_due + 0.0
                else:
                    out.rewards[env, slot] = setup.rewards[reward_id, seat]
        return ended

    @inline
    def queue_commands(setup: Setup, batch: BatchState, chunk: Array, commands: Array) -> tuple[int, int, int]:
        """List the environments that are shown, that begin and that move, and return how many there are of each."""
        queues, flags, first, moving = setup.queues, setup.queues.flags, np.int64(chunk[0]), 0
        for place, env in each(first, len(chunk)):
            flags[place] = commands[env] != SKIP
        showing = keep_flagged(chunk, flags, queues.shown)
        for place, env in each(first, len(chunk)):
            flags[place] = commands[env] >= PLACE
        starting = keep_flagged(chunk, flags, queues.starters)
        if starting < showing:
            if turn_taking:
                for place, env in each(first, len(chunk)):
                    flags[place] = commands[env] == STEP
                open_step(batch, queues.movers, keep_flagged(chunk, flags, queues.movers))
            for place, env in each(first, len(chunk)):
                can_move = batch.status[env] & (ENDED * multi_turn) == 0
                flags[place] = ((commands[env] == STEP) | (commands[env] == RESUME)) & can_move
            moving = keep_flagged(chunk, flags, queues.movers)
        return showing, starting, moving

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
        if has_masks and setup.masking.flags.shape[1] != agents:
            return STALLED
        if fits is not None and not fits(constants, batch.states[0], agents):
            return STALLED
        total, queues = 0, setup.queues
        for low in range(first, last, CHUNK):
            chunk, all_step = batch.numbers[low : min(low + CHUNK, last)], True
            count, shown, moving, starting = len(chunk), chunk, 0, 0
            clear_details(setup.details, batch, commands, chunk, turn_taking)
            for _, env in each(low, count):
                all_step &= (commands[env] == STEP) & (not multi_turn or batch.status[env] & ENDED == 0)
            if all_step:
                if turn_taking:
                    open_step(batch, low, count)
                move(constants, setup, batch, low, chunk, actions)
                arrive(constants, setup, batch, low, count, limit)
                if multi_turn:
                    moving = keep_flagged(chunk, queues.flags, queues.movers)
            else:
                showing, starting, moving = queue_commands(setup, batch, chunk, commands)
                shown = queues.shown[:showing]
                begin(constants, setup, batch, queues.starters[:starting], commands)
                copy_items(queues.movers, moving, queues.starters, 0, starting)
            if not take_turns(constants, setup, batch, moving, moving + starting, actions, limit):
                return STALLED
            if len(shown) == count:
                total += report(setup, batch, low, count, out)
            else:
                total += report(setup, batch, shown, len(shown), out)
            write_features(constants, setup.features, setup.shown, batch, shown, out.features)
            write_masks(constants, setup.masking, setup.shown, batch, shown, out.masks)
        return total

    return run
