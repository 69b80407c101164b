"""What the methods of `best_response` take and give."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fasp_envs.analysis.induced import InducedGame
from fasp_envs.analysis.method import Answer
from fasp_envs.model.spec import GameSpec
from fasp_envs.model.tree import GameTree, tree_of
from fasp_envs.policies.base import Policy
from fasp_envs.solvers.effort import DEFAULT_EFFORT, Effort
from fasp_envs.solvers.mdp import MDP
from fasp_envs.util.types import Array


@dataclass(frozen=True)
class ResponseProblem:
    spec: GameSpec
    others: Sequence[Policy]  # for all but `seats`
    seats: tuple[int, ...]  # those that respond, for their mean reward
    present: Sequence[Policy] = ()  # what they play now, from which a search may start
    any_action: bool = False  # whether they may take masked actions too
    effort: Effort = DEFAULT_EFFORT
    # A method that finds the value and the size of `present` on its way puts them here.
    present_value: list[tuple[float, float]] = field(default_factory=list)

    @cached_property
    def weights(self) -> Array:
        """(measures,)."""
        return np.asarray(self.spec.reward_weights[list(self.seats)].mean(0))

    @property
    def tree(self) -> GameTree:
        return tree_of(self.spec)

    @cached_property
    def induced(self) -> InducedGame:
        return InducedGame(self.spec, self.others, self.any_action)

    @cached_property
    def mdp(self) -> MDP:
        return self.induced.mdp(self.seats, self.weights)

    @cached_property
    def identified_points(self) -> list[Array] | None:
        """For each responder, the decision point of each observation; or None if one cannot tell them all apart."""
        mdp = self.mdp
        live = np.flatnonzero(~mdp.terminal[mdp.point_states()])
        points = [np.zeros(self.spec.observation_counts[seat], int) for seat in self.seats]
        for own, observations in zip(points, mdp.observations[live].T):
            own[observations] = live
            if (own[observations] != live).any():
                return None
        return points


@dataclass(frozen=True)
class BestResponse(Answer):
    """The result of `fasp.best_response`.

    Attributes:
        policy: the agent's; or for a list of agents, a mapping from each to its own.
        value: what that policy gets.
        upper: no policy gets more.
        exact: whether the two are equal.
        method: "sequence form", "MDP", "tree search" or "gradient ascent".
        reason: why there are only bounds, or None.

    Example:
        >>> found = fasp.best_response("ShortCorridor", {}, "player_0")
        >>> round(found.value, 2), round(found.upper, 2), found.method
        (-11.66, -3.0, 'gradient ascent')
        >>> found.reason
        "a state can recur, so the game is no finite tree; the responder's observation does not give the state"
    """

    policy: Any = field(repr=False)
    value: float
    upper: float
