"""The compiled loop over copies of a game, written once for all rules.

Where copies take different paths (restarts, nature's turns, opponents' turns), each part of the work runs over a
queue of copies, in place of a branch that the processor could not predict. Indices are unsigned because numba
otherwise checks each for wrapping around.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fasp_envs.model.compiled import either, inline, kernel
from fasp_envs.model.dice import fraction
from fasp_envs.model.rules import Verbs
from fasp_envs.model.types import Array
from fasp_envs.simulation.alias import Urns, draw

# What a copy is told to do. RESUME takes another turn of the same step; PLACE accepts a state as written.
SKIP, SHOW, STEP, RESUME, PLACE, RESTART = range(6)
# A copy's status. While it is OPENING, what happens is held over to its first step.
TERMINATED, TRUNCATED, OPENING = 1, 2, 4
ENDED = TERMINATED | TRUNCATED
BOOK = np.dtype([("clock", "u4"), ("outcome", "u4"), ("elapsed", "u4"), ("mover", "u2"), ("status", "u2")])
ELAPSED, MOVER, STATUS = 2, 3, 4  # their places in a book's tuple
MOST_TURNS = 1_000_000  # in one step
STALLED = -1
CHUNK = 512  # copies whose data stays in the fastest cache between passes


class Copies(NamedTuple):
    states: Array
    dice: Array
    books: Array  # of BOOK
    seen: Array  # (copies, agents) observation indices
    owed: Array  # (copies, agents) rewards of the present step, in a turn-taking game
    queues: Array  # scratch, (3, copies)


class Setup(NamedTuple):
    payoffs: Array  # (outcomes, agents)
    features: Array  # flat rows of every seat's table, or empty if the rules describe states
    seats: Array  # (2, agents + 1): each mover's first row in `pilots`, and 1 if it has a row for each observation
    feature_rows: int  # for each seat
    pilots: Urns  # the policies that are tables
    shown: Array  # the seats whose features and rewards are written
    has_pilots: bool
    pauses: bool  # stop after every turn


PILOT_ROW, PILOT_STRIDE = range(2)
NO_PILOT = -1


class Output(NamedTuple):
    features: Array  # (copies, shown, width)
    rewards: Array  # (copies, shown)
    terminated: Array
    truncated: Array


@intrinsic  # type: ignore[untyped-decorator]
def _copy_floats(context: Any, target: Any, to: Any, source: Any, start: Any, count: Any) -> Any:
    """memcpy, which becomes one vector move where the count is constant. numba does not vectorise such loops."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(at: int) -> Any:
            array = context.make_array(signature.args[at])(context, builder, arguments[at])
            return builder.gep(array.data, [arguments[at + 1]])

        cgutils.raw_memcpy(builder, address(0), address(2), arguments[4], 4)

    return types.void(target, types.intp, source, types.intp, types.intp), generate


@kernel
def draw_fractions(dice: Array, copies: Array, out: Array) -> None:
    for index in range(len(copies)):
        out[index] = fraction(dice[copies[index]])


