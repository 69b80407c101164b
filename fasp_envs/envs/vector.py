"""Gymnasium's vector API, natively."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from fasp_envs.catalogue import GameLike
from fasp_envs.envs import spaces
from fasp_envs.envs.base import METADATA, EpisodeError
from fasp_envs.envs.restarting import restart_ended
from fasp_envs.envs.seat import SeatView
from fasp_envs.model.options import whole
from fasp_envs.model.types import Array, Label
from fasp_envs.simulation.driver import TRUNCATED
from fasp_envs.simulation.states import State, capture, restore


class GymVectorEnv(SeatView, VectorEnv[Any, Any, Any]):
    """`max_episode_steps` counts the learner's steps, and replaces the default `max_cycles`."""

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        game: GameLike,
        num_envs: int = 1,
        *,
        seat: str | Sequence[str] | None = None,
        others: Any = "random",
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        if max_episode_steps not in (None, -1):
            options.setdefault("max_cycles", None)
        self._most_steps = None if max_episode_steps in (None, -1) else whole("max_episode_steps", max_episode_steps, 1)
        super().__init__(game, num_envs, seat, others, options)
        self.num_envs, self.autoreset_mode = num_envs, AutoresetMode(autoreset_mode)
        self.metadata = METADATA | {"autoreset_mode": self.autoreset_mode}
        self.single_observation_space = spaces.observation_space(self.lens)
        self.single_action_space = spaces.action_space(self.lens)
        self._steps = np.zeros(num_envs, np.int64)
        self._ended: Array | None = None

    @cached_property
    def observation_space(self) -> Any:  # type: ignore[override]
        return batch_space(self.single_observation_space, self.num_envs)

    @cached_property
    def action_space(self) -> Any:  # type: ignore[override]
        return batch_space(self.single_action_space, self.num_envs)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        where = (options or {}).get("reset_mask")
        if where is not None:
            self._require_start()
            if not isinstance(where, np.ndarray) or where.dtype != bool or where.shape != (self.num_envs,):
                raise ValueError(f"reset_mask must be a boolean array of shape ({self.num_envs},)")
        self._simulator.seed(seed, where)
        if seed is not None and not isinstance(seed, list | tuple):
            VectorEnv.reset(self, seed=int(seed))
        self._simulator.renew_output()
        self._simulator.reset(where)
        self._steps[slice(None) if where is None else where] = 0
        return self._begin(where)

    def get_state(self) -> State:
        self._require_start()
        return capture(self._simulator, steps=self._steps)

    def set_state(self, state: State | Label, seed: int | None = None) -> tuple[Any, dict[str, Any]]:
        """Continue from `get_state`'s result, or put every copy in one state. Returns what `reset` does."""
        self._simulator.renew_output()
        ended = restore(self._simulator, state, seed)
        self._steps[:] = state.view.get("steps", 0) if isinstance(state, State) else 0
        if ended and self.autoreset_mode is AutoresetMode.SAME_STEP:
            self._steps[restart_ended(self._simulator, self._observations)[0]] = 0
        return self._begin()

    def _begin(self, where: Array | None = None) -> tuple[Any, dict[str, Any]]:
        ended = self._simulator.out.terminated | self._simulator.out.truncated
        self._ended = ended if ended.any() else None
        if self.render_mode == "human":
            self.render()
        return self._observations(), self._marked(self._info(), where)

    def advance(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Array], bool]:
        """A step without a reset after it, with bare infos, and whether any copy ended."""
        simulator = self._simulator
        self._require_start()
        if self._ended is not None and self.autoreset_mode is AutoresetMode.DISABLED:
            raise EpisodeError(f"copy {self._ended.argmax()} has ended; reset it with options={{'reset_mask': ...}}")
        everyone = self._take(actions, self.num_envs)
        _, _, terminated, truncated = simulator.renew_output()
        ended = bool(simulator.step(everyone, self._ended))
        if self._most_steps is not None:
            self._steps += 1
            if self._ended is not None:
                self._steps[self._ended] = 0
            if (late := self._steps >= self._most_steps).any():
                simulator.copies.books["status"][late] |= TRUNCATED
                truncated[late] = ended = True
        self._ended = terminated | truncated if ended else None
        if self.render_mode == "human":
            self.render()
        return (
            self._observations(),
            self._rewards(),
            terminated,
            truncated,
            self._info() if self._has_extras else {},
            ended,
        )

    def restart(self) -> tuple[Array, Any]:
        """Start the copies that have just ended. Returns them, and the new observations."""
        ended, observations = restart_ended(self._simulator, self._observations)
        self._steps[ended], self._ended = 0, None
        return ended, observations

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        observations, rewards, terminated, truncated, last_info, any_ended = self.advance(actions)
        if not any_ended or self.autoreset_mode is not AutoresetMode.SAME_STEP:
            return observations, rewards, terminated, truncated, self._marked(last_info)
        ended, fresh = self.restart()
        final = np.full(self.num_envs, None)
        for copy in np.flatnonzero(ended).tolist():
            final[copy] = row_of(observations, copy)
        finals = {"final_obs": final, "final_info": self._marked(last_info, ended)}
        return fresh, rewards, terminated, truncated, self._marked(self._info()) | self._marked(finals, ended)

    def _marked(self, info: dict[str, Any], where: Array | None = None) -> dict[str, Any]:
        """Gymnasium pairs each key with a mask of the copies that have it."""
        marks = {f"_{name}": np.ones(self.num_envs, bool) if where is None else where.copy() for name in info}
        return info | marks

    @property
    def awaiting_reset(self) -> Array:
        """Which copies have ended and not yet begun again."""
        return np.zeros(self.num_envs, bool) if self._ended is None else self._ended.copy()

    def action_masks(self) -> Array:
        return self._action_masks()

    def render(self) -> Any:
        if self.render_mode in (None, "human"):
            return self.render_copy()
        return tuple(map(self.render_copy, range(self.num_envs)))

    def close(self, **_: Any) -> None:
        super().close()
        self.closed = True


def row_of(observations: Any, row: int) -> Any:
    if isinstance(observations, dict):
        return {name: part[row] for name, part in observations.items()}
    return observations[row]


vector_env = GymVectorEnv
