"""The bounds of a belief search, and the kernels that read and improve them.

Each group has a matrix with a column for each stored belief, so that all its columns are compared at once. Below, the
bound is the best of the columns' alpha vectors. Above, it is the fast informed bound, or the sawtooth through the
columns' upper values. Each alpha vector is the exact value of a *node*: an action, and each observation's next node.
Nodes are never changed, so that stays true. Node 0 plays at random for ever.
"""

from typing import Any, NamedTuple

import numpy as np

from fasp_envs.jit.decorators import inline, kernel
from fasp_envs.jit.intrinsics import matrix_at
from fasp_envs.jit.streams import uniform
from fasp_envs.solvers.pomdp import POMDP
from fasp_envs.util.types import Array

# A matrix's rows: these three, an upper value for each action, the belief, and the alpha vector.
UPPER, DROP, NODE, ACTIONS = range(4)  # DROP is the upper value less the corners'
BASE, ROOM, COUNT, RECENT = range(4)  # of a group: where its matrix is, its columns in all and in use, a good one
POOL, NODES, LINKS, WORK, SHORTAGE = range(5)  # counters
DEEPEST = 2000


class Store(NamedTuple):
    pool: Array
    places: Array  # (groups, 4)
    informed: Array  # (C, A) upper values
    corners: Array  # (cells,) upper values, at the cells of each group's leader
    nodes: Array  # (room, 2): each one's action, and where its links end
    links: Array  # (room, 2): an observation and a node
    counters: Array
    fixed: int  # each group's first columns hold the starting policies, and never change


class Scratch(NamedTuple):
    belief: Array  # (largest group,)
    following: Array  # (cells,) the next beliefs, not normalised
    met: Array  # (O,) the observations that have one
    figures: Array  # (O, 3): each one's weight, upper value and lower value
    found: Array  # (O, 2): its best column, and one with nearly its belief or else -1
    chosen: Array  # (O,) the columns that a new node leads to, or -1
    listed: Array  # (O,) the observations that have one
    columns: Array  # (2, most columns)
    fresh: Array  # (A,) flags
    path: Array  # (DEEPEST, 2)
    rng: Array


@inline
def open_group(pomdp: POMDP, store: Store, group: Any) -> tuple[Any, Any, Any]:
    """A group's matrix, its first cell, and its size."""
    first, last = pomdp.first_cells[pomdp.leaders[group]], pomdp.first_cells[pomdp.leaders[group] + 1]
    rows, base, room = (
        ACTIONS + pomdp.rewards.shape[1] + 2 * (last - first),
        store.places[group, BASE],
        store.places[group, ROOM],
    )
    return matrix_at(store.pool, base, rows, room), first, last - first