@cache
def driver(verbs: Verbs, turn_taking: bool, runs_on: bool, fixed_agents: int, shows_all: bool) -> Callable[..., int]:
    """The kernel for some rules. A step `runs_on` if it may take several turns.

    Knowing the number of agents (else 0), and that all of them are shown, unrolls loops.
    """
    start, turn, advance, is_over, look, describe = verbs

    @inline
    def open_step(copies: Copies, copy: Any, opens: bool) -> bool:
        """Whether earlier turns still count: they do within a step, or if they opened the episode."""
        book = copies.books[copy]
        status = book.status
        book.status = status & (ENDED + OPENING * (not opens))
        return bool((not opens) | (status >= OPENING))

    @inline
    def tally(setup: Setup, copies: Copies, copy: Any, keeps: bool, outcome: Any, turns: int) -> None:
        for seat in range(copies.owed.shape[1]):
            copies.owed[copy, seat] = copies.owed[copy, seat] * keeps + setup.payoffs[outcome, seat]
        copies.books[copy].elapsed = copies.books[copy].elapsed * keeps + turns

    @inline
    def begin(constants: Any, copies: Copies, copy: Any, restarts: bool) -> None:
        book = copies.books[copy]
        book.clock = book.outcome = book.elapsed = 0
        book.status = OPENING
        for seat in range(copies.owed.shape[1] * runs_on):
            copies.owed[copy, seat] = 0
        if restarts:
            start(constants, copies.states[copy], copies.dice[copy])

    @inline
    def move(constants: Any, setup: Setup, copies: Copies, copy: Any, actions: Array, keeps: bool) -> None:
        book, agents = copies.books[copy], actions.shape[1]
        mover = np.int64(book.mover) if turn_taking else 0
        outcome = np.uint32(advance(constants, copies.states[copy], mover, actions[copy], copies.dice[copy]))
        book.outcome = outcome
        book.clock += mover < agents
        if runs_on:
            tally(setup, copies, copy, keeps, outcome, 1)
        elif turn_taking:
            book.elapsed = 1

    @inline
    def arrive(constants: Any, copies: Copies, copy: Any, late: bool) -> tuple[Any, int]:
        """Draw the turn and the observations. Returns the mover, and how the episode has ended, if it has."""
        state, book = copies.states[copy], copies.books[copy]
        mover = np.int64(turn(constants, state, copies.dice[copy]))
        over = is_over(constants, state)
        look(constants, state, copies.dice[copy], copies.seen[copy])
        if runs_on:
            late &= over | (mover < copies.seen.shape[1])
        if turn_taking:
            book.mover = either(over, 0, mover)
        ending = TERMINATED * over + TRUNCATED * late
        book.status = book.status | ending if runs_on else ending
        return mover, ending

    @inline
    def report(setup: Setup, copies: Copies, copy: Any, out: Output, status: Any, outcome: Any) -> bool:
        is_due = status < OPENING
        out.terminated[copy], out.truncated[copy] = status & TERMINATED * is_due, status & TRUNCATED * is_due
        for slot in range(out.rewards.shape[1]):
            seat = np.uint64(slot) if shows_all else setup.shown[slot]
            owed = copies.owed[copy, seat] * is_due + 0.0 if runs_on else setup.payoffs[outcome, seat]
            out.rewards[copy, slot] = owed
        return bool(is_due & (status != 0))

    @inline
    def look_up(setup: Setup, copies: Copies, queue: Any, features: Array, block: int) -> None:
        """Copy each row of features as two blocks, which may overlap, or as one if it is that wide."""
        shown, width = features.shape[1:]
        for copy in queue:
            for slot in range(shown):
                seat = np.uint64(slot) if shows_all else setup.shown[slot]
                start = (seat * np.uint64(setup.feature_rows) + np.uint64(copies.seen[copy, seat])) * np.uint64(width)
                to = (np.int64(copy) * shown + slot) * width
                _copy_floats(features, to, setup.features, start, block)
                if width != block:
                    _copy_floats(features, to + width - block, setup.features, np.int64(start) + width - block, block)

    @inline
    def show(constants: Any, setup: Setup, copies: Copies, queue: Any, features: Array) -> None:
        shown, width = features.shape[1:]
        if not len(setup.features):
            for copy in queue:
                for slot in range(shown * (width > 0)):
                    describe(constants, copies.states[copy], np.int64(setup.shown[slot]), features[copy, slot])
        elif width == 8:
            look_up(setup, copies, queue, features, 8)
        elif 2 <= width < 4:
            look_up(setup, copies, queue, features, 2)
        elif 4 <= width < 8:
            look_up(setup, copies, queue, features, 4)
        elif 8 < width <= 16:
            look_up(setup, copies, queue, features, 8)
        else:
            look_up(setup, copies, queue, features, width)

    @inline
    def fly(setup: Setup, copies: Copies, queue: Any, actions: Array) -> None:
        """With turns, a pilot chooses even when it is not the mover, which is quicker than asking."""
        for seat in range(actions.shape[1] * setup.has_pilots):
            first, stride = setup.seats[PILOT_ROW, seat], setup.seats[PILOT_STRIDE, seat]
            if first != NO_PILOT:
                for copy in queue:
                    dice = copies.dice[copy]
                    stream = dice[0]
                    actions[copy, seat] = draw(setup.pilots, first + stride * copies.seen[copy, seat], dice)[0]
                    if runs_on:
                        dice[0] = either(copies.books[copy].mover == seat, dice[0], stream)

    @inline
    def goes_on(setup: Setup, mover: int, ending: int) -> bool:
        return bool((ending == 0) & (setup.seats[PILOT_ROW, np.uint64(mover)] != NO_PILOT) & (not setup.pauses))

    @inline
    def step_all(
        constants: Any, setup: Setup, copies: Copies, span: Any, actions: Array, out: Output, limit: int
    ) -> tuple[int, int]:
        """The usual case, without queues. Returns how many ended, and how many are queued for another turn."""
        ended, moving, first = 0, 0, np.int64(span.start)
        fly(setup, copies, span, actions)
        for copy in span:
            move(constants, setup, copies, copy, actions, runs_on and open_step(copies, copy, True))
        for copy in span:
            mover, ending = arrive(constants, copies, copy, copies.books[copy].clock >= limit)
            ended += report(setup, copies, copy, out, ending, copies.books[copy].outcome)
            if runs_on:
                copies.queues[0, np.uint64(first + moving)] = copy
                moving += goes_on(setup, mover, ending)
        return ended, moving

    @inline
    def read_orders(setup: Setup, copies: Copies, span: Any, orders: Array, queues: Any) -> tuple[int, int, int]:
        movers, starters, shown = queues
        moving = starting = showing = 0
        for copy in span:
            order = orders[copy]
            movers[np.uint64(moving)] = starters[np.uint64(starting)] = shown[np.uint64(showing)] = copy
            moving += (order == STEP) | (order == RESUME)
            starting, showing = starting + (order >= PLACE), showing + (order != SKIP)
        if runs_on:
            ordered, moving = moving, 0
            for queued in movers[:ordered]:
                tally(setup, copies, queued, open_step(copies, queued, orders[queued] == STEP), 0, 0)
                movers[np.uint64(moving)] = queued
                moving += copies.books[queued].status & ENDED == 0
        return moving, starting, showing

    @inline
    def take_turns(
        constants: Any,
        setup: Setup,
        copies: Copies,
        queue: Array,
        moving: int,
        arriving: int,
        actions: Array,
        limit: int,
    ) -> bool:
        """The first `moving` copies in the queue move, and the first `arriving` arrive, until none goes on."""
        for _ in range(MOST_TURNS):
            if not arriving:
                return True
            fly(setup, copies, queue[:moving], actions)
            for copy in queue[:moving]:
                move(constants, setup, copies, copy, actions, True)
            moving = 0
            for copy in queue[:arriving]:
                mover, ending = arrive(constants, copies, copy, copies.books[copy].clock >= limit)
                if runs_on:
                    queue[np.uint64(moving)] = copy
                    moving += goes_on(setup, mover, ending)
                elif not copies.books[copy].clock:  # a first state that is terminal ends the first step
                    copies.books[copy].status |= OPENING
            arriving = moving
        return False

    @kernel
    def run(
        constants: Any,
        setup: Setup,
        copies: Copies,
        orders: Array,
        actions: Array,
        out: Output,
        first: int,
        last: int,
        limit: int,
    ) -> int:
        """Carry out each copy's order. Returns how many of those have ended, or STALLED."""
        # These tests never fail. The compiler learns shapes from them.
        agents = fixed_agents or actions.shape[1]
        if not agents == actions.shape[1] == copies.seen.shape[1] == copies.owed.shape[1] == setup.payoffs.shape[1]:
            return STALLED
        if copies.dice.shape[1] != 1 or (fixed_agents and copies.states.shape[1] != 1):
            return STALLED
        if out.features.shape[1] != out.rewards.shape[1] or (shows_all and out.rewards.shape[1] != agents):
            return STALLED
        total = 0
        for low in range(first, last, CHUNK):
            span = range(np.uint64(low), np.uint64(min(low + CHUNK, last)))
            queues = movers, starters, shown = (
                copies.queues[0, low:],
                copies.queues[1, low:],
                copies.queues[2, low:],
            )
            is_usual = True
            for copy in span:
                is_usual &= (orders[copy] == STEP) & (not runs_on or copies.books[copy].status & ENDED == 0)
            if is_usual:
                ended, moving = step_all(constants, setup, copies, span, actions, out, limit)
                total, starting, showing = total + ended, 0, moving
                for place in range(moving):
                    shown[place] = movers[place]
            else:
                moving, starting, showing = read_orders(setup, copies, span, orders, queues)
            for place in range(starting):
                begin(constants, copies, starters[place], orders[starters[place]] == RESTART)
                movers[np.uint64(moving + place)] = starters[place]
            if not take_turns(constants, setup, copies, movers, moving, moving + starting, actions, limit):
                return STALLED
            for queued in shown[:showing]:
                book = copies.books[queued]
                total += report(setup, copies, queued, out, np.int64(book.status), book.outcome)
            if is_usual:
                show(constants, setup, copies, span, out.features)
            else:
                show(constants, setup, copies, shown[:showing], out.features)
        return total

    return run
