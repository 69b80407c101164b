"""What a learner or a policy is shown, for one seat or for several under one controller."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.model.errors import TooLargeError
from fasp_envs.model.game import Game
from fasp_envs.model.options import one_of
from fasp_envs.model.types import Array

MODES = ("features", "index", "masked")
FLAT_ACTION_LIMIT = 4096


class Sight(NamedTuple):
    """What all agents observe in each of several situations."""

    indices: Array  # (situations, agents), where observations can be listed
    features: Array | None = None  # (situations, seats, width); if absent, looked up by index
    seats: tuple[int, ...] = ()  # whose features those are


def _mask_table(game: Game) -> Array:
    table = np.zeros((len(game.agents), max(game.observation_counts), max(game.action_counts)), np.int8)
    for own, masks in zip(table, map(game.masks, game.agents)):
        own[: len(masks), : masks.shape[1]] = masks
    return table


def each_seats_masks(game: Game, sight: Sight, seats: tuple[int, ...]) -> Array:
    """(situations, seats, most actions)."""
    if sight.features is not None and game.rules and game.rules.describes:
        features = sight.features if seats == sight.seats else sight.features[:, [*map(sight.seats.index, seats)]]
        return game.masks_from_features(seats, features)
    table, chosen = game.derived(_mask_table), np.array(seats)
    rows = sight.indices.take(chosen, axis=1) + chosen * table.shape[1]
    return np.asarray(table.reshape(-1, table.shape[2]).take(rows, axis=0))


@dataclass(frozen=True)
class Lens:
    game: Game
    seats: tuple[int, ...]
    mode: str = "features"
    pad_to: int = 0  # the width of features, or the number of indices, where seats share a network

    def __post_init__(self) -> None:
        one_of("observations", self.mode, MODES)
        if self.mode == "index" and (not self.game.is_listable or self.count >= 2**63):
            raise TooLargeError(f"{self.game.name} has too many observations for observations='index'")

    @cached_property
    def watched(self) -> tuple[int, ...]:
        """Agents who always see the same are shown once."""
        return self.seats[:1] if len(self.seats) == 1 or self.game.shares_observation else self.seats

    @cached_property
    def width(self) -> int:
        return max(self.pad_to, sum(self.game.feature_widths[seat] for seat in self.watched))

    @cached_property
    def count(self) -> int:
        return max(self.pad_to, math.prod(self.game.observation_counts[seat] for seat in self.watched))

    @cached_property
    def action_counts(self) -> tuple[int, ...]:
        return tuple(self.game.action_counts[seat] for seat in self.seats)

    @cached_property
    def is_flat(self) -> bool:
        """Whether the seats' joint action is one number, rather than one for each."""
        return len(self.seats) == 1 or math.prod(self.action_counts) <= FLAT_ACTION_LIMIT

    def observe(self, sight: Sight) -> Any:
        if self.mode == "index":
            return self.index(sight)
        features = self.features(sight)
        return features if self.mode == "features" else {"observation": features, "action_mask": self.masks(sight)}

    def index(self, sight: Sight) -> Array:
        index = sight.indices[:, self.watched[0]].astype(np.int64)
        for seat in self.watched[1:]:
            index = index * self.game.observation_counts[seat] + sight.indices[:, seat]
        return index

    def features(self, sight: Sight) -> Array:
        parts = [self._own_features(sight, seat) for seat in self.watched]
        if len(parts) == 1 and parts[0].shape[1] == self.width:
            return parts[0]
        padding = np.zeros((len(sight.indices), self.width - sum(part.shape[1] for part in parts)), np.float32)
        return np.hstack([*parts, padding])

    def masks(self, sight: Sight) -> Array:
        """Over flat joint actions, or each seat's side by side."""
        padded = each_seats_masks(self.game, sight, self.seats)
        joint, *rest = (padded[:, slot, :count] for slot, count in enumerate(self.action_counts))
        if not self.is_flat:
            return np.hstack([joint, *rest])
        for own in rest:
            joint = (joint[:, :, None] * own[:, None, :]).reshape(len(own), -1)
        return joint

    def split(self, joint: Array) -> Array:
        """(situations, seats) actions, from what a controller chose."""
        if len(self.seats) == 1:
            return joint[:, None]
        return np.column_stack(np.unravel_index(joint, self.action_counts)) if self.is_flat else joint

    def _own_features(self, sight: Sight, seat: int) -> Array:
        if sight.features is None:
            return self.game.features(self.game.agents[seat]).take(sight.indices[:, seat], axis=0)
        return sight.features[:, sight.seats.index(seat), : self.game.feature_widths[seat]]
