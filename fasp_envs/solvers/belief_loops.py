"""Controllers with loops over a belief search's columns. A backup looks one step further, and a loop for ever."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.jit.decorators import kernel
from fasp_envs.solvers.belief_store import (
    ACTIONS,
    COUNT,
    LINKS,
    NODE,
    NODES,
    WORK,
    Scratch,
    Store,
    best_plan,
    complete_plan,
    gather,
    load,
    open_group,
    release,
    write_alpha,
)
from fasp_envs.solvers.pomdp import POMDP
from fasp_envs.util.types import Array

MIXED_SWEEPS = 8


class Loops(NamedTuple):
    """Some columns, each with an action and a next column for each observation."""

    plans: Array  # (n, 4): a group, a column, an action, and where its links end
    links: Array  # (m, 2): an observation and a column

    @classmethod
    def blank(cls, plans: int, links: int) -> Loops:
        return cls(np.empty((plans, 4), np.int64), np.empty((links, 2), np.int64))

    def first(self, count: int) -> Loops:
        return Loops(self.plans[:count], self.links[: self.plans[count - 1, 3]])


@kernel
def _keep(pomdp: POMDP, scratch: Scratch, loops: Loops, plan: int, action: int, listed: int) -> bool:
    """Move the chosen columns into a plan. Returns whether there was room."""
    first = loops.plans[plan - 1, 3] if plan else 0
    has_room = first + listed <= len(loops.links)
    for place in range(listed * has_room):
        seen = scratch.listed[place]
        loops.links[first + place, 0], loops.links[first + place, 1] = seen, scratch.chosen[seen]
    loops.plans[plan, 2], loops.plans[plan, 3] = action, first + listed
    release(pomdp, scratch, scratch.listed[:listed])
    return has_room


@kernel
def reactive_loops(pomdp: POMDP, store: Store, scratch: Scratch, column: int, actions: Array, loops: Loops) -> None:
    """One column of every group, with these (groups,) actions, which leads to the same column of the next group."""
    for group in range(len(actions)):
        listed = complete_plan(pomdp, store, scratch, group, actions[group], np.int64(0))
        for seen in scratch.listed[:listed]:
            scratch.chosen[seen] = column
        loops.plans[group, 0], loops.plans[group, 1] = group, column
        _keep(pomdp, scratch, loops, group, actions[group], listed)


@kernel
def greedy_loops(
    pomdp: POMDP, store: Store, scratch: Scratch, firsts: Array, is_met: Array, count: int, loops: Loops
) -> int:
    """The best plan for each of the first columns in `loops`, and for each that they lead to. Returns how many, or -1.

    `is_met` has a flag for each column, and `firsts` says where each group's begin.
    """
    plans, done = loops.plans, 0
    for plan in range(count):
        is_met[firsts[plans[plan, 0]] + plans[plan, 1]] = True
    while done < count:
        group, column = plans[done, 0], plans[done, 1]
        load(pomdp, store, scratch, group, column)
        action, listed = best_plan(pomdp, store, scratch, group, column, -np.inf, False)
        listed = complete_plan(pomdp, store, scratch, group, action, listed)
        for seen in scratch.listed[:listed]:
            target, flag = scratch.chosen[seen], firsts[pomdp.groups[seen]] + scratch.chosen[seen]
            if target >= store.fixed and not is_met[flag]:
                is_met[flag], plans[count, 0], plans[count, 1] = True, pomdp.groups[seen], target
                count += 1
        if not _keep(pomdp, scratch, loops, done, action, listed):
            return -1
        done += 1
    return count


@kernel
def _sweep(pomdp: POMDP, store: Store, scratch: Scratch, loops: Loops) -> None:
    """Back up each plan's alpha vector in place."""
    for plan in range(len(loops.plans) - 1, -1, -1):
        links = loops.links[loops.plans[plan - 1, 3] if plan else 0 : loops.plans[plan, 3]]
        for link in range(len(links)):
            gather(pomdp, store, scratch, links[link, 0], links[link, 1])
        store.counters[WORK] += 15 * len(links)
        write_alpha(pomdp, store, scratch, loops.plans[plan, 0], loops.plans[plan, 1], loops.plans[plan, 2])
    for cell in range(len(scratch.following)):
        scratch.following[cell] = 0


