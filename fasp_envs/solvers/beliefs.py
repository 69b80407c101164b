"""A POMDP's optimum, between certified bounds. The lower one is the exact value of the controller that is returned."""

import contextlib
import math
from itertools import islice
from typing import Any, NamedTuple, cast

import numpy as np

from fasp_envs.jit.streams import streams
from fasp_envs.solvers import belief_loops, belief_store
from fasp_envs.solvers.automata import PolicyGraph
from fasp_envs.solvers.belief_loops import Loops
from fasp_envs.solvers.belief_store import COUNT, LINKS, NODES, POOL, RECENT, ROOM, SHORTAGE, WORK, Scratch, Store
from fasp_envs.solvers.criterion import TOLERANCE
from fasp_envs.solvers.effort import Effort
from fasp_envs.solvers.pomdp import POMDP, informed_sweep
from fasp_envs.util.csr import CSR
from fasp_envs.util.errors import ConvergenceError, TooLargeError
from fasp_envs.util.limits import limits
from fasp_envs.util.progress import Report
from fasp_envs.util.types import Array

DEFAULT_WORK = 5 * 10**9  # a unit takes about a nanosecond
# By default, the further apart the bounds still are beside their size, the more work the search may do.
WORK_BY_GAP = ((0.014, 1.6 * DEFAULT_WORK), (0.003, DEFAULT_WORK), (0.0, 0.08 * DEFAULT_WORK))
MANY_GROUPS, SCATTERINGS, SCATTERED_STEPS, ROUNDS, ROUGH_SWEEPS = 100, 2, 4, 4, 4
MOST_SWEEPS = 5000  # of the fast informed bound, which holds after any number of them
SLICE = 3 * 10**7  # between two looks at the clock


class BeliefBounds(NamedTuple):
    lower: float
    upper: float  # equal to it if it is exact
    graph: PolicyGraph


