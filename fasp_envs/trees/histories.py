"""Walking a graph's histories, while following each agent through its own tree."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.jit.decorators import kernel
from fasp_envs.trees.graph import CHANCE, END, Graph
from fasp_envs.trees.information import InformationTree, Recall, find_link
from fasp_envs.util.types import Array

UNCUT = -1


class Forest(NamedTuple):
    """Every agent's automaton in one set of arrays. Sequences keep their agent's own numbers."""

    recall: Recall
    bases: Array  # (links,)
    starts: Array  # (slots,)
    roots: Array  # (agents,) slots

    @classmethod
    def of(cls, trees: Sequence[InformationTree]) -> Forest:
        sizes = [(len(own.observations), len(own.actions), len(own.children)) for own in (t.recall for t in trees)]
        offsets, parts = np.cumsum([(0, 0, 0), *sizes], axis=0), []
        for ((seen, first_slots, actions, first_links, children), bases, starts), (node, slot, link) in zip(
            (tree.layout for tree in trees), offsets
        ):
            parts.append(
                (seen, first_slots[:-1] + slot, actions, first_links[:-1] + link, children + node, bases, starts[:-1])
            )
        seen, first_slots, actions, first_links, children, bases, starts = map(np.concatenate, zip(*parts))
        joined = seen, np.append(first_slots, offsets[-1, 1]), actions, np.append(first_links, offsets[-1, 2]), children
        return cls(Recall(*(part.astype(np.int32) for part in joined)), bases, starts, offsets[:-1, 1].copy())


class Entries(NamedTuple):
    """Histories, each as the last sequence of every agent."""

    sequences: Array  # (n, agents) uint32
    weights: Array  # (n,) the product of chance's probabilities and the discounts
    reward_ids: Array  # (n,), or empty where nothing is paid

    @classmethod
    def blank(cls, count: int, agents: int, is_paid: bool = True) -> Entries:
        return cls(np.empty((count, agents), np.uint32), np.empty(count), np.empty(count * is_paid, np.int32))


class Walker(NamedTuple):
    graph: Graph
    forest: Forest
    slots: Array  # (agents,) where each agent is
    instances: Array  # (agents,)
    path: Array  # (depth, 6) scratch
    weights: Array  # (depth,) scratch

    @classmethod
    def at_root(cls, graph: Graph, forest: Forest) -> Walker:
        depth = int(graph.depths.max()) + 2
        scratch = np.zeros((depth, 6), np.int64), np.zeros(depth)
        return cls(graph, forest, forest.roots.copy(), np.zeros_like(forest.roots), *scratch)


class Cut(NamedTuple):
    """Nodes at which a walk stops, and notes how it arrived."""

    blocks: Array  # (nodes,) a number for each such node, or UNCUT; empty if there are none
    cursors: Array  # (blocks,) where each one's next arrival is written
    arrivals: Entries

    @classmethod
    def nowhere(cls) -> Cut:
        return cls(np.zeros(0, np.int32), np.zeros(0, np.int64), Entries.blank(0, 2))


@kernel
def walk(walker: Walker, node: Any, cut: Cut, paid: Entries) -> int:
    """Write every path from a node that ends in a reward, always in the same order. Returns how many there are."""
    graph, (recall, bases, starts, _), slots, instances, path, weights = walker
    count, depth, weight = 0, -1, 1.0
    while True:
        if node != END and len(cut.blocks) and cut.blocks[node] != UNCUT:
            place = cut.cursors[cut.blocks[node]]
            cut.cursors[cut.blocks[node]], cut.arrivals.weights[place] = place + 1, weight
            for seat in range(len(slots)):
                cut.arrivals.sequences[place, seat] = starts[slots[seat]] + instances[seat]
        elif node != END:
            depth, mover, edge = depth + 1, graph.movers[node], graph.indptr[node]
            path[depth, 0], path[depth, 1], path[depth, 2], weights[depth] = mover, edge, graph.indptr[node + 1], weight
            if mover != CHANCE:
                link = find_link(recall, slots[mover], graph.observations[node])
                path[depth, 3], path[depth, 4] = slots[mover], instances[mover]
                path[depth, 5] = recall.first_slots[recall.children[link]] - edge
                instances[mover] += bases[link]
        while depth >= 0 and path[depth, 1] == path[depth, 2]:
            if path[depth, 0] != CHANCE:
                slots[path[depth, 0]], instances[path[depth, 0]] = path[depth, 3], path[depth, 4]
            depth -= 1
        if depth < 0:
            return count
        mover, edge = path[depth, 0], path[depth, 1]
        path[depth, 1] += 1
        if mover != CHANCE:
            slots[mover] = path[depth, 5] + edge
        if graph.reward_ids[edge]:
            paid.weights[count], paid.reward_ids[count] = (
                weights[depth] * graph.probabilities[edge],
                graph.reward_ids[edge],
            )
            for seat in range(len(slots)):
                paid.sequences[count, seat] = starts[slots[seat]] + instances[seat]
            count += 1
        node, weight = np.int64(graph.targets[edge]), weights[depth] * graph.carries[edge]
