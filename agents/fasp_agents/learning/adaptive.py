"""Learning values and coordinating at the same time, under GLIE exploration."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fasp_agents.coordination.perception import Perception, environment_of
from fasp_agents.coordination.team import Team
from fasp_agents.coordination.wrappers import ABAP, BAP
from fasp_agents.learning.base import Stepwise
from fasp_agents.learning.experience import has_finite_observations, team_reward
from fasp_agents.learning.joint import JointLearner, ModelBasedQ, SoftAggregationQ
from fasp_envs.toolkit.games import Episodes, Setting, setting_of


class AdaptiveLearning(Stepwise):
    """Learns values and coordinates at once. Each agent has its own learner, history and generator.

    In a finite game this is Wang and Sandholm's optimal adaptive learning: model-based values under BAP, with a
    tolerance that shrinks more slowly than their error. In a continuous game it is soft aggregation under ABAP.

    Args:
        game: a simultaneous game with one shared reward, in which all agents see the same. Or any other PettingZoo
            parallel environment with discrete actions.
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

    def __init__(
        self,
        game: Setting,
        *,
        learner: Callable[..., JointLearner] | None = None,
        exploration: float = 1.0,
        seed: int | None = None,
        **options: Any,
    ) -> None:
        self.agents, self.steps, generator = setting_of(game).agents, 0, np.random.default_rng(seed).spawn(1)[0]
        self._perception, self._generator = Perception(game, self.agents[0]), generator
        self.game = self._perception.spec and self._perception.spec.game
        self._play: Episodes | None = None
        is_finite = all(has_finite_observations(Perception(game, agent)) for agent in self.agents)
        make = learner or (ModelBasedQ if is_finite else SoftAggregationQ)
        self.learners: dict[str, JointLearner] = {}
        self.team: dict[str, BAP] = {}
        for agent in self.agents:
            first, second = generator.integers(2**63, size=2).tolist()
            own = self.learners[agent] = make(game, seed=first)
            shrinking: dict[str, Any] = {"tolerance": partial(_tolerance, own)} if isinstance(own, ModelBasedQ) else {}
            wrapper = BAP if is_finite else ABAP
            self.team[agent] = wrapper(own, game, agent, exploration=exploration, seed=second, **shrinking | options)

    def _advance(self, left: int) -> None:
        """An environment that is not ours is reset first, since somebody else may have played in it."""
        team, play = Team(self.team), self._play
        play = play or Episodes(environment_of(self._perception), int(self._generator.integers(2**31)))
        self._play = None if self._perception.env else play
        for _ in range(left):
            before = copy.deepcopy(play.observations) if self._perception.env else play.observations
            actions = team.act(before)
            step, joint = play.step(actions), self._perception.joint(actions, 1)
            for agent, seen in before.items():
                learner, has_ended = self.learners[agent], step.terminated.get(agent, agent not in step.observations)
                first, second = (learner.features(own, agent) for own in (seen, step.observations.get(agent, seen)))
                learner.update(first, joint, np.array([team_reward(step.rewards)]), second, np.array([has_ended]))
            self.steps += 1

    @property
    def policies(self) -> dict[str, Any]:
        """Frozen copies of the agents."""
        return {agent: copy.deepcopy(member).freeze() for agent, member in self.team.items()}


def _tolerance(learner: ModelBasedQ) -> float:
    """Estimates err by about N^(-1/2), where N counts the least tried joint action."""
    tried = learner.visits > 0
    if not tried.any():
        return 0.0
    scale = abs(learner.rewards[tried] / learner.visits[tried]).max()
    return float(0.05 * scale * learner.visits[tried].min() ** -0.25)
