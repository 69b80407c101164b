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
from fasp_envs.jit.queues import copy_chunk, keep_flagged
from fasp_envs.jit.rules import Dynamics
from fasp_envs.simulation.details import Details, clear_details, record_details
from fasp_envs.simulation.episodes import ENDED, OPENING, PLACE, RESUME, SKIP, STEP, TERMINATED, TRUNCATED
from fasp_envs.simulation.features import Features, feature_writer
from fasp_envs.simulation.layout import NONE, BatchState, Output, Queues, Sequel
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
    dealt_id: Any  # uint32: the reward id with which `advance` has taken two turns
    last_tick: Any  # uint32: time is up once a clock is past it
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
    start, turn, advance, is_over, observe, _, _, fits, _, finish, prefetch, is_plain = dynamics
    everyone = fixed_agents * shows_all
    bind_masks, write_masks = mask_binder(dynamics, turn_taking, has_masks, everyone), mask_writer(dynamics, has_masks)
    sample_opponents, write_features = opponent_sampler(dynamics, multi_turn), feature_writer(dynamics, everyone)
    repeats = multi_turn or deals

    @inline
    def open_step(batch: BatchState, envs: Any, count: int) -> None:
        """Earlier turns still count only if they opened the episode."""
        for _, env in each(envs, count * multi_turn):
            for seat in range(fixed_agents or batch.pending_rewards.shape[1]):
                batch.pending_rewards[env, seat] *= batch.status[env] >= OPENING
        for _, env in each(envs, count):
            batch.elapsed[env] &= -np.int32(batch.status[env] // OPENING)  # a product would become a slow masked store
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
            if commands[env] != PLACE:
                start(constants, batch.states[env], batch.rng[env])
                if repeats:
                    batch.elapsed[env] = setup.is_dealt
        for seat in range(batch.members.shape[1] * (setup.opponents.mixtures > 0)):
            for _, env in each(starters, len(starters)):
                batch.members[env, seat] = NONE

    @inline
    def move(
        constants: Any, setup: Setup, batch: BatchState, envs: Any, queue: Array, actions: Array, all_can: bool
    ) -> None:
        """`queue` lists the same environments as `envs`. Unless they `all_can` move, some began in a terminal state."""
        count, agents = len(queue), fixed_agents or actions.shape[1]
        sample_opponents(constants, setup.opponents, batch, queue, actions)
        bind_masks(constants, setup.masking, batch, envs, queue, actions, setup.queues)
        if prefetch is not None:
            for _, env in each(envs, count * setup.prefetches):
                prefetch(constants, batch.states[env], np.int64(batch.movers[env]), actions[env])
        for place, env in each(envs, count):
            reward_id, mover = np.int64(0), np.int64(batch.movers[env]) if turn_taking else 0
            if all_can or not batch.status[env] & TERMINATED:
                reward_id = np.int64(advance(constants, batch.states[env], mover, actions[env], batch.rng[env]))
            batch.reward_ids[env] = reward_id
            if finish is not None:
                setup.queues.flags[place] = reward_id < 0
        if finish is not None:
            for _, env in each(setup.queues.drawing, keep_flagged(queue, setup.queues.flags, setup.queues.drawing)):
                batch.reward_ids[env] = finish(constants, batch.states[env], batch.reward_ids[env], batch.rng[env])
        record_details(setup.details, batch, queue, actions, turn_taking)
        if multi_turn:
            for _, env in each(envs, count):
                reward_id = batch.reward_ids[env]
                for seat in range(agents):
                    batch.pending_rewards[env, seat] += setup.rewards[reward_id, seat]
        for _, env in each(envs, count):
            batch.clock[env] += (batch.movers[env] < agents) if repeats else 1
            if turn_taking:
                batch.elapsed[env] += 1 + (batch.reward_ids[env] == setup.dealt_id)

    @inline
    def look(constants: Any, setup: Setup, batch: BatchState, env: Any, rng: Array | None, chains: bool) -> Any:
        """Observe, and return 1 if the game is over, plus 2 if the turn is automatic, plus 4 times the mover."""
        state = batch.states[env]
        mover, over = np.uint64(turn(constants, state, rng)), is_over(constants, state)
        observe(constants, state, rng, batch.observations[env])
        is_automatic = mover == fixed_agents if shows_all else setup.opponents.seats[IS_AUTOMATIC, mover] > 0
        return np.uint32(over + 2 * (chains and is_automatic > setup.pauses) + 4 * mover)

    @inline
    def arrive(constants: Any, setup: Setup, batch: BatchState, envs: Any, count: int, chains: bool) -> None:
        """Draw the turn and the observations. If it `chains`, flag where another turn follows at once."""
        flags, agents, is_drawn = setup.queues.flags, fixed_agents or batch.observations.shape[1], True
        if is_plain is not None:
            is_drawn = not is_plain(constants)
            for place, env in each(envs, 0 if is_drawn else count):
                setup.queues.drawing[place] = look(constants, setup, batch, env, None, chains)
        for place, env in each(envs, count if is_drawn else 0):
            setup.queues.drawing[place] = look(constants, setup, batch, env, batch.rng[env], chains)
        for place, env in each(envs, count):
            sight = setup.queues.drawing[place]
            over, late, mover = np.uint8(sight & 1), batch.clock[env] > setup.last_tick, np.uint16(sight >> 2)
            if multi_turn:
                late &= (over == 1) | (mover < agents)
            if turn_taking:
                batch.movers[env] = mover * (1 - over)
            ending = TERMINATED * over + TRUNCATED * late
            batch.status[env] = batch.status[env] & (ENDED * multi_turn + OPENING * turn_taking) | ending
            if not turn_taking:  # an end before any move ends the first step
                batch.status[env] |= OPENING * (batch.clock[env] == 0)
            if chains:
                flags[place] = (sight & 2 != 0) & (ending == 0)

    @inline
    def take_turns(constants: Any, setup: Setup, batch: BatchState, moving: int, arriving: int, actions: Array) -> bool:
        """The first `moving` of the movers move, and the first `arriving` arrive, until none goes on."""
        queue = setup.queues.movers
        for _ in range(MOST_TURNS):
            if not arriving:
                return True
            if moving:
                move(constants, setup, batch, queue, queue[:moving], actions, multi_turn or not turn_taking)
            arrive(constants, setup, batch, queue, arriving, repeats)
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

    @inline
    def queue_ended(setup: Setup, batch: BatchState, chunk: Array, out: Output, sequel: Sequel) -> int:
        """List the environments that begin again, and give `sequel` what their restart would overwrite."""
        copy_chunk(sequel.masks, out.masks, chunk)
        copy_chunk(sequel.masked, setup.masking.flags, chunk)
        copy_chunk(sequel.seen, batch.observations, chunk)
        for place, env in each(np.int64(chunk[0]), len(chunk)):
            setup.queues.flags[place] = out.terminated[env] | out.truncated[env]
        return keep_flagged(chunk, setup.queues.flags, setup.queues.starters)

    @kernel
    def run(lasting: Held, call: Held) -> int:
        """Carry out the commands from `first` to `last`. Returns how many of those episodes have ended, or STALLED.

        If there is a `sequel`, those then begin again.
        """
        constants, setup, batch, first, last = contents(lasting)
        commands, actions, out, sequel = contents(call)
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
        for low in range(first, last, len(queues.flags)):
            chunk, all_step = batch.numbers[low : min(low + len(queues.flags), last)], True
            count = len(chunk)
            clear_details(setup.details, batch, commands, chunk, turn_taking)
            for _, env in each(low, count):
                all_step &= (commands[env] == STEP) & (not turn_taking or batch.status[env] & ENDED == 0)
            for is_sequel in range(1 + (len(sequel.features) > 0)):
                shown, moving, starting = chunk, 0, 0
                if is_sequel:
                    starting = queue_ended(setup, batch, chunk, out, sequel)
                    shown = queues.starters[:starting]
                elif all_step:
                    if turn_taking:
                        open_step(batch, low, count)
                    move(constants, setup, batch, low, chunk, actions, True)
                    arrive(constants, setup, batch, low, count, multi_turn)
                    if multi_turn:
                        moving = keep_flagged(chunk, queues.flags, queues.movers)
                else:
                    showing, starting, moving = queue_commands(setup, batch, chunk, commands)
                    shown = queues.shown[:showing]
                if starting:
                    begin(constants, setup, batch, queues.starters[:starting], commands)
                    copy_items(queues.movers, moving, queues.starters, 0, starting)
                if not take_turns(constants, setup, batch, moving, moving + starting, actions):
                    return STALLED
                if not is_sequel and len(shown) == count:
                    total += report(setup, batch, low, count, out)
                elif not is_sequel:
                    total += report(setup, batch, shown, len(shown), out)
                for _, env in each(low, count * is_sequel * turn_taking):
                    sequel.turns[env] = batch.movers[env]
                write_masks(
                    constants, setup.masking, setup.shown, batch, shown, sequel.masks if is_sequel else out.masks
                )
                write_features(
                    constants, setup.features, setup.shown, batch, chunk, shown, out.features, sequel, is_sequel
                )
        return total

    return run
