"""Carrying out a masked action as a uniformly drawn legal one, in tables."""

from collections.abc import Sequence

import numpy as np

from fasp_envs.tabular.tables import Tables, Transitions
from fasp_envs.util.csr import CSR
from fasp_envs.util.types import Array


def uniform_legal(masks: Array) -> Array:
    """Probabilities along the last axis."""
    return np.asarray(masks / masks.sum(-1, keepdims=True))


def stand_ins(masks: Array) -> Array:
    """(rows, actions): each legal action itself, and in place of a masked one the row's first legal action."""
    return np.where(masks, np.arange(masks.shape[1]), masks.argmax(1)[:, None])


def redrawn(weights: Array, masks: Array, axis: int = -1) -> Array:
    """Weights on actions, with those of masked ones shared among the legal. `masks` broadcasts against them."""
    lost = (weights * (masks == 0)).sum(axis, keepdims=True)
    return np.asarray((weights + lost / masks.sum(axis, keepdims=True)) * masks)


def with_masked_rows(tables: Tables, masks: Sequence[Array], legal: Array) -> Tables:
    """Fill in each row that can be played but is not among the `legal`, with the mixture that is carried out for it."""
    is_masked = tables.playable(np.arange(tables.size)) & ~tables.terminal.repeat(tables.moves.count)
    is_masked[legal] = False
    if not len(rows := np.flatnonzero(is_masked)):
        return tables
    states, moves = np.divmod(rows, tables.moves.count)
    sources, sensed = tables.sensing.expand(states)
    weights, actions = tables.sensing.probabilities[sensed], tables.moves.actions[moves[sources]]
    signals = tables.sensing.indices[sensed]
    for seat, own in enumerate(masks):
        options = CSR.from_dense(np.vstack([uniform_legal(own), np.eye(own.shape[1])]))  # the last rows keep an action
        observations, chosen = tables.signals[signals, seat], actions[:, seat]
        is_kept = (chosen < 0) | (own[observations, chosen] > 0)
        which, drawn = options.expand(np.where(is_kept, len(own) + chosen.clip(0), observations))
        sources, signals, actions = sources[which], signals[which], actions[which]
        weights = weights[which] * options.probabilities[drawn]
        actions[:, seat] = np.where(chosen[which] < 0, -1, options.indices[drawn])
    steps = tables.entries(states[sources] * tables.moves.count + tables.moves.index(actions))
    filled = steps._replace(rows=rows[sources[steps.rows]], probabilities=steps.probabilities * weights[steps.rows])
    others = np.flatnonzero(~is_masked)
    kept = tables.entries(others)
    return tables.with_entries(Transitions(*map(np.concatenate, zip(kept._replace(rows=others[kept.rows]), filled))))
