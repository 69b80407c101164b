"""Learning values and coordinating at the same time, under GLIE exploration."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fasp_agents.coordination.wrappers import ABAP, BAP
from fasp_agents.learning.base import Learner
from fasp_agents.learning.joint import JointLearner, ModelBasedQ, SoftAggregationQ
from fasp_envs import GameLike
from fasp_envs.toolkit.games import GameSpec


class AdaptiveLearning(Learner):
    """Learns values and coordinates at once. Each agent has its own learner, history and generator.

    In a finite game this is Wang and Sandholm's optimal adaptive learning: model-based values under BAP, with a
    tolerance that shrinks more slowly than their error. In a continuous game it is soft aggregation under ABAP.

    Args:
        game: a simultaneous game with one shared reward, in which all agents see the same.
        learner: `learner(game, seed=...)` makes each agent's values, in place of either kind.
        exploration: that of the wrappers.
        seed: for the environment, the learners and the wrappers.
        **options: other settings of `BAP` or `ABAP`.

    Raises:
        ValueError: the game is not of that kind.

    Example:
        >>> policies = AdaptiveLearning("Climbing", seed=0).learn(3000).policies
        >>> fasp.evaluate("Climbing", policies, horizon=1, episodes=10).values["player_0"]
        11.0
    """

    observation_mode = "features"

    def __init__(
        self,
        game: GameLike,
        *,
        learner: Callable[..., JointLearner] | None = None,
        exploration: float = 1.0,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(game, None, "random", 1, seed)
        make = learner or (ModelBasedQ if self.spec.has_finite_observations else SoftAggregationQ)
        self.learners: dict[str, JointLearner] = {}
        self.team: dict[str, BAP] = {}
        for agent in self.agents:
            first, second = self.generator.integers(2**63, size=2).tolist()
            own = self.learners[agent] = make(self.game, seed=first)
            shrinking: dict[str, Any] = {"tolerance": partial(_tolerance, own)} if isinstance(own, ModelBasedQ) else {}
            wrapper = BAP if self.spec.has_finite_observations else ABAP
            self.team[agent] = wrapper(
                own, self.game, agent, exploration=exploration, seed=second, **shrinking | options
            )

    def _advance(self, left: int) -> None:
        observations = self.observations
        actions = np.array([[member.predict(own)[0] for member, own in zip(self.team.values(), observations[0])]])
        rewards, terminated, _, info = self._step(actions)
        for seat, (agent, member) in enumerate(self.team.items()):
            member.observe_last(actions)
            before, after = (_as_first(self.spec, agent, rows[:, seat]) for rows in (observations, info["final_obs"]))
            self.learners[agent].update(before, self.spec.moves.index(actions), rewards[:, seat], after, terminated)

    @property
    def policies(self) -> dict[str, Any]:
        """Frozen copies of the agents."""
        return {agent: copy.deepcopy(member).freeze() for agent, member in self.team.items()}


def _as_first(spec: GameSpec, agent: str, features: Any) -> Any:
    return spec.translate(features, agent, spec.agents[0])


def _tolerance(learner: ModelBasedQ) -> float:
    """Estimates err by about N^(-1/2), where N counts the least tried joint action."""
    tried = learner.visits > 0
    if not tried.any():
        return 0.0
    scale = abs(learner.rewards[tried] / learner.visits[tried]).max()
    return float(0.05 * scale * learner.visits[tried].min() ** -0.25)
