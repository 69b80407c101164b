"""What a learner or a policy is shown, for one seat or for several under one controller."""

import math
import typing
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from fasp_envs.model.spec import GameSpec
from fasp_envs.util.checks import check_choice
from fasp_envs.util.errors import TooLargeError
from fasp_envs.util.types import Array

type ObservationMode = Literal["features", "index", "masked"]
MODES = typing.get_args(ObservationMode.__value__)
FLAT_ACTION_LIMIT = 4096


_NONE = np.zeros(0, np.int64)


class ObservationBatch(NamedTuple):
    """What all agents observe in each of n rows."""

    indices: Array  # (n, agents), where observations can be listed
    features: Array | None = None  # (n, seats, width); if absent, they are looked up by index
    seats: tuple[int, ...] = ()  # whose features those are
    states: Array = _NONE  # (n, width) state vectors, for a policy that sees the state
    envs: Array = _NONE  # (n,) each row's environment, during play
    whole: ObservationBatch | None = None  # every environment's, if these are only some

    def select(self, rows: Array) -> ObservationBatch:
        """The listed rows, which are distinct and in order."""
        indices, features, seats, states, envs, whole = self
        envs = envs[rows] if len(envs) else rows
        if len(rows) == len(indices):
            return ObservationBatch(indices, features, seats, states, envs, whole)
        features = None if features is None else features[rows]
        states = states[rows] if len(states) else states
        return ObservationBatch(indices.take(rows, axis=0), features, seats, states, envs, whole or self)

    def rows(self, rows: Array) -> ObservationBatch:
        """The observations of any rows, for a reactive policy."""
        features = None if self.features is None else self.features[rows]
        return ObservationBatch(self.indices.take(rows, axis=0), features, self.seats)


def stack_padded(tables: Sequence[Array]) -> Array:
    """Each seat's (rows, columns) table in one array, padded with zeros."""
    stacked = np.zeros((len(tables), *np.max([table.shape for table in tables], axis=0)), tables[0].dtype)
    for own, table in zip(stacked, tables):
        own[: len(table), : table.shape[1]] = table
    return stacked


def split_joint(joint: Array, action_counts: tuple[int, ...]) -> Array:
    """(n, seats) actions from (n,) flat joint actions, in which the last seat varies fastest."""
    return joint[:, None] if len(action_counts) == 1 else np.column_stack(np.unravel_index(joint, action_counts))


def mask_table(spec: GameSpec) -> Array:
    """(agents, most observations, most actions)."""
    return stack_padded(spec.derived(_mask_tables))


def _feature_tables(spec: GameSpec) -> list[Array]:
    return list(map(spec.features, spec.agents))


def _mask_tables(spec: GameSpec) -> list[Array]:
    return list(map(spec.masks, spec.agents))


def seat_masks(spec: GameSpec, batch: ObservationBatch, seats: tuple[int, ...]) -> Array:
    """(n, seats, most actions)."""
    is_encoded = spec.compiled_rules and spec.compiled_rules.encodes
    if batch.features is not None and is_encoded and not (spec.is_tree_by_design and spec.has_finite_observations):
        features = batch.features if seats == batch.seats else batch.features[:, [*map(batch.seats.index, seats)]]
        return spec.masks_from_features(seats, features)
    table, chosen = spec.derived(mask_table), np.array(seats)
    if len(seats) == 1:
        return np.asarray(table[seats[0]].take(batch.indices[:, seats[0]], axis=0)[:, None])
    rows = batch.indices.take(chosen, axis=1) + chosen * table.shape[1]
    return np.asarray(table.reshape(-1, table.shape[2]).take(rows, axis=0))


@dataclass(frozen=True)
class ObservationSpec:
    """How observations reach one controller of some seats, and how its choices become their actions."""

    spec: GameSpec
    seats: tuple[int, ...]
    mode: str = "features"
    pad_to: int = 0  # the width of features, or the number of indices, where seats share a network

    def __post_init__(self) -> None:
        check_choice("observations", self.mode, MODES)
        if self.mode == "index" and (not self.spec.has_finite_observations or self.count >= 2**63):
            raise TooLargeError(f"{self.spec.name} has too many observations for observations='index'")

    @cached_property
    def shown_seats(self) -> tuple[int, ...]:
        """Agents who always see the same are shown once."""
        return self.seats[:1] if len(self.seats) == 1 or self.spec.shares_observation else self.seats

    @cached_property
    def width(self) -> int:
        return max(self.pad_to, sum(self.spec.feature_widths[seat] for seat in self.shown_seats))

    @cached_property
    def count(self) -> int:
        return max(self.pad_to, math.prod(self.spec.observation_counts[seat] for seat in self.shown_seats))

    @cached_property
    def action_counts(self) -> tuple[int, ...]:
        return tuple(self.spec.action_counts[seat] for seat in self.seats)

    @cached_property
    def is_flat(self) -> bool:
        """Whether the seats' joint action is one number, rather than one for each."""
        return len(self.seats) == 1 or math.prod(self.action_counts) <= FLAT_ACTION_LIMIT

    def observe(self, batch: ObservationBatch) -> Any:
        """(n, width) features, (n,) indices, or a dict of features and masks, by the mode."""
        if self.mode == "index":
            return self.index(batch)
        features = self.features(batch)
        return features if self.mode == "features" else {"observation": features, "action_mask": self.masks(batch)}

    def index(self, batch: ObservationBatch) -> Array:
        index = batch.indices[:, self.shown_seats[0]].astype(np.int64)
        for seat in self.shown_seats[1:]:
            index = index * self.spec.observation_counts[seat] + batch.indices[:, seat]
        return index

    def features(self, batch: ObservationBatch) -> Array:
        if len(self.seats) == 1 and not self.pad_to:
            return self._own_features(batch, self.seats[0])
        parts = [self._own_features(batch, seat) for seat in self.shown_seats]
        if len(parts) == 1 and parts[0].shape[1] == self.width:
            return parts[0]
        padding = np.zeros((len(batch.indices), self.width - sum(part.shape[1] for part in parts)), np.float32)
        return np.hstack([*parts, padding])

    def masks(self, batch: ObservationBatch) -> Array:
        """Over flat joint actions, or each seat's side by side."""
        if len(self.seats) == 1 and batch.features is None:
            return self.spec.derived(_mask_tables)[self.seats[0]].take(batch.indices[:, self.seats[0]], axis=0)
        return self.joint_masks(seat_masks(self.spec, batch, self.seats))

    def joint_masks(self, padded: Array) -> Array:
        """The same, from each seat's own (n, seats, most actions)."""
        joint, *rest = (padded[:, slot, :count] for slot, count in enumerate(self.action_counts))
        if not self.is_flat:
            return np.hstack([joint, *rest])
        for own in rest:
            joint = (joint[:, :, None] * own[:, None, :]).reshape(len(own), -1)
        return joint

    def split(self, chosen: Array) -> Array:
        """(n, seats) actions, from what a controller chose."""
        return split_joint(chosen, self.action_counts) if self.is_flat else chosen

    def _own_features(self, batch: ObservationBatch, seat: int) -> Array:
        if batch.features is None:
            return self.spec.derived(_feature_tables)[seat].take(batch.indices[:, seat], axis=0)
        return batch.features[:, batch.seats.index(seat), : self.spec.feature_widths[seat]]
