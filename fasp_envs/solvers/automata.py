"""Finite-state controllers as arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fasp_envs.util.csr import distinct_rows
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array


class Automaton(NamedTuple):
    """A controller with N nodes, each of which has at most D successors."""

    initial: Array  # (N,) probabilities
    successors: Array  # (N, D) nodes
    choices: Array  # (N, observations, actions, D): the probability of an action and a successor together

    @classmethod
    def blank(cls, nodes: int, observations: int, actions: int, fan_out: int) -> "Automaton":
        """Zeros to fill in, with every node as its own successor."""
        limits.check("entries", nodes * observations * actions * fan_out, "the controller needs {} entries")
        successors = np.repeat(np.arange(nodes)[:, None], fan_out, axis=1)
        return cls(np.zeros(nodes), successors, np.zeros((nodes, observations, actions, fan_out)))

    @classmethod
    def from_cells(
        cls, initial: Array, shape: tuple[int, ...], rows: Array, actions: Array, targets: Array, weights: Array
    ) -> "Automaton":
        """From each choice's row `node * observations + observation`, action, next node and probability."""
        nodes, observations = np.divmod(rows, shape[0])
        links, which = distinct_rows(np.column_stack([nodes, targets]))
        slots = np.arange(len(links)) - np.searchsorted(links[:, 0], links[:, 0])
        automaton = cls.blank(len(initial), shape[0], shape[1], int(slots.max()) + 1)
        automaton.initial[:], automaton.successors[links[:, 0], slots] = initial, links[:, 1]
        automaton.choices[nodes, observations, actions, slots[which]] = weights
        return automaton

    @classmethod
    def reactive(cls, table: Array) -> "Automaton":
        """A table of (observations, actions) probabilities, as one node."""
        return cls(np.ones(1), np.zeros((1, 1), int), table[None, :, :, None])

    @classmethod
    def mixed(cls, members: Sequence["Automaton"], weights: Array, observations: int) -> "Automaton":
        """A mixture is a controller whose members' nodes never lead to one another."""
        fan_out = max(member.successors.shape[1] for member in members)
        total = sum(len(member.initial) for member in members)
        mixed, first = cls.blank(total, observations, members[0].choices.shape[2], fan_out), 0
        for member, weight in zip(members, weights):
            nodes, used = slice(first, first + len(member.initial)), member.successors.shape[1]
            mixed.initial[nodes] = weight * member.initial
            mixed.successors[nodes, :used] = first + member.successors
            mixed.choices[nodes, :, :, :used] = member.choices
            first = nodes.stop
        return mixed
