"""What the two PettingZoo views share."""

from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Space

from fasp_envs.catalogue import spec_of
from fasp_envs.envs import spaces
from fasp_envs.envs.base import METADATA, IllegalMode, RenderMode, View, ViewOptions
from fasp_envs.envs.registration import GAME_DEFAULT
from fasp_envs.model.game import GameLike
from fasp_envs.policies.actions import checked_actions
from fasp_envs.policies.observations import ObservationMode, ObservationSpec
from fasp_envs.util.types import Array


class MultiAgentView(View):
    metadata = METADATA

    def __init__(
        self,
        game: GameLike,
        *,
        max_cycles: int | None = GAME_DEFAULT,
        observations: ObservationMode = "features",
        details: bool = False,
        render_mode: RenderMode | None = None,
        illegal: IllegalMode = "replace",
        **options: Any,
    ) -> None:
        spec = spec_of(game, **options)
        View.__init__(self, spec, ViewOptions(max_cycles, observations, details, render_mode, illegal))
        self.metadata = METADATA | {"name": spec.name, "is_parallelizable": not spec.turn_taking}
        self.possible_agents = list(spec.agents)
        self.agents: list[str] = []
        self._seats = {agent: seat for seat, agent in enumerate(spec.agents)}
        # A lookup both checks an action and makes it an int, quicker than any comparison could.
        self._valid = [{action: action for action in range(count)} for count in spec.action_counts]
        self.observation_spaces = {
            a: spaces.observation_space(obs_spec, None) for a, obs_spec in zip(spec.agents, self._obs_specs)
        }
        self.action_spaces = {
            agent: spaces.action_space(obs_spec) for agent, obs_spec in zip(spec.agents, self._obs_specs)
        }
        self._order = [(seat, agent, self._valid[seat]) for agent, seat in self._seats.items()]
        self._nobody, self._nothing = dict.fromkeys(self._seats, False), dict.fromkeys(self._seats, 0.0)
        self._whole = ObservationSpec(spec, self._players)

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    @cached_property
    def state_space(self) -> Space[Any]:
        hidden = self.game_spec.state_features(self._simulator.batch.states)
        return spaces.observation_space(self._whole) if hidden is None else Box(-1, 1, hidden.shape[1:], np.float32)

    def state(self) -> Array:
        """The true state, for a centralised critic. Where the agents' features give it, it is those."""
        self._require_start()
        hidden = self.game_spec.state_features(self._simulator.batch.states)
        return np.array((self._whole.features(self._simulator.observe(self._players)) if hidden is None else hidden)[0])

    def _action(self, seat: int, action: Any) -> int:
        try:
            return self._valid[seat][action]
        except KeyError, TypeError:
            return int(checked_actions(action, None, self._obs_specs[seat], joint=True))

    def _infos(self) -> dict[str, dict[str, Any]]:
        sole, spec, infos = self._simulator.sole, self.game_spec, {}
        for seat, agent, _ in self._order:
            infos[agent] = info = sole.details() if self.details else {}
            if spec.turn_taking:
                info["turn"] = sole.mover[0]
            if spec.has_masks:
                info["action_mask"], info["illegal_action"] = sole.masks[seat](), sole.masked[seat]
        return infos
