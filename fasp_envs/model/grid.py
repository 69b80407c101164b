"""A fine grid that stands in for the tables of two robots who move independently in the unit square."""

from typing import NamedTuple

import numpy as np

from fasp_envs.model.types import Array


class Grid(NamedTuple):
    cells: int  # along each axis, so C = cells² for each robot
    moves: Array  # (actions, C, C): one robot's transitions
    rewards: Array  # (C, C): for arriving at a pair of cells
    goal: Array  # (C, C)
    starts: Array  # (x0, y0, x1, y1)
    after_goal: str

    def locate(self, positions: Array) -> tuple[Array, Array]:
        """Each robot's cell, from rows that begin (x0, y0, x1, y1)."""
        parts = (positions[..., :4] * self.cells).astype(np.intp).clip(0, self.cells - 1)
        return parts[..., 0] * self.cells + parts[..., 1], parts[..., 2] * self.cells + parts[..., 3]
