"""The approximate optimum of two robots that move independently, by dynamic programming on a grid."""

from typing import Any, NamedTuple

import numpy as np

from fasp_envs.util.errors import ConvergenceError
from fasp_envs.util.types import Array

GRID_TOLERANCE = 1e-4  # of the value, relative to the largest reward: far below the grid's own error


class Grid(NamedTuple):
    """A fine grid of C free cells, which stands in for the tables of two robots in the unit square."""

    places: Array  # (cells, cells): each cell's number among the C that are not walled, or the nearest one's
    moves: Array  # (actions, C, C): one robot's transitions
    rewards: Array  # (C, C): for arriving at a pair of cells
    goal: Array  # (C, C)
    starts: Array  # (x0, y0, x1, y1)
    after_goal: str

    def locate(self, positions: Array) -> tuple[Array, Array]:
        """Each robot's cell, from rows that begin (x0, y0, x1, y1)."""
        parts = np.minimum((positions[..., :4] * len(self.places)).astype(np.intp), len(self.places) - 1)
        cells = self.places[parts[..., ::2], parts[..., 1::2]]
        return cells[..., 0], cells[..., 1]


class GridValues:
    """`q(features)`: the value of each joint action in the robots' cells, for one observation or a batch."""

    is_exact = False

    def __init__(self, grid: Grid, table: Array) -> None:
        self.grid, self.table = grid._replace(moves=np.empty(0)), table

    def __call__(self, observation: Any, agent: str | None = None) -> Array:
        return np.asarray(self.table[self.grid.locate(np.asarray(observation))])

    def value(self, positions: Any) -> float:
        return float(self(np.ravel(positions)).max())

    def __deepcopy__(self, memo: Any) -> GridValues:
        return self


def solve_grid(grid: Grid, discount: float) -> tuple[GridValues, float]:
    """Q(a, b) = P_a (R + discount V) P_bᵀ. Returns the values and the last Bellman error."""
    if discount == 1:
        raise ValueError("the grid optimum needs a discount below 1")
    actions, cells = grid.moves.shape[:2]
    moves, rewards = grid.moves.reshape(-1, cells).astype(np.float32), grid.rewards.astype(np.float32)
    start, values = grid.locate(grid.starts), np.zeros_like(rewards)
    reach = discount / (1 - discount)
    for _ in range(20_000):
        after_goal: Any = {"restart": values[start], "stay": values, "end": np.float32(0)}[grid.after_goal]
        q = (moves @ (rewards + discount * np.where(grid.goal, after_goal, values)) @ moves.T).reshape(
            actions, cells, actions, cells
        )
        change = q.max(0).max(1) - values
        low, high = float(change.min()), float(change.max())
        if grid.after_goal == "end":
            low, high = min(low, 0), max(high, 0)
        if (high - low) * reach <= max(2 * GRID_TOLERANCE * abs(rewards).max(), 1e-6 * reach * abs(values).max()):
            table = np.ascontiguousarray(q.transpose(1, 3, 0, 2)) + np.float32((low + high) / 2 * reach)
            return GridValues(grid, table), high - low
        values += 0.7 * change  # a full step would circle with the period of a trip to the goal
    raise ConvergenceError("the grid's values did not settle; try a smaller discount")
