"""The fastest view: every seat of many environments, as arrays."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fasp_envs.catalogue import spec_of
from fasp_envs.envs import spaces
from fasp_envs.envs.base import METADATA, IllegalMode, RenderMode, View, ViewOptions, chosen_seats
from fasp_envs.envs.registration import GAME_DEFAULT
from fasp_envs.model.game import GameLike
from fasp_envs.policies.actions import checked_actions
from fasp_envs.policies.forms import PolicyLike
from fasp_envs.policies.observations import ObservationMode, ObservationSpec, seat_masks
from fasp_envs.simulation.simulator import Simulator
from fasp_envs.simulation.states import State, restore, scatter
from fasp_envs.util.types import Array, Label


class BatchEnv(View):
    """Every seat of many games at once, as arrays. This is the fastest view.

    Observations are (envs, agents, features), actions and rewards (envs, agents), and flags (envs,). An environment
    that ends is reset in the same step, and `info["final_obs"]` holds the observations before any reset.

    Args:
        game: a game, an id or a model file.
        num_envs: how many environments.
        seats: show only these agents; by default, all.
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
        >>> batch = fasp.batch_env("SyncSoccer", num_envs=4096)
        >>> observations = batch.reset(seed=0)
        >>> observations, rewards, terminated, truncated, info = batch.step(np.zeros((4096, 2), int))
        >>> observations.shape, rewards.shape, terminated.shape
        ((4096, 2, 8), (4096, 2), (4096,))
    """

    metadata = METADATA
    spec = None  # Gymnasium's record of an id, which SB3 may ask a slot for

    def __init__(
        self,
        game: GameLike,
        num_envs: int = 1,
        *,
        seats: str | Sequence[str] | None = None,
        others: PolicyLike = "random",
        max_cycles: int | None = GAME_DEFAULT,
        observations: ObservationMode = "features",
        details: bool = False,
        render_mode: RenderMode | None = None,
        illegal: IllegalMode = "replace",
        **options: Any,
    ) -> None:
        spec = spec_of(game, **options)
        players = None if seats is None else chosen_seats(spec, seats)
        own = ViewOptions(max_cycles, observations, details, render_mode, illegal)
        super().__init__(spec, own, num_envs, players, others, masks_in_info=False)
        self.num_envs, self.agents = num_envs, tuple(spec.agents[seat] for seat in self._players)
        self._everyone = ObservationSpec(spec, self._players)
        self._is_whole = self.agents == tuple(spec.agents)
        self._expects_ends = False

    @property
    def unwrapped(self) -> BatchEnv:
        return self

    @cached_property
    def single_observation_space(self) -> Any:
        """One agent's, padded to the widest."""
        sizes = self.game_spec.observation_counts if self.mode == "index" else self.game_spec.feature_widths
        widest = max(self._players, key=self.game_spec.action_counts.__getitem__)
        return spaces.observation_space(
            ObservationSpec(self.game_spec, (widest,), self.mode, max(sizes)), self._players
        )

    def reset(self, seed: int | Sequence[int | None] | None = None) -> Any:
        """Begin every episode, and return the observations. `seed` is one number, or one for each environment."""
        self._simulator.seed(seed)
        self._simulator.renew_output()
        self._simulator.reset()
        return self._observations()

    def set_state(self, state: State | Label, seed: int | None = None) -> Any:
        """Continue from `get_state`'s result, or put every environment in one state. Returns the observations."""
        return self._moved(partial(restore, state=state, seed=seed))

    def _moved(self, move: Callable[[Simulator], int]) -> Any:
        """The observations after `move` has written states. It returns how many episodes are over there."""
        self._simulator.renew_output()
        if move(self._simulator):
            self._simulator.restart_ended()
        return self._observations()

    def step(self, actions: ArrayLike) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        """Take (envs, agents) actions. Returns observations, rewards, terminated, truncated and the info."""
        simulator = self._simulator
        self._require_start()
        chosen = checked_actions(actions, self.num_envs, self._everyone)
        if not self._is_whole:
            simulator.actions[:, self._players] = chosen
            chosen = simulator.actions
        if self._is_strict:
            self._require_legal(chosen, self._players)
        info: dict[str, Any] = {}
        if self._expects_ends and simulator.is_kernel_only:
            ended, out, (observations, masks, masked, last_seen, turns) = simulator.step_and_restart(chosen)
            last, rewards, terminated, truncated, last_masks = out
            if self.mode != "features":
                last = self._in_mode(last, last_masks, last_seen)
                observations = self._in_mode(observations, masks, simulator.observation_indices)
        else:
            _, rewards, terminated, truncated, _ = simulator.renew_output()
            ended, masked = simulator.step(chosen), simulator.masked.copy()
            last = observations = self._observations()
            if self.details:
                info = simulator.details()
            if ended:
                simulator.restart_ended()
                observations = self._observations()
            turns = simulator.movers() if self.game_spec.turn_taking else ()
        # Where no episode ends, one array serves as both kinds of observation.
        self._expects_ends = 0 < ended < self.num_envs and not self.details
        if masked.size:
            info["illegal_action"] = masked if self._is_whole else masked[:, self._players]
        info["final_obs"] = last
        if len(turns):
            info["turn"] = turns
        if self.render_mode == "human":
            self.render()
        return observations, rewards, terminated, truncated, info

    @property
    def turn(self) -> Array:
        """(envs,) each one's mover in a turn-taking game, which `reset` does not return."""
        self._require_start()
        return self._simulator.movers()

    def action_masks(self) -> Array:
        """(envs, agents, actions) int8."""
        self._require_start()
        return seat_masks(self.game_spec, self._simulator.observe(self._players), self._players)

    def _observations(self) -> Any:
        simulator = self._simulator
        return self._in_mode(simulator.out.features, simulator.out.masks, simulator.observation_indices)

    def _in_mode(self, features: Array, masks: Array, indices: Array) -> Any:
        if self.mode == "index":
            return (indices if self._is_whole else indices[:, self._players]).astype(np.int64)
        return features if self.mode == "features" else {"observation": features, "action_mask": masks}


batch_env = BatchEnv


def exploring_starts(env: BatchEnv, share: float) -> Any:
    """Move about this share of the environments to uniformly drawn states. Returns the observations."""
    return env._moved(partial(scatter, share=share))
