"""Peshkin's distributed policy gradient: each agent climbs alone, from its own observations and rewards."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from fasp_agents.learning.base import Learner
from fasp_agents.learning.tabular import sample_actions
from fasp_envs.catalogue import GameLike
from fasp_envs.model.compiled import kernel
from fasp_envs.model.options import number, one_of, whole
from fasp_envs.model.types import Array, Label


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
    seen, actions, acting, rewards, ended, after_end = window
    for step in range(len(seen) - 1, -1, -1):
        for copy in range(seen.shape[1]):
            for slot in range(seen.shape[2]):
                later = after_end[step, copy, slot] if ended[step, copy] else returns[copy, slot]
                returns[copy, slot] = rewards[step, copy, slot] + discount * later
                if acting[step, copy, slot]:
                    where = seen[step, copy, slot]
                    sums[slot, where, actions[step, copy, slot]] += returns[copy, slot] - baselines[slot, where]
                    visits[slot, where] += 1


class PolicyGradient(Learner):
    """Independent reactive softmax policies, trained by REINFORCE with a baseline for each observation and Adam.

    The baseline also stands in for the return beyond each `window` of steps. No agent takes a `forbidden` action.
    """

    def __init__(
        self,
        game: GameLike,
        agents: str | Sequence[str] | None = None,
        others: Any = "random",
        *,
        rate: float = 0.05,
        window: int = 64,
        forbidden: Collection[Label] = (),
        num_envs: int = 256,
        seed: int | None = None,
    ) -> None:
        super().__init__(game, agents, others, num_envs, seed)
        self.rate, self.window, self.updates = number("rate", rate, 0), whole("window", window, 1), 0
        self.logits, self.momentum, self.power = self._blank(), self._blank(), self._blank()
        self.baselines = np.zeros(self.logits.shape[:2])
        for own, seat in zip(self.logits, self.seats):
            labels = self.game.action_labels[seat]
            own[:, len(labels) :] = -np.inf
            own[:, [labels.index(one_of("action", action, labels)) for action in forbidden]] = -np.inf

    def _advance(self, left: int) -> None:
        policies, slots, steps = softmax(self.logits, axis=2), np.arange(len(self.seats)), []
        for _ in range(self.window):
            seen, acting, actions = self.seen, self._acting(), np.empty_like(self.seen)
            sample_actions(policies, self.action_counts, seen, 0.0, self.dice, actions)
            rewards, terminated, ended, info = self._step(actions)
            after_end = self.baselines[slots, info["final_obs"]] * ~terminated[:, None] if ended.any() else rewards
            steps.append((seen, actions, acting, rewards, ended, after_end))
        sums, visits = np.zeros_like(policies), np.zeros_like(self.baselines)
        window: Any = tuple(map(np.array, zip(*steps)))
        _credit(window, self.baselines, self.game.discount, self.baselines[slots, self.seen], sums, visits)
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
