"""Finding an agent's automaton of information sets, by the subset construction over the game's graph.

An information set's *support* is the nodes of the graph that it may be at. Sets with one support have the same
futures, so each support is expanded once for each number of own decisions. Nodes whose futures are alike are then
merged. Both steps compare 128-bit sums of random keys, which differing sets share with a probability of 2⁻¹²⁸.
"""

from typing import Any, NamedTuple

import numpy as np

from fasp_envs.jit.decorators import inline, kernel
from fasp_envs.trees.graph import END, Graph
from fasp_envs.trees.information import Recall
from fasp_envs.util.csr import CSR, first_of_each
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array


class _Level(NamedTuple):
    """The nodes that have made equally many decisions."""

    observations: Array  # (nodes,)
    widths: Array  # (nodes,) their numbers of slots
    actions: Array  # (slots,)
    link_slots: Array  # (links,) in order
    children: Array  # (links,) nodes of the next level


class _Search(NamedTuple):
    seat: int
    keys: Array  # (graph's nodes, 2)
    seen: Array  # (graph's nodes + 1,) the last search that met each; the final cell counts searches
    queue: Array  # (graph's nodes,)
    links: Array  # (observations,) the last link that was made for each


def recall_of(graph: Graph, seat: int, whose: str) -> Recall:
    """The smallest automaton, level by level, whose unfolding is the seat's tree of information sets."""
    size = len(graph.movers)
    links = np.empty(graph.observations.max() + 1, np.int64)
    search = _Search(seat, _keys(size), np.zeros(size + 1, np.int64), np.empty(size, np.int32), links)
    # The start is a support that holds only the root, whose one slot takes all of the root's edges.
    members, bounds = np.array([graph.root], np.int32), np.arange(2)
    observations, widths, actions = np.zeros(1, np.int32), np.ones(1, np.int32), np.zeros(1, np.int32)
    levels, work = [], 0
    while len(observations):
        supports = np.repeat(np.arange(len(widths)), widths)
        ranks = np.arange(len(supports)) - (np.cumsum(widths) - widths)[supports]
        slots = np.column_stack([bounds[supports], bounds[supports + 1], ranks])
        link_slots, seen, counts, keys = _links(graph, search, members, slots)
        firsts, children = first_of_each(keys)
        levels.append(_Level(observations, widths, actions, link_slots, children))
        observations, bounds = seen[firsts], np.append(0, np.cumsum(counts[firsts]))
        work += int(bounds[-1])
        limits.check("entries", work, f"{whose}'s information sets hold at least {{}} states")
        found = np.empty(bounds[-1], np.int32)
        cursors = np.column_stack([link_slots[firsts], observations, bounds[:-1]])
        _list_supports(graph, search, members, slots, cursors, found)
        members, examples = found, found[bounds[:-1]]
        widths = graph.indptr[examples + 1] - graph.indptr[examples]
        actions = graph.actions[CSR(graph.indptr, graph.actions, graph.actions).expand(examples)[1]]
    return _minimised(levels)


def _keys(count: int) -> Array:
    return np.asarray(np.random.PCG64(0).random_raw((count, 2)))


def _links(graph: Graph, search: _Search, members: Array, slots: Array) -> tuple[Array, Array, Array, Array]:
    """For each observation that can follow each slot: the slot, the observation, and its support's size and key."""
    room = 4 * len(slots)
    while True:
        limits.check("entries", room, "the information sets need {} entries")
        links, keys = np.zeros((room, 3), np.int64), np.zeros((room, 2), np.uint64)
        if (count := _sum_supports(graph, search, members, slots, links, keys)) >= 0:
            order = np.lexsort((links[:count, 1], links[:count, 0]))
            return links[order, 0], links[order, 1], links[order, 2], keys[order]
        room *= 4


def _minimised(levels: list[_Level]) -> Recall:
    """From the last level up, keep one of each set of nodes with the same observation and the same links."""
    kept, numbers = [], np.zeros(0, np.int64)
    for observations, widths, actions, link_slots, children in reversed(levels):
        children, nodes = numbers[children], np.repeat(np.arange(len(widths)), widths)
        parts = np.concatenate([-1 - observations, children * (actions.max() + 1) + actions[link_slots]])
        distinct, which = np.unique(parts, return_inverse=True)
        keys = np.zeros((len(widths), 2), np.uint64)
        np.add.at(keys, np.concatenate([np.arange(len(widths)), nodes[link_slots]]), _keys(len(distinct))[which])
        firsts, numbers = first_of_each(keys)
        is_kept = firsts[numbers[nodes]] == nodes
        degrees = np.bincount(link_slots, minlength=len(nodes))[is_kept]
        kept.append((observations[firsts], widths[firsts], actions[is_kept], degrees, children[is_kept[link_slots]]))
    return _joined(*zip(*reversed(kept)))


def _joined(*levels: tuple[Array, ...]) -> Recall:
    observations, widths, actions, degrees, children = levels
    shifted = map(np.add, children, np.cumsum(list(map(len, widths))))
    first_slots, first_links = (np.append(0, np.cumsum(np.concatenate(counts))) for counts in (widths, degrees))
    return Recall(
        np.concatenate(observations), first_slots, np.concatenate(actions), first_links, np.hstack([*shifted])
    )


@inline
def _reach(graph: Graph, search: _Search, members: Array, slot: Array) -> int:
    """Queue each node that follows a slot, up to and with the seat's next decisions. Returns how many there are."""
    seen, queue = search.seen, search.queue
    seen[-1] += 1
    stamp, count, done = seen[-1], 0, slot[0] - slot[1]  # the members come first, below 0
    while done < count:
        node = members[slot[1] + done] if done < 0 else queue[done]
        first, last = graph.indptr[node], graph.indptr[node + 1]
        if graph.movers[node] == search.seat:
            first, last = (first + slot[2], first + slot[2] + 1) if done < 0 else (0, 0)
        for edge in range(first, last):
            target = graph.targets[edge]
            if target != END and seen[target] != stamp:
                seen[target], queue[count] = stamp, target
                count += 1
        done += 1
    return count


@kernel
def _sum_supports(graph: Graph, search: _Search, members: Array, slots: Array, links: Array, keys: Array) -> Any:
    """Returns the number of links, or -1 if there is no room for them."""
    count = 0
    for slot in range(len(slots)):
        first = count
        for node in search.queue[: _reach(graph, search, members, slots[slot])]:
            if graph.movers[node] == search.seat:
                observation = graph.observations[node]
                link = search.links[observation]
                if not (first <= link < count and links[link, 1] == observation):
                    if count == len(links):
                        return -1
                    link = search.links[observation] = count
                    links[link, 0], links[link, 1] = slot, observation
                    count += 1
                links[link, 2] += 1
                keys[link, 0] += search.keys[node, 0]
                keys[link, 1] += search.keys[node, 1]
    return count


@kernel
def _list_supports(graph: Graph, search: _Search, members: Array, slots: Array, cursors: Array, out: Array) -> None:
    """Each row of `cursors` is a slot, one observation after it, and where that support is to be written."""
    last = 0
    while last < len(cursors):
        first, slot = last, cursors[last, 0]
        while last < len(cursors) and cursors[last, 0] == slot:
            search.links[cursors[last, 1]] = last
            last += 1
        for node in search.queue[: _reach(graph, search, members, slots[slot])]:
            if graph.movers[node] == search.seat:
                link = search.links[graph.observations[node]]
                if first <= link < last and cursors[link, 1] == graph.observations[node]:
                    out[cursors[link, 2]] = node
                    cursors[link, 2] += 1
