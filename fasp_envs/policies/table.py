"""Policies that are a table of probabilities."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Keep, Policy
from fasp_envs.policies.forms import PolicyForm, Seater
from fasp_envs.policies.observations import ObservationBatch
from fasp_envs.policies.probabilities import checked_rows
from fasp_envs.policies.records import Record
from fasp_envs.policies.repeatability import repeated_rows
from fasp_envs.tabular.masks import uniform_legal
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.types import Array, Label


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


@dataclass(eq=False)
class LabelPolicy(Policy):
    """A function of labels. In play it is asked each time, since it may read something that goes on learning."""

    function: Callable[[Label], Any]
    table: Array  # what it gave when it was seated

    def probabilities(self, state: Array, batch: ObservationBatch) -> Array:
        labels, indices = self.spec.labels(self.spec.agents[self.seats[0]]), batch.indices[:, self.seats[0]].tolist()
        places = {index: place for place, index in enumerate(dict.fromkeys(indices))}
        rows = [self.function(labels[index]) for index in places]
        return checked_rows(rows, (len(rows), self.table.shape[1]), "the policy")[[places[index] for index in indices]]

    def tabulated(self) -> Policy:
        return TablePolicy(self.spec, self.seats, self.table)

    def to_record(self, keep: Keep) -> dict[str, Any]:
        return self.tabulated().to_record(keep)


@dataclass(eq=False)
class RandomPolicy(Policy):
    """Each legal action equally often, in a game with masks."""

    is_uniform = True

    def __post_init__(self) -> None:
        self.observed_seats = self.seats

    def probabilities(self, state: Array, batch: ObservationBatch) -> Array:
        return self.uniform(batch)

    def as_table(self) -> Array:
        return uniform_legal(self.spec.masks(self.spec.agents[self.seats[0]]))

    def to_record(self, keep: Keep) -> dict[str, Any]:
        return {"kind": "random"}

    @classmethod
    def from_record(cls, record: Record, spec: GameSpec, seats: tuple[int, ...]) -> Policy:
        (seat,) = seats
        return cls(spec, (seat,))


@dataclass(frozen=True)
class UniformForm(PolicyForm):
    """The name "random"."""

    def is_shareable(self, seater: Seater) -> bool:
        return True

    def seated(self, seater: Seater, seat: int) -> list[Policy]:
        spec, actions = seater.spec, seater.spec.action_counts[seat]
        if spec.has_masks:
            return [RandomPolicy(spec, (seat,))]
        return [TablePolicy(spec, (seat,), np.full((1, actions), 1 / actions))]


@dataclass(frozen=True, eq=False)
class TableForm(PolicyForm):
    """An array of probabilities, or a function from an observation's label to a row of them."""

    rows: Any

    def seated(self, seater: Seater, seat: int) -> list[Policy]:
        spec, agent = seater.spec, seater.spec.agents[seat]
        if not callable(self.rows):
            return [TablePolicy.checked(spec, (seat,), self.rows, f"{agent}'s policy")]
        table = repeated_rows(self.rows, spec.labels(agent), spec.action_counts[seat], f"{agent}'s policy")
        return [LabelPolicy(spec, (seat,), self.rows, table)]


@dataclass(frozen=True, eq=False)
class TeamPolicy(PolicyForm):
    """Probabilities of a team's flat joint actions, by its first agent's observation."""

    agents: tuple[str, ...]
    table: Array

    def made_for(self, spec: GameSpec) -> Sequence[int]:
        return [spec.seat(agent) for agent in self.agents]

    def seated(self, seater: Seater, seat: int) -> list[Policy]:
        return [TablePolicy.checked(seater.spec, tuple(self.made_for(seater.spec)), self.table, "the team's policy")]


def own_table(policy: Policy) -> Array:
    """(observations, actions) probabilities, for one agent's reactive policy."""
    spec, seat, table = policy.spec, policy.seats[0], policy.tabulated().as_table()
    if table is None or len(policy.seats) > 1:
        raise PolicyError(f"{spec.agents[seat]}'s policy is not a table of its own observations")
    return np.array(np.broadcast_to(table, (spec.observation_counts[seat], table.shape[1])))
