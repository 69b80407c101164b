"""Finite-state controllers as arrays."""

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
    def blank(cls, nodes: int, observations: int, actions: int, fan_out: int) -> Automaton:
        """Zeros to fill in, with every node as its own successor."""
        limits.check("entries", nodes * observations * actions * fan_out, "the controller needs {} entries")
        successors = np.repeat(np.arange(nodes)[:, None], fan_out, axis=1)
        return cls(np.zeros(nodes), successors, np.zeros((nodes, observations, actions, fan_out)))

    @classmethod
    def from_cells(
        cls, initial: Array, shape: tuple[int, ...], rows: Array, actions: Array, targets: Array, weights: Array
    ) -> Automaton:
        """From each choice's row `node * observations + observation`, action, next node and probability."""
        nodes, observations = np.divmod(rows, shape[0])
        links, which = distinct_rows(np.column_stack([nodes, targets]))
        slots = np.arange(len(links)) - np.searchsorted(links[:, 0], links[:, 0])
        automaton = cls.blank(len(initial), shape[0], shape[1], int(slots.max()) + 1)
        automaton.initial[:], automaton.successors[links[:, 0], slots] = initial, links[:, 1]
        automaton.choices[nodes, observations, actions, slots[which]] = weights
        return automaton

    @classmethod
    def timed(cls, tables: Array) -> Automaton:
        """One that plays by each of the (turns, observations, actions) tables in turn, and stays with the last."""
        following = np.arange(1, len(tables) + 1).clip(max=len(tables) - 1)
        return cls(np.eye(1, len(tables))[0], following[:, None], tables[..., None])


class PolicyGraph(NamedTuple):
    """A deterministic controller, which starts in node 0. After an observation that has no link, it plays at random."""

    first_links: Array  # (nodes + 1,)
    observations: Array  # (links,) in order within each node
    actions: Array  # (links,) what it then does
    targets: Array  # (links,) and its next node

    def ordered(self) -> PolicyGraph:
        """From links that are in any order within their nodes."""
        nodes = np.arange(len(self.first_links) - 1).repeat(np.diff(self.first_links))
        order = np.lexsort((self.observations, nodes))
        return PolicyGraph(self.first_links, *(np.array(own[order], np.int64) for own in self[1:]))
