"""What the methods of `solve` take and give."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fasp_envs.analysis.induced import InducedGame
from fasp_envs.analysis.method import Answer
from fasp_envs.analysis.opposition import opposition
from fasp_envs.analysis.solutions.action_values import ActionValues
from fasp_envs.analysis.structure import equivalent_game, observed_states
from fasp_envs.model.spec import GameSpec
from fasp_envs.model.tree import GameTree, tree_of
from fasp_envs.solvers.effort import DEFAULT_EFFORT, Effort
from fasp_envs.solvers.mdp import MDP, MDPSolution
from fasp_envs.util.errors import DivergenceError
from fasp_envs.util.types import Array, Label


@dataclass(frozen=True)
class Solution(Answer):
    """The result of `fasp.solve`.

    Attributes:
        policies: for each agent, (observations, actions) probabilities; or a policy with memory where no such table
            will do; or one centralised policy for a team that must mix jointly.
        values: what those policies get each agent from the start.
        lower: the first agent's optimal value is at least this.
        upper: and at most this.
        residual: the largest Bellman error, or the largest gap between what the two sides guarantee.
        q: from an observation to the first agent's value of each joint action, with an axis for each agent. Only a
            fully observed game has one.
        exact: whether the two bounds are equal. A continuous game is solved on a grid, and never is.
        method: "policy iteration", "minimax in turns", "Shapley iteration", "linear program", "discounted CFR+",
            "grid", or for one side any of `BestResponse`'s.
        reason: why it is not exact, or None.

    Example:
        >>> solution = fasp.solve(fasp.game("Climbing", discount=0))
        >>> solution.method, solution.value("start"), solution.q("start")[1]
        ('policy iteration', 11.0, array([-30.,   7.,   6.]))
    """

    policies: dict[str, Any] = field(repr=False)
    values: dict[str, float]
    residual: float
    _q: Any = field(repr=False)
    lower: float
    upper: float

    @property
    def q(self) -> Any:
        if self._q is None:
            raise AttributeError("only a fully observed game's solution has a value for each observation")
        return self._q

    def value(self, observation: Label) -> float:
        """The first agent's value of one of its observations, given as a label."""
        if math.isnan(value := self.q.value(observation)):
            raise DivergenceError("the start never leads there, and the undiscounted sum diverges in such states")
        return float(value)


class SolutionProblem:
    """A game to solve. The methods for finite games work on `model`, its equivalent."""

    def __init__(
        self, spec: GameSpec, any_action: bool = False, effort: Effort = DEFAULT_EFFORT, horizon: int | None = None
    ) -> None:
        self.effort, self.horizon = effort, horizon
        self.any_action = any_action  # whether masked actions may be taken too
        self.spec, (self.model, self._factor) = spec, equivalent_game(spec, horizon)

    @cached_property
    def obstacle(self) -> str | None:
        """Why dynamic programming over states cannot solve it."""
        model, name = self.model, self.spec.name
        model.legal_tables()
        if len(model.sides) != 1 and not opposition(model, self.horizon):
            return (
                f"{name} has neither one shared reward nor two zero-sum sides, so it has no single solution; "
                "call fasp.equilibria, fasp.best_response or fasp.exploitability"
            )
        if observed_states(model) is None:
            return (
                f"{name} is not fully observed, and then only two rivals whose game always ends are solved; "
                "call fasp.best_response or fasp.exploitability"
            )
        if self.horizon is not None:
            return f"agents who take turns in {name} cannot see the time; solve fasp.with_horizon(game, rounds)"
        return None

    @property
    def tree(self) -> GameTree:
        return tree_of(self.spec, self.horizon)

    @property
    def states(self) -> list[Array]:
        """For each agent, the state that stands for each of its observations."""
        return observed_states(self.model) or []

    @cached_property
    def induced(self) -> InducedGame:
        return InducedGame(self.model, [], self.any_action)

    @cached_property
    def mdp(self) -> MDP:
        """Every agent decides, and the reward is the first one's."""
        return self.induced.mdp(range(len(self.model.agents)), self.model.reward_weights[0], by_state=True)

    def own_tables(self, found: MDPSolution) -> dict[str, Array]:
        return self.induced.own_tables(self.mdp, found.policy, range(len(self.model.agents)), self.states)

    def solution(self, found: MDPSolution, policies: dict[str, Any]) -> Solution:
        model, factor, induced = self.model, self._factor, self.induced
        first, opposed = self.mdp.start_value(found.values), opposition(model)
        second = opposed.convert(first, 0, 1) if opposed else first
        values = factor * np.array([first if seat in model.sides[0] else second for seat in range(len(model.agents))])
        values += 0.0  # never -0.0

        def by_state() -> Array:
            later = (induced.transitions @ found.values).reshape(len(found.values), -1)
            q = factor * (induced.rewards(model.reward_weights[0]) + model.discount * later)
            return np.asarray(q if model.turn_taking else q.reshape(len(q), *model.action_counts))

        q = ActionValues(self.spec, by_state, factor * found.values, self.states)
        bounds = [values.item(0)] * 2
        return Solution(policies, dict(zip(model.agents, values.tolist())), found.residual, q, *bounds, exact=True)
