"""The sequence form: each agent's tree of information sets, and the payoffs as one operator on the others' plans."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from fasp_envs.jit.decorators import kernel
from fasp_envs.solvers.treeplex import Gradient
from fasp_envs.trees.blocks import Blocks, add_gradient, build_blocks
from fasp_envs.trees.graph import END, Graph
from fasp_envs.trees.histories import UNCUT, Cut, Entries, Forest, Walker, walk
from fasp_envs.trees.information import InformationTree
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array

PLAIN_HISTORIES = 4_000_000  # up to here it is quickest to store each history

Matrix = tuple[Array, Array, Array]  # sparse rows: their starts, columns and values


@dataclass(frozen=True, eq=False)
class SequenceForm:
    """The payoffs are those of `paid`, history by history, and those of the `blocks` past a cut."""

    trees: tuple[InformationTree, ...]
    paid: Entries
    blocks: list[Blocks]

    def gradient(self, seat: int, plans: Sequence[Array], rewards: Array, out: Array | None = None) -> Array:
        """What each of a seat's sequences pays, given every other seat's plan and a reward for each id."""
        gradient = np.zeros(self.trees[seat].size) if out is None else out
        if out is not None:
            gradient.fill(0)
        *rest, last = [other for other in range(len(self.trees)) if other != seat] or [seat]
        weights = self.paid.weights
        for other in rest:
            weights = weights * plans[other].take(self._columns[other])
        theirs, plan = (
            (np.zeros_like(self._columns[0]), np.ones(1)) if last == seat else (self._columns[last], plans[last])
        )
        _add_paid(self._columns[seat], theirs, plan, weights, self.paid.reward_ids, rewards, gradient)
        if self.blocks:
            add_gradient(self.blocks, seat, plans[1 - seat], rewards, gradient)
        return gradient

    def paying(self, rewards: Sequence[Array]) -> Gradient:
        """The gradient, with these (reward ids,) rewards for each seat."""
        rewards = [np.array(own, float) for own in rewards]
        if len(self.trees) != 2 or self.blocks:
            return partial(_paying, self, rewards)
        return partial(_by_matrices, [self._matrix(seat, own) for seat, own in enumerate(rewards)])

    def _matrix(self, seat: int, rewards: Array) -> Matrix:
        """One of two seats' payoffs as sparse rows, with the histories of each pair of sequences summed."""
        from scipy.sparse import csr_array

        paid, order = self.paid.weights * rewards[self.paid.reward_ids], slice(None, None, -1 if seat else 1)
        matrix = csr_array((paid, tuple(self._columns[order])), [tree.size for tree in self.trees[order]])
        matrix.eliminate_zeros()
        return matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data

    @cached_property
    def _columns(self) -> list[Array]:
        return list(self.paid.sequences.T.copy())


def _paying(form: SequenceForm, rewards: list[Array], seat: int, plans: Sequence[Array], out: Array | None) -> Array:
    return form.gradient(seat, plans, rewards[seat], out)


def _by_matrices(matrices: list[Matrix], seat: int, plans: Sequence[Array], out: Array | None) -> Array:
    _multiply(*matrices[seat], plans[1 - seat], out := np.empty(len(matrices[seat][0]) - 1) if out is None else out)
    return out


@kernel
def _multiply(indptr: Array, indices: Array, data: Array, plan: Array, out: Array) -> None:
    """In a small game, scipy's own product spends longer on its checks than on this."""
    for row in range(len(out)):
        total = 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            total += data[entry] * plan[indices[entry]]
        out[row] = total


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


def sequence_form(graph: Graph, trees: Sequence[InformationTree], choice: CutChoice) -> SequenceForm:
    walker = Walker.at_root(graph, Forest.of(trees))
    order = np.argsort(choice.futures == 0, kind="stable")  # blocks in which nothing is paid are left out
    nodes, arrivals, futures = choice.nodes[order], choice.arrivals[order], choice.futures[order]
    numbers = np.full(len(graph.movers), UNCUT, np.int32)
    numbers[nodes] = np.arange(len(nodes))
    cut = Cut(numbers, np.cumsum(arrivals) - arrivals, Entries.blank(arrivals.sum(), 2, is_paid=False))
    walk(walker, graph.root, cut, paid := Entries.blank(choice.paid, len(trees)))
    if not (used := np.count_nonzero(futures)):
        return SequenceForm(tuple(trees), paid, [])
    sizes = np.concatenate([np.diff(tree.layout.starts) for tree in trees])
    blocks = build_blocks(walker, sizes, nodes[:used], cut.arrivals, (arrivals[:used], futures[:used]))
    return SequenceForm(tuple(trees), paid, blocks)


@kernel
def _add_paid(
    own: Array, theirs: Array, plan: Array, weights: Array, reward_ids: Array, rewards: Array, out: Array
) -> None:
    for entry in range(len(own)):
        out[own[entry]] += weights[entry] * plan[theirs[entry]] * rewards[np.uint32(reward_ids[entry])]
