"""Exact policy gradients."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fasp_envs import catalogue
from fasp_envs.analysis.arena import Arena, Choice
from fasp_envs.analysis.chains import Criterion, Slope
from fasp_envs.analysis.evaluation import Occupancy, paid_to
from fasp_envs.analysis.profiles import as_table, seat_everyone
from fasp_envs.model.options import one_of
from fasp_envs.model.scenarios import Measure
from fasp_envs.model.types import Array
from fasp_envs.policies.behaviours import Part, Table


def move_slopes(arena: Arena, slopes: Sequence[Slope], weights: Array) -> Array:
    """(states, moves): the derivative of the value by the probability of each move."""
    rewards = arena.expected(weights)
    terms = (
        visits[:, None] * (paid * rewards + (arena.steps @ later).reshape(rewards.shape))
        for visits, paid, later in slopes
    )
    return sum(terms, np.zeros_like(rewards))


def table_slopes(arena: Arena, choices: Sequence[Choice], own: Choice, by_move: Array) -> Array:
    """The derivative by each entry of one agent's table."""
    terms = arena.weights([choice for choice in choices if choice is not own])
    terms *= by_move if arena.tables.sensing.is_certain else by_move[arena.states]
    by_action = terms @ (arena.tables.moves.actions[:, own.seats[:1]] == np.arange(own.table.shape[1]))
    return np.column_stack([np.bincount(own.rows, column, len(own.table)) for column in by_action.T])


def gradient(
    game: catalogue.GameLike,
    policies: Any,
    *,
    of: Measure | Sequence[str] | None = None,
    agents: Sequence[str] | None = None,
    by: str = "probabilities",
    discount: float | None = None,
    horizon: int | None = None,
    average: bool = False,
) -> dict[str, Array]:
    """For each agent, the derivative of its own value by each entry of its policy table.

    `of` names another agent, a group or a measure to differentiate. `by="logits"` differentiates through a
    softmax. Only the listed `agents` (default: all) need reactive policies.
    """
    game = catalogue.game(game)
    one_of("value of by", by, ("probabilities", "logits"))
    seats = range(len(game.agents)) if agents is None else [game.seat(agent) for agent in agents]
    parts = [
        Part(part.seats, Table(as_table(game, part))) if set(part.seats) & set(seats) else part
        for part in seat_everyone(game, policies)
    ]
    arena = Arena(game, parts)
    solved = Occupancy(arena, arena.choices, Criterion.of(game.discount, discount, horizon, average))
    found, known = {}, {}
    for own in (choice for choice in arena.choices if choice.seats[0] in seats):
        agent = game.agents[own.seats[0]]
        weights = paid_to(game, agent if of is None else of)
        if weights.tobytes() not in known:
            known[weights.tobytes()] = move_slopes(arena, solved.chain.slopes(solved.state_rewards(weights)), weights)
        slopes = table_slopes(arena, arena.choices, own, known[weights.tobytes()])
        found[agent] = (
            slopes if by == "probabilities" else own.table * (slopes - (own.table * slopes).sum(1, keepdims=True))
        )
    return found
