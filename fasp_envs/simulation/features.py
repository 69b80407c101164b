"""The part of the step kernel that writes features."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.jit.decorators import inline
from fasp_envs.jit.intrinsics import copy_items, copy_widened, prefetch
from fasp_envs.jit.loops import each
from fasp_envs.jit.queues import copy_chunk
from fasp_envs.jit.rules import Dynamics, no_encoding
from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.observations import stack_padded
from fasp_envs.simulation.layout import BatchState, Sequel
from fasp_envs.util.types import Array

WIDE = 16  # features


class Features(NamedTuple):
    """Flat rows of every seat's table, in one of two forms. Both are empty if there is no table."""

    floats: Array
    small: Array  # int8, for wide rows of small whole numbers, which then take a quarter of the cache
    rows: int  # for each seat


NO_TABLE = Features(np.zeros(0, np.float32), np.zeros(0, np.int8), 0)


def tabled_features(spec: GameSpec) -> Features:
    table = stack_padded([spec.features(agent) for agent in spec.agents])
    small = table.clip(-128, 127).astype(np.int8)
    if table.shape[2] >= WIDE and np.array_equal(small.astype(np.float32).view(np.int32), table.view(np.int32)):
        return NO_TABLE._replace(small=small.ravel(), rows=table.shape[1])
    return NO_TABLE._replace(floats=table.ravel(), rows=table.shape[1])


@inline
def copy_row(table: Features, row: int, out: Array, place: Any, width: int, block: int) -> None:
    """Copy in blocks of a constant size, the last of which may overlap; or else, with a `block` of 0, all at once.

    A `block` of WIDE or more is for `small` rows, which come in blocks of WIDE. Twice that says that two suffice.
    """
    start, to = row * width, place * width
    if block >= WIDE:
        copy_widened(out, to, table.small, start)
        for at in range(WIDE, width - WIDE if block == WIDE else 0, WIDE):
            copy_widened(out, to + at, table.small, start + at)
        copy_widened(out, to + width - WIDE, table.small, start + width - WIDE)
    else:
        copy_items(out, to, table.floats, start, block or width)
        if width > block:
            copy_items(out, to + width - block, table.floats, start + width - block, block)


@cache
def feature_writer(dynamics: Dynamics, everyone: int) -> Callable[..., None]:
    """What the kernel calls on a chunk of environments. `everyone` is the number of agents if all are shown, or 0."""
    encode, encodes = dynamics.encode, dynamics.encode is not no_encoding

    @inline
    def copy_rows(table: Features, seats: Array, seen: Array, envs: Any, count: int, out: Array, block: int) -> None:
        shown, width = everyone or out.shape[1], out.shape[2]
        for _, env in each(envs, count * (block == WIDE)):
            for slot in range(shown):
                seat = np.uint64(slot) if everyone else seats[slot]
                prefetch(table.small, (np.int64(seat) * table.rows + seen[env, seat]) * width)
        for _, env in each(envs, count):
            for slot in range(shown):
                seat = np.uint64(slot) if everyone else seats[slot]
                row = np.int64(seat) * table.rows + seen[env, seat]
                copy_row(table, row, out, np.int64(env) * shown + slot, width, block)

    @inline
    def look_up(table: Features, seats: Array, seen: Array, queue: Array, is_chunk: bool, out: Array) -> None:
        width, count = out.shape[2], len(queue)
        if len(table.small) and width <= 2 * WIDE and is_chunk:
            copy_rows(table, seats, seen, np.int64(queue[0]), count, out, 2 * WIDE)
        elif len(table.small):
            copy_rows(table, seats, seen, queue, count, out, WIDE)
        elif width > 16:
            copy_rows(table, seats, seen, queue, count, out, 0)
        elif width > 8 or width == 8:
            copy_rows(table, seats, seen, queue, count, out, 8)
        elif width > 4:
            copy_rows(table, seats, seen, queue, count, out, 4)
        elif width > 2:
            copy_rows(table, seats, seen, queue, count, out, 2)
        else:
            copy_rows(table, seats, seen, queue, count, out, 1)

    @inline
    def write_features(
        constants: Any,
        table: Features,
        seats: Array,
        batch: BatchState,
        chunk: Array,
        queue: Array,
        out: Array,
        sequel: Sequel,
        is_sequel: int,
    ) -> None:
        """Write for those of the `queue`, which are the restarted ones in the sequel.

        Wide rows would drive all else out of the cache, so they wait for any sequel, and are then looked up twice.
        """
        waits = len(table.small) > 0 and len(sequel.features) > 0
        if is_sequel and not waits:
            copy_chunk(sequel.features, out, chunk)
        listed = chunk if waits else queue
        for again in range(2 * is_sequel if waits else 1):
            seen, target = (sequel.seen, out) if again else (batch.observations, sequel.features if is_sequel else out)
            if table.rows:
                look_up(table, seats, seen, listed, len(listed) == len(chunk), target)
            elif encodes and out.shape[2]:
                for _, env in each(queue, len(queue)):
                    for slot in range(out.shape[1]):
                        encode(constants, batch.states[env], np.int64(seats[slot]), target[env, slot])

    return write_features
