"""Gymnasium's vector API, natively."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from fasp_envs.catalogue import spec_of
from fasp_envs.envs import spaces
from fasp_envs.envs.base import METADATA, EpisodeError, IllegalMode, RenderMode, ViewOptions
from fasp_envs.envs.registration import GAME_DEFAULT
from fasp_envs.envs.seat import SeatView
from fasp_envs.model.game import GameLike
from fasp_envs.policies.forms import PolicyLike
from fasp_envs.policies.observations import ObservationMode
from fasp_envs.simulation.states import State, capture, restore
from fasp_envs.util.checks import check_integer
from fasp_envs.util.types import Array, Label


class GymVectorEnv(SeatView, VectorEnv[Any, Any, Any]):
    """One learner's side of many games at once, in Gymnasium's vector API.

    Args:
        game: a game, an id or a model file.
        num_envs: how many environments.
        seat: the learner: an agent, a list of agents under one controller, or "all". By default it is "all" in a
            simultaneous game with one shared reward, and otherwise the first agent.
        others: policies for the remaining agents.
        autoreset_mode: any of Gymnasium's three.
        max_episode_steps: a limit on the learner's own steps, which replaces the default `max_cycles`.
        max_cycles: the rounds until truncation; by default, the game's own. None removes the limit.
        observations: "features" is a flat float32 `Box`, "index" is `Discrete` in the order of `game.labels(agent)`,
            and "masked" is a dict of `observation` and `action_mask`.
        details: add each step's `measures` and `actions` to the infos.
        render_mode: "ansi", "rgb_array" or "human".
        illegal: "replace" carries out a masked action as a legal one, and sets `illegal_action` in the infos.
            "raise" makes it a ValueError.
        **options: the game's own.

    Raises:
        ValueError: an option is unknown or impossible. `step` raises one for a bad action, and loses nothing.

    Example:
        >>> envs = fasp.vector_env("SyncSoccer", num_envs=64)
        >>> observations, info = envs.reset(seed=0)
        >>> observations, rewards, terminated, truncated, info = envs.step(np.zeros(64, int))
        >>> observations.shape, rewards.shape
        ((64, 8), (64,))
    """

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        game: GameLike,
        num_envs: int = 1,
        *,
        seat: str | Sequence[str] | None = None,
        others: PolicyLike = "random",
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        max_cycles: int | None = GAME_DEFAULT,
        observations: ObservationMode = "features",
        details: bool = False,
        render_mode: RenderMode | None = None,
        illegal: IllegalMode = "replace",
        **options: Any,
    ) -> None:
        self._most_steps = (
            None if max_episode_steps in (None, -1) else check_integer("max_episode_steps", max_episode_steps, 1)
        )
        if self._most_steps is not None and max_cycles is GAME_DEFAULT:
            max_cycles = None
        view = ViewOptions(max_cycles, observations, details, render_mode, illegal)
        super().__init__(spec_of(game, **options), view, num_envs, seat, others)
        self.num_envs, self.autoreset_mode = num_envs, AutoresetMode(autoreset_mode)
        self.metadata = METADATA | {"autoreset_mode": self.autoreset_mode}
        self.single_observation_space = spaces.observation_space(self.obs_spec)
        self.single_action_space = spaces.action_space(self.obs_spec)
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
        self._seed(seed, where)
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
        """Continue from `get_state`'s result, or put every environment in one state. Returns what `reset` does."""
        self._simulator.renew_output()
        ended = restore(self._simulator, state, seed)
        self._steps[:] = state.view.get("steps", 0) if isinstance(state, State) else 0
        if ended and self.autoreset_mode is AutoresetMode.SAME_STEP:
            self._steps[self._simulator.restart_ended()] = 0
        return self._begin()

    def _begin(self, where: Array | None = None) -> tuple[Any, dict[str, Any]]:
        ended = self._simulator.out.terminated | self._simulator.out.truncated
        self._ended = ended if ended.any() else None
        if self.render_mode == "human":
            self.render()
        return self._observations(), self._marked(self._info(), where)

    def advance(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Array], bool]:
        """A step without a reset after it, with bare infos, and whether any environment ended."""
        simulator = self._simulator
        self._require_start()
        if self._ended is not None and self.autoreset_mode is AutoresetMode.DISABLED:
            raise EpisodeError(f"copy {self._ended.argmax()} has ended; reset it with options={{'reset_mask': ...}}")
        everyone = self._take(actions, self.num_envs)
        if self._is_strict:
            self._require_legal(everyone, self._players, self._ended)
        _, _, terminated, truncated, _ = simulator.renew_output()
        ended = bool(simulator.step(everyone, self._ended))
        if self._most_steps is not None:
            self._steps += 1
            if self._ended is not None:
                self._steps[self._ended] = 0
            if (late := self._steps >= self._most_steps).any():
                simulator.truncate(late)
                ended = True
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
        """Start the environments that have just ended. Returns them, and the new observations."""
        ended = self._simulator.restart_ended()
        self._steps[ended], self._ended = 0, None
        return ended, self._observations()

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        observations, rewards, terminated, truncated, last_info, any_ended = self.advance(actions)
        if not any_ended or self.autoreset_mode is not AutoresetMode.SAME_STEP:
            return observations, rewards, terminated, truncated, self._marked(last_info)
        ended, fresh = self.restart()
        final = np.full(self.num_envs, None)
        for env in np.flatnonzero(ended).tolist():
            final[env] = row_of(observations, env)
        finals = {"final_obs": final, "final_info": self._marked(last_info, ended)}
        return fresh, rewards, terminated, truncated, self._marked(self._info()) | self._marked(finals, ended)

    def _info(self) -> dict[str, Array]:
        info = self._simulator.details() if self.details else {}
        if self.game_spec.turn_taking:
            info["elapsed"] = self._simulator.elapsed()
        if self.game_spec.has_masks:
            info["action_mask"] = self._masks()
            flags = self._simulator.masked.take(self._players, axis=1)
            info["illegal_action"] = flags[:, 0] if flags.shape[1] == 1 else np.asarray(flags.any(1))
        if not self._is_one_side:
            info["rewards"] = self._simulator.out.rewards.copy()
        return info

    def _marked(self, info: dict[str, Any], where: Array | None = None) -> dict[str, Any]:
        """Gymnasium pairs each key with a mask of the environments that have it."""
        marks = {f"_{name}": np.ones(self.num_envs, bool) if where is None else where.copy() for name in info}
        return info | marks

    @property
    def awaiting_reset(self) -> Array:
        """Which environments have ended and not yet begun again."""
        return np.zeros(self.num_envs, bool) if self._ended is None else self._ended.copy()

    def action_masks(self) -> Array:
        return self._action_masks()

    def render(self) -> Any:
        if self.render_mode in (None, "human"):
            return self.render_env()
        return tuple(map(self.render_env, range(self.num_envs)))

    def close(self, **_: Any) -> None:
        super().close()
        self.closed = True


def row_of(observations: Any, row: int) -> Any:
    if isinstance(observations, dict):
        return {name: part[row] for name, part in observations.items()}
    return observations[row]


vector_env = GymVectorEnv