@inline
def _judge(pomdp: POMDP, store: Store, scratch: Scratch, group: int, belief: Array, nearness: float) -> Any:
    """A belief's weight, upper value and lower value, its best column, and one with nearly its belief or else -1.

    With a negative `nearness`, only the lower value is worked out.
    """
    (matrix, first, size), actions = open_group(pomdp, store, group), pomdp.rewards.shape[1]
    count = np.uint64(store.places[group, COUNT])
    lowers, ratios, weight, corner, informed = scratch.columns[0], scratch.columns[1], 0.0, 0.0, -np.inf
    for column in range(count):
        lowers[column] = ratios[column] = 0
    for place in range(size):
        share, stored, alphas = belief[place], matrix[ACTIONS + actions + place], matrix[len(matrix) - size + place]
        weight, corner = weight + share, corner + share * store.corners[first + place]
        inverse = 1 / share if share > 1e-280 else 1e280
        for column in range(count if nearness >= 0 else np.uint64(0)):
            ratios[column] = max(ratios[column], stored[column] * inverse)
        for column in range(count if share else np.uint64(0)):
            lowers[column] += share * alphas[column]
    best = 0
    for column in range(np.int64(count)):
        best = column if lowers[column] > lowers[best] else best
    store.counters[WORK] += (np.int64(count) * (size + 8) // 8 + size * (actions + 8) + 50) * (1 + (nearness >= 0))
    if nearness < 0:
        return weight, np.inf, lowers[best], best, -1
    for action in range(actions):
        total = 0.0
        for place in range(size):
            total += belief[place] * store.informed[np.uint64(pomdp.cores[first + place]), action]
        informed = max(informed, total)
    twin, drop, closest, drops = -1, 0.0, (1 + nearness) / weight, matrix[DROP]
    for column in range(np.int64(count)):
        if drops[column] < drop * ratios[column]:
            drop = drops[column] / ratios[column]
        if ratios[column] <= closest and column >= store.fixed:
            twin, closest = column, ratios[column]
    return weight, min(informed, corner + drop), lowers[best], best, twin


@kernel
def _bounds_at(pomdp: POMDP, store: Store, scratch: Scratch, group: int) -> Any:
    """The upper and the lower value of `scratch.belief`."""
    return _judge(pomdp, store, scratch, group, scratch.belief, 0.0)[1:3]


@kernel
def look_ahead(pomdp: POMDP, store: Store, scratch: Scratch, group: int, action: Any, nearness: float) -> Any:
    """An action's upper and lower value at `scratch.belief`, and the number of observations that it leaves in `met`."""
    (first, size), following, figures, count, now = (
        open_group(pomdp, store, group)[1:],
        scratch.following,
        scratch.figures,
        0,
        0.0,
    )
    for place in range(size):
        share, core = scratch.belief[place], pomdp.cores[first + place]
        if share:
            row, now = core * pomdp.rewards.shape[1] + action, now + share * pomdp.rewards[core, action]
            store.counters[WORK] += 2 * (np.int64(pomdp.indptr[row + 1]) - np.int64(pomdp.indptr[row]))
            for entry in range(pomdp.indptr[row], pomdp.indptr[row + 1]):
                cell = pomdp.cells[entry]
                following[cell] += share * pomdp.weights[entry]
                observation = np.uint64(pomdp.observations[cell])
                if figures[observation, 0] != -1 and following[cell] > 1e-200:
                    figures[observation, 0], scratch.met[count] = -1, observation
                    count += 1
    upper = lower = now
    for seen in scratch.met[:count]:
        belief = following[pomdp.first_cells[seen] : pomdp.first_cells[seen + 1]]
        weight, high, low, best, twin = _judge(pomdp, store, scratch, pomdp.groups[seen], belief, nearness)
        figures[seen, 0], figures[seen, 1], figures[seen, 2] = weight, high, low
        scratch.found[seen, 0], scratch.found[seen, 1] = best, twin
        upper, lower = upper + high, lower + low
    return upper, lower, count


@inline
def _forget(pomdp: POMDP, scratch: Scratch, count: int) -> None:
    for seen in scratch.met[:count]:
        for cell in range(np.uint64(pomdp.first_cells[seen]), np.uint64(pomdp.first_cells[seen + 1])):
            scratch.following[cell] = 0


@inline
def load(pomdp: POMDP, store: Store, scratch: Scratch, group: Any, column: Any) -> None:
    matrix = open_group(pomdp, store, group)[0]
    for place in range(open_group(pomdp, store, group)[2]):
        scratch.belief[place] = matrix[ACTIONS + pomdp.rewards.shape[1] + place, column]


@kernel
def best_plan(
    pomdp: POMDP, store: Store, scratch: Scratch, group: int, column: int, floor: float, tightens: bool
) -> Any:
    """The action whose lower value is most above the floor, or else -1. It `tightens` their upper values if asked to.

    Its next columns are left in `chosen`. Also returns how many observations those are for.
    """
    matrix, chosen, listed, best = open_group(pomdp, store, group)[0], scratch.chosen, 0, -1
    for action in range(len(scratch.fresh)):
        scratch.fresh[action] = False
    while True:
        action, top = -1, floor
        for other in range(len(scratch.fresh)):
            if matrix[ACTIONS + other, column] > top and not scratch.fresh[other]:
                action, top = other, matrix[ACTIONS + other, column]
        if action < 0:
            return best, listed
        upper, lower, count = look_ahead(pomdp, store, scratch, group, np.int64(action), 0.0 if tightens else -1.0)
        _forget(pomdp, scratch, count)
        matrix[ACTIONS + action, column], scratch.fresh[action] = min(top, upper), True
        if lower > floor:
            for seen in scratch.listed[:listed]:
                chosen[seen] = -1
            best, floor, listed = action, lower, count
            for place in range(count):
                scratch.listed[place] = seen = scratch.met[place]
                chosen[seen] = scratch.found[seen, 0]


@kernel
def complete_plan(pomdp: POMDP, store: Store, scratch: Scratch, group: int, action: int, listed: Any) -> Any:
    """Choose a column for each observation that only other beliefs lead to. Returns the new number of those listed."""
    first, size = open_group(pomdp, store, group)[1:]
    for core in pomdp.cores[first : first + size]:
        row = core * pomdp.rewards.shape[1] + action
        for cell in pomdp.cells[pomdp.indptr[row] : pomdp.indptr[row + 1]]:
            seen = pomdp.observations[cell]
            if scratch.chosen[seen] < 0:
                scratch.chosen[seen], scratch.listed[listed] = store.places[pomdp.groups[seen], RECENT], seen
                listed += 1
    return listed


@inline
def gather(pomdp: POMDP, store: Store, scratch: Scratch, seen: Any, column: Any) -> None:
    """Write a column's alpha vector to the cells of one observation."""
    matrix, first, last = (
        open_group(pomdp, store, pomdp.groups[seen])[0],
        pomdp.first_cells[seen],
        pomdp.first_cells[seen + 1],
    )
    for cell in range(first, last):
        scratch.following[np.uint64(cell)] = matrix[np.uint64(len(matrix) - last + cell), np.uint64(column)]


@kernel
def write_alpha(pomdp: POMDP, store: Store, scratch: Scratch, group: int, column: int, action: int) -> None:
    """Give a column the value of an action that the gathered values follow."""
    matrix, first, size = open_group(pomdp, store, group)
    for place in range(size):
        core = pomdp.cores[first + place]
        row, total = core * pomdp.rewards.shape[1] + action, pomdp.rewards[core, action]
        store.counters[WORK] += np.int64(pomdp.indptr[row + 1]) - np.int64(pomdp.indptr[row]) + 8
        for entry in range(pomdp.indptr[row], pomdp.indptr[row + 1]):
            total += pomdp.weights[entry] * scratch.following[pomdp.cells[entry]]
        matrix[len(matrix) - size + place, column] = total


@inline
def release(pomdp: POMDP, scratch: Scratch, observations: Array) -> None:
    for seen in observations:
        scratch.chosen[seen] = -1
        for cell in range(pomdp.first_cells[seen], pomdp.first_cells[seen + 1]):
            scratch.following[cell] = 0


@kernel
def _back_up(pomdp: POMDP, store: Store, scratch: Scratch, group: int, column: int) -> None:
    (matrix, first, size), counters = open_group(pomdp, store, group), store.counters
    load(pomdp, store, scratch, group, column)
    upper, lower = _bounds_at(pomdp, store, scratch, group)
    action, listed = best_plan(pomdp, store, scratch, group, column, lower + 1e-14 * abs(lower), True)
    if action >= 0:
        listed = complete_plan(pomdp, store, scratch, group, action, listed)
        for seen in scratch.listed[:listed]:
            gather(pomdp, store, scratch, seen, scratch.chosen[seen])
            store.links[counters[LINKS], 0] = seen
            store.links[counters[LINKS], 1] = open_group(pomdp, store, pomdp.groups[seen])[0][
                NODE, scratch.chosen[seen]
            ]
            counters[LINKS] += 1
        write_alpha(pomdp, store, scratch, group, column, action)
        release(pomdp, scratch, scratch.listed[:listed])
        store.nodes[counters[NODES], 0], store.nodes[counters[NODES], 1] = action, counters[LINKS]
        matrix[NODE, column], store.places[group, RECENT] = counters[NODES], column
        counters[NODES] += 1
    top, corner = -np.inf, 0.0
    for other in range(pomdp.rewards.shape[1]):
        top = max(top, matrix[ACTIONS + other, column])
    matrix[UPPER, column] = upper = min(upper, top, matrix[UPPER, column])
    for place in range(size):
        if scratch.belief[place] == 1 and upper < store.corners[first + place]:
            fall, stored = store.corners[first + place] - upper, matrix[ACTIONS + pomdp.rewards.shape[1] + place]
            store.corners[first + place] = upper
            for other in range(store.fixed, store.places[group, COUNT]):
                matrix[DROP, other] += fall * stored[other]
        corner += scratch.belief[place] * store.corners[first + place]
    matrix[DROP, column] = upper - corner


@kernel
def add_column(pomdp: POMDP, store: Store, scratch: Scratch, group: int, belief: Array, source: Any) -> int:
    """Store a belief, with the alpha vector of another column. Returns its column, or -1 if there is no room."""
    (old, first, size), place, actions = (
        open_group(pomdp, store, group),
        store.places[group],
        len(scratch.fresh),
    )
    column, weight = place[COUNT], 0.0
    if column == place[ROOM]:
        if store.counters[POOL] + 2 * old.size > len(store.pool) or 2 * column > scratch.columns.shape[1]:
            store.counters[SHORTAGE] = 2 * old.size
            return -1
        place[BASE], place[ROOM] = store.counters[POOL], 2 * column
        store.counters[POOL] += 2 * old.size
        grown = open_group(pomdp, store, group)[0]
        for row in range(len(old)):
            for kept in range(column):
                grown[row, kept] = old[row, kept]
    matrix = open_group(pomdp, store, group)[0]
    matrix[UPPER, column], matrix[DROP, column], matrix[NODE, column] = np.inf, 0, matrix[NODE, source]
    for action in range(actions):
        matrix[ACTIONS + action, column] = 0
    for cell in range(size):
        weight += belief[cell]
    for cell in range(size):
        matrix[ACTIONS + actions + cell, column] = share = belief[cell] / weight
        matrix[len(matrix) - size + cell, column] = matrix[len(matrix) - size + cell, source]
        for action in range(actions):
            matrix[ACTIONS + action, column] += share * store.informed[pomdp.cores[first + cell], action]
    place[COUNT] += 1
    return column  # type: ignore[no-any-return]


@kernel
def _descend(
    pomdp: POMDP, store: Store, scratch: Scratch, group: int, column: Any, slack: float, nearness: float
) -> Any:
    """Take the action with the best upper value, and draw an observation by how far its gap is past the slack.

    Returns the next group and column, or -1 for the column; and the slack there.
    """
    matrix, figures = open_group(pomdp, store, group)[0], scratch.figures
    load(pomdp, store, scratch, group, column)
    action, count = -1, 0
    while True:
        top = 0
        for other in range(len(scratch.fresh)):
            top = other if matrix[ACTIONS + other, column] > matrix[ACTIONS + top, column] else top
        if top == action:
            break
        _forget(pomdp, scratch, count)
        action = top
        upper, _, count = look_ahead(pomdp, store, scratch, group, np.int64(action), nearness)
        matrix[ACTIONS + action, column] = min(matrix[ACTIONS + action, column], upper)
    kept, total, drawn, column = 1e-300, 0.0, -1, -1
    for seen in scratch.met[:count]:
        kept += figures[seen, 0]
    for seen in scratch.met[:count]:
        excess = max(figures[seen, 1] - figures[seen, 2] - figures[seen, 0] * slack / kept, 0.0)
        total += excess
        drawn = seen if uniform(scratch.rng) * total < excess else drawn
    if drawn >= 0:
        group, column = pomdp.groups[drawn], scratch.found[drawn, 1]
        if column < 0:
            belief = scratch.following[pomdp.first_cells[drawn] :]
            column = add_column(pomdp, store, scratch, group, belief, scratch.found[drawn, 0])
    _forget(pomdp, scratch, count)
    return group, column, slack / kept


@kernel
def scatter(pomdp: POMDP, store: Store, scratch: Scratch, steps: int) -> None:
    """Store each group's uniform belief, and those that some steps by the upper values meet from there."""
    for start in range(len(store.places)):
        group, column = start, np.int64(store.fixed)
        if store.places[group, COUNT] == column:
            load(pomdp, store, scratch, group, 0)
            add_column(pomdp, store, scratch, group, scratch.belief, np.int64(1))
        for _ in range(steps):
            if column >= 0:
                group, column, _ = _descend(pomdp, store, scratch, group, column, 0.0, 0.05)


@kernel
def best_start(pomdp: POMDP, store: Store) -> int:
    """The node whose value is the start's lower bound."""
    matrix, best = open_group(pomdp, store, pomdp.groups[-1])[0], 0
    for column in range(store.places[pomdp.groups[-1], COUNT]):
        best = column if matrix[-1, column] > matrix[-1, best] else best
    return int(matrix[NODE, best])


@kernel
def run_trials(pomdp: POMDP, store: Store, scratch: Scratch, work: int, wanted: float, span: float) -> Any:
    """Heuristic search value iteration, until the work is counted, the gap is as wanted, or room runs out.

    `span` is the range of the values. Returns the start's lower and upper value.
    """
    root, counters, path = pomdp.groups[-1], store.counters, scratch.path
    while True:
        scratch.belief[0] = 1
        upper, lower = _bounds_at(pomdp, store, scratch, root)
        if upper - lower <= wanted or counters[WORK] >= work or counters[SHORTAGE]:
            return lower, upper
        group, column, slack, depth = root, store.fixed, (upper - lower) * (0.2 + 0.7 * uniform(scratch.rng)), 0
        while column >= 0 and depth < len(path):
            path[depth, 0], path[depth, 1], depth = group, column, depth + 1
            group, column, slack = _descend(pomdp, store, scratch, group, column, slack, 0.02 * slack / span)
        for step in range(depth - 1, -1, -1):
            if counters[NODES] == len(store.nodes) or counters[LINKS] + len(scratch.met) > len(store.links):
                counters[SHORTAGE] = max(counters[SHORTAGE], 1)
                break
            _back_up(pomdp, store, scratch, path[step, 0], path[step, 1])
