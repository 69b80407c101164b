"""Whether a game is fully observed: each observation fixes the turn, the rewards and the next observations."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from fasp_envs.tabular.tables import Tables
from fasp_envs.util.types import Array


def representative_states(
    tables: Tables, rewards: Array, counts: Sequence[int], masks: Sequence[Array]
) -> list[Array] | None:
    """For each agent, a state that stands for each of its observations; or None if the game is not fully observed.

    States that any observation links share one such state, so that agents break ties in the same way.

    Args:
        tables: the game's.
        rewards: (reward ids, agents).
        counts: each agent's number of observations.
        masks: each agent's (observations, actions), if there are any. Those that one state stands for must agree.
    """
    states = tables.sensing.row_ids()
    live = ~tables.terminal[states]
    states, observations = states[live], tables.signals.take(tables.sensing.indices[live], axis=0).T
    representatives = [np.full(count, -1) for count in counts]
    for own, observed in zip(representatives, observations):
        own[observed] = states
    if not all((own[observed] == states).all() for own, observed in zip(representatives, observations)):
        twins = np.concatenate([own[observed] for own, observed in zip(representatives, observations)])
        links = sparse.csr_array(
            (np.ones(len(twins)), (np.tile(states, len(observations)), twins)), shape=(tables.size,) * 2
        )
        classes = csgraph.connected_components(links, directed=False)[1]
        leaders = np.unique(classes, return_index=True)[1][classes]
        fingerprints = _fingerprints(tables, rewards)
        if abs(fingerprints - fingerprints[leaders]).max() > 1e-11 or not _act_alike(tables, rewards, leaders):
            return None
        representatives = [np.where(own < 0, -1, leaders[own]) for own in representatives]
    for own, mask in zip(representatives, masks):
        by_state = np.zeros((tables.size, mask.shape[1]), mask.dtype)
        by_state[own[own >= 0]] = mask[own >= 0]
        if (by_state[own] != mask)[own >= 0].any():
            return None
    spare = int(tables.terminal.argmax())  # for observations on which nobody ever acts
    return [np.where(own < 0, spare, own) for own in representatives]


def _act_alike(tables: Tables, rewards: Array, leaders: Array) -> bool:
    """Whether each state's turn, rewards and next observations are its leader's, however small some of them are."""
    states = np.flatnonzero(leaders != np.arange(tables.size))
    playable = tables.playable(states)
    observed = sparse.diags_array(1.0 * ~tables.terminal) @ tables.sensing.matrix(len(tables.signals))

    def parts(states: Array) -> Iterator[tuple[Any, Any]]:
        rows = tables.rows(states)[playable]
        paid, seen = tables.outcome_matrix[rows], tables.transitions[rows] @ observed
        yield from [(paid @ rewards, paid @ abs(rewards)), (seen, seen)]
        yield from [] if tables.turns is None else [(tables.turns[states],) * 2]

    pairs = zip(parts(states), parts(leaders[states]))
    return all((abs(own - other) - 1e-12 * sizes).max() <= 0 for (own, sizes), (other, _) in pairs)


def _fingerprints(tables: Tables, rewards: Array) -> Array:
    """Random projections of each state's turn, rewards and next observations, which rule most games out quickly."""
    generator = np.random.default_rng(0)
    signals = tables.sensing.matrix(len(tables.signals)) @ generator.normal(size=(len(tables.signals), 2))
    rewards = rewards @ generator.normal(size=(rewards.shape[1], 2)) / (abs(rewards).max() or 1)
    next_states = tables.steps.matrix(tables.size) @ (signals * ~tables.terminal[:, None])
    by_move = (next_states + tables.outcome_matrix @ rewards).reshape(tables.size, -1)
    if tables.turns is None:
        return np.asarray(by_move)
    return np.hstack([by_move * (tables.turns[:, tables.moves.movers] > 0).repeat(2, axis=1), tables.turns])
