"""One agent's information sets, which are the histories of its own observations and actions.

They are never listed. Those with the same observation and the same possible futures form a *node*, so the tree is
the unfolding of a small automaton. A *slot* is a node with one of its legal actions, and a *link* leads from a slot to
the node of one next observation. The information sets of a node are its *instances*. A link takes instance j to
instance `base + j`, so whatever follows a run of neighbours is again a run of neighbours.

Policy files hold sequences in this order, so it is part of their format.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fasp_envs.jit.decorators import inline, kernel
from fasp_envs.solvers.treeplex import Treeplex
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array

LOST = -1  # the link for an observation that cannot come next


class Recall(NamedTuple):
    """The automaton. Node 0 is the start, with one slot. A link leads to a later node than its own."""

    observations: Array  # (nodes,)
    first_slots: Array  # (nodes + 1,)
    actions: Array  # (slots,)
    first_links: Array  # (slots + 1,); a slot's links are in the order of their observations
    children: Array  # (links,) nodes


class Layout(NamedTuple):
    """An automaton, and where its instances lie."""

    recall: Recall
    bases: Array  # (links,)
    starts: Array  # (slots + 1,) the sequence of each slot's first instance


@dataclass(frozen=True, eq=False)
class InformationTree:
    layout: Layout
    instances: Array  # (nodes,)

    @classmethod
    def unfolding(cls, recall: Recall, whose: str) -> InformationTree:
        recall = Recall(*(np.array(part, np.int32) for part in recall))
        instances, bases = np.zeros(len(recall.observations)), np.zeros(len(recall.children))
        _count_instances(recall, instances, bases)
        sizes = instances.clip(max=1e200).repeat(np.diff(recall.first_slots))
        limits.check("tree_nodes", int(sizes.sum()), f"{whose} has {{}} pairs of an information set and an action")
        starts = np.append(0, np.cumsum(sizes)).astype(np.int32)
        return cls(Layout(recall, bases.astype(np.int32), starts), instances.astype(np.int32))

    @property
    def recall(self) -> Recall:
        return self.layout.recall

    @property
    def count(self) -> int:
        """The number of information sets."""
        return int(self.instances[1:].sum())

    @property
    def size(self) -> int:
        """The number of sequences."""
        return int(self.layout.starts[-1])

    @cached_property
    def slot_nodes(self) -> Array:
        return np.repeat(np.arange(len(self.instances)), np.diff(self.recall.first_slots))

    @cached_property
    def treeplex(self) -> Treeplex:
        (_, first_slots, _, first_links, children), bases, starts = self.layout
        slots = np.repeat(np.arange(len(starts) - 1), np.diff(first_links))
        firsts, widths = starts[first_slots[children]] + bases, np.diff(first_slots)[children]
        runs = starts[slots], firsts, self.instances[children], widths, np.diff(starts)[slots]
        return Treeplex(np.column_stack(runs).astype(np.uint32), self.size)

    @cached_property
    def observed(self) -> tuple[Array, Array]:
        """The observations on which the agent ever acts, and which of them each node but the start has."""
        return np.unique(self.recall.observations[1:], return_inverse=True)

    def by_sequence(self, by_slot: Array) -> Array:
        return by_slot if self.size == len(by_slot) else by_slot.repeat(np.diff(self.layout.starts))

    def _located(self, sequences: Array) -> tuple[Array, Array]:
        """Each one's slot and instance."""
        slots = np.searchsorted(self.layout.starts, sequences, "right") - 1
        return slots, sequences - self.layout.starts[slots]

    @cached_property
    def _link_slots(self) -> Array:
        return np.repeat(np.arange(len(self.recall.actions)), np.diff(self.recall.first_links))

    def information_set(self, first: int) -> tuple[int, list[int], Array]:
        """From its first sequence: its observation, its legal actions, and their sequences."""
        recall, (slot, instance) = self.recall, self._located(np.asarray(first))
        slots = slice(slot, recall.first_slots[(node := self.slot_nodes[slot]) + 1])
        return int(recall.observations[node]), recall.actions[slots].tolist(), self.layout.starts[slots] + instance

    def following(self, sequences: Array, observations: Array, actions: Array) -> tuple[Array, Array]:
        """The sequence after each next observation and action, or 0 if that is masked; and its set's first."""
        (recall, bases, starts), (slots, instances) = self.layout, self._located(sequences)
        links = np.searchsorted(
            self._link_slots << 32 | recall.observations[recall.children], slots << 32 | observations
        )
        nodes, instances = recall.children[links].astype(np.int64), bases[links] + instances
        keys = np.append(self.slot_nodes << 32 | recall.actions, np.iinfo(np.int64).max)
        taken = np.searchsorted(keys, wanted := nodes << 32 | actions)
        return (starts[taken] + instances) * (keys[taken] == wanted), starts[recall.first_slots[nodes]] + instances

    def ancestors(self, sequences: Array) -> Array:
        """The empty sequence, and all others that lead to some of these."""
        (recall, bases, starts), found = self.layout, [np.zeros(1, np.int64)]
        order = np.argsort(keys := recall.children.astype(np.int64) << 32 | bases)
        while len(sequences := sequences[sequences > 0]):
            slots, instances = self._located(sequences)
            links = order[np.searchsorted(keys[order], self.slot_nodes[slots] << 32 | instances, "right") - 1]
            found.append(sequences := starts[self._link_slots[links]] + instances - bases[links])
        return np.unique(np.concatenate(found))

    def equals(self, other: InformationTree) -> bool:
        return self is other or all(map(np.array_equal, self.recall, other.recall))


def checked_recall(*parts: Array) -> Recall:
    """From a file's arrays. Kernels index with them, so a ValueError is raised unless they form an automaton."""
    if not all(part.ndim == 1 and part.dtype == np.int32 and part.min(initial=0) >= 0 for part in parts):
        raise ValueError("its tree's arrays must be lists of whole numbers")
    observations, first_slots, actions, first_links, children = recall = Recall(*parts)
    widths, degrees = np.diff(first_slots), np.diff(first_links)
    ends = len(widths), len(degrees), *first_slots[[0, 1, -1]], *first_links[[0, -1]]
    fits = ends == (len(observations), len(actions), 0, 1, len(actions), 0, len(children))
    if fits and widths.min() > 0 and degrees.min() >= 0 and children.max(initial=0) < len(observations):
        nodes, slots = np.arange(len(widths)).repeat(widths), np.arange(len(degrees)).repeat(degrees)
        orders = (nodes, actions), (slots, observations[children])
        is_sorted = all(((np.diff(owners) > 0) | (np.diff(own) > 0)).all() for owners, own in orders)
        if is_sorted and (children > nodes[slots]).all():
            return recall
    raise ValueError("its tree's arrays do not fit together")


@inline
def find_link(recall: Recall, slot: int, observation: int) -> int:
    low, high = np.int64(recall.first_links[slot]), np.int64(recall.first_links[slot + 1])
    while low < high:
        middle = (low + high) >> 1
        found = recall.observations[recall.children[middle]]
        if found == observation:
            return middle  # type: ignore[return-value]
        low, high = (middle + 1, high) if found < observation else (low, middle)
    return LOST


@kernel
def _count_instances(recall: Recall, instances: Array, bases: Array) -> None:
    instances[0] = 1
    for node in range(len(instances)):
        slots = recall.first_slots[node], recall.first_slots[node + 1]
        for link in range(recall.first_links[slots[0]], recall.first_links[slots[1]]):
            bases[link] = instances[recall.children[link]]
            instances[recall.children[link]] += instances[node]
