"""Monte-Carlo evaluation, for games without tables and for policies without probabilities."""

import math
from collections.abc import Sequence
from itertools import islice

import numpy as np
from scipy.special import stdtrit

from fasp_envs.analysis.chains import Criterion
from fasp_envs.model.errors import DivergenceError
from fasp_envs.model.game import Game
from fasp_envs.model.options import whole
from fasp_envs.model.types import Array
from fasp_envs.policies.behaviours import Part
from fasp_envs.simulation.sampled import sampled_steps

NEGLIGIBLE = 1e-6  # a discounted episode stops once the discount falls to this
LONG_RUN = 2000  # steps, for an average without a horizon
LONGEST_EPISODE = 20_000


def sample_measures(game: Game, parts: Sequence[Part], criterion: Criterion, episodes: int, seed: int | None) -> Array:
    """(episodes, measures): each episode's weighted sums."""
    discount, steps = criterion.discount, criterion.horizon
    if steps is None:
        fading = math.ceil(math.log(NEGLIGIBLE) / math.log(max(discount, NEGLIGIBLE))) if discount < 1 else 0
        steps = LONG_RUN if criterion.average else fading or LONGEST_EPISODE + 1
    totals = np.zeros((whole("episodes", episodes, 2), len(game.measure_names)))
    for step, simulator in enumerate(islice(sampled_steps(game, parts, episodes, seed), 1, steps + 1)):
        if criterion.is_endless and step == LONGEST_EPISODE:
            raise DivergenceError(f"an episode went on for {step:,} steps; give a discount below 1, or a horizon")
        totals += discount**step * simulator.measures
    return totals / steps if criterion.average else totals


def interval(samples: Array) -> tuple[float, float]:
    """Student's 95% interval for the mean."""
    margin = stdtrit(len(samples) - 1, 0.975) * samples.std(ddof=1) / math.sqrt(len(samples))
    return float(samples.mean() - margin), float(samples.mean() + margin)
