"""One learner's side of a game, with the other agents played by policies."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fasp_envs.envs.base import View, ViewOptions, chosen_seats
from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.actions import checked_actions
from fasp_envs.policies.forms import PolicyLike
from fasp_envs.policies.observations import ObservationBatch, ObservationSpec
from fasp_envs.util.types import Array


class SeatView(View):
    _generator: Any = None

    def __init__(
        self, spec: GameSpec, options: ViewOptions, count: int, seat: str | Sequence[str] | None, others: PolicyLike
    ) -> None:
        View.__init__(self, spec, options, count, chosen_seats(spec, seat), others)
        self.obs_spec = ObservationSpec(spec, self._players, self.mode)
        self.seats = tuple(spec.agents[seat] for seat in self._players)
        self._is_one_side = any(set(self._players) <= set(side) for side in spec.sides)
        self._has_extras |= not self._is_one_side

    def _seed(self, seed: Any, where: Array | None = None) -> None:
        """Without a seed, the first episode follows Gymnasium's own, or else a generator that the caller has set."""
        own: Any = self
        is_replaced = own._np_random_seed == -1 and own._np_random is not self._generator
        if seed is None and (is_replaced or not self._simulator.started):
            seed = int(own.np_random.integers(2**63)) if is_replaced else own.np_random_seed
            self._generator = own._np_random
        self._simulator.seed(seed, where)

    def _take(self, actions: Any, count: int | None) -> Array:
        """Check the learner's actions and write them among everyone's."""
        joint = checked_actions(actions, count, self.obs_spec, joint=True)
        everyone = self._simulator.actions
        if len(self._players) == 1:
            everyone[:, self._players[0]] = joint
        else:
            everyone[:, self._players] = self.obs_spec.split(joint[None] if count is None else joint)
        return everyone

    def _observations(self) -> Any:
        if self.mode == "masked":
            return {"observation": self.obs_spec.features(self._batch()), "action_mask": self._masks()}
        return self.obs_spec.observe(self._batch())

    def _batch(self) -> ObservationBatch:
        simulator = self._simulator
        return ObservationBatch(
            simulator.observation_indices, simulator.out.features if simulator.width else None, self._players
        )

    def _masks(self) -> Array:
        return self.obs_spec.joint_masks(self._simulator.out.masks).copy()

    def _rewards(self) -> Array:
        """A controller of agents with different rewards gets their mean."""
        rewards = self._simulator.out.rewards
        return rewards[:, 0] if self._is_one_side else np.asarray(rewards.mean(1))

    def _action_masks(self) -> Array:
        self._require_start()
        return self.obs_spec.masks(self._simulator.observe(self._players)).astype(bool)
