"""The fastest view: every seat of many copies, as arrays."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fasp_envs.catalogue import GameLike
from fasp_envs.envs import spaces
from fasp_envs.envs.base import METADATA, View, chosen_seats, split_options
from fasp_envs.envs.restarting import restart_ended
from fasp_envs.model.types import Array, Label
from fasp_envs.policies.lens import Lens, each_seats_masks
from fasp_envs.simulation.actions import checked_actions
from fasp_envs.simulation.states import State, restore


class BatchEnv(View):
    """Observations are (envs, agents, features), actions and rewards (envs, agents), and flags (envs,).

    A copy that ends is reset in the same step. `info["final_obs"]` holds the observations before any reset.
    With `seats`, only those agents are shown, and `others` plays the rest.
    """

    metadata = METADATA

    def __init__(
        self,
        game: GameLike,
        num_envs: int = 1,
        *,
        seats: Sequence[str] | None = None,
        others: Any = "random",
        **options: Any,
    ) -> None:
        made, own = split_options(game, options)
        super().__init__(made, num_envs, None if seats is None else chosen_seats(made, seats), others, **own)
        self.num_envs, self.agents = num_envs, tuple(made.agents[seat] for seat in self._players)
        self._everyone = Lens(made, self._players)
        self._is_whole = self.agents == tuple(made.agents)

    @property
    def unwrapped(self) -> "BatchEnv":
        return self

    @cached_property
    def single_observation_space(self) -> Any:
        """One agent's, padded to the widest."""
        sizes = self.game.observation_counts if self.mode == "index" else self.game.feature_widths
        widest = max(self._players, key=self.game.action_counts.__getitem__)
        return spaces.observation_space(Lens(self.game, (widest,), self.mode, max(sizes)), self._players)

    def reset(self, seed: int | Sequence[int | None] | None = None) -> Any:
        self._simulator.seed(seed)
        self._simulator.renew_output()
        self._simulator.reset()
        return self._observations()

    def set_state(self, state: State | Label, seed: int | None = None) -> Any:
        """Continue from `get_state`'s result, or put every copy in one state. Returns the observations."""
        self._simulator.renew_output()
        if restore(self._simulator, state, seed):
            return restart_ended(self._simulator, self._observations)[1]
        return self._observations()

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, dict[str, Any]]:
        simulator = self._simulator
        self._require_start()
        chosen = checked_actions(actions, self.num_envs, self._everyone)
        if not self._is_whole:
            simulator.actions[:, self._players] = chosen
            chosen = simulator.actions
        _, rewards, terminated, truncated = simulator.renew_output()
        ended = simulator.step(chosen)
        info: dict[str, Any] = self._details() if self.details else {}
        observations = info["final_obs"] = self._observations()
        if ended:
            observations = restart_ended(simulator, self._observations)[1]
        if self.game.turn_taking:
            info["turn"] = self.turn
        if self.render_mode == "human":
            self.render()
        return observations, rewards, terminated, truncated, info

    @property
    def turn(self) -> Array:
        """Each copy's mover in a turn-taking game, which `reset` does not return."""
        self._require_start()
        return np.asarray(self._simulator.copies.books["mover"], np.int64)

    def action_masks(self) -> Array:
        """(envs, agents, actions) int8."""
        self._require_start()
        return each_seats_masks(self.game, self._simulator.sight(self._players), self._players)

    def _observations(self) -> Any:
        simulator = self._simulator
        if self.mode == "index":
            seen = simulator.copies.seen
            return (seen if self._is_whole else seen[:, self._players]).astype(np.int64)
        features = simulator.out.features
        return features if self.mode == "features" else {"observation": features, "action_mask": self._masks()}


batch_env = BatchEnv
