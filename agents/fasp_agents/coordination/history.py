"""Past plays, and the search for those nearest to a state: a k-d tree for each row of a batch."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.toolkit.basics import Array
from fasp_envs.toolkit.kernels import inline, kernel

LEAF = -1
AXIS, LOW, HIGH = range(3)  # of a node; in a leaf, LOW is its block and HIGH how many plays that holds
JOINT, TIME, VISITS, ROW = range(4)  # of a play
NODES, BLOCKS = range(2)


class Forest(NamedTuple):
    nodes: Array  # row i's root is node i
    cuts: Array
    points: Array  # (blocks * leaf_size, dimensions)
    plays: Array  # (blocks * leaf_size, 4)
    owners: Array  # each block's leaf
    used: Array
    stack: Array  # scratch
    bounds: Array  # scratch
    leaf_size: int


@inline
def _spread(gap: float, power: float) -> float:
    return gap * gap if power == 2 else abs(gap) if power == 1 or power == np.inf else abs(gap) ** power


@inline
def _search(forest: Forest, row: int, point: Array, power: float, reach: float, slots: Array, distances: Array) -> int:
    """Fill `slots` with the nearest plays, the most recent first on a tie. Returns how many were found."""
    nodes, found, depth = forest.nodes, 0, 1
    forest.stack[0], forest.bounds[0] = row, 0.0
    while depth:
        depth -= 1
        node, bound = forest.stack[depth], forest.bounds[depth]
        if bound > reach:
            continue
        while nodes[node, AXIS] != LEAF:
            gap = point[nodes[node, AXIS]] - forest.cuts[node]
            forest.stack[depth], forest.bounds[depth] = (
                nodes[node, LOW if gap > 0 else HIGH],
                max(bound, _spread(gap, power)),
            )
            node, depth = nodes[node, HIGH if gap > 0 else LOW], depth + 1
        first = nodes[node, LOW] * forest.leaf_size
        for slot in range(first, first + nodes[node, HIGH]):
            distance = 0.0
            for axis in range(len(point)):
                part = _spread(point[axis] - forest.points[np.uint64(slot), axis], power)
                distance = max(distance, part) if power == np.inf else distance + part
            if distance > reach:
                continue
            place, time = found, forest.plays[slot, TIME]
            while place and (
                distance < distances[place - 1]
                or (distance == distances[place - 1] and time > forest.plays[slots[place - 1], TIME])
            ):
                if place < len(slots):
                    slots[place], distances[place] = slots[place - 1], distances[place - 1]
                place -= 1
            if place < len(slots):
                slots[place], distances[place] = slot, distance
                found = min(found + 1, len(slots))
                reach = distances[found - 1] if found == len(slots) else reach
    return found


@kernel
def _nearest(
    forest: Forest,
    rows: Array,
    points: Array,
    power: float,
    reach: float,
    slots: Array,
    distances: Array,
    found: Array,
) -> None:
    for query in range(len(rows)):
        found[query] = _search(forest, rows[query], points[query], power, reach, slots[query], distances[query])


@inline
def _move(forest: Forest, source: int, target: int) -> None:
    for axis in range(forest.points.shape[1]):
        forest.points[target, axis] = forest.points[source, axis]
    for part in range(4):
        forest.plays[target, part] = forest.plays[source, part]


@inline
def _remove(forest: Forest, slot: int) -> None:
    leaf = forest.owners[slot // forest.leaf_size]
    forest.nodes[leaf, HIGH] -= 1
    _move(forest, forest.nodes[leaf, LOW] * forest.leaf_size + forest.nodes[leaf, HIGH], slot)


@inline
def _split(forest: Forest, leaf: int) -> None:
    """Cut a full leaf across its widest axis. It never holds only equal points, so both halves get some."""
    nodes, first, size = forest.nodes, forest.nodes[leaf, LOW] * forest.leaf_size, forest.leaf_size
    widest, best, cut = -1.0, 0, 0.0
    for axis in range(forest.points.shape[1]):
        low, high, mean = np.inf, -np.inf, 0.0
        for slot in range(first, first + size):
            value = forest.points[slot, axis]
            low, high, mean = min(low, value), max(high, value), mean + value / size
        if high - low > widest:
            widest, best, cut = high - low, axis, mean if low <= mean < high else low
    left, right, block = forest.used[NODES], forest.used[NODES] + 1, forest.used[BLOCKS]
    forest.used[NODES], forest.used[BLOCKS] = right + 1, block + 1
    kept = moved = 0
    for slot in range(first, first + size):
        if forest.points[slot, best] > cut:
            _move(forest, slot, block * size + moved)
            moved += 1
        else:
            _move(forest, slot, first + kept)
            kept += 1
    nodes[left, AXIS], nodes[left, LOW], nodes[left, HIGH] = LEAF, nodes[leaf, LOW], kept
    nodes[right, AXIS], nodes[right, LOW], nodes[right, HIGH] = LEAF, block, moved
    forest.owners[nodes[leaf, LOW]], forest.owners[block] = left, right
    nodes[leaf, AXIS], nodes[leaf, LOW], nodes[leaf, HIGH], forest.cuts[leaf] = best, left, right, cut


@inline
def _insert(forest: Forest, point: Array, play: Any) -> None:
    nodes, node = forest.nodes, play[ROW]
    while nodes[node, AXIS] != LEAF:
        node = nodes[node, HIGH if point[nodes[node, AXIS]] > forest.cuts[node] else LOW]
    slot = nodes[node, LOW] * forest.leaf_size + nodes[node, HIGH]
    for axis in range(len(point)):
        forest.points[slot, axis] = point[axis]
    for part in range(4):
        forest.plays[slot, part] = play[part]
    nodes[node, HIGH] += 1
    if nodes[node, HIGH] == forest.leaf_size:
        _split(forest, node)


@kernel
def _plant(forest: Forest, points: Array, plays: Array) -> bool:
    for index in range(len(points)):
        if forest.used[BLOCKS] == len(forest.owners):
            return False
        _insert(forest, points[index], plays[index])
    return True


@kernel
def _record(
    forest: Forest,
    sizes: Array,
    capacity: int,
    rows: Array,
    points: Array,
    joints: Array,
    time: int,
    near: tuple[Array, Array, Array],
) -> None:
    slots, distances, found = near
    for query in range(len(rows)):
        row, count = rows[query], found[query]
        visits = forest.plays[slots[query, 0], VISITS] + 1 if count else 1
        # A play with m later ones at the very same point can never be among the nearest again.
        if (count == slots.shape[1] and distances[query, count - 1] == 0) or sizes[row] >= capacity:
            oldest = slots[query, 0]
            for slot in slots[query, :count]:
                oldest = slot if forest.plays[slot, TIME] < forest.plays[oldest, TIME] else oldest
            _remove(forest, oldest)
        else:
            sizes[row] += 1
        _insert(forest, points[query], (joints[query], time, visits, row))


class History:
    """Finds the `memory` nearest plays. If `exact`, only plays at the very same point count.

    At `capacity`, a new play replaces the oldest of its neighbours, so places that are seldom visited keep theirs.
    """

    def __init__(
        self,
        memory: int,
        norm: float | Callable[[Array], Array] = 2,
        exact: bool = False,
        capacity: int | None = None,
    ) -> None:
        self.memory, self.norm, self.capacity = memory, norm, capacity or 2**62
        self.reach, self.time = 0.0 if exact else np.inf, 0
        self.rebuild(np.empty((0, 0)), np.empty((0, 4), np.int64), 1)

    def __len__(self) -> int:
        return int(self.sizes.sum())

    def slots(self) -> Array:
        forest, blocks = self.forest, self.forest.used[BLOCKS]
        return np.flatnonzero(np.arange(forest.leaf_size) < forest.nodes[forest.owners[:blocks], HIGH, None])

    def contents(self) -> tuple[Array, Array]:
        slots = self.slots()
        return self.forest.points[slots], self.forest.plays[slots]

    def rebuild(self, points: Array, plays: Array, rows: int) -> None:
        """Plant the plays in a shuffled order, which balances the trees, with room to grow."""
        size, order = self.memory + max(self.memory // 2, 8), np.random.default_rng(0).permutation(len(plays))
        blocks = 2 * rows + 2 + 4 * len(plays) // size
        self.sizes = np.bincount(plays[:, ROW], minlength=rows)
        while True:
            nodes, owners = np.zeros((2 * blocks, 3), np.int64), np.arange(blocks)
            nodes[:rows, AXIS], nodes[:rows, LOW] = LEAF, np.arange(rows)
            stores = np.zeros((blocks * size, points.shape[1])), np.zeros((blocks * size, 4), np.int64)
            scratch = np.zeros(blocks + 1, np.int64), np.zeros(blocks + 1)
            self.forest = Forest(nodes, np.zeros(2 * blocks), *stores, owners, np.array([rows, rows]), *scratch, size)
            if (
                _plant(self.forest, points[order], plays[order])
                and self.forest.used[BLOCKS] + rows + len(plays) // size <= blocks
            ):
                return
            blocks = blocks * 3 // 2

    def widen(self, rows: int) -> None:
        """New rows begin as copies of the first."""
        points, plays = self.contents()
        first, added = np.flatnonzero(plays[:, ROW] == 0), np.arange(len(self.sizes), rows)
        copies = np.tile(plays[first], (len(added), 1))
        copies[:, ROW] = added.repeat(len(first))
        self.rebuild(np.vstack([points, np.tile(points[first], (len(added), 1))]), np.vstack([plays, copies]), rows)

    def nearest(self, rows: Array, points: Array) -> tuple[Array, Array, Array]:
        """For each query: slots into `forest.plays`, numbers that rise with their distances, and how many."""
        if points.shape[1] != self.forest.points.shape[1]:
            if len(self):
                raise ValueError(
                    f"observations had {self.forest.points.shape[1]} numbers, and now have {points.shape[1]}"
                )
            self.rebuild(points[:0], self.forest.plays[:0], len(self.sizes))
        shape = (len(rows), self.memory)
        near = slots, distances, found = (
            np.empty(shape, np.int64),
            np.empty(shape),
            np.empty(len(rows), np.int64),
        )
        if not callable(self.norm):
            _nearest(self.forest, rows, points, float(self.norm), self.reach, *near)
            return near
        stored = self.slots()  # no tree can prune for an unknown norm
        for query, (row, point) in enumerate(zip(rows, points)):
            own = stored[self.forest.plays[stored, ROW] == row]
            lengths = np.asarray(self.norm(self.forest.points[own] - point), float) if len(own) else np.zeros(0)
            best = np.lexsort((-self.forest.plays[own, TIME], lengths))[: self.memory]
            found[query], slots[query, : len(best)], distances[query, : len(best)] = (
                len(best),
                own[best],
                lengths[best],
            )
        return near

    def add(self, rows: Array, points: Array, joints: Array) -> None:
        """At most one play for each row."""
        if self.forest.used[BLOCKS] + len(rows) > len(self.forest.owners):
            self.rebuild(*self.contents(), len(self.sizes))
        self.time += 1
        near = self.nearest(rows, points)
        _record(self.forest, self.sizes, self.capacity, rows, points, joints, self.time, near)
