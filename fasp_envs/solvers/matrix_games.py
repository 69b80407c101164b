"""Zero-sum matrix games. scipy's linprog takes a millisecond for what this simplex does in a microsecond."""

from typing import Any, NamedTuple

import numpy as np

from fasp_envs.jit.decorators import inline
from fasp_envs.util.types import Array


class Workspace(NamedTuple):
    """The arrays of one matrix game, made once because kernels cannot allocate."""

    payoffs: Array  # (rows, columns), filled by the caller
    rows: Array  # the maximiser's strategy
    columns: Array
    tableau: Array
    labels: Array  # of the tableau's rows, then of its columns
    slack: float  # what counts as zero; 0 times it is a zero of the right type


def workspace(rows: int, columns: int, dtype: type = float, slack: Any = 1e-14) -> Workspace:
    """With dtype `object` it may hold Decimals, on which `minimax` runs as plain Python."""
    shapes = (rows, columns), rows, columns, (rows + 1, columns + 1)
    arrays: list[Array] = [np.zeros(shape, dtype) for shape in shapes]
    payoffs, first, second, tableau = arrays
    return Workspace(payoffs, first, second, tableau, np.zeros(rows + columns, np.int64), slack)


@inline
def minimax(work: Workspace) -> tuple[float, float]:
    """Write both strategies, and return what each guarantees: the value lies between the two."""
    payoffs, (height, width) = work.payoffs, work.payoffs.shape
    floor, ceiling, best_row, best_column, lowest, highest = -np.inf, np.inf, 0, 0, np.inf, -np.inf
    for row in range(height):
        worst = np.inf
        for column in range(width):
            worst = min(worst, payoffs[row, column])
        work.rows[row], lowest = 0, min(lowest, worst)
        if worst > floor:
            floor, best_row = worst, row
    for column in range(width):
        worst = -np.inf
        for row in range(height):
            worst = max(worst, payoffs[row, column])
        work.columns[column], highest = 0, max(highest, worst)
        if worst < ceiling:
            ceiling, best_column = worst, column
    if ceiling - floor <= work.slack * (highest - lowest):
        work.rows[best_row] = work.columns[best_column] = 1
        return floor, ceiling
    _simplex(work, lowest, highest - lowest)
    floor, ceiling = np.inf, -np.inf
    for column in range(width):
        total = 0 * work.slack
        for row in range(height):
            total += work.rows[row] * payoffs[row, column]
        floor = min(floor, total)
    for row in range(height):
        total = 0 * work.slack
        for column in range(width):
            total += work.columns[column] * payoffs[row, column]
        ceiling = max(ceiling, total)
    return floor, ceiling


@inline
def _simplex(work: Workspace, lowest: float, spread: float) -> None:
    """Maximise the sum of y subject to A y <= 1, with A moved into [1, 2]."""
    tableau, labels, (height, width) = work.tableau, work.labels, work.payoffs.shape
    for row in range(height):
        for column in range(width):
            tableau[row, column] = 1 + (work.payoffs[row, column] - lowest) / spread
        tableau[row, width] = 1
    for column in range(width + 1):
        tableau[height, column] = -(column < width)
    for place in range(height + width):
        labels[place] = place
    for step in range(100 * (height + width)):
        entering = _entering(work, step > 10 * (height + width))
        leaving = _leaving(tableau, entering, work.slack) if entering >= 0 else -1
        if leaving < 0:
            break
        _pivot(tableau, leaving, entering)
        labels[leaving], labels[height + entering] = labels[height + entering], labels[leaving]
    for row in range(height):
        if labels[row] >= height:
            work.columns[labels[row] - height] = max(tableau[row, width], 0 * work.slack)
    for column in range(width):
        if labels[height + column] < height:
            work.rows[labels[height + column]] = max(tableau[height, column], 0 * work.slack)
    _normalise(work, work.rows)
    _normalise(work, work.columns)


@inline
def _entering(work: Workspace, may_cycle: bool) -> int:
    """The steepest column, or by Bland's rule once pivots may be cycling."""
    height, width = work.payoffs.shape
    chosen, best = -1, np.inf
    for column in range(width):
        rank = work.labels[height + column] if may_cycle else work.tableau[height, column]
        if work.tableau[height, column] < -work.slack and rank < best:
            chosen, best = column, rank
    return chosen


@inline
def _leaving(tableau: Array, entering: int, slack: float) -> int:
    """Harris's ratio test: of the rows that nearly tie, the one with the largest pivot."""
    bound, chosen, largest = np.inf, -1, 1000 * slack
    for row in range(len(tableau) - 1):
        if tableau[row, entering] > largest:
            bound = min(bound, (max(tableau[row, -1], 0) + slack) / tableau[row, entering])
    for row in range(len(tableau) - 1):
        if tableau[row, entering] > largest and tableau[row, -1] <= bound * tableau[row, entering]:
            chosen, largest = row, tableau[row, entering]
    return chosen


@inline
def _pivot(tableau: Array, leaving: int, entering: int) -> None:
    scale = 1 / tableau[leaving, entering]
    tableau[leaving, entering] = 1
    for column in range(tableau.shape[1]):
        tableau[leaving, column] *= scale
    for row in range(len(tableau)):
        if row != leaving:
            factor = tableau[row, entering]
            tableau[row, entering] = 0
            for column in range(tableau.shape[1]):
                tableau[row, column] -= factor * tableau[leaving, column]


@inline
def _normalise(work: Workspace, weights: Array) -> None:
    total = 0 * work.slack
    for weight in weights:
        total += weight
    for index in range(len(weights)):
        weights[index] /= total
