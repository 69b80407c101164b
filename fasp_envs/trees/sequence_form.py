"""The sequence form: each agent's tree of information sets, and the payoffs as one operator on the others' plans."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from fasp_envs.jit.decorators import kernel
from fasp_envs.solvers.treeplex import Gradient
from fasp_envs.trees.blocks import Blocks, add_gradient, build_blocks
from fasp_envs.trees.cuts import CutChoice
from fasp_envs.trees.graph import Graph
from fasp_envs.trees.histories import UNCUT, Cut, Entries, Forest, Walker, walk
from fasp_envs.trees.information import InformationTree
from fasp_envs.util.types import Array, Sparse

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
        """The gradient, with these (reward ids,) rewards for each seat. It is quicker over many calls."""
        rewards = [np.array(own, float) for own in rewards]
        if len(self.trees) != 2 or self.blocks:
            return partial(_paying, self, rewards)
        return partial(_by_matrices, [_rows(self.payoffs(rewards[0])), _rows(self.payoffs(rewards[1]).T.tocsr())])

    def payoffs(self, rewards: Array) -> Sparse:
        """Two seats' (sequences, sequences) matrix of `paid`, with the histories of each pair summed."""
        from scipy.sparse import csr_array

        paid = self.paid.weights * rewards[self.paid.reward_ids]
        return csr_array((paid, tuple(self.paid.sequences.T.astype(np.int64))), [tree.size for tree in self.trees])

    @cached_property
    def _columns(self) -> list[Array]:
        return list(self.paid.sequences.T.copy())


def _rows(matrix: Sparse) -> Matrix:
    matrix.eliminate_zeros()
    return matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data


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
