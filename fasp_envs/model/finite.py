"""Games that step by their tables."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from fasp_envs.model.game import Game
from fasp_envs.model.options import id_of, variant
from fasp_envs.model.scenarios import Scenario, default_scenario
from fasp_envs.model.spec import GameSpec, own_spec
from fasp_envs.tabular.features import default_features
from fasp_envs.tabular.tables import LabelledTables, Tables
from fasp_envs.util.csr import distinct_rows
from fasp_envs.util.errors import ModelError
from fasp_envs.util.limits import limits
from fasp_envs.util.serialise import digest
from fasp_envs.util.types import Array, Label, lazy

# For a model that a mechanism made from a game with `allowed`: how to make it again with masks that do not bind.
UNBOUND_MODELS: WeakKeyDictionary[LabelledTables, Callable[[], LabelledTables]] = WeakKeyDictionary()


class FiniteSpec(GameSpec):
    """A spec whose observations, measures and dynamics all come from one set of labelled tables."""

    model: LabelledTables

    def _build_tables(self) -> Tables:
        return self.model.tables

    @lazy
    def measure_names(self) -> tuple[str, ...]:
        return self.model.measure_names

    @lazy
    def reward_weights(self) -> Array:
        scenario = self.game.rewards or default_scenario(self.agents, self.measure_names)
        if not isinstance(scenario, Scenario):
            raise ModelError("rewards must come from fasp.general_sum, fasp.zero_sum or fasp.teams")
        return scenario.weights(self.agents, self.measure_names)

    def labels(self, agent: str) -> Sequence[Label]:
        return self.model.observation_labels[self.seat(agent)]

    def features(self, agent: str) -> Array:
        return self._features[self.seat(agent)]

    @cached_property
    def _features(self) -> Sequence[Array]:
        count = len(self.agents)
        limits.check("entries", count * sum(self.observation_counts), "the features need over {} entries")
        tables = self.model.features or [
            default_features(self.labels(agent), seat, count) for seat, agent in enumerate(self.agents)
        ]
        for table in tables:
            table.flags.writeable = False
        return tables

    def state_features(self, states: Array) -> Array | None:
        return None if self._state_features is None else self._state_features[states[:, 0]]

    @cached_property
    def _state_features(self) -> Array | None:
        tables = self.tables()
        if tables.sensing.is_certain:
            kinds = [np.unique(own, axis=0, return_inverse=True)[1].ravel() for own in self._features]
            seen = np.column_stack([own[column] for own, column in zip(kinds, tables.signals.T)])
            if len(distinct_rows(seen[tables.sensing.indices])[0]) == tables.size:
                return None
        return default_features(list(tables.states), 0, 1)

    @lazy
    def has_masks(self) -> bool:
        return self.model.masks is not None

    @lazy
    def redraws_masked(self) -> bool:
        return self.has_masks and self.model.redraws_masked

    def _inputs(self) -> Any:
        return type(self.game).__name__, self.action_counts, digest(*self._features)

    def masks(self, agent: str) -> Array:
        seat, given = self.seat(agent), self.model.masks
        if given is None:
            return np.ones((self.observation_counts[seat], self.action_counts[seat]), np.int8)
        return given[seat].copy()


class TabularSpec(FiniteSpec):
    def __init__(self, game: Any) -> None:
        model = game.model
        super().__init__(
            game, model=model, action_labels=model.action_labels, turn_taking=model.tables.moves.turn_taking
        )

    @property
    def name(self) -> str:
        return id_of(self.game) or self.model.title

    @cached_property
    def inputs_digest(self) -> str:
        tables = self.tables()
        parts = tables.steps.indices, tables.steps.probabilities, tables.sensing.indices, tables.measures
        return self.model.inputs_digest or digest(*(own[:: len(own) // 10**5 + 1].astype(np.float32) for own in parts))

    def state_name(self, state: Label) -> str:
        own = state[0] if self.model.has_folded_states else state
        return own if isinstance(own, str) else f"state {own}" if isinstance(own, int) else repr(own)

    def without_binding_masks(self) -> GameSpec:
        remake = UNBOUND_MODELS.get(self.model)
        return own_spec(variant(self.game, model=remake())) if remake else self

    @cached_property
    def identity(self) -> Mapping[str, Any]:
        options = {"discount": self.discount, "rewards": self.reward_weights.tolist()}
        return {"id": "tables", "options": options | {"checksum": self.tables().checksum}}


class TabularGame(Game):
    """A game from arrays, from a model file or from a mechanism."""

    model: LabelledTables
    rewards: Scenario | None = None
    cycles: int = 100

    _fasp_spec_class = TabularSpec

    @lazy
    def agents(self) -> tuple[str, ...]:
        return self.model.agents

    @lazy
    def max_cycles(self) -> int:
        return self.cycles

    def check(self) -> None:
        _ = self.reward_weights
