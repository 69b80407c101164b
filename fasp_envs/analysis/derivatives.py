"""The derivatives of a value, by each move and by each entry of a table."""

from collections.abc import Sequence

import numpy as np

from fasp_envs.analysis.induced import Choice, InducedGame
from fasp_envs.solvers.chains import GradientTerm
from fasp_envs.util.types import Array


def move_gradient(induced: InducedGame, terms: Sequence[GradientTerm], weights: Array) -> Array:
    """(states, moves): the derivative of the value by the probability of each move."""
    rewards = induced.rewards(weights)
    total = np.zeros_like(rewards)
    for visits, reward_weight, next_values in terms:
        later = (induced.transitions @ next_values).reshape(rewards.shape)
        total += visits[:, None] * (reward_weight * rewards + later)
    return total


def table_gradient(induced: InducedGame, choices: Sequence[Choice], own: Choice, by_move: Array) -> Array:
    """(observations, actions): the derivative by each entry of one agent's table."""
    terms = induced.move_weights([choice for choice in choices if choice is not own])
    terms *= by_move if induced.tables.sensing.is_certain else by_move[induced.states]
    by_action = terms @ (induced.tables.moves.actions[:, own.seats[:1]] == np.arange(own.table.shape[1]))
    return np.column_stack([np.bincount(own.rows, column, len(own.table)) for column in by_action.T])
