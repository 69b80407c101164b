"""Policies that are a table of probabilities."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Keep, Policy
from fasp_envs.policies.forms import PolicyForm, Seater
from fasp_envs.policies.observations import ObservationBatch
from fasp_envs.policies.probabilities import checked_rows
from fasp_envs.policies.records import Record
from fasp_envs.util.types import Array


@dataclass(eq=False)
class TablePolicy(Policy):
    table: Array  # (the first seat's observations, joint actions), or a single row for all observations

    def probabilities(self, state: Array, batch: ObservationBatch) -> Array:
        return self.table.take(batch.indices[:, self.seats[0]], axis=0, mode="clip")

    def as_table(self) -> Array:
        return self.table

    def to_record(self, keep: Keep) -> dict[str, Any]:
        return {"kind": "table", "probabilities": keep(self.table)}

    @classmethod
    def from_record(cls, record: Record, spec: GameSpec, seats: tuple[int, ...]) -> Policy:
        table = record.array("probabilities")
        return cls.checked(spec, seats, table, "its table", is_constant=len(table) == 1)

    @classmethod
    def checked(cls, spec: GameSpec, seats: tuple[int, ...], rows: Any, what: str, is_constant: bool = False) -> Policy:
        actions = math.prod(spec.action_counts[seat] for seat in seats)
        shape = (1 if is_constant else spec.observation_counts[seats[0]], actions)
        return cls(spec, seats, checked_rows(rows, shape, what, lambda row: spec.labels(spec.agents[seats[0]])[row]))


class UniformForm(PolicyForm):
    """The name "random"."""

    def seated(self, seater: Seater, seat: int) -> list[Policy]:
        actions = seater.spec.action_counts[seat]
        return [TablePolicy(seater.spec, (seat,), np.full((1, actions), 1 / actions))]


@dataclass(frozen=True, eq=False)
class TableForm(PolicyForm):
    """An array of probabilities, or a function from an observation's label to a row of them."""

    rows: Any

    def seated(self, seater: Seater, seat: int) -> list[Policy]:
        spec, agent = seater.spec, seater.spec.agents[seat]
        rows = [self.rows(label) for label in spec.labels(agent)] if callable(self.rows) else self.rows
        return [TablePolicy.checked(spec, (seat,), rows, f"{agent}'s policy")]


@dataclass(frozen=True, eq=False)
class TeamPolicy(PolicyForm):
    """Probabilities of a team's flat joint actions, by its first agent's observation."""

    agents: tuple[str, ...]
    table: Array

    def made_for(self, spec: GameSpec) -> Sequence[int]:
        return [spec.seat(agent) for agent in self.agents]

    def seated(self, seater: Seater, seat: int) -> list[Policy]:
        return [TablePolicy.checked(seater.spec, tuple(self.made_for(seater.spec)), self.table, "the team's policy")]
