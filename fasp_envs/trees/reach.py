"""How often one agent's information sets are reached, by walking the histories that some policies play."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fasp_envs.tabular.tables import BaseTables
from fasp_envs.trees.information import InformationTree
from fasp_envs.util.csr import distinct_rows
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array


class Reached(NamedTuple):
    """Information sets, each after those that lead to it."""

    firsts: Array  # each one's first sequence
    parents: Array  # the sequence that leads to it
    probabilities: Array
    states: Array  # the likeliest


def reach_of(
    tables: BaseTables, trees: Sequence[InformationTree], plans: Sequence[Array], seat: int, wanted: Array | None
) -> Reached:
    """Under each agent's realisation plan. If some sequences are `wanted`, only the ways to those are walked."""
    states, found = np.flatnonzero(tables.initial * ~tables.terminal), [np.zeros((0, 4))]
    chances, pasts = tables.initial[states], np.zeros((len(states), len(trees)), np.int64)
    ways = None if wanted is None else trees[seat].ancestors(wanted)
    while len(states):
        owners, sensed = tables.sensing.expand(states)
        which, moves = tables.moves_in(states[owners])
        owners, sensed = owners[which], sensed[which]
        states, pasts, chances = states[owners], pasts[owners], chances[owners] * tables.sensing.probabilities[sensed]
        if tables.turns is not None:
            chances *= tables.turns[states, tables.moves.movers[moves]]
        for mover, (tree, plan, actions) in enumerate(zip(trees, plans, tables.moves.actions[moves].T)):
            rows = np.flatnonzero((actions >= 0) & (chances > 0))
            before, seen = pasts[rows, mover], tables.signals[tables.sensing.indices[sensed[rows]], mover]
            pasts[rows, mover], firsts = tree.following(before, seen, actions[rows])
            chances[rows] *= plan[pasts[rows, mover]] / plan[before] * (pasts[rows, mover] > 0)
            if mover == seat:
                own = rows, firsts, before
        rows, firsts, before = own
        found.append(np.column_stack([firsts, before, chances[rows], states[rows]])[chances[rows] > 0])
        kept = np.flatnonzero((chances > 0) & (True if ways is None else np.isin(pasts[:, seat], ways)))
        steps = tables.entries(states[kept].astype(np.int64) * tables.moves.count + moves[kept])
        live = ~tables.terminal[steps.next_states]
        limits.check("states", int(live.sum()), "the policies reach over {} histories at once")
        merged, groups = distinct_rows(np.column_stack([steps.next_states, pasts[kept[steps.rows]]])[live])
        states, pasts = merged[:, 0], merged[:, 1:]
        chances = np.bincount(groups, (chances[kept[steps.rows]] * steps.probabilities)[live], len(states))
    visits = np.vstack(found)
    pairs, groups = distinct_rows(visits[:, [0, 1, 3]].astype(np.int64))
    weights = np.bincount(groups, visits[:, 2], len(pairs))
    order = np.argsort(-weights, kind="stable")
    firsts, likeliest, groups = np.unique(pairs[order, 0], True, True)  # a sequence's number is above its parent's
    return Reached(
        firsts, pairs[order[likeliest], 1], np.bincount(groups, weights[order], len(firsts)), pairs[order[likeliest], 2]
    )
