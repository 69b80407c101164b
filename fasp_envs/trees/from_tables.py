"""A game's graph, from its tables or from the decision process that one agent faces."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fasp_envs.tabular.tables import BaseTables, Tables
from fasp_envs.trees.graph import END, Edges, Graph, GraphBuilder, longest_path
from fasp_envs.util.csr import CSR
from fasp_envs.util.types import Array

if TYPE_CHECKING:
    from fasp_envs.solvers.mdp import MDP


def tables_end(tables: Tables) -> bool:
    """Whether no state can recur before the game ends."""
    if not tables.terminal.any():
        return False
    steps = tables.steps
    goes_on = tables.playable(np.arange(tables.size)).repeat(np.diff(steps.indptr)) & ~tables.terminal[steps.indices]
    return longest_path(steps.indptr[:: tables.moves.count], np.where(goes_on, steps.indices, END)) is not None


def longest_play(mdp: MDP) -> int | None:
    """The most steps that an episode can have, or None if a state can recur."""
    if not mdp.terminal.any():
        return None
    targets = np.where(mdp.terminal[mdp.matrix.indices], END, mdp.matrix.indices)
    return longest_path(mdp.matrix.indptr[mdp.first_points * mdp.action_count], targets)


def graph_of_tables(tables: BaseTables, masks: Sequence[Array], discount: float) -> Graph:
    """Chance draws the observations and the mover. Agents who move at once do so in order, unseen by each other."""
    builder, moves, agents = GraphBuilder(), tables.moves, len(masks)
    legal, is_paid = list(map(CSR.from_dense, masks)), np.asarray(tables.measures.any(1))
    for reward_id, _ in tables.noise:
        is_paid[reward_id] = True

    def choices(seats: Sequence[int], rows: Array, signals: Array) -> Edges:
        """An edge for each partly chosen row, through the choices of these seats and on to the next states."""
        if not seats:
            steps = tables.entries(rows)
            reward_ids = steps.reward_ids * is_paid[steps.reward_ids]
            edges = Edges.steps(steps.next_states, steps.probabilities, discount, reward_ids)
            return builder.chances(len(rows), steps.rows, edges)
        seat, observations = seats[0], tables.signals[signals, seats[0]]
        owners, entries = legal[seat].expand(observations)
        actions, offset = legal[seat].indices[entries], moves.offsets[seat]
        chosen = rows[owners] + (actions + offset if moves.turn_taking else actions * offset)
        return builder.decisions(seat, observations, owners, actions, choices(seats[1:], chosen, signals[owners]))

    live = np.flatnonzero(~tables.terminal)
    owners, sensed = tables.sensing.expand(live)
    rows, signals = live[owners] * moves.count, tables.sensing.indices[sensed]
    seen = tables.sensing.probabilities[sensed]
    if tables.turns is None:
        parts = [(owners, choices(range(agents), rows, signals).scaled(seen))]
    else:
        parts = []
        for seat in range(agents):
            due = np.flatnonzero(turn := tables.turns[live[owners], seat])
            parts.append((owners[due], choices([seat], rows[due], signals[due]).scaled(seen[due] * turn[due])))
        due = np.flatnonzero(turn := tables.turns[live, agents])
        parts.append((due, choices([], (live[due] + 1) * moves.count - 1, due).scaled(turn[due])))
    return _finish(builder, tables.initial, live, parts)


def graph_of_mdp(mdp: MDP, discount: float) -> Graph:
    """The graph of one decider, as seat 0. An edge's reward id is its row of the MDP, plus 1."""
    builder, width, own = GraphBuilder(), mdp.action_count, int(mdp.groups[1])
    matrix = CSR(mdp.matrix.indptr, mdp.matrix.indices, mdp.matrix.data)

    def outcomes(rows: Array) -> Edges:
        owners, entries = matrix.expand(rows)
        steps = Edges.steps(matrix.indices[entries], matrix.probabilities[entries], discount, 0 * owners)
        paid = np.flatnonzero(mdp.rewards[rows])
        rewards = Edges.to(np.full(len(paid), END))._replace(reward_ids=rows[paid] + 1)
        return builder.chances(len(rows), np.concatenate([owners, paid]), Edges.joined(steps, rewards))

    live = np.flatnonzero(~mdp.terminal)
    points = np.flatnonzero(~mdp.terminal[mdp.point_states()])
    places = np.searchsorted(live, mdp.point_states())
    due = points[np.diff(matrix.indptr)[points * width] > 0]
    is_legal = np.ones((len(due), own)) if mdp.stand_ins is None else mdp.stand_ins[due, :own] == np.arange(own)
    owners, actions = np.nonzero(is_legal)
    decisions = builder.decisions(0, mdp.observations[due, 0], owners, actions, outcomes(due[owners] * width + actions))
    waits = [(places[points], outcomes(points * width + own))] if width > own else []
    return _finish(builder, mdp.initial, live, [(places[due], decisions), *waits])


def _finish(builder: GraphBuilder, initial: Array, live: Array, parts: Sequence[tuple[Array, Edges]]) -> Graph:
    """Each part has some edges, and which of the live states each leaves from."""
    owners, edges = zip(*parts)
    return builder.finish(initial, live, builder.chances(len(live), np.concatenate(owners), Edges.joined(*edges)))
