"""A policy's realisation plan: for each of its agent's sequences, the probability that it takes those actions.

A policy with memory is unrolled over the histories that it can reach, a batch at a time and depth first.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.jit.decorators import inline, kernel
from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Policy
from fasp_envs.policies.function import FunctionPolicy, reactive_probabilities
from fasp_envs.policies.observations import ObservationBatch
from fasp_envs.policies.repeatability import under_guard
from fasp_envs.trees.information import InformationTree, Layout, Recall
from fasp_envs.util.csr import distinct_rows
from fasp_envs.util.limits import limits
from fasp_envs.util.progress import progress
from fasp_envs.util.types import Array

MOST_ROWS, MOST_CELLS = 1 << 13, 1 << 21  # of a batch, and of its memories


def why_no_plan(policy: Policy) -> str | None:
    if policy.is_centralised or policy.sees_state or policy.woken_by != policy.seats:
        return "a policy sees more than its agent's own turns show"
    return None if policy.has_probabilities else "a policy gives no probabilities"


def realisation_plans(policies: Sequence[Policy], trees: Sequence[InformationTree]) -> list[Array]:
    """Each policy's plan in its tree."""
    guards = [own.guard for own in policies if isinstance(own, FunctionPolicy) and not own.needs_histories]
    return under_guard(lambda: list(map(realisation_plan, policies, trees)), guards)


def realisation_plan(policy: Policy, tree: InformationTree) -> Array:
    """(sequences,) of what is carried out, so weight on a masked action is shared among the legal ones."""
    if (members := policy.weighted_members()) is not None:
        return np.asarray(sum(weight * realisation_plan(member, tree) for member, weight in members))
    if (behaviour := policy.behaviour_in(tree)) is not None:
        return tree.treeplex.plan(behaviour)
    if policy.needs_histories or policy.state_size:
        return _unrolled(policy, tree)
    observations, rows = tree.observed
    if not len(observations):
        return np.ones(1)
    if policy.is_uniform:
        return tree.treeplex.plan(np.zeros(tree.size))
    if (table := (policy if policy.observed_seats else policy.tabulated()).as_table()) is None:
        table = reactive_probabilities(policy, _everyone(policy.spec, observations))
    else:
        rows = observations[rows] * (len(table) > 1)
    _by_slot(
        tree.recall, np.require(table, float, ("C", "W")), rows, probabilities := np.ones(len(tree.recall.actions))
    )
    return tree.treeplex.plan(tree.by_sequence(probabilities))


def _everyone(spec: GameSpec, observations: Array) -> Array:
    return observations[:, None].repeat(len(spec.agents), axis=1)


class _Histories(NamedTuple):
    """Information sets that are reached. One appears once for each memory that the policy may have there."""

    nodes: Array
    instances: Array
    reaches: Array
    records: Array  # as `GameSpec.recalled_features` takes them
    sources: Array  # the row that each came from

    def take(self, rows: Array | slice) -> _Histories:
        return _Histories(*(column[rows] for column in self))


