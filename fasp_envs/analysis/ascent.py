"""Projected gradient ascent over some agents' reactive policies."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fasp_envs.analysis.arena import Arena, Choice
from fasp_envs.analysis.chains import Criterion
from fasp_envs.analysis.evaluation import Occupancy
from fasp_envs.analysis.gradients import move_slopes, table_slopes
from fasp_envs.model.errors import ConvergenceError, DivergenceError
from fasp_envs.model.types import Array

# The objective's value, and the weights over measures whose gradient is its gradient here.
Objective = Callable[[Occupancy], tuple[float, Array]]

MOST_STEPS = 2000


class Point(NamedTuple):
    tables: list[Array]
    value: float
    solved: Occupancy | None  # None where the sum diverges
    weights: Array


def onto_simplex(rows: Array) -> Array:
    """The nearest probabilities to each row."""
    rows = rows - rows.max(1, keepdims=True)
    levels = (np.cumsum(-np.sort(-rows, axis=1), axis=1) - 1) / np.arange(1, rows.shape[1] + 1)
    return np.asarray(np.maximum(rows - levels.max(1, keepdims=True), 0))


class Climber:
    def __init__(self, arena: Arena, seats: Sequence[int], criterion: Criterion) -> None:
        self.arena, self.seats, self.criterion = arena, seats, criterion
        self.seen = [arena.seen(seat) for seat in seats]

    def uniform(self) -> list[Array]:
        game = self.arena.game
        return [
            np.full((game.observation_counts[seat], game.action_counts[seat]), 1 / game.action_counts[seat])
            for seat in self.seats
        ]

    def choices(self, tables: Sequence[Array]) -> list[Choice]:
        """The climbers', and then everyone else's."""
        return [
            *(Choice((seat,), *own) for seat, *own in zip(self.seats, tables, self.seen)),
            *self.arena.choices,
        ]

    def measure(self, tables: list[Array], objective: Objective) -> Point:
        solved = Occupancy(self.arena, self.choices(tables), self.criterion)
        try:
            value, weights = objective(solved)
        except (DivergenceError, ConvergenceError):
            return Point(tables, -np.inf, None, np.zeros(0))
        return Point(tables, value, solved, weights)

    def slopes(self, tables: Sequence[Array], by_move: Array) -> list[Array]:
        choices = self.choices(tables)
        return [table_slopes(self.arena, choices, own, by_move) for own in choices[: len(tables)]]

    def _directions(self, point: Point) -> list[Array]:
        """The gradient for each visit to an observation, so that rare observations move as fast as common ones."""
        assert point.solved is not None
        terms = point.solved.chain.slopes(point.solved.state_rewards(point.weights))
        visits = np.sum([term.visits for term in terms], axis=0)[self.arena.states]
        visits *= self.arena.tables.sensing.probabilities
        slopes = self.slopes(point.tables, move_slopes(self.arena, terms, point.weights))
        return [
            (slope - slope.max(1, keepdims=True)) / np.maximum(np.bincount(seen, visits, len(slope)), 1e-12)[:, None]
            for slope, seen in zip(slopes, self.seen)
        ]

    def climb(self, tables: list[Array], objective: Objective, tolerance: float) -> Point:
        """Go up until steps gain less than `tolerance`, relative to the value and the rewards."""
        point, length, stalls = self.measure(tables, objective), 0.0, 0
        for _ in range(MOST_STEPS if point.solved else 0):
            directions = self._directions(point)
            steepest = max(abs(direction).max() for direction in directions)
            if steepest == 0:
                break
            length = min(2 * length, 1e9 / steepest) or 1 / steepest
            least = tolerance * max(abs(point.value), abs(self.arena.tables.measures @ point.weights).max())
            while True:
                moved = [onto_simplex(table + length * up) for table, up in zip(point.tables, directions)]
                if max(abs(new - old).max() for new, old in zip(moved, point.tables)) < 1e-9:
                    return point
                trial = self.measure(moved, objective)
                if trial.value > point.value:
                    break
                if trial.value >= point.value - least / 1000:
                    return point
                length /= 3
            stalls = stalls + 1 if trial.value - point.value < least else 0
            point = trial
            if stalls == 3:
                break
        return point


def linear(weights: Array) -> Objective:
    return lambda solved: (solved.weigh(weights), weights)
