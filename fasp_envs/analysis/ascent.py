"""Projected gradient ascent over some agents' reactive policies."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fasp_envs.analysis.derivatives import move_gradient, table_gradient
from fasp_envs.analysis.induced import Choice, InducedGame
from fasp_envs.analysis.occupancy import Occupancy
from fasp_envs.solvers.criterion import Criterion, smallest_reward
from fasp_envs.solvers.effort import DEFAULT_EFFORT, Effort
from fasp_envs.tabular.masks import redrawn, uniform_legal
from fasp_envs.util.errors import ConvergenceError, DivergenceError
from fasp_envs.util.types import Array

# The objective's value, and the weights over measures whose gradient is its gradient here.
Objective = Callable[[Occupancy], tuple[float, Array]]

MOST_STEPS = 2000


class Iterate(NamedTuple):
    tables: list[Array]  # for each ascending agent, (observations, actions)
    value: float
    solved: Occupancy | None  # None where the sum diverges
    weights: Array


def onto_simplex(rows: Array) -> Array:
    """The nearest probabilities to each row."""
    rows = rows - rows.max(1, keepdims=True)
    levels = (np.cumsum(-np.sort(-rows, axis=1), axis=1) - 1) / np.arange(1, rows.shape[1] + 1)
    return np.asarray(np.maximum(rows - levels.max(1, keepdims=True), 0))


class ProjectedAscent:
    """Ascends an objective over the tables of the seats that an induced game leaves free."""

    def __init__(self, induced: InducedGame, seats: Sequence[int], criterion: Criterion) -> None:
        self.induced, self.seats, self.criterion = induced, seats, criterion
        self.observations = [induced.observations(seat) for seat in seats]
        self.masks = [induced.masks(seat) for seat in seats]

    def uniform(self) -> list[Array]:
        return list(map(uniform_legal, self.masks))

    def legal(self, tables: Sequence[Array]) -> list[Array]:
        return list(map(redrawn, tables, self.masks))

    def choices(self, tables: Sequence[Array]) -> list[Choice]:
        """The ascending agents', and then everyone else's."""
        return [
            *(Choice((seat,), *own) for seat, *own in zip(self.seats, tables, self.observations)),
            *self.induced.choices,
        ]

    def measure(self, tables: list[Array], objective: Objective) -> Iterate:
        solved = Occupancy(self.induced, self.criterion, self.choices(tables))
        try:
            value, weights = objective(solved)
        except DivergenceError, ConvergenceError:
            return Iterate(tables, -np.inf, None, np.zeros(0))
        return Iterate(tables, value, solved, weights)

    def gradients(self, tables: Sequence[Array], by_move: Array) -> list[Array]:
        """The derivative by each table, from the (states, moves) derivative by each move."""
        choices = self.choices(tables)
        return [table_gradient(self.induced, choices, own, by_move) for own in choices[: len(tables)]]

    def _directions(self, iterate: Iterate) -> list[Array]:
        """The gradient for each visit to an observation, so that rare observations move as fast as common ones."""
        assert iterate.solved is not None
        terms = iterate.solved.chain.gradient_terms(iterate.solved.state_rewards(iterate.weights))
        visits = np.sum([term.visits for term in terms], axis=0)[self.induced.states]
        visits *= self.induced.tables.sensing.probabilities
        gradients = self.gradients(iterate.tables, move_gradient(self.induced, terms, iterate.weights))
        return [
            masks
            * (gradient - np.where(masks, gradient, -np.inf).max(1, keepdims=True))
            / np.maximum(np.bincount(observations, visits, len(gradient)), 1e-12)[:, None]
            for gradient, observations, masks in zip(gradients, self.observations, self.masks)
        ]

    def climb(
        self, tables: list[Array], objective: Objective, tolerance: float, effort: Effort = DEFAULT_EFFORT
    ) -> Iterate:
        """Go up until steps gain less than `tolerance`, relative to the value and the rewards, or time is up."""
        iterate, length, stalls = self.measure(self.legal(tables), objective), 0.0, 0
        for _ in range(MOST_STEPS if iterate.solved else 0):
            directions = self._directions(iterate)
            steepest = max(abs(direction).max() for direction in directions)
            if steepest == 0 or not effort.left():
                break
            length = min(2 * length, 1e9 / steepest) or 1 / steepest
            least = tolerance * max(abs(iterate.value), smallest_reward(self.induced.tables.measures @ iterate.weights))
            ties = 0
            while True:
                steps = zip(iterate.tables, directions, self.masks)
                moved = [onto_simplex(np.where(masks, table + length * up, -np.inf)) for table, up, masks in steps]
                if max(abs(new - old).max() for new, old in zip(moved, iterate.tables)) < 1e-9:
                    return iterate
                trial = self.measure(moved, objective)
                if trial.value > iterate.value:
                    break
                ties = ties + 1 if trial.value >= iterate.value - least / 1000 else 0
                if ties == 2:  # one alone may be a step right across a peak
                    return iterate
                length /= 3
            stalls = stalls + 1 if trial.value - iterate.value < least else 0
            iterate = trial
            if stalls == 3:
                break
        return iterate


def linear(weights: Array) -> Objective:
    """The objective that is the value of the reward with these (measures,) weights."""
    return lambda solved: (solved.weigh(weights), weights)
