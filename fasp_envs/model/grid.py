"""A fine grid that stands in for the tables of two robots who move independently in the unit square."""

from typing import NamedTuple

import numpy as np

from fasp_envs.model.types import Array


class Grid(NamedTuple):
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
