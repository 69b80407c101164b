"""Policies once they are checked and seated. The simulator samples these, and analysis sums over them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fasp_envs.model.game import Script
from fasp_envs.model.types import Array
from fasp_envs.policies.forms import checked_rows
from fasp_envs.policies.lens import Lens, Sight

TABULATION_BATCH = 1 << 16


class Table(NamedTuple):
    probabilities: Array  # (the first seat's observations, actions), or a single row for all observations


@dataclass(frozen=True, eq=False)
class Function:
    """Probabilities computed from what a lens shows."""

    compute: Callable[..., Any]
    lens: Lens
    takes_masks: bool = False
    head: int | None = None  # which seat's share to keep, where a controller has a head for each

    def probabilities(self, sight: Sight) -> Array:
        masks = (self.lens.masks(sight),) if self.takes_masks else ()
        rows, counts = self.compute(self.lens.observe(sight), *masks), self.lens.action_counts
        if self.head is not None:
            rows, counts = (
                rows[:, sum(counts[: self.head]) : sum(counts[: self.head + 1])],
                (counts[self.head],),
            )
        return checked_rows(rows, (len(sight.indices), math.prod(counts)), "the policy's output")

    def on_indices(self, indices: Array) -> Array:
        pieces = range(0, len(indices), TABULATION_BATCH)
        return np.vstack([self.probabilities(Sight(indices[at : at + TABULATION_BATCH])) for at in pieces])

    def tabulated(self) -> "Table | Function":
        game, seats = self.lens.game, self.lens.seats
        if len(seats) > 1 or not game.is_listable:
            return self
        indices = np.arange(game.observation_counts[seats[0]])
        return Table(self.on_indices(np.broadcast_to(indices[:, None], (len(indices), len(game.agents)))))


@dataclass(frozen=True, eq=False)
class Memory:
    """A finite-state controller with N nodes, each of which has at most D successors."""

    initial: Array  # (N,)
    successors: Array  # (N, D)
    choices: Array  # (N, observations, actions, D): the chance of an action and a successor together


class Mixed(NamedTuple):
    members: tuple["Behaviour", ...]
    weights: Array


class Predictor(NamedTuple):
    """Has SB3's `predict` and no probabilities. One with `observe` is told each joint action."""

    model: Any
    lens: Lens
    normalizer: Any = None


Behaviour: TypeAlias = Table | Function | Script | Memory | Mixed | Predictor


class Part(NamedTuple):
    """One behaviour, which chooses the flat joint action of these seats."""

    seats: tuple[int, ...]
    behaviour: Behaviour


def is_centralised(part: Part) -> bool:
    behaviour = part.behaviour
    return len(part.seats) > 1 or (isinstance(behaviour, Function) and len(behaviour.lens.seats) > 1)