def sweep_loops(pomdp: POMDP, store: Store, scratch: Scratch, loops: Loops, accelerates: bool) -> Iterator[float]:
    """Bring the plans' alpha vectors toward their values, and yield the largest change in each sweep.

    Anderson's acceleration starts each sweep from the mix of the last ones that should change least.
    """
    groups, columns = loops.plans[:, :2].T
    sizes, (bases, rooms) = np.diff(pomdp.first_cells)[pomdp.leaders[groups]], store.places[groups, :2].T
    owners = np.arange(len(groups)).repeat(sizes)
    rows = ACTIONS + pomdp.rewards.shape[1] + (2 * sizes - np.cumsum(sizes))[owners] + np.arange(len(owners))
    places = (bases + columns)[owners] + rows * rooms[owners]
    results, changes = np.zeros((2, MIXED_SWEEPS, len(places)))
    for done in itertools.count():
        before, slot, count = store.pool[places], done % MIXED_SWEEPS, min(done + 1, MIXED_SWEEPS)
        _sweep(pomdp, store, scratch, loops)
        results[slot] = store.pool[places]
        changes[slot] = results[slot] - before
        store.counters[WORK] += 30 * len(places) + 30_000
        yield float(abs(changes[slot]).max())
        if accelerates and count > 1:
            others = np.delete(changes[:count], slot, axis=0) - changes[slot]
            shares = np.linalg.lstsq(others @ others.T, -others @ changes[slot], 1e-14)[0]
            store.pool[places] = results[slot] + shares @ (np.delete(results[:count], slot, axis=0) - results[slot])


@kernel
def adopt_loops(pomdp: POMDP, store: Store, settled: Store, loops: Loops) -> Any:
    """Make a node of each plan. A column takes its settled alpha vector if that is no worse at its belief.

    Returns the first plan's value there.
    """
    counters, actions, value = store.counters, pomdp.rewards.shape[1], 0.0
    for plan in range(len(loops.plans)):
        open_group(pomdp, settled, loops.plans[plan, 0])[0][NODE, loops.plans[plan, 1]] = counters[NODES] + plan
        store.nodes[counters[NODES] + plan, 0] = loops.plans[plan, 2]
        store.nodes[counters[NODES] + plan, 1] = counters[LINKS] + loops.plans[plan, 3]
    for link in range(len(loops.links)):
        seen, column = loops.links[link, 0], loops.links[link, 1]
        store.links[counters[LINKS] + link, 0] = seen
        store.links[counters[LINKS] + link, 1] = open_group(pomdp, settled, pomdp.groups[seen])[0][NODE, column]
    counters[NODES], counters[LINKS] = counters[NODES] + len(loops.plans), counters[LINKS] + len(loops.links)
    for plan in range(len(loops.plans) - 1, -1, -1):
        group, column = loops.plans[plan, 0], loops.plans[plan, 1]
        size, old, new = (
            open_group(pomdp, store, group)[2],
            open_group(pomdp, store, group)[0],
            open_group(pomdp, settled, group)[0],
        )
        before = value = 0.0
        for place in range(size):
            before += old[ACTIONS + actions + place, column] * old[len(old) - size + place, column]
            value += old[ACTIONS + actions + place, column] * new[len(old) - size + place, column]
        if value >= before or column < store.fixed:
            old[NODE, column] = new[NODE, column]
            for row in range(len(old) - size, len(old)):
                old[row, column] = new[row, column]
    return value


@kernel
def fill_fixed(pomdp: POMDP, store: Store, values: Array) -> None:
    """Give each group's fixed columns the uniform belief, and the (C,) values of node 0."""
    for group in range(len(store.places)):
        (matrix, first, size) = open_group(pomdp, store, group)
        store.places[group, COUNT] = store.fixed
        for place in range(size):
            for column in range(store.fixed):
                matrix[len(matrix) - 2 * size + place, column] = 1 / size
                matrix[len(matrix) - size + place, column] = values[pomdp.cores[first + place]]
