"""What learners share: a batch of games to sample from."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

import fasp_envs as fasp
from fasp_envs import GameLike, PolicyLike
from fasp_envs.toolkit.basics import Array, check_integer
from fasp_envs.toolkit.games import GAME_DEFAULT, ObservationMode, spec_of


class Stepwise:
    """Anything that learns for a number of steps."""

    steps: int

    def learn(self, steps: int) -> Self:
        """Go on for at least this many steps of the game, summed over the environments."""
        goal = self.steps + check_integer("steps", steps, 0)
        while self.steps < goal:
            self._advance(goal - self.steps)
        return self

    def _advance(self, left: int) -> None:
        raise NotImplementedError


class Learner(Stepwise):
    """Learns from sampled play alone. `agents` (default: all) learn, and `others` plays the rest."""

    observation_mode: ObservationMode = "index"

    def __init__(
        self,
        game: GameLike,
        agents: str | Sequence[str] | None,
        others: PolicyLike,
        num_envs: int,
        seed: int | None,
        max_cycles: int | None = GAME_DEFAULT,
    ) -> None:
        self.game = fasp.game(game)
        self.spec = spec_of(self.game)
        self.env = fasp.batch_env(
            self.game, num_envs, seats=agents, others=others, observations=self.observation_mode, max_cycles=max_cycles
        )
        self.agents, self.steps = self.env.agents, 0
        self.seats = [self.spec.seat(agent) for agent in self.agents]
        self.action_counts = np.array([self.spec.action_counts[seat] for seat in self.seats])
        self.generator = np.random.default_rng(seed).spawn(1)[0]
        self.rng = self.generator.integers(2**64, size=1, dtype=np.uint64)
        self.observations: Array = self.env.reset(seed)

    def _step(self, actions: Array) -> tuple[Array, Array, Array, dict[str, Any]]:
        """Returns the rewards, whether each environment terminated, whether it ended at all, and the info."""
        self.observations, rewards, terminated, truncated, info = self.env.step(actions)
        self.steps += len(actions)
        return rewards, terminated, terminated | truncated, info

    def _acting(self) -> Array:
        """(envs, learners): whose action counts now."""
        if self.spec.turn_taking:
            return np.asarray(self.env.turn[:, None] == self.seats)
        return np.ones((self.env.num_envs, len(self.seats)), bool)

    def _by_agent(self, tables: Array) -> dict[str, Array]:
        """Cut tables that were padded to one shape."""
        counts = (self.spec.observation_counts[seat] for seat in self.seats)
        return {
            agent: own[:rows, :width].copy()
            for agent, own, rows, width in zip(self.agents, tables, counts, self.action_counts)
        }

    def _blank(self, *more: int) -> Array:
        """(learners, most observations, most actions, ...) zeros."""
        shape = (len(self.seats), max(self.spec.observation_counts), int(self.action_counts.max()), *more)
        fasp.limits.check("entries", int(np.prod(shape, dtype=object)), "the learner's tables need {} entries")
        return np.zeros(shape)

    def _masks(self) -> Array:
        """(learners, most observations, most actions): 1 for a legal action. Rows that pad allow the first."""
        masks = self._blank()
        masks[..., 0] = 1
        for own, agent in zip(masks, self.agents):
            rows, width = (table := self.spec.masks(agent)).shape
            own[:rows, :width] = table
        return masks

    @property
    def policies(self) -> dict[str, Any]:
        raise NotImplementedError
