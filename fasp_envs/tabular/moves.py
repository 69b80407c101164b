"""How a state's rows in the transition table are laid out."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fasp_envs.util.types import Array


@dataclass(frozen=True)
class Moves:
    """A move is a joint action, last agent fastest. With turns it is one agent's action, and nature's is last."""

    action_counts: tuple[int, ...]
    turn_taking: bool

    def __len__(self) -> int:
        return self.count

    @property
    def count(self) -> int:
        return sum(self.action_counts) + 1 if self.turn_taking else math.prod(self.action_counts)

    @cached_property
    def movers(self) -> Array:
        """Who makes each move. Nature's index is the number of agents; joint actions all have 0."""
        if not self.turn_taking:
            return np.zeros(self.count, np.int64)
        return np.repeat(np.arange(len(self.action_counts) + 1), [*self.action_counts, 1])

    @cached_property
    def offsets(self) -> Array:
        """With turns, each mover's first move. Otherwise each agent's stride in the joint action."""
        if self.turn_taking:
            return np.cumsum([0, *self.action_counts])
        return np.array([math.prod(self.action_counts[seat + 1 :]) for seat in range(len(self.action_counts))])

    @cached_property
    def actions(self) -> Array:
        """(moves, agents): each agent's action in each move, or -1."""
        moves = np.arange(self.count)[:, None]
        if not self.turn_taking:
            return np.asarray(moves // self.offsets % self.action_counts)
        return np.where(self.movers[:, None] == np.arange(len(self.action_counts)), moves - self.offsets[:-1], -1)

    def index(self, actions: Array) -> Array:
        """The inverse of `actions`."""
        if not self.turn_taking:
            return np.asarray(actions @ self.offsets)
        return np.where(
            actions.max(1) < 0, self.count - 1, np.where(actions < 0, 0, actions + self.offsets[:-1]).sum(1)
        )

    def joint(self, seats: tuple[int, ...]) -> Array:
        """The flat joint action of some agents in each simultaneous move."""
        counts = [self.action_counts[seat] for seat in seats]
        return np.asarray(np.ravel_multi_index(tuple(self.actions[:, seats].T), counts))