def _unrolled(policy: Policy, tree: InformationTree) -> Array:
    spec, (seat,), (actions,) = policy.spec, policy.seats, policy.action_counts
    plan, fan_outs = np.zeros(tree.size), np.diff(tree.recall.first_links[tree.recall.first_slots])
    most = max(1, min(MOST_ROWS, MOST_CELLS // max(1, policy.state_size)))

    def following(now: _Histories, rows: Array, states: Callable[[Array], Array]) -> Iterator[tuple[_Histories, Array]]:
        room = fan_outs.take(now.nodes).sum()
        found = _Histories(*(np.empty(room, kind) for kind in (np.int32, np.int32, float, np.int64, np.int32)))
        count = _spread(tree.layout, now, np.require(rows, float, ("C", "W")), plan, found)
        for first in range(0, count, most):
            piece = found.take(slice(first, min(first + most, count)))
            yield piece, states(piece.sources)

    initial, weights = policy.initial_states()
    zeros = np.zeros(len(weights), np.int32)
    start = _Histories(zeros, zeros, weights, np.full(len(weights), -1), zeros)
    stack, done = [following(start, np.eye(actions)[zeros], initial.__getitem__)], 0
    with progress(f"Reading {spec.agents[seat]}'s policy") as report:
        while stack:
            if (piece := next(stack[-1], None)) is None:
                stack.pop()
                continue
            now, state = _merged(*piece) if policy.has_numbered_states else piece
            report(done := done + len(state), max(done, tree.count))
            limits.check("entries", done, "the policy reaches over {} pairs of a history and a memory")
            batch = ObservationBatch(_everyone(spec, observations := tree.recall.observations.take(now.nodes)))
            if spec.features_recall and policy.observed_seats:
                features = spec.recalled_features(seat, observations, now.records)
                batch = batch._replace(features=features[:, None], seats=(seat,))
            if policy.state_size:
                branches = policy.branches(state, batch)
                now = now.take(branches.rows)
                now = now._replace(reaches=now.reaches * branches.probabilities)
                stack.append(following(now, np.eye(actions)[branches.actions], branches.states))
            else:
                stack.append(following(now, policy.probabilities(state, batch), _no_states))
    return plan


def _no_states(sources: Array) -> Array:
    return np.empty((len(sources), 0))


def _merged(histories: _Histories, state: Array) -> tuple[_Histories, Array]:
    """Or a memory that is updated at random would double the rows at each step."""
    which = distinct_rows(np.column_stack([histories.nodes, histories.instances, state.astype(np.int64)]))[1]
    firsts = np.unique(which, return_index=True)[1]
    return histories.take(firsts)._replace(reaches=np.bincount(which, histories.reaches)), state[firsts]


@inline
def _redrawn_share(recall: Recall, first: Any, last: Any, row: Array) -> Any:
    """What each legal action gets of the weight on masked ones."""
    slot, lost = first, 0.0
    for action in range(len(row) * (last - first < len(row))):
        is_legal = slot < last and recall.actions[np.uint64(slot)] == action
        slot, lost = slot + is_legal, lost + row[action] * (not is_legal)
    return lost / (last - first)


@kernel
def _by_slot(recall: Recall, table: Array, rows: Array, out: Array) -> None:
    """`rows` has a row of the table for each node but the start."""
    for node in range(1, len(recall.observations)):
        first, last, row = (
            np.int64(recall.first_slots[node]),
            np.int64(recall.first_slots[node + 1]),
            table[rows[node - 1]],
        )
        share = _redrawn_share(recall, first, last, row)
        for slot in range(np.uint64(first), np.uint64(last)):
            out[slot] = row[np.uint32(recall.actions[slot])] + share


@kernel
def _spread(layout: Layout, now: _Histories, rows: Array, plan: Array, out: _Histories) -> int:
    """Add each history's (actions,) row to the plan, and write the histories that follow. Returns how many."""
    (recall, bases, starts), count = layout, np.uint64(0)
    for source in range(len(rows)):
        node, instance, row = np.uint32(now.nodes[source]), now.instances[source], rows[source]
        first, last = np.int64(recall.first_slots[node]), np.int64(recall.first_slots[node + 1])
        share = _redrawn_share(recall, first, last, row)
        for slot in range(np.uint64(first), np.uint64(last)):
            action = recall.actions[slot]
            reach = now.reaches[source] * (row[np.uint32(action)] + share)
            if reach > 0:
                plan[np.uint32(starts[slot] + instance)] += reach
                record = now.records[source] * (len(row) + 1) + action + 1 if node else 0
                for link in range(
                    np.uint64(recall.first_links[slot]), np.uint64(recall.first_links[slot + np.uint64(1)])
                ):
                    out.nodes[count], out.instances[count] = recall.children[link], bases[link] + instance
                    out.reaches[count], out.records[count], out.sources[count] = reach, record, source
                    count += np.uint64(1)
    return np.int64(count)  # type: ignore[return-value]
