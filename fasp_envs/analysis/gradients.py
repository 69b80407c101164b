"""Exact policy gradients."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from fasp_envs.analysis.derivatives import move_gradient, table_gradient
from fasp_envs.analysis.induced import InducedGame
from fasp_envs.analysis.occupancy import Occupancy, weights_of
from fasp_envs.analysis.profiles import seat_everyone
from fasp_envs.catalogue import spec_of
from fasp_envs.model.game import GameLike
from fasp_envs.model.scenarios import Measure
from fasp_envs.policies.forms import PolicyLike
from fasp_envs.policies.table import TablePolicy, own_table
from fasp_envs.solvers.criterion import Criterion
from fasp_envs.tabular.masks import uniform_legal
from fasp_envs.util.checks import check_choice
from fasp_envs.util.types import Array


def gradient(
    game: GameLike,
    policies: PolicyLike,
    *,
    of: Measure | Sequence[str] | None = None,
    agents: Sequence[str] | None = None,
    by: Literal["probabilities", "logits"] = "probabilities",
    discount: float | None = None,
    horizon: int | None = None,
    average: bool = False,
) -> dict[str, Array]:
    """The exact policy gradient: ∂V/∂π(a | o) = Σ_s d(s) O(o | s) Q(s, a), for occupancy d and action values Q.

    Args:
        game: a finite game, an id or a model file.
        policies: for every agent.
        of: what to differentiate: an agent's value, a group's mean value, or a measure. By default, each agent's own.
        agents: whose tables to differentiate by; by default, all. Only these need reactive policies.
        by: "logits" differentiates through a softmax.
        discount: in place of the game's own.
        horizon: sum only this many steps.
        average: take the mean reward of a step, in the long run or over the horizon.

    Returns:
        For each of those agents, an (observations, actions) array.

    Raises:
        PolicyError: one of their policies is not a table of its own observations.
        DivergenceError: an undiscounted sum has no finite value.

    Example:
        >>> fasp.gradient("Coordination", {"player_0": "random", "player_1": [[0.8, 0.2]]}, horizon=1)["player_0"]
        array([[8., 2.]])
    """
    spec = spec_of(game)
    check_choice("value of by", by, ("probabilities", "logits"))
    seats = range(len(spec.agents)) if agents is None else [spec.seat(agent) for agent in agents]
    criterion = Criterion.of(spec.discount, discount, horizon, average)
    seated = [
        TablePolicy(spec, policy.seats, own_table(policy)) if set(policy.seats) & set(seats) else policy
        for policy in seat_everyone(spec, policies, criterion)
    ]
    induced = InducedGame(spec, seated)
    solved = Occupancy(induced, criterion)
    found, by_move = {}, {}  # agents with equal rewards share the second
    for own, carried_out in zip(induced.intended, induced.choices):
        if own.seats[0] not in seats:
            continue
        agent = spec.agents[own.seats[0]]
        weights = weights_of(spec, agent if of is None else of)
        if (key := weights.tobytes()) not in by_move:
            solved.weigh(weights)  # raises if the sum diverges
            by_move[key] = move_gradient(induced, solved.chain.gradient_terms(solved.state_rewards(weights)), weights)
        others = [choice for choice in induced.choices if choice is not carried_out]
        found[agent] = table_gradient(induced, others, own, by_move[key])
        if spec.redraws_masked:
            masks = spec.masks(agent)
            found[agent] = np.where(masks, found[agent], (uniform_legal(masks) * found[agent]).sum(1, keepdims=True))
        if by == "logits":
            found[agent] = own.table * (found[agent] - (own.table * found[agent]).sum(1, keepdims=True))
    return found
