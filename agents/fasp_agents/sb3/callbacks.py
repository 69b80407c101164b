"""Callbacks: exact grades, schedules and weight averaging."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback

import fasp_envs as fasp
from fasp_agents.grading import grade
from fasp_envs import GameLike, PolicyLike


class ExactGrade(BaseCallback):
    """An SB3 callback that logs `exact/value` and `exact/exploitability`, and keeps them in `history`.

    A figure that is sampled, or only a bound, is logged under `sampled/` or `bound/` instead.

    Args:
        game: what the model trains on.
        every: the steps between grades. The end of training is graded too.
        others: who fills any seat that the model does not play. The value is that of the model's first agent.
        policies: what to grade, if not the model that is learning.

    Example:
        >>> from stable_baselines3 import A2C
        >>> grader = ExactGrade("KuhnPoker", every=1000)
        >>> _ = A2C("MlpPolicy", make_vec_env("KuhnPoker", 8, seat="shared")).learn(80, grader)
        >>> grader.history[-1]["exploitability_is_exact"]
        True
    """

    def __init__(
        self, game: GameLike, every: int = 100_000, others: PolicyLike = "random", policies: PolicyLike | None = None
    ) -> None:
        super().__init__()
        self.game, self.every, self.others, self.policies = fasp.game(game), every, others, policies
        self.history: list[dict[str, Any]] = []

    def _on_step(self) -> bool:
        if self.num_timesteps >= (self.history[-1]["steps"] if self.history else 0) + self.every:
            self.record(self.num_timesteps)
        return True

    def _on_training_end(self) -> None:
        self.record(self.num_timesteps)
        self.logger.dump(self.num_timesteps)

    def record(self, steps: int) -> None:
        figures = grade(self.game, self.policies or self.model, self.others, bounds=False)
        self.history.append({"steps": steps, **figures})
        self.logger.record("exact/value" if figures["value_is_exact"] else "sampled/value", figures["value"])
        if "exploitability" in figures:
            kind = "exact" if figures["exploitability_is_exact"] else "bound"
            self.logger.record(f"{kind}/exploitability", figures["exploitability"])


class EachRollout(BaseCallback):
    def __init__(self, before: Callable[[Any], None]) -> None:
        super().__init__()
        self.before = before

    def _on_rollout_start(self) -> None:
        self.before(self.model)

    def _on_step(self) -> bool:
        return True


def apply_schedules(model: Any, settings: dict[str, Any], progress: float) -> None:
    """The learning rate and DQN's exploration fall linearly, and the entropy bonus geometrically unless an end is 0."""
    rate = settings["learning_rate"]
    rate = rate(1 - progress) if callable(rate) else rate * (1 - progress * (1 - settings["final_rate"]))
    model.lr_schedule = lambda _: rate
    if "entropy" in settings:
        first, last = settings["entropy"]
        share = min(progress / settings["entropy_span"], 1)
        model.ent_coef = first * (last / first) ** share if first and last else first + (last - first) * share
    if "exploration" in settings:
        epsilon = float(np.interp(progress, (0, settings.get("exploration_fraction", 0.5)), settings["exploration"]))
        model.exploration_schedule = lambda _: epsilon


def sharpen(policy: Any, factor: float) -> None:
    """Steepen an actor-critic's first layers and spread out their kinks, to tell neighbouring squares apart."""
    if factor != 1:
        with torch.no_grad():
            for layers in (policy.mlp_extractor.policy_net, policy.mlp_extractor.value_net):
                layers[0].weight *= factor
                layers[0].bias.uniform_(-factor / 2, factor / 2)


class WeightAverage:
    """The mean of a network's weights over the moments at which it is shown them."""

    def __init__(self) -> None:
        self.count = 0
        self.means: list[torch.Tensor] = []

    def add(self, network: torch.nn.Module) -> None:
        self.count += 1
        self.means = self.means or [weights.detach().clone() for weights in network.parameters()]
        for mean, weights in zip(self.means, network.parameters()):
            mean.lerp_(weights.detach(), 1 / self.count)

    def write(self, network: torch.nn.Module) -> None:
        with torch.no_grad():
            for mean, weights in zip(self.means, network.parameters()):
                weights.copy_(mean)
