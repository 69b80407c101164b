"""A game that ends, as an extensive form in which histories that reach one state share one node."""

from typing import NamedTuple

import numpy as np

from fasp_envs.jit.decorators import kernel
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array

CHANCE = END = -1  # as a mover, and as a target


class Graph(NamedTuple):
    """N nodes and E edges. At a node either chance or one agent chooses an edge. The last node is the root."""

    movers: Array  # (N,) a seat, or CHANCE
    observations: Array  # (N,) the mover's
    indptr: Array  # (N + 1,) where each node's edges begin; an agent's are its legal actions, in order
    actions: Array  # (E,)
    targets: Array  # (E,) a node, or END
    probabilities: Array  # (E,) the weight of the edge's own reward
    carries: Array  # (E,) that of all later rewards, which includes any discount
    reward_ids: Array  # (E,) 0 pays nothing
    depths: Array  # (N,) the most edges that lead to a node
    order: Array  # (N,) the nodes, each before its targets

    @property
    def root(self) -> int:
        return len(self.movers) - 1

    def count_paths(self) -> tuple[Array, Array]:
        """(N,) floats each: the histories that reach a node, and the paths from it that end in a reward."""
        pasts, futures = np.zeros((2, len(self.movers)))
        _count_paths(self, pasts, futures)
        return pasts, futures


class Edges(NamedTuple):
    """Edges that have no node to leave from yet."""

    targets: Array
    probabilities: Array
    carries: Array
    reward_ids: Array

    @classmethod
    def to(cls, targets: Array) -> Edges:
        ones = np.ones(len(targets))
        return cls(targets.astype(np.int32), ones, ones, np.zeros(len(targets), np.int32))

    @classmethod
    def steps(cls, states: Array, probabilities: Array, discount: float, reward_ids: Array) -> Edges:
        """Transitions to states, whose nodes `GraphBuilder.finish` is told."""
        return cls((END - 1 - states).astype(np.int32), probabilities, discount * probabilities, reward_ids)

    @classmethod
    def joined(cls, *parts: Edges) -> Edges:
        return cls(*map(np.concatenate, zip(*parts)))

    def take(self, which: Array) -> Edges:
        return Edges(*(column[which] for column in self))

    def scaled(self, factors: Array) -> Edges:
        return self._replace(probabilities=self.probabilities * factors, carries=self.carries * factors)


class GraphBuilder:
    """Makes nodes from the leaves up. `owners` always says which of the new nodes each edge leaves from."""

    def __init__(self) -> None:
        self._parts: list[tuple[Array, ...]] = []
        self._nodes = self._edges = 0

    def decisions(self, seat: int, observations: Array, owners: Array, actions: Array, edges: Edges) -> Edges:
        """A node for each observation. Returns an edge to each."""
        count = len(observations)
        self._nodes, self._edges = self._nodes + count, self._edges + len(owners)
        limits.check("entries", self._edges, "the game's graph has at least {} edges")
        nodes = np.full(count, seat, np.int32), observations.astype(np.int32), np.bincount(owners, minlength=count)
        self._parts.append((*nodes, actions.astype(np.int32), *edges))
        return Edges.to(np.arange(self._nodes - count, self._nodes))

    def chances(self, count: int, owners: Array, edges: Edges) -> Edges:
        """An edge for each of `count` sets of outcomes: the only outcome itself, or one to a new node of chance."""
        if len(owners) == count and (owners == np.arange(count)).all():
            return edges
        order = np.argsort(owners, kind="stable")
        owners, edges = owners[order], edges.take(order)
        is_drawn = np.bincount(owners, minlength=count) != 1
        shared = is_drawn[owners]
        nodes = self._chance_nodes(int(is_drawn.sum()), (np.cumsum(is_drawn) - 1)[owners[shared]], edges.take(shared))
        places = np.argsort(np.concatenate([np.flatnonzero(is_drawn), owners[~shared]]))
        return Edges.joined(nodes, edges.take(~shared)).take(places)

    def _chance_nodes(self, count: int, owners: Array, edges: Edges) -> Edges:
        return self.decisions(CHANCE, np.zeros(count), owners, np.zeros(len(owners)), edges)

    def finish(self, initial: Array, live: Array, entrances: Edges) -> Graph:
        """From (states,) probabilities, the states in which play goes on, and the edge that enters each of those."""
        nodes = np.full(len(initial) + 1, END, np.int32)
        is_plain = (entrances.targets >= 0) & (entrances.carries == 1) & (entrances.reward_ids == 0)
        count = len(live) - int(is_plain.sum())
        nodes[live[is_plain]] = entrances.targets[is_plain]
        nodes[live[~is_plain]] = self._chance_nodes(count, np.arange(count), entrances.take(~is_plain)).targets
        starts = np.flatnonzero(initial)
        self._chance_nodes(1, 0 * starts, Edges.to(nodes[starts]).scaled(initial[starts]))
        columns = map(np.concatenate, zip(*self._parts))
        movers, observations, degrees, actions, targets, probabilities, carries, reward_ids = columns
        targets = np.where(targets < 0, nodes[(END - 1 - targets).clip(-1)], targets)
        indptr = np.append(0, np.cumsum(degrees)).astype(np.int32)
        depths, order = _sorted(indptr, targets)
        edges = Edges(targets, probabilities, carries, reward_ids.astype(np.int32))
        return Graph(movers, observations, indptr, actions, *edges, depths, order)


def longest_path(indptr: Array, targets: Array) -> int | None:
    """The most nodes on a path through compressed rows of targets, some of which are END; or None with a cycle."""
    depths = _sorted(indptr, targets)[0]
    return int(depths.max()) + 1 if depths.min() >= 0 else None


def _sorted(indptr: Array, targets: Array) -> tuple[Array, Array]:
    """The depths, which are -1 on and after a cycle, and the order."""
    depths, order = np.zeros((2, len(indptr) - 1), np.int32)
    waiting = np.bincount(targets + 1, minlength=len(indptr))[1:]
    _sort(np.array(indptr, np.int32), np.array(targets, np.int32), waiting, depths, order)
    return depths, order


@kernel
def _sort(indptr: Array, targets: Array, waiting: Array, depths: Array, order: Array) -> None:
    """Kahn's topological sort. `waiting` counts each node's incoming edges."""
    done = found = 0
    for node in range(len(order)):
        if not waiting[node]:
            order[found] = node
            found += 1
    while done < found:
        node = order[done]
        done += 1
        for target in targets[indptr[node] : indptr[node + 1]]:
            if target != END:
                depths[target] = max(depths[target], depths[node] + 1)
                waiting[target] -= 1
                if not waiting[target]:
                    order[found] = target
                    found += 1
    for node in range(len(order)):
        if waiting[node]:
            depths[node] = -1


@kernel
def _count_paths(graph: Graph, pasts: Array, futures: Array) -> None:
    pasts[-1] = 1
    for node in graph.order:
        for target in graph.targets[graph.indptr[node] : graph.indptr[node + 1]]:
            if target != END:
                pasts[target] += pasts[node]
    for node in graph.order[::-1]:
        for edge in range(graph.indptr[node], graph.indptr[node + 1]):
            futures[node] += graph.reward_ids[edge] != 0
            if graph.targets[edge] != END:
                futures[node] += futures[graph.targets[edge]]
