"""One learner's side of a game, with the other agents played by policies."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fasp_envs.catalogue import GameLike
from fasp_envs.envs.base import View, chosen_seats, split_options
from fasp_envs.model.types import Array
from fasp_envs.policies.lens import Lens
from fasp_envs.simulation.actions import checked_actions
from fasp_envs.simulation.driver import OPENING


class SeatView(View):
    def __init__(
        self,
        game: GameLike,
        count: int,
        seat: str | Sequence[str] | None,
        others: Any,
        options: dict[str, Any],
    ) -> None:
        made, own = split_options(game, options)
        View.__init__(self, made, count, chosen_seats(made, seat), others, **own)
        self.lens = Lens(made, self._players, self.mode)
        self.seats = tuple(made.agents[seat] for seat in self._players)
        self._is_one_side = any(set(self._players) <= set(side) for side in made.sides)
        self._has_extras |= not self._is_one_side

    def _take(self, actions: Any, count: int | None) -> Array:
        """Check the learner's actions and write them among everyone's."""
        joint = checked_actions(actions, count, self.lens, joint=True)
        everyone = self._simulator.actions
        if len(self._players) == 1:
            everyone[:, self._players[0]] = joint
        else:
            everyone[:, self._players] = self.lens.split(joint[None] if count is None else joint)
        return everyone

    def _observations(self) -> Any:
        return self.lens.observe(self._sight())

    def _rewards(self) -> Array:
        """A controller of agents with different rewards gets their mean."""
        rewards = self._simulator.out.rewards
        return rewards[:, 0] if self._is_one_side else np.asarray(rewards.mean(1))

    def _info(self) -> dict[str, Array]:
        info, books = self._details() if self.details else {}, self._simulator.copies.books
        if self.game.turn_taking:
            info["elapsed"] = books["elapsed"].astype(np.int64) * (books["status"] < OPENING)
        if self.game.has_masks:
            info["action_mask"] = self.lens.masks(self._sight())
        if not self._is_one_side:
            info["rewards"] = self._simulator.out.rewards.copy()
        return info

    def _action_masks(self) -> Array:
        self._require_start()
        return self.lens.masks(self._simulator.sight(self._players)).astype(bool)
