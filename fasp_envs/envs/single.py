"""Gymnasium's API for one environment."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from fasp_envs.catalogue import spec_of
from fasp_envs.envs import spaces
from fasp_envs.envs.base import METADATA, IllegalMode, RenderMode, ViewOptions, first_row
from fasp_envs.envs.registration import GAME_DEFAULT
from fasp_envs.envs.seat import SeatView
from fasp_envs.model.game import GameLike
from fasp_envs.policies.forms import PolicyLike
from fasp_envs.policies.observations import ObservationMode
from fasp_envs.simulation.states import State, restore
from fasp_envs.util.types import Array, Label


class GymEnv(SeatView, gymnasium.Env[Any, Any]):
    """One learner's side of a game, in Gymnasium's API.

    In a turn-taking game a step runs to the learner's next turn, and `info["elapsed"]` counts the turns.

    Args:
        game: a game, an id or a model file.
        seat: the learner: an agent, a list of agents under one controller, or "all". By default it is "all" in a
            simultaneous game with one shared reward, and otherwise the first agent.
        others: policies for the remaining agents.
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
        >>> env = fasp.gym_env("SyncSoccer", seat="red_0", others="optimal")
        >>> observation, info = env.reset(seed=0)
        >>> observation, reward, terminated, truncated, info = env.step(3)
        >>> observation.shape, reward
        ((8,), 0.0)
    """

    metadata = METADATA
    _spec: EnvSpec | None = None

    def __init__(
        self,
        game: GameLike,
        *,
        seat: str | Sequence[str] | None = None,
        others: PolicyLike = "random",
        max_cycles: int | None = GAME_DEFAULT,
        observations: ObservationMode = "features",
        details: bool = False,
        render_mode: RenderMode | None = None,
        illegal: IllegalMode = "replace",
        **options: Any,
    ) -> None:
        view = ViewOptions(max_cycles, observations, details, render_mode, illegal)
        super().__init__(spec_of(game, **options), view, 1, seat, others)
        self.observation_space = spaces.observation_space(self.obs_spec)
        self.action_space = spaces.action_space(self.obs_spec)
        self._running = False
        # Common actions, by a lookup that both checks and splits them.
        joint = np.arange(math.prod(self.obs_spec.action_counts) if self.obs_spec.is_flat else 0)
        self._valid = {
            int(a): tuple(zip(self._players, row)) for a, row in zip(joint, self.obs_spec.split(joint).tolist())
        }
        self._is_one_agent = len(self._players) == 1
        self._sees_as_one = self._is_one_agent or (len(self.obs_spec.shown_seats) == 1 and self.mode != "masked")

    @property
    def spec(self) -> EnvSpec | None:
        """Wrappers read the time limit here. With turns, it is the most steps that the learner can have."""
        spec, cycles = self._spec, self.max_cycles
        if spec is None or cycles is None:
            return spec
        return replace(spec, max_episode_steps=cycles * (len(self.game.agents) if self.game_spec.turn_taking else 1))

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = spec

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._seed(seed)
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
        return first_row(self._observations()), self._own_info(self._simulator.elapsed().item())

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._running:
            raise self._no_episode()
        simulator, sole = self._simulator, self._simulator.sole
        try:
            for seat, own in self._valid[action]:
                sole.actions[seat] = own
        except KeyError, TypeError:
            self._take(action, None)
        if self._is_strict:
            self._require_legal(simulator.actions, self._players)
        if ended := simulator.step_in_place():
            self._running = not simulator.checked(ended)
        observation = sole.observers[self.mode][0]() if self._sees_as_one else first_row(self._observations())
        reward = sole.rewards[0] if self._is_one_side else self._rewards().item()
        info = self._own_info(sole.elapsed[0]) if self._has_extras else {}
        if self.render_mode == "human":
            self.render()
        return observation, reward, sole.terminated[0], sole.truncated[0], info

    def _own_info(self, elapsed: int) -> dict[str, Any]:
        sole, spec = self._simulator.sole, self.game_spec
        info = sole.details() if self.details else {}
        if spec.turn_taking:
            info["elapsed"] = elapsed
        if spec.has_masks and self._is_one_agent:
            info["action_mask"], info["illegal_action"] = sole.masks[0](), sole.masked[self._players[0]]
        elif spec.has_masks:
            info["action_mask"] = self._masks()[0]
            info["illegal_action"] = any(map(sole.masked.__getitem__, self._players))
        if not self._is_one_side:
            info["rewards"] = np.array(sole.rewards)
        return info

    def action_masks(self) -> Array:
        """Where MaskablePPO looks."""
        return np.asarray(self._action_masks()[0])


gym_env = GymEnv
