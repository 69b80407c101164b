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
from fasp_envs.tabular.clock import Clock
from fasp_envs.util.types import Array


@dataclass(frozen=True)
class ResponseProblem:
    spec: GameSpec
    others: Sequence[Policy]  # for all but `seats`
    seats: tuple[int, ...]  # those that respond, for their mean reward
    present: Sequence[Policy] = ()  # what they play now, from which a search may start
    any_action: bool = False  # whether they may take masked actions too
    effort: Effort = DEFAULT_EFFORT
    horizon: int | None = None
    paid: tuple[int, ...] = ()  # the seats whose mean reward counts, if not the responders'
    # A method that finds the value and the size of `present` on its way puts them here.
    present_value: list[tuple[float, float]] = field(default_factory=list)

    @cached_property
    def weights(self) -> Array:
        """(measures,)."""
        return np.asarray(self.spec.reward_weights[list(self.paid or self.seats)].mean(0))

    @property
    def tree(self) -> GameTree:
        return tree_of(self.spec, self.horizon)

    @property
    def clock(self) -> Clock | None:
        return None if self.horizon is None else Clock(self.horizon)

    @cached_property
    def induced(self) -> InducedGame:
        return InducedGame(self.spec, self.others, self.any_action, self.clock)

    @cached_property
    def mdp(self) -> MDP:
        return self.induced.mdp(self.seats, self.weights)

    @property
    def known_times(self) -> int:
        """How many values the time has for the responders. They can count it only if they move at every step."""
        return 1 if self.horizon is None or self.spec.turn_taking else self.horizon + 1

    @cached_property
    def views(self) -> Array:
        """(decision points, responders): `time * observations + observation`, with a time of 0 if it is not known."""
        times = self.induced.times[self.mdp.point_states()] * (self.known_times > 1)
        return np.asarray(
            self.mdp.observations + np.outer(times, [self.spec.observation_counts[own] for own in self.seats])
        )

    @cached_property
    def legal(self) -> Array:
        """(decision points, the MDP's actions) flags, which hold also where masked actions may be taken."""
        return np.asarray(self.induced.stand_ins(self.mdp, self.seats) == np.arange(self.mdp.action_count))

    @cached_property
    def identified_points(self) -> list[Array] | None:
        """For each responder, the decision point of each of its views; or None if one cannot tell them all apart."""
        mdp = self.mdp
        live = np.flatnonzero(~mdp.terminal[mdp.point_states()])
        points = [np.zeros(self.spec.observation_counts[seat] * self.known_times, int) for seat in self.seats]
        for own, observations in zip(points, self.views[live].T):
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
        method: "sequence form", "MDP", "tree search" or "belief search"; for a team, "multi-agent A*" or
            "responses in turn"; or "gradient ascent" where nothing else fits.
        reason: why there are only bounds, or None.

    Example:
        >>> found = fasp.best_response("ShortCorridor", {}, "player_0")
        >>> round(found.value, 9), found.exact, found.method
        (-3.0, True, 'belief search')
    """

    policy: Any = field(repr=False)
    value: float
    upper: float
