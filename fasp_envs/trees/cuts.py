"""Choosing the depth past which a game's payoffs are stored as blocks, and not history by history."""

from typing import NamedTuple

import numpy as np

from fasp_envs.trees.graph import END, Graph
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array

PLAIN_HISTORIES = 4_000_000  # up to here it is quickest to store each history


class CutChoice(NamedTuple):
    """Where a walk from the root stops, and what it meets."""

    nodes: Array  # at which it stops, and past which something is paid
    stops: Array  # (all nodes,) flags
    arrivals: Array  # the histories that stop at each of `nodes`
    futures: Array  # the paid paths from each
    paid: int  # paths that are paid before they stop


def choose_cut(graph: Graph, agents: int, name: str, depth: int | None = None) -> CutChoice:
    """Cut at this depth; by default nowhere in a small game, and else where the fewest paths must be stored.

    Only two agents' payoffs factor at a cut. Raises a TooLargeError if too many paths are left.
    """
    pasts, futures = (own.clip(max=1e200) for own in graph.count_paths())
    sources = np.repeat(np.arange(len(pasts)), np.diff(graph.indptr))
    leads_on, levels = graph.targets != END, int(graph.depths.max()) + 2
    origins, targets = sources[leads_on], graph.targets[leads_on]

    def crossing(after: Array, until: Array, amounts: Array) -> Array:
        """For each depth, the sum of the amounts whose span holds it."""
        return np.cumsum(np.bincount(after + 1, amounts, levels) - np.bincount(until + 1, amounts, levels))

    paid_before = np.cumsum(np.bincount(graph.depths[sources] + 1, pasts[sources] * (graph.reward_ids != 0), levels))
    if depth is None:
        depth = levels - 1
        if agents == 2 and pasts.sum() > PLAIN_HISTORIES:
            earliest = graph.depths.copy()
            np.minimum.at(earliest, targets, graph.depths[origins])
            cap = 1e3 * limits.entries  # or the sums below would cancel to nothing
            costs = paid_before + crossing(graph.depths[origins], graph.depths[targets], pasts[origins].clip(max=cap))
            depth = 1 + int((costs + crossing(earliest, graph.depths, futures.clip(max=cap)))[1:].argmin())
    stops = graph.depths >= depth
    arrivals = np.bincount(targets, pasts[origins] * ~stops[origins], len(pasts)) * stops
    nodes = np.flatnonzero(arrivals)
    walked = pasts[~stops].sum() + arrivals.sum() + futures[nodes].sum() + paid_before[depth]
    limits.check("entries", int(walked), f"the payoffs of {name} need {{}} entries")
    return CutChoice(nodes, stops, arrivals[nodes].astype(int), futures[nodes].astype(int), int(paid_before[depth]))
