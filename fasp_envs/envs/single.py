"""Gymnasium's API for one environment."""

import math
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from fasp_envs.catalogue import GameLike
from fasp_envs.envs import spaces
from fasp_envs.envs.base import METADATA, first_row
from fasp_envs.envs.seat import SeatView
from fasp_envs.model.types import Array, Label
from fasp_envs.simulation.driver import ELAPSED
from fasp_envs.simulation.states import State, restore


class GymEnv(SeatView, gymnasium.Env[Any, Any]):
    """One seat, or several under one controller. In a turn-taking game a step runs to the seat's next turn."""

    metadata = METADATA

    def __init__(
        self,
        game: GameLike,
        *,
        seat: str | Sequence[str] | None = None,
        others: Any = "random",
        **options: Any,
    ) -> None:
        super().__init__(game, 1, seat, others, options)
        self.observation_space = spaces.observation_space(self.lens)
        self.action_space = spaces.action_space(self.lens)
        self._running = False
        # Common actions, by a lookup that both checks and splits them.
        joint = np.arange(math.prod(self.lens.action_counts) if self.lens.is_flat else 0)
        self._valid = {int(a): tuple(zip(self._players, row)) for a, row in zip(joint, self.lens.split(joint).tolist())}
        self._is_plain = self.mode == "features" and len(self.lens.watched) == 1
        self._only_elapsed = self._is_one_side and not (self.details or self.game.has_masks)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._simulator.seed(seed)
        gymnasium.Env.reset(self, seed=None if seed is None else int(seed))
        self._simulator.reset()
        return self._begin(ended=0)

    def set_state(self, state: State | Label, seed: int | None = None) -> tuple[Any, dict[str, Any]]:
        """Continue from `get_state`'s result or a state's label. Returns what `reset` does."""
        return self._begin(restore(self._simulator, state, seed))

    def _begin(self, ended: int) -> tuple[Any, dict[str, Any]]:
        self._running = not ended
        if self.render_mode == "human":
            self.render()
        return first_row(self._observations()), self._own_info()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._running:
            raise self._no_episode()
        simulator = self._simulator
        try:
            for seat, own in self._valid[action]:
                simulator.actions[0, seat] = own
        except (KeyError, TypeError):
            self._take(action, None)
        self._running = not simulator.step_in_place()
        features, rewards, terminated, truncated = simulator.out
        observation = features[0, 0, : self.lens.width].copy() if self._is_plain else first_row(self._observations())
        reward = rewards.item(0) if self._is_one_side else self._rewards().item()
        if not self._has_extras:
            info = {}
        elif self._only_elapsed:
            info = {"elapsed": simulator.copies.books.item(0)[ELAPSED]}
        else:
            info = self._own_info()
        if self.render_mode == "human":
            self.render()
        return observation, reward, terminated.item(), truncated.item(), info

    def _own_info(self) -> dict[str, Any]:
        return {name: rows[0].copy() if rows.ndim > 1 else rows.item() for name, rows in self._info().items()}

    def action_masks(self) -> Array:
        """Where MaskablePPO looks."""
        return np.asarray(self._action_masks()[0])


gym_env = GymEnv
