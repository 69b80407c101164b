"""Finite-state controllers as arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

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
