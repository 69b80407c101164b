"""Games that step by their tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fasp_envs.model.errors import ModelError
from fasp_envs.model.features import default_features
from fasp_envs.model.game import Game
from fasp_envs.model.limits import limits
from fasp_envs.model.scenarios import Scenario, default_scenario
from fasp_envs.model.tables import Tables
from fasp_envs.model.types import Array, Label, lazy


@dataclass(frozen=True, eq=False, repr=False)
class Definition:
    """Tables, and the names of what they number."""

    title: str
    agents: tuple[str, ...]
    action_labels: tuple[Sequence[Label], ...]
    observation_labels: tuple[Sequence[Label], ...]
    measure_names: tuple[str, ...]
    tables: Tables
    features: Sequence[Array] | None = None
    masks: Sequence[Array] | None = None

    def __repr__(self) -> str:
        return self.title


def check_agents(agents: Any) -> tuple[str, ...]:
    if isinstance(agents, str) or not agents or not all(isinstance(agent, str) for agent in agents):
        raise ModelError(f"agents must be a tuple of names, not {agents!r}")
    if len(set(agents)) < len(agents) or {"all", "shared", "nature"} & set(agents):
        raise ModelError(f"agents need different names, other than 'all', 'shared' and 'nature': {agents!r}")
    return tuple(agents)


def player_names(count: int) -> tuple[str, ...]:
    return tuple(f"player_{seat}" for seat in range(count))


class FiniteGame(Game):
    rewards: Scenario | None = None

    @cached_property
    def _definition(self) -> Definition:
        raise NotImplementedError

    def _build_tables(self) -> Tables:
        return self._definition.tables

    @lazy
    def measure_names(self) -> tuple[str, ...]:
        return self._definition.measure_names

    @lazy
    def reward_weights(self) -> Array:
        scenario = self.rewards or default_scenario(self.agents, self.measure_names)
        if not isinstance(scenario, Scenario):
            raise ModelError("rewards must come from fasp.general_sum, fasp.zero_sum or fasp.teams")
        return scenario.weights(self.agents, self.measure_names)

    def labels(self, agent: str) -> Sequence[Label]:
        return self._definition.observation_labels[self.seat(agent)]

    def features(self, agent: str) -> Array:
        return self._features[self.seat(agent)]

    @cached_property
    def _features(self) -> Sequence[Array]:
        count = len(self.agents)
        limits.check("entries", count * sum(self.observation_counts), "the features need over {} entries")
        tables = self._definition.features or [
            default_features(self.labels(agent), seat, count) for seat, agent in enumerate(self.agents)
        ]
        for table in tables:
            table.flags.writeable = False
        return tables

    @cached_property
    def has_masks(self) -> bool:
        return self._definition.masks is not None

    def masks(self, agent: str) -> Array:
        seat, given = self.seat(agent), self._definition.masks
        if given is None:
            return np.ones((self.observation_counts[seat], self.action_counts[seat]), np.int8)
        return given[seat].copy()


class TabularGame(FiniteGame):
    """A game from arrays, from a model file or from a mechanism."""

    definition: Definition
    cycles: int = 100

    @cached_property
    def _definition(self) -> Definition:
        return self.definition

    @lazy
    def agents(self) -> tuple[str, ...]:
        return self.definition.agents

    @lazy
    def action_labels(self) -> tuple[Sequence[Label], ...]:
        return self.definition.action_labels

    @lazy
    def turn_taking(self) -> bool:
        return self.definition.tables.moves.turn_taking

    @lazy
    def max_cycles(self) -> int:
        return self.cycles

    def check(self) -> None:
        _ = self.reward_weights

    @property
    def name(self) -> str:
        return self.id or self.definition.title

    @cached_property
    def identity(self) -> Mapping[str, Any]:
        options = {"discount": self.discount, "rewards": self.reward_weights.tolist()}
        return {"id": "tables", "options": options | {"checksum": self.tables().checksum}}
