"""Learning values and coordinating at the same time, under GLIE exploration."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fasp_agents.coordination.wrappers import ABAP, BAP
from fasp_agents.learning.base import Learner
from fasp_agents.learning.joint import JointLearner, ModelBasedQ, SoftAggregationQ
from fasp_envs.catalogue import GameLike
from fasp_envs.model.game import Game


class AdaptiveLearning(Learner):
    """Each agent has its own learner, history and generator, and sees only observations, rewards and joint actions.

    In a finite game this is Wang and Sandholm's optimal adaptive learning: model-based values under BAP, with a
    tolerance that shrinks more slowly than their error. In a continuous game it is soft aggregation under ABAP.
    `learner(game, seed=...)` replaces either kind of values, and other options go to the wrappers.
    """

    observations = "features"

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
        make = learner or (ModelBasedQ if self.game.is_listable else SoftAggregationQ)
        self.learners: dict[str, JointLearner] = {}
        self.team: dict[str, BAP] = {}
        for agent in self.agents:
            first, second = self.generator.integers(2**63, size=2).tolist()
            own = self.learners[agent] = make(self.game, seed=first)
            shrinking: dict[str, Any] = {"tolerance": partial(_tolerance, own)} if isinstance(own, ModelBasedQ) else {}
            wrapper = BAP if self.game.is_listable else ABAP
            self.team[agent] = wrapper(
                own, self.game, agent, exploration=exploration, seed=second, **shrinking | options
            )

    def _advance(self, left: int) -> None:
        seen = self.seen
        actions = np.array([[member.predict(own)[0] for member, own in zip(self.team.values(), seen[0])]])
        rewards, terminated, _, info = self._step(actions)
        for seat, (agent, member) in enumerate(self.team.items()):
            member.observe_last(actions)
            before, after = (_as_first(self.game, agent, rows[:, seat]) for rows in (seen, info["final_obs"]))
            self.learners[agent].update(before, self.game.moves.index(actions), rewards[:, seat], after, terminated)

    @property
    def policies(self) -> dict[str, Any]:
        """Frozen copies of the agents."""
        return {agent: copy.deepcopy(member).freeze() for agent, member in self.team.items()}


def _as_first(game: Game, agent: str, features: Any) -> Any:
    return game.translate(features, agent, game.agents[0])


def _tolerance(learner: ModelBasedQ) -> float:
    """Estimates err by about N^(-1/2), where N counts the least tried joint action."""
    tried = learner.visits > 0
    if not tried.any():
        return 0.0
    scale = abs(learner.rewards[tried] / learner.visits[tried]).max()
    return float(0.05 * scale * learner.visits[tried].min() ** -0.25)
