"""What the engine reads of a navigation game, and the grid that stands in for its tables."""

from statistics import NormalDist

import numpy as np

from fasp_envs.games.navigation.rules import CRASH_REWARD, DYNAMICS, GOAL_REWARD, Room, arrived, move, too_close
from fasp_envs.jit.decorators import kernel
from fasp_envs.jit.rules import CompiledRules
from fasp_envs.model.spec import CompiledSpec
from fasp_envs.solvers.grid import Grid
from fasp_envs.util.types import Array, Label, lazy


@kernel
def _count_landings(room: Room, points: Array, slips: Array, cells: int, counts: Array) -> None:
    for index in range(len(points)):
        x, y = points[index, 0], points[index, 1]
        origin = int(x * cells) * cells + int(y * cells)
        for action in range(4):
            for slip_x in slips:
                for slip_y in slips:
                    to_x, to_y = move(room, x, y, action, slip_x, slip_y)
                    counts[
                        action,
                        origin,
                        min(int(to_x * cells), cells - 1) * cells + min(int(to_y * cells), cells - 1),
                    ] += 1


class NavigationSpec(CompiledSpec):
    shaping_options = ("walls",)
    has_finite_observations = False
    shares_observation = True
    feature_widths = (5, 5)
    feature_range = (0.0, 1.0)

    @lazy
    def compiled_rules(self) -> CompiledRules:
        return CompiledRules(
            DYNAMICS,
            lambda: self.game.room,
            np.full(4, np.nextafter(1, 2)),
            np.array([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]]),
            lambda state: tuple(map(tuple, state.reshape(2, 2).tolist())),
            self.game.state_vector,
            encodes=True,
        )

    def translate(self, features: Array, agent: str, other: str) -> Array:
        translated = np.array(features)
        translated[:, 4] = self.seat(other)
        return translated

    def state_from_features(self, features: Array) -> Label:
        return features[:4].reshape(2, 2)

    def grid(self) -> Grid:
        """Each cell stands for 5×5 points, and the noise on each axis for 15 quantiles."""
        cells, ticks = self.game.cells, (np.arange(5 * self.game.cells) + 0.5) / (5 * self.game.cells)
        points = np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)
        slips = np.array([NormalDist().inv_cdf((rank + 0.5) / 15) for rank in range(15)])
        counts = np.zeros((4, cells**2, cells**2))
        _count_landings(self.game.room, points[self.game.is_free(points)], slips, cells, counts)
        free = np.flatnonzero(counts.any((0, 2)))
        corners = np.indices((cells, cells)).reshape(2, -1).T
        places = abs(corners[:, None] - corners[free]).sum(2).argmin(1)
        counts = counts[:, free] @ np.eye(len(free))[places]
        # The offset splits pairs of points that are exactly the crash distance apart.
        close = too_close(ticks[:, None], ticks + 1e-9).reshape(cells, 5, cells, 5).mean((1, 3))
        close = (close + close.T) / 2
        centres = (np.arange(cells) + 0.5) / cells
        goal = arrived(*np.ix_(centres, centres, centres, centres)).reshape(cells**2, cells**2)
        rewards = GOAL_REWARD * goal + CRASH_REWARD * np.kron(close, close)
        pairs, moves = np.ix_(free, free), counts / counts.sum(2, keepdims=True)
        return Grid(
            places.reshape(cells, cells),
            moves,
            rewards[pairs],
            goal[pairs],
            self.game.room.starts,
            self.game.after_goal,
        )
