"""What every coordinating agent offers: SB3's `predict`, `observe`, and the switches between them."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from fasp_agents.coordination.attachment import attach
from fasp_agents.coordination.perception import Perception, Setting
from fasp_agents.coordination.sources import Values, ValuesLike
from fasp_envs.toolkit.basics import Array
from fasp_envs.toolkit.games import Seating

# How many times in a row an agent acts without being told the joint action: at first, and once it has been told.
PATIENCE = (10, 1000)


class Coordinator:
    def __init__(self, values: ValuesLike, game: Setting, agent: str) -> None:
        self.perception = Perception(game, agent)
        self.values = Values(values, self.perception)
        self.agent, self.seating = agent, Seating((agent,))
        self.frozen = False
        self._unheard, self._has_heard = 0, False
        self._asked: Any = None

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[Any, None]:
        """An action for an observation, or for each row of a batch. Each row has its own history."""
        if not self.frozen and self._unheard >= PATIENCE[self._has_heard]:
            raise RuntimeError(
                f"{self.agent} has acted {self._unheard} times without being told the joint action; "
                "call observe after each step, wrap the environment with attach(env), or call freeze()"
            )
        batch, is_single = self.perception.batch(observation)
        actions = self._choose(batch, self.values(batch))
        self._asked, self._unheard = batch, self._unheard + (not self.frozen)
        first = self.perception.firsts[self.perception.seat]
        return actions[0] + first if is_single else actions + first, None

    def observe(self, observation: Any, actions: Any, rows: Sequence[int] | Array | None = None) -> None:
        """Record the joint action that was played at an observation, or at the listed `rows` of a batch."""
        if not self.frozen:
            self._hear(self.perception.batch(observation)[0], actions, rows)

    def observe_last(self, actions: Any, rows: Array | None = None) -> None:
        """Record the joint action for what `predict` was last shown."""
        if not self.frozen and self._asked is not None:
            self._hear(self._asked, actions, rows)

    def _hear(self, batch: Any, actions: Any, rows: Any) -> None:
        joints, chosen = self.perception.joint(actions, len(batch)), np.arange(len(batch))
        if rows is not None and len(chosen := np.unique(chosen[rows])) < len(batch):
            batch, joints = batch[chosen] if len(chosen) else batch, joints[chosen]
        if len(chosen):
            self._record(chosen, batch, joints)
        self._unheard, self._has_heard, self._asked = 0, True, None

    def attach(self, env: Any) -> Any:
        """Wrap a parallel, AEC, Gymnasium, vector or SB3 environment so that each step calls `observe`."""
        return attach(self, env)

    def freeze(self) -> Self:
        """Keep the conventions, and stop recording and exploring."""
        self.frozen = True
        return self

    def unfreeze(self) -> Self:
        self.frozen = False
        return self

    def forget(self) -> Self:
        """Clear the history, and adapt again, for a new partner."""
        self._clear()
        self._unheard, self._has_heard, self._asked = 0, False, None
        return self.unfreeze()

    def _choose(self, batch: Any, values: Array) -> Array:
        raise NotImplementedError

    def _record(self, rows: Array, batch: Any, joints: Array) -> None:
        raise NotImplementedError

    def _clear(self) -> None:
        raise NotImplementedError
