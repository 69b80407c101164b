"""Whether agents have anything to infer."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from fasp_envs.model.game import Game
from fasp_envs.model.types import Array


def deciding_states(game: Game) -> list[Array] | None:
    """For each agent, a state that stands for each observation; or None if the game is not fully observed.

    States that any observation links share one such state, so that agents break ties in the same way.
    """
    tables = game.tables()
    states = tables.sensing.owners()
    live = ~tables.terminal[states]
    states, seen = states[live], tables.signals.take(tables.sensing.columns[live], axis=0).T
    standing = [np.full(count, -1) for count in game.observation_counts]
    for own, observed in zip(standing, seen):
        own[observed] = states
    if not all((own[observed] == states).all() for own, observed in zip(standing, seen)):
        twins = np.concatenate([own[observed] for own, observed in zip(standing, seen)])
        links = sparse.csr_array((np.ones(len(twins)), (np.tile(states, len(seen)), twins)), shape=(tables.size,) * 2)
        classes = csgraph.connected_components(links, directed=False)[1]
        leaders = np.unique(classes, return_index=True)[1][classes]
        fingerprints = _fingerprints(game)
        if abs(fingerprints - fingerprints[leaders]).max() > 1e-11:
            return None
        standing = [np.where(own < 0, -1, leaders[own]) for own in standing]
    spare = int(tables.terminal.argmax())  # for observations on which nobody ever acts
    return [np.where(own < 0, spare, own) for own in standing]


def _fingerprints(game: Game) -> Array:
    """Random projections of each state's turn, and of each move's rewards and next observations."""
    tables, generator = game.tables(), np.random.default_rng(0)
    signals = tables.sensing.matrix(len(tables.signals)) @ generator.normal(size=(len(tables.signals), 2))
    rewards = game.payoffs @ generator.normal(size=(len(game.agents), 2)) / (abs(game.payoffs).max() or 1)
    following = tables.steps.matrix(tables.size) @ (signals * ~tables.terminal[:, None])
    by_move = (following + tables.outcome_matrix @ rewards).reshape(tables.size, -1)
    if tables.turns is None:
        return np.asarray(by_move)
    return np.hstack([by_move * (tables.turns[:, tables.moves.movers] > 0).repeat(2, axis=1), tables.turns])
