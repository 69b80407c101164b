"""Policies with a row of probabilities for each information set."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fasp_envs.jit.decorators import kernel
from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Keep, Policy
from fasp_envs.policies.forms import PolicyForm, Seater
from fasp_envs.policies.observations import ObservationBatch
from fasp_envs.policies.records import Record
from fasp_envs.tabular.masks import uniform_legal
from fasp_envs.trees.information import LOST, InformationTree, Layout, Recall, checked_recall, find_link
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.types import Array


@dataclass(eq=False)
class TreePolicy(Policy):
    """Its state is the slot and the instance of its last sequence. After a history that cannot occur, it is uniform."""

    tree: InformationTree
    weights: Array  # (sequences,) in proportion to the probabilities within each information set

    state_size = 2
    needs_histories = has_numbered_states = True

    def __post_init__(self) -> None:
        if self.weights.dtype not in (np.float32, np.float64, np.uint8):
            self.weights = self.weights.astype(float)

    def _rows(self, state: Array, batch: ObservationBatch) -> tuple[Array, Array]:
        """(n, actions) probabilities, and the (n, actions, 2) state after each action."""
        rows = self.uniform(ObservationBatch(batch.indices))
        states, observations = np.full((*rows.shape, 2), float(LOST)), batch.indices[:, self.seats[0]].astype(np.int64)
        _look_up(self.tree.layout, self.weights, state.astype(np.int64), observations, rows, states)
        return rows, states

    def probabilities(self, state: Array, batch: ObservationBatch) -> Array:
        return self._rows(state, batch)[0]

    def next_state(self, state: Array, batch: ObservationBatch, actions: Array, uniforms: Array) -> Array:
        return np.asarray(self._rows(state, batch)[1][np.arange(len(state)), actions])

    @property
    def state_kind(self) -> Any:
        return self.seats, "sequences", self.tree.size

    def behaviour_in(self, tree: InformationTree) -> Array | None:
        return np.require(self.weights, float, ("C", "W")) if tree.equals(self.tree) else None

    def to_record(self, keep: Keep) -> dict[str, Any]:
        return {
            "kind": "tree",
            "weights": keep(self.weights),
            **{name: keep(array) for name, array in self.tree.recall._asdict().items()},
        }

    @classmethod
    def from_record(cls, record: Record, spec: GameSpec, seats: tuple[int, ...]) -> Policy:
        (seat,), weights = seats, record.array("weights")
        tree = InformationTree.unfolding(checked_recall(*map(record.array, Recall._fields)), "its tree")
        if weights.shape != (tree.size,) or not 0 <= float(weights.min()) <= float(weights.max()) <= 1e300:
            raise ValueError("its tree needs a weight of at least 0 for each sequence")
        return TreeForm(tree, weights).checked(spec, seat)


@dataclass(frozen=True, eq=False)
class TreeForm(PolicyForm):
    """What a solver found, where no table of observations can hold it."""

    tree: InformationTree
    weights: Array

    def seated(self, seater: Seater, seat: int) -> list[Policy]:
        return [self.checked(seater.spec, seat)]

    def checked(self, spec: GameSpec, seat: int) -> TreePolicy:
        recall, masks = self.tree.recall, spec.masks(agent := spec.agents[seat])
        observations, actions = recall.observations[self.tree.slot_nodes[1:]], recall.actions[1:]
        fits = observations.max(initial=0) < len(masks) and actions.max(initial=0) < masks.shape[1]
        if not (fits and (not spec.redraws_masked or masks[observations, actions].all())):
            raise PolicyError(f"this policy is not for {agent}'s observations and actions in {spec.name}")
        return TreePolicy(spec, (seat,), self.tree, self.weights)

    def __repr__(self) -> str:
        return f"<a policy over {self.tree.count:,} information sets>"


def simplest_policy(tree: InformationTree, weights: Array, spec: GameSpec, agent: str) -> Array | TreeForm:
    """From (sequences,) weights: an (observations, actions) table if one plays the same, or else a `TreeForm`."""
    if spec.features_recall:
        return TreeForm(tree, weights)
    masks, recall, plan = spec.masks(agent), tree.recall, tree.treeplex.plan(weights.astype(float))
    table = uniform_legal(masks)
    cells = (recall.observations[tree.slot_nodes] * masks.shape[1] + recall.actions)[1:]
    for known in (tree.treeplex.behaviour(weights.astype(float)), plan):  # where it is reached, the plan decides
        sums = np.bincount(cells, np.add.reduceat(known, tree.layout.starts[:-1])[1:], table.size).reshape(table.shape)
        totals = sums.sum(1, keepdims=True)
        np.divide(sums, totals, out=table, where=totals > 0)
    same = tree.treeplex.plan(tree.by_sequence(np.append(1.0, table.ravel()[cells])))
    return table if np.allclose(same, plan, rtol=1e-12, atol=0) else TreeForm(tree, weights)


@kernel
def _look_up(layout: Layout, weights: Array, state: Array, observations: Array, rows: Array, states: Array) -> None:
    recall, bases, starts = layout
    for row in range(len(rows)):
        link = LOST if state[row, 0] == LOST else find_link(recall, state[row, 0], observations[row])
        if link == LOST:
            continue
        node, instance, total = recall.children[link], bases[link] + state[row, 1], 0.0
        first, last = recall.first_slots[node], recall.first_slots[node + 1]
        for slot in range(first, last):
            total += weights[starts[slot] + instance]
        for action in range(rows.shape[1]):
            rows[row, action] = 0
        for slot in range(first, last):
            action = recall.actions[slot]
            rows[row, action] = weights[starts[slot] + instance] / total if total else 1 / (last - first)
            states[row, action, 0], states[row, action, 1] = slot, instance
