"""Peshkin's distributed policy gradient: each agent climbs alone, from its own observations and rewards."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from fasp_agents.learning.base import Learner
from fasp_agents.learning.tabular import sample_actions
from fasp_envs import GameLike, PolicyLike
from fasp_envs.toolkit.basics import Array, Label, check_choice, check_integer, check_number
from fasp_envs.toolkit.kernels import kernel


@kernel
def _credit(
    window: tuple[Array, Array, Array, Array, Array, Array],
    baselines: Array,
    discount: float,
    returns: Array,
    sums: Array,
    visits: Array,
) -> None:
    """Add each action's return, less its observation's baseline. `returns` begins as the value after the window."""
    observations, actions, acting, rewards, ended, after_end = window
    for step in range(len(observations) - 1, -1, -1):
        for env in range(observations.shape[1]):
            for slot in range(observations.shape[2]):
                later = after_end[step, env, slot] if ended[step, env] else returns[env, slot]
                returns[env, slot] = rewards[step, env, slot] + discount * later
                if acting[step, env, slot]:
                    where = observations[step, env, slot]
                    sums[slot, where, actions[step, env, slot]] += returns[env, slot] - baselines[slot, where]
                    visits[slot, where] += 1


class PolicyGradient(Learner):
    """Independent reactive softmax policies, trained by REINFORCE and Adam.

    Each agent follows Σ_t (G_t - b(o_t)) ∇ log π(a_t | o_t), with a baseline b for each observation. Call
    `learn(steps)`, and read `policies`, which gives each an (observations, actions) table.

    Args:
        game: a game with finitely many observations, an id or a model file.
        agents: who learns; by default, all.
        others: policies for the remaining agents.
        rate: Adam's step size.
        window: the steps between updates. The baseline stands in for the return beyond it.
        forbidden: labels of actions that no agent takes.
        num_envs: how many environments it plays at once.
        seed: for the environments and for exploration.

    Raises:
        TooLargeError: the observations cannot be listed.

    Example:
        >>> PolicyGradient("ShortCorridor", seed=0).learn(1_000_000).policies["player_0"].round(1)
        array([[0.4, 0.6]])
    """

    def __init__(
        self,
        game: GameLike,
        agents: str | Sequence[str] | None = None,
        others: PolicyLike = "random",
        *,
        rate: float = 0.05,
        window: int = 64,
        forbidden: Collection[Label] = (),
        num_envs: int = 256,
        seed: int | None = None,
    ) -> None:
        super().__init__(game, agents, others, num_envs, seed)
        self.rate, self.window, self.updates = check_number("rate", rate, 0), check_integer("window", window, 1), 0
        self.logits, self.momentum, self.power = self._blank(), self._blank(), self._blank()
        self.baselines = np.zeros(self.logits.shape[:2])
        masks = self._masks()
        for own, legal, seat in zip(self.logits, masks, self.seats):
            labels = self.spec.action_labels[seat]
            wanted = legal.copy()
            wanted[:, [labels.index(check_choice("action", action, labels)) for action in forbidden]] = 0
            own[np.where(wanted.any(1, keepdims=True), wanted, legal) == 0] = -np.inf

    def _advance(self, left: int) -> None:
        policies, slots, steps = softmax(self.logits, axis=2), np.arange(len(self.seats)), []
        for _ in range(self.window):
            observations, acting, actions = self.observations, self._acting(), np.empty_like(self.observations)
            sample_actions(policies, None, self.action_counts, observations, 0.0, self.rng, actions)
            rewards, terminated, ended, info = self._step(actions)
            after_end = self.baselines[slots, info["final_obs"]] * ~terminated[:, None] if ended.any() else rewards
            steps.append((observations, actions, acting, rewards, ended, after_end))
        sums, visits = np.zeros_like(policies), np.zeros_like(self.baselines)
        window: Any = tuple(map(np.array, zip(*steps)))
        _credit(window, self.baselines, self.spec.discount, self.baselines[slots, self.observations], sums, visits)
        self.baselines += sums.sum(2) / (visits + 20) / 2
        self._climb(sums - policies * sums.sum(2, keepdims=True))

    def _climb(self, gradient: Array) -> None:
        self.updates += 1
        self.momentum += 0.1 * (gradient - self.momentum)
        self.power += 0.01 * (gradient**2 - self.power)
        spread = np.sqrt(self.power / (1 - 0.99**self.updates))
        self.logits += self.rate * self.momentum / (1 - 0.9**self.updates) / (spread + 1e-12)

    @property
    def policies(self) -> dict[str, Any]:
        return self._by_agent(softmax(self.logits, axis=2))
