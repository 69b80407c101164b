"""A matrix game in every state, each checked by its duality gap."""

import contextlib
import decimal
from typing import Any

import numpy as np

from fasp_envs.jit.decorators import inline, kernel
from fasp_envs.solvers.matrix_games import Workspace, minimax, workspace
from fasp_envs.util.errors import ConvergenceError
from fasp_envs.util.types import Array

ACCEPTED_GAP = 1e-11  # relative to the payoffs that the two strategies reach
QUICK_DECIMAL_CELLS = 200  # up to here, a simplex in long decimals takes less time than a call of HiGHS
MOST_DECIMAL_CELLS = 40_000
DIGITS = 80


@kernel
def _play_matrices(layout: Array, work: Workspace, q: Array, floor: float, out: Any) -> None:
    """The strategies and the policy must come as zeros."""
    values, policy, gaps, is_astray, rows, columns, hints = out
    height, width = layout.shape
    for state in range(len(q)):
        best_row, best_column = hints[state, 0], hints[state, 1]
        if _is_first_saddle(layout, q[state], best_row, best_column):
            cell = layout[best_row, best_column]
            rows[state, best_row] = columns[state, best_column] = policy[state, cell] = 1
            values[state], gaps[state], is_astray[state] = q[state, cell], 0, False
            continue
        for row in range(height):
            for column in range(width):
                work.payoffs[row, column] = q[state, layout[row, column]]
        low, high = minimax(work)
        size = 0.0
        for row in range(height):
            if work.rows[row]:
                rows[state, row], hints[state, 0] = work.rows[row], row
                for column in range(width):
                    policy[state, layout[row, column]] = probability = work.rows[row] * work.columns[column]
                    size += probability * abs(work.payoffs[row, column])
        for column in range(width):
            if work.columns[column]:
                columns[state, column], hints[state, 1] = work.columns[column], column
        values[state], gaps[state] = (low + high) / 2, high - low
        is_astray[state] = not high - low <= ACCEPTED_GAP * max(size, floor)


@inline
def _is_first_saddle(layout: Array, q: Array, row: int, column: int) -> bool:
    """Whether `minimax` would choose this cell. Its row and column mostly tell, without the rest of the matrix."""
    return _is_first_safest(layout, q, row, column, 1.0) and _is_first_safest(layout.T, q, column, row, -1.0)


@inline
def _is_first_safest(layout: Array, q: Array, row: int, column: int, sign: float) -> bool:
    """Whether no row gains more in this column, and each earlier one gains less in some column."""
    value = sign * q[layout[row, column]]
    for other in range(len(layout)):
        worst = sign * q[layout[other, column]]
        if not worst <= value:
            return False
        if other < row and worst == value:
            for reply in range(layout.shape[1]):
                worst = min(worst, sign * q[layout[other, reply]])
            if worst == value:
                return False
    return True


class StageGames:
    """S matrix games of one shape. `rows` and `columns` hold the strategies that `solve` last found.

    Args:
        layout: (rows, columns), the action that each cell is.
        count: S.
        unit: the game's smallest reward, beside which a gap is small whatever the strategies reach.
    """

    def __init__(self, layout: Array, count: int, unit: float) -> None:
        self.layout, self.unit, self.work = layout.astype(np.uint64), unit, workspace(*layout.shape)
        self.rows, self.columns = np.empty((count, len(layout))), np.empty((count, layout.shape[1]))
        self._hints = np.zeros((count, 2), np.uint32)  # a cell in use; saddle points seldom move between solves

    def solve(self, q: Array, values: Array, policy: Array) -> float:
        """From (S * A,) payoffs, write the (S,) values and the (S * A,) joint policy. Returns the largest gap."""
        q, policy = q.reshape(len(values), -1), policy.reshape(len(values), -1)
        gaps, is_astray, floor = np.empty(len(q)), np.empty(len(q), bool), self.unit
        if q.max() < floor:  # seldom, so `abs` seldom copies q
            floor = min(floor, float(abs(q).max()))
        policy[:] = self.rows[:] = self.columns[:] = 0
        out = values, policy, gaps, is_astray, self.rows, self.columns, self._hints
        _play_matrices(self.layout, self.work, q, floor, out)
        for state in is_astray.nonzero()[0].tolist():  # rounding misled the quick simplex
            payoffs = q[state, self.layout]
            found = None
            if payoffs.size > QUICK_DECIMAL_CELLS:
                found = _polished(payoffs, self.rows[state], self.columns[state]) or _by_highs(payoffs)
            self.rows[state], self.columns[state], low, high = found or _in_decimals(payoffs)
            values[state], gaps[state] = (low + high) / 2, high - low
            policy[state, self.layout] = np.outer(self.rows[state], self.columns[state])
        return float(gaps.max())


type MatrixSolution = tuple[Array, Array, float, float]  # both strategies, and what each guarantees


def _by_highs(payoffs: Array) -> MatrixSolution | None:
    from scipy.optimize import linprog  # slow to import, and seldom needed

    height, width = payoffs.shape
    scaled, value = payoffs / np.median(abs(payoffs[payoffs != 0])), np.eye(1, height + 1, height)[0]
    program = (-value, np.column_stack([-scaled.T, np.ones(width)]), np.zeros(width), [1 - value], [1])
    found = linprog(*program, bounds=[(0, None)] * height + [(None, None)])
    return _polished(payoffs, found.x[:-1], -found.ineqlin.marginals) if found.success else None


def _polished(payoffs: Array, rows: Array, columns: Array) -> MatrixSolution | None:
    """Rough strategies say which actions are used. Solve for their probabilities, and check the result."""
    rows, columns = rows.clip(0), columns.clip(0)
    used = payoffs[np.ix_(rows > 0, columns > 0)] / np.median(abs(payoffs[payoffs != 0]))
    if len(used) == used.shape[1]:
        with contextlib.suppress(np.linalg.LinAlgError):
            rows[rows > 0], columns[columns > 0] = _equaliser(used.T), _equaliser(used)
    rows, columns = rows / rows.sum(), columns / columns.sum()
    low, high = (rows @ payoffs).min(), (payoffs @ columns).max()
    return (rows, columns, low, high) if high - low <= ACCEPTED_GAP * (rows @ abs(payoffs) @ columns) else None


def _equaliser(payoffs: Array) -> Array:
    """The probabilities of a square matrix's columns under which all its rows pay the same."""
    system = np.pad(payoffs, (0, 1), constant_values=1)
    system[-1, -1], total = 0, np.eye(len(system))[-1]
    solution = np.linalg.solve(system, total)
    solution += np.linalg.solve(system, total - system @ solution)
    return np.asarray(solution[:-1].clip(0))


def _in_decimals(payoffs: Array) -> MatrixSolution:
    """The same simplex as plain Python, with a fixed number of digits so that its time is bounded."""
    if payoffs.size > MOST_DECIMAL_CELLS:
        raise ConvergenceError("the payoffs span too many orders of magnitude for a matrix this large")
    with decimal.localcontext(decimal.Context(prec=DIGITS)):
        work = workspace(len(payoffs), payoffs.shape[1], object, decimal.Decimal(10) ** (15 - DIGITS))
        work.payoffs[:] = [list(map(decimal.Decimal, row)) for row in payoffs.tolist()]
        low, high = minimax(work)
    return work.rows.astype(float), work.columns.astype(float), float(low), float(high)
