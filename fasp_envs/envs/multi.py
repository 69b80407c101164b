"""What the two PettingZoo views share."""

from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Space

from fasp_envs.catalogue import GameLike
from fasp_envs.envs import spaces
from fasp_envs.envs.base import METADATA, View, first_row, split_options
from fasp_envs.model.types import Array
from fasp_envs.policies.lens import Lens
from fasp_envs.simulation.actions import checked_actions
from fasp_envs.simulation.driver import MOVER


class MultiAgentView(View):
    metadata = METADATA

    def __init__(self, game: GameLike, **options: Any) -> None:
        made, own = split_options(game, options)
        View.__init__(self, made, 1, **own)
        self.metadata = METADATA | {"name": made.name, "is_parallelizable": not made.turn_taking}
        self.possible_agents = list(made.agents)
        self.agents: list[str] = []
        self._seats = {agent: seat for seat, agent in enumerate(made.agents)}
        # A lookup both checks an action and makes it an int, quicker than any comparison could.
        self._valid = [{action: action for action in range(count)} for count in made.action_counts]
        self.observation_spaces = {a: spaces.observation_space(lens) for a, lens in zip(made.agents, self._lenses)}
        self.action_spaces = {agent: spaces.action_space(lens) for agent, lens in zip(made.agents, self._lenses)}
        self._whole = Lens(made, self._players)
        self._is_plain = self.mode == "features" and len(set(made.feature_widths)) == 1

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    @cached_property
    def state_space(self) -> Space[Any]:
        return spaces.observation_space(self._whole)

    def state(self) -> Array:
        """What a central controller would see: all agents' features."""
        self._require_start()
        return np.array(self._whole.features(self._simulator.sight(self._players))[0])

    def _action(self, seat: int, action: Any) -> int:
        try:
            return self._valid[seat][action]
        except (KeyError, TypeError):
            return int(checked_actions(action, None, self._lenses[seat], joint=True))

    def _observe(self, seat: int) -> Any:
        if self._is_plain:
            return self._simulator.out.features[0, seat].copy()
        if self.mode == "index":
            return np.int64(self._simulator.copies.seen.item(seat))
        return first_row(self._lenses[seat].observe(self._sight()))

    def _mover(self) -> int:
        return int(self._simulator.copies.books.item(0)[MOVER])

    def _infos(self) -> dict[str, dict[str, Any]]:
        if not self._has_extras:
            return {agent: {} for agent in self._seats}
        turn = {"turn": self._mover()} if self.game.turn_taking else {}
        infos: dict[str, dict[str, Any]] = {agent: turn.copy() for agent in self._seats}
        if self.details:
            extras = self._details()
            for info in infos.values():
                info["measures"], info["actions"] = extras["measures"][0].copy(), extras["actions"][0].copy()
        if self.game.has_masks:
            for info, mask, count in zip(infos.values(), self._masks()[0], self.game.action_counts):
                info["action_mask"] = mask[:count]
        return infos
