"""The compiled loop over copies of a game, written once for all rules."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fasp_envs.model.compiled import inline, kernel
from fasp_envs.model.dice import fraction
from fasp_envs.model.rules import Verbs
from fasp_envs.model.types import Array

# What a copy is told to do. RESUME takes another turn of the same step; PLACE accepts a state as written.
SKIP, SHOW, STEP, RESUME, PLACE, RESTART = range(6)
# A copy's status. While it is OPENING, what happens is held over to its first step.
TERMINATED, TRUNCATED, OPENING = 1, 2, 4
ENDED = TERMINATED | TRUNCATED
BOOK = np.dtype(
    [("clock", "i8"), ("outcome", "u4"), ("elapsed", "i4"), ("mover", "i4"), ("status", "u4")], align=True
)
ELAPSED, MOVER, STATUS = 2, 3, 4  # their places in a book's tuple
MOST_TURNS = 1_000_000  # in one step
STALLED = -1


class Copies(NamedTuple):
    states: Array
    dice: Array
    books: Array  # of BOOK
    seen: Array  # (copies, agents) observation indices
    owed: Array  # (copies, agents) rewards of the present step, in a turn-taking game


class Setup(NamedTuple):
    payoffs: Array  # (outcomes, agents)
    features: Array  # flat rows of every seat's table, or empty if the rules describe states
    seats: Array  # (3, agents + 1): for each mover, its first row of features, and the FIRST and STRIDE of its pilot
    pilots: Array  # flat cumulative probabilities, padded to one width
    shown: Array  # the seats whose features and rewards are written
    pilot_width: int  # 0 if there are no pilots
    pauses: bool  # stop after every turn


FEATURE_ROW, PILOT_ROW, PILOT_STRIDE = range(3)
NO_PILOT = -1


class Output(NamedTuple):
    features: Array  # (copies, shown, width)
    rewards: Array  # (copies, shown)
    terminated: Array
    truncated: Array


@intrinsic
def _copy_floats(context: Any, target: Any, to: Any, source: Any, start: Any, count: Any) -> Any:
    """memcpy, which becomes one vector move where the count is constant. numba does not vectorise such loops."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def address(at: int) -> Any:
            array = context.make_array(signature.args[at])(context, builder, arguments[at])
            return builder.gep(array.data, [arguments[at + 1]])

        cgutils.raw_memcpy(builder, address(0), address(2), arguments[4], 4)

    return types.void(target, types.intp, source, types.intp, types.intp), generate


@inline
def _copy_row(target: Array, to: int, source: Array, start: int, width: int) -> None:
    if 4 <= width <= 8:
        _copy_floats(target, to, source, start, 4)
        _copy_floats(target, to + width - 4, source, start + width - 4, 4)
    elif 8 < width <= 16:
        _copy_floats(target, to, source, start, 8)
        _copy_floats(target, to + width - 8, source, start + width - 8, 8)
    elif width == 3:
        _copy_floats(target, to, source, start, 3)
    elif width == 2:
        _copy_floats(target, to, source, start, 2)
    else:
        _copy_floats(target, to, source, start, width)


@inline
def _pilot(setup: Setup, seat: int, seen: int, dice: Array) -> int:
    first = (setup.seats[PILOT_ROW, seat] + setup.seats[PILOT_STRIDE, seat] * seen) * setup.pilot_width
    mark, action = fraction(dice), 0
    for column in range(setup.pilot_width - 1):
        action += setup.pilots[np.uint64(first + column)] <= mark
    return action


@kernel
def draw_fractions(dice: Array, copies: Array, out: Array) -> None:
    for index in range(len(copies)):
        out[index] = fraction(dice[copies[index]])


