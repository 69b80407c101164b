"""The ABAP paper's learner for the navigation games, and its budgets."""

import itertools

import numpy as np

from fasp_agents.learning.joint import SoftAggregationQ
from fasp_envs import Game
from fasp_envs.toolkit.games import spec_of

RANDOM_STEPS, PRACTICE = 100_000, 1000

# Nine places for robot 0, closer together near its goal. Robot 1's are their mirror images.
PLACES = {
    "fasp/NavigationRoom-v0": list(itertools.product((0.4, 0.8, 1.0), (0.4, 0.75, 1.0))),
    "fasp/NavigationCorridor-v0": [
        (0.05, 0.85),
        *itertools.product((0.05, 0.25, 0.5, 0.75), [0.65]),
        *itertools.product([0.95], (0.62, 0.72, 0.85, 0.97)),
    ],
}


def learned_values(game: Game, seed: int, steps: int = RANDOM_STEPS) -> SoftAggregationQ:
    centres = [(*first, 1 - x, y, 0) for first, (x, y) in itertools.product(PLACES[spec_of(game).name], repeat=2)]
    return SoftAggregationQ(game, np.array(centres), seed=seed).learn(steps)