class BeliefSearch:
    """From (C, A) values that are at least the optimal ones, and the (C,) values of random play."""

    def __init__(self, pomdp: POMDP, informed: Array, random: Array, unit: float) -> None:
        self.pomdp, self._informed, actions = pomdp, informed.copy(), informed.shape[1]
        self._span = float(max(informed.max(), 0) - min(random.min(), 0)) or 1.0
        self._floor = min(unit, max(abs(informed[-1]).max(), abs(random[-1])))
        sums = np.bincount(np.arange(informed.size).repeat(np.diff(pomdp.indptr)), pomdp.weights, informed.size)
        self._decay = float(sums[:-actions].max(initial=0))  # the most weight that a step keeps
        sizes = np.diff(pomdp.first_cells)[pomdp.leaders]
        self._cells = CSR(pomdp.first_cells, pomdp.cores, pomdp.cores).expand(pomdp.leaders)
        self._reactive_work = int(np.diff(pomdp.indptr[::actions])[pomdp.cores[self._cells[1]]].sum())
        tries_blind = self._reactive_work < 10**6 and actions * len(sizes) < 10**4
        fixed = 2 + actions * tries_blind  # random play, the greedy policy, and each constant action
        cells = (belief_store.ACTIONS + actions + 2 * sizes) * (fixed + 2)
        limits.check("entries", int(cells.sum()), "the beliefs need {} entries")
        places = np.column_stack([np.cumsum(cells) - cells, np.full((len(sizes), 3), (fixed + 2, 0, 0))])
        counters, blank = np.array([cells.sum(), 1, 0, 0, 0]), np.zeros((1, 2), np.int64)
        corners = informed.max(1)[pomdp.cores]
        self.store = Store(np.zeros(cells.sum()), places, self._informed, corners, blank, blank.copy(), counters, fixed)
        count = len(pomdp.groups)
        self.scratch = Scratch(
            belief=np.zeros(sizes.max()),
            following=np.zeros(len(pomdp.cores)),
            met=np.zeros(count, np.int64),
            figures=np.zeros((count, 3)),
            found=np.zeros((count, 2), np.int64),
            chosen=np.full(count, -1),
            listed=np.zeros(count, np.int64),
            columns=np.zeros((2, 2 * fixed + 4)),
            fresh=np.zeros(actions, bool),
            path=np.zeros((belief_store.DEEPEST, 2), np.int64),
            rng=streams(0, 1)[0],
        )
        belief_loops.fill_fixed(pomdp, self.store, random)
        self._looped = -math.inf, 0  # the best value of a controller with loops, and its first node
        self.lower, self.upper = float(random[-1]), float(informed[-1].max())

    @property
    def _tolerance(self) -> float:
        return TOLERANCE * max(min(abs(self.lower), abs(self.upper)), self._floor)

    def run(self, effort: Effort, report: Report) -> BeliefBounds:
        """Ctrl-C, the deadline or a full memory ends it early."""
        with contextlib.suppress(KeyboardInterrupt, TooLargeError):
            self._begin(effort)
            self._search(effort, report)
        self._trials(0, 0.0)
        if self.upper < self.lower - 10 * self._tolerance:
            raise ConvergenceError("rounding has made the bounds on the optimum cross; try a smaller discount")
        is_exact, (lower, node) = self.upper - self.lower <= self._tolerance, self._looped
        # One with loops is far smaller, so it is worth a little.
        gap = self.upper - self.lower
        allowed = self._tolerance - gap if is_exact else 0.02 * gap
        if lower < self.lower - allowed or self.upper - lower > (effort.gap or math.inf):
            lower, node = self.lower, belief_store.best_start(self.pomdp, self.store)
        return BeliefBounds(lower, lower if is_exact else self.upper, self._graph(node))

    def _begin(self, effort: Effort) -> None:
        """Tighten the upper values, and start below from reactive policies."""
        pomdp, informed, (actions,) = self.pomdp, self._informed, self.scratch.fresh.shape
        affordable = int(effort.scale * DEFAULT_WORK) // (2 + 2 * len(pomdp.cells) * (actions + 3))
        for _ in range(max(1, min(MOST_SWEEPS, affordable))):
            change = informed_sweep(pomdp, informed, informed, np.empty(actions))
            if change <= (1e-5 if len(pomdp.cells) > 10**5 else 1e-13) * self._span or not effort.left():
                break
        self.store.corners[:] = informed.max(1)[pomdp.cores]
        owners, cells = self._cells
        greedy = np.add.reduceat(informed[pomdp.cores[cells]], np.flatnonzero(np.diff(owners, prepend=-1))).argmax(1)
        for column in range(1, self.store.fixed if effort.left() else 0):
            loops = Loops.blank(len(greedy), min(self._reactive_work, len(greedy) * len(pomdp.groups)))
            chosen = greedy if column == 1 else np.full(len(greedy), column - 2)
            belief_loops.reactive_loops(pomdp, self.store, self.scratch, column, chosen, loops)
            self._settle(loops.first(len(greedy)), effort.scale * DEFAULT_WORK / 3, effort)
        self.store.places[:, RECENT] = 1
        self.store.counters[WORK] = 0

    def _search(self, effort: Effort, report: Report) -> None:
        counters, root, groups = self.store.counters, self.pomdp.groups[-1], len(self.pomdp.leaders)
        belief_store.add_column(self.pomdp, self.store, self.scratch, root, np.ones(1), 0)
        self._trials(0, 0.0)
        first_gap, next_loops, improvements = self.upper - self.lower, 10**5, 0
        if groups > MANY_GROUPS and first_gap > self._tolerance:  # trials would take long to visit them all
            self._iterate_policies(effort)
            next_loops = 2 * counters[WORK]
        while (gap := self.upper - self.lower) > self._tolerance:
            size = max(abs(self.lower), abs(self.upper), self._floor)
            budget = next(work for share, work in WORK_BY_GAP if gap > share * size)
            done = effort.progress(counters[WORK], budget, first_gap, gap)
            if done >= 1:
                break
            report(done, 1, f"{self.lower:.6g} to {self.upper:.6g}")
            if improvements or counters[WORK] >= next_loops:
                improvements, next_loops = self._close_loops(effort, counters[WORK]), 2 * counters[WORK]
            else:
                self._grow(1, len(self.pomdp.groups))
                self._trials(min(counters[WORK] + SLICE, next_loops), max(self._tolerance, effort.gap or 0))
        if self._looped[0] < self.lower - max(self._tolerance, 0.02 * gap):
            self._close_loops(effort, counters[WORK] / 3)

    def _trials(self, work: int, wanted: float) -> None:
        """With no work, it only reads the bounds."""
        found = belief_store.run_trials(self.pomdp, self.store, self.scratch, int(work), wanted, self._span)
        self.lower, self.upper = found

    def _grow(self, nodes: int, links: int, cells: int = 0) -> None:
        """Make room for so many more of each, and for whatever matrix could not grow."""
        store, counters = self.store, self.store.counters
        used = counters[[POOL, NODES, LINKS]]
        for name, size in zip(("pool", "nodes", "links"), used + np.array([cells + counters[SHORTAGE], nodes, links])):
            if size > len(old := getattr(store, name)):
                limits.check("entries", 2 * int(size) * old[0].size, "the beliefs need {} entries")
                (new := np.zeros((2 * size + 1024, *old.shape[1:]), old.dtype))[: len(old)] = old
                store = store._replace(**{name: cast(Any, new)})
        self.store, counters[SHORTAGE] = store, 0
        self.scratch = self.scratch._replace(columns=np.zeros((2, 4 * store.places[:, ROOM].max())))

    def _iterate_policies(self, effort: Effort) -> None:
        """Scatter some beliefs, and improve a plan for each by modified policy iteration on rough values."""
        counters, budget = self.store.counters, effort.scale * DEFAULT_WORK
        for _ in range(SCATTERINGS):
            if counters[WORK] < budget / 10 and effort.left():
                self._grow(0, 0, counters[POOL])
                belief_store.scatter(self.pomdp, self.store, self.scratch, SCATTERED_STEPS)
        rough, groups = self._copy(), np.arange(len(self.pomdp.leaders))
        counts = rough.places[:, COUNT] - rough.fixed
        rough.places[:, RECENT] = np.where(counts, rough.fixed, 1)  # the uniform belief's plan suits most others
        columns = np.column_stack([groups.repeat(counts), np.concatenate(list(map(np.arange, counts))) + rough.fixed])
        for _ in range(ROUNDS):
            if counters[WORK] > budget / 2 or not effort.left() or not (loops := self._plans(rough, columns, budget)):
                break
            list(islice(belief_loops.sweep_loops(self.pomdp, rough, self.scratch, loops, False), ROUGH_SWEEPS))
        self._close_loops(effort, budget / 3, rough)

    def _copy(self) -> Store:
        return self.store._replace(pool=self.store.pool[: self.store.counters[POOL]].copy())

    def _plans(self, store: Store, columns: Array, budget: float) -> Loops | None:
        """The best ones for (n, 2) groups and columns, and for all that those lead to; or None if they are too many."""
        counts = store.places[:, COUNT]
        loops = Loops.blank(counts.sum(), min(counts.sum() * len(self.pomdp.groups), int(budget / 1000)))
        loops.plans[: len(columns), :2], flags = columns, (np.cumsum(counts) - counts, np.zeros(counts.sum(), bool))
        count = belief_loops.greedy_loops(self.pomdp, store, self.scratch, *flags, len(columns), loops)
        return loops.first(count) if count > 0 else None

    def _close_loops(self, effort: Effort, budget: float, rough: Store | None = None) -> bool:
        """Try a controller that goes from column to column. Returns whether it took a third off the gap."""
        gap, budget, node = self.upper - self.lower, max(budget, 10**7), int(self.store.counters[NODES])
        start = np.array([[self.pomdp.groups[-1], self.store.fixed]])
        loops = self._plans(rough or self.store, start, budget) if effort.left() else None
        if loops and (value := self._settle(loops, budget, effort, rough)) is not None:
            self._looped = (value, node) if value > self._looped[0] + self._tolerance / 10 else self._looped
            self._trials(0, 0.0)
        return self.upper - self.lower < gap * 2 / 3

    def _settle(self, loops: Loops, budget: float, effort: Effort, rough: Store | None = None) -> float | None:
        """Find the plans' values and adopt them. Returns the first one's, or None if they do not settle in time."""
        self._grow(len(loops.plans), len(loops.links))
        store, counters, fades = self.store, self.store.counters, self._decay < 1 - 1e-6
        ends = _ends(self.pomdp, loops)
        if not (fades or ends):
            return None  # a loop that pays nothing would keep whatever value it started from
        settled, began = rough or self._copy(), counters[WORK]
        tolerance = 0.0 if ends else 1e-2 * self._tolerance * (1 - self._decay)
        for change in belief_loops.sweep_loops(self.pomdp, settled, self.scratch, loops, not ends):
            if change <= tolerance:
                return float(belief_loops.adopt_loops(self.pomdp, store, settled, loops))
            if counters[WORK] - began > budget or not effort.left():
                break
        return None

    def _graph(self, root: int) -> PolicyGraph:
        """The nodes that this one leads to. Links to node 0 are left out."""
        nodes, links = self.store.nodes[: self.store.counters[NODES]], self.store.links
        table, numbers = CSR(np.append(0, nodes[:, 1]), links[:, 1], links[:, 1]), np.full(len(nodes), -1)
        layers, count = [np.array([root])], 0
        while len(layers[-1]):
            numbers[layers[-1]], count = np.arange(count, count + len(layers[-1])), count + len(layers[-1])
            targets = np.unique(table.indices[table.expand(layers[-1])[1]])
            layers.append(targets[(numbers[targets] < 0) & (targets > 0)])
        owners, entries = table.expand(np.concatenate(layers))
        owners, (seen, targets) = owners[links[entries, 1] > 0], links[entries[links[entries, 1] > 0]].T
        return PolicyGraph(np.searchsorted(owners, np.arange(count + 1)), seen, nodes[targets, 0], numbers[targets])


def _ends(pomdp: POMDP, loops: Loops) -> bool:
    """Whether no plan can lead back to itself."""
    from scipy import sparse
    from scipy.sparse import csgraph

    width = max(loops.plans[:, 1].max(), loops.links[:, 1].max(initial=0)) + 1
    sources = (loops.plans[:, 0] * width + loops.plans[:, 1]).repeat(np.diff(loops.plans[:, 3], prepend=0))
    targets = pomdp.groups[loops.links[:, 0]] * width + loops.links[:, 1]
    known, ends = np.unique([sources, targets], return_inverse=True)
    if (sources == targets).any() or not len(known):
        return not len(known)
    edges = sparse.csr_array((np.ones(len(sources)), tuple(ends.reshape(2, -1))), (len(known),) * 2)
    return bool(csgraph.connected_components(edges, connection="strong")[0] == len(known))