@cache
def driver(verbs: Verbs, turn_taking: bool, fixed_agents: int) -> Callable[..., int]:
    """The kernel for some rules. If `fixed_agents` is not 0, loops over that many agents are unrolled."""
    start, settle, advance, is_over, look, describe = verbs

    @inline
    def play_together(constants: Any, setup: Setup, copies: Copies, copy: int, order: int, actions: Array, limit: int) -> None:
        state, dice, book, seen = copies.states[copy], copies.dice[copy], copies.books[copy], copies.seen[copy]
        if order == STEP:
            if setup.pilot_width:
                for seat in range(len(seen)):
                    if setup.seats[PILOT_ROW, seat] != NO_PILOT:
                        actions[seat] = _pilot(setup, seat, seen[seat], dice)
            book.outcome = advance(constants, state, 0, actions, dice)
            book.clock += 1
        else:
            book.outcome, book.clock = 0, 0
            if order == RESTART:
                start(constants, state, dice)
        settle(constants, state, dice)
        look(constants, state, seen)
        over = is_over(constants, state) & (order != RESTART)
        book.status = TERMINATED * over + TRUNCATED * (book.clock >= limit)

    @inline
    def play_turns(constants: Any, setup: Setup, copies: Copies, copy: int, order: int, actions: Array, limit: int) -> bool:
        state, dice, book, seen = copies.states[copy], copies.dice[copy], copies.books[copy], copies.seen[copy]
        owed, nature = copies.owed[copy], len(seen)
        if order >= PLACE or (order == STEP and not book.status & OPENING):
            book.elapsed = 0
            for seat in range(nature):
                owed[seat] = 0
        if order >= PLACE:
            book.clock, book.status = 0, OPENING
            if order == RESTART:
                start(constants, state, dice)
        elif order == STEP:
            book.status &= ENDED
        if book.status & ENDED:
            return True
        moving = order < PLACE
        for _ in range(MOST_TURNS):
            if moving:
                mover = np.int64(book.mover)
                if setup.pilot_width and mover < nature and setup.seats[PILOT_ROW, mover] != NO_PILOT:
                    actions[mover] = _pilot(setup, mover, seen[mover], dice)
                outcome = np.uint32(advance(constants, state, mover, actions, dice))
                for seat in range(nature):
                    owed[seat] += setup.payoffs[outcome, seat]
                book.outcome = outcome
                book.elapsed += 1
                book.clock += mover < nature
            mover = settle(constants, state, dice)
            look(constants, state, seen)
            over = is_over(constants, state)
            late = (book.clock >= limit) & (over | (mover < nature))
            book.mover = mover
            book.status |= TERMINATED * over + TRUNCATED * late
            if over | late | setup.pauses | (setup.seats[PILOT_ROW, np.uint64(mover)] == NO_PILOT):
                return True
            moving = True
        return False

    @kernel
    def run(constants: Any, setup: Setup, copies: Copies, orders: Array, actions: Array, out: Output, first: int, last: int, limit: int) -> int:
        """Carry out each copy's order. Returns how many of those have ended, or STALLED."""
        agents, shown, width = copies.seen.shape[1], out.rewards.shape[1], out.features.shape[2]
        if actions.shape[1] != agents or (fixed_agents and agents != fixed_agents):
            return STALLED  # never; the compiler learns the shapes from this test
        ended = 0
        for copy in range(max(first, 0), last):
            order = orders[copy]
            if order == SKIP:
                continue
            if order == SHOW:
                pass
            elif not turn_taking:
                play_together(constants, setup, copies, copy, order, actions[copy], limit)
            elif not play_turns(constants, setup, copies, copy, order, actions[copy], limit):
                return STALLED
            book = copies.books[copy]
            reported = not book.status & OPENING
            status, outcome = book.status * reported, book.outcome
            out.terminated[copy], out.truncated[copy] = status & TERMINATED, status & TRUNCATED
            ended += status != 0
            for slot in range(fixed_agents or shown):
                if slot == shown:
                    break
                seat = setup.shown[slot]
                out.rewards[copy, slot] = copies.owed[copy, seat] * reported if turn_taking else setup.payoffs[outcome, seat]
                if len(setup.features):
                    row = setup.seats[FEATURE_ROW, seat] + copies.seen[copy, seat]
                    _copy_row(out.features, (copy * shown + slot) * width, setup.features, row * width, width)
                elif width:
                    describe(constants, copies.states[copy], np.int64(seat), out.features[copy, slot])
        return ended

    return run
