"""What every coordinating agent offers: SB3's `predict`, `observe`, and the switches between them."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from fasp_agents.coordination.attachment import attach
from fasp_agents.coordination.perception import Perception
from fasp_agents.coordination.sources import ValuesLike, values_of
from fasp_envs.toolkit.basics import Array, check_integer
from fasp_envs.toolkit.games import Seating, Setting

# How many times in a row an agent acts without being told the joint action: at first, and once it has been told.
PATIENCE = (10, 1000)
TABLE_PIECE = 4096  # observations


class Coordinator:
    def __init__(self, values: ValuesLike, game: Setting, agent: str) -> None:
        self.perception = Perception(game, agent)
        self.values = values_of(values, game, self.perception)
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
        actions = self._choose(batch)
        self._asked, self._unheard = batch, self._unheard + (not self.frozen)
        first = self.perception.first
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
            batch, joints = [batch[row] for row in chosen] if isinstance(batch, list) else batch[chosen], joints[chosen]
        if len(chosen):
            self._record(chosen, batch, joints)
        self._unheard, self._has_heard, self._asked = 0, True, None

    def attach(self, env: Any) -> Any:
        """Wrap a parallel, AEC, Gymnasium, vector or SB3 environment so that each step calls `observe`."""
        return attach(self, env)

    def freeze(self) -> Self:
        """Keep the latest conventions, and stop recording and exploring."""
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

    def reseed(self, seed: int | None) -> Self:
        """Give the agent another generator."""
        raise NotImplementedError

    def why_no_table(self) -> str | None:
        """None if `table()` is all that the agent would do."""
        spec = self.perception.spec
        if not self.frozen:
            return "it still adapts; freeze() gives it a table in a finite game"
        if spec is None or not spec.has_finite_observations:
            return "its observations cannot be listed"
        if any(not np.array_equal(self.table(row), self.table()) for row in range(1, self._row_count())):
            return "the rows of its batch have different conventions; table(row) gives each"
        return None

    def table(self, row: int = 0) -> Array:
        """(observations, actions): the probabilities with which it plays once frozen, in a finite game.

        The rows follow `game.labels(agent)`. `row` chooses among the histories of a batch.
        """
        if (spec := self.perception.spec) is None:
            raise ValueError(f"the observations of {self.perception.setting.name} cannot be listed")
        features, row = spec.features(self.agent), check_integer("row", row, 0, self._row_count() - 1)
        pieces = np.split(features, range(TABLE_PIECE, len(features), TABLE_PIECE))
        return np.vstack([self._probabilities(piece, np.full(len(piece), row)) for piece in pieces])

    def _row_count(self) -> int:
        raise NotImplementedError

    def _probabilities(self, batch: Any, rows: Array) -> Array:
        raise NotImplementedError

    def _choose(self, batch: Any) -> Array:
        raise NotImplementedError

    def _record(self, rows: Array, batch: Any, joints: Array) -> None:
        raise NotImplementedError

    def _clear(self) -> None:
        raise NotImplementedError
