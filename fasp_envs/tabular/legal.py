"""Tables with rows for legal moves only, for games in which most moves are masked or out of turn."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from fasp_envs.tabular.masks import with_masked_rows
from fasp_envs.tabular.tables import BaseTables, Tables, Transitions
from fasp_envs.util.csr import CSR
from fasp_envs.util.limits import limits
from fasp_envs.util.serialise import digest
from fasp_envs.util.types import Array


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LegalTables(BaseTables):
    listed: Array  # in order, the number `state * M + move` of each row of `steps`

    @classmethod
    def assemble(cls, entries: Transitions, **parts: Any) -> Self:
        order = np.argsort(entries.rows, kind="stable")
        rows, next_states, probabilities, reward_ids = (column[order] for column in entries)
        is_first = np.diff(rows, prepend=-1) > 0
        steps = CSR.from_sorted(np.cumsum(is_first) - 1, next_states, probabilities, int(is_first.sum()))
        listed = rows[is_first].astype(np.int64)
        return cls(steps=steps.normalised(), reward_ids=reward_ids.astype(np.int32), listed=listed, **parts)

    def places(self, rows: Array) -> Array:
        return np.searchsorted(self.listed, rows)

    @cached_property
    def first_places(self) -> Array:
        """(S + 1,) where each state's rows begin."""
        return self.places(np.arange(self.size + 1) * self.moves.count)

    def moves_in(self, states: Array) -> tuple[Array, Array]:
        owners, places = CSR(self.first_places, self.listed, self.listed).expand(states)
        return owners, self.listed[places] % self.moves.count

    @cached_property
    def checksum(self) -> str:
        numbers = self.initial, self.steps.probabilities, self.measures[self.reward_ids]
        indices = self.listed, self.steps.indices, self.signals[self.sensing.indices]
        return digest(*(part.round(9).astype(np.float32) + 0 for part in numbers), *map(np.int64, indices))

    def with_every_row(self, masks: Sequence[Array], name: str) -> Tables:
        """The same game as `Tables`, given each agent's (observations, actions) masks."""
        limits.check("entries", 3 * self.size * self.moves.count, f"the tables of {name} need about {{}} entries")
        parts = {entry.name: getattr(self, entry.name) for entry in fields(BaseTables)}
        del parts["steps"], parts["reward_ids"]
        entries = self.entries(self.listed)
        tables = Tables.assemble(entries._replace(rows=self.listed[entries.rows].astype(np.int32)), **parts)
        return with_masked_rows(tables, masks, self.listed)
