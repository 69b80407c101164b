"""What the navigation experiments share."""

from functools import partial
from itertools import islice, product
from typing import Any

import numpy as np

import fasp_envs as fasp
from fasp_agents.coordination.team import Team
from fasp_agents.coordination.wrappers import ABAP
from fasp_agents.learning.joint import SoftAggregationQ
from fasp_envs.analysis.profiles import seat_everyone
from fasp_envs.model.game import Game
from fasp_envs.model.types import Array
from fasp_envs.simulation.sampled import sampled_steps

ROOMS = {"Room": "fasp/NavigationRoom-v0", "Corridor": "fasp/NavigationCorridor-v0"}
RANDOM_STEPS, PRACTICE, TRIAL_STEPS = 100_000, 1000, 50

# Nine places for robot 0, closer together near its goal. Robot 1's are their mirror images.
PLACES = {
    ROOMS["Room"]: list(product((0.4, 0.8, 1.0), (0.4, 0.75, 1.0))),
    ROOMS["Corridor"]: [
        (0.05, 0.85),
        *product((0.05, 0.25, 0.5, 0.75), [0.65]),
        *product([0.95], (0.62, 0.72, 0.85, 0.97)),
    ],
}


def learned_values(game: Game, seed: int, steps: int = RANDOM_STEPS) -> SoftAggregationQ:
    centres = [(*first, 1 - x, y, 0) for first, (x, y) in product(PLACES[game.name], repeat=2)]
    return SoftAggregationQ(game, np.array(centres), seed=seed).learn(steps)


def abap_team(game: Game, values: list[Any], seed: int, tolerance: float | None) -> tuple[dict[str, Any], Array]:
    """Frozen robots, and their rewards while they practised."""
    team = Team(ABAP(own, game, agent, tolerance=tolerance, seed=seed) for own, agent in zip(values, game.agents))
    rewards = team.practise(PRACTICE, seed=seed)
    return dict(team.freeze().members), rewards


def uncoordinated(game: Game, q: Any, tolerance: float | None) -> dict[str, Any]:
    """Each robot draws its own optimal joint action, and plays its part. None is about ABAP's default tolerance."""
    return {
        agent: fasp.policy(partial(_own_share, q, agent, seat, tolerance)) for seat, agent in enumerate(game.agents)
    }


def _own_share(q: Any, agent: str, seat: int, tolerance: float | None, features: Array) -> Array:
    values = q(features, agent)
    best = values.max((1, 2), keepdims=True)
    counts = (values >= best - (1e-4 * abs(best) if tolerance is None else tolerance)).sum(2 - seat)
    return np.asarray(counts / counts.sum(1, keepdims=True))


def mean_rewards(game: Game, policies: Any, trials: int, seed: int, steps: int = TRIAL_STEPS) -> Array:
    """The mean reward at each step."""
    played = islice(sampled_steps(game, seat_everyone(game, policies), trials, seed), 1, steps + 1)
    return np.array([simulator.measures.mean(0) @ game.reward_weights[0] for simulator in played])


def discounted(game: Game, policies: Any, trials: int, seed: int) -> Array:
    """The discounted reward up to each step of a trial."""
    return np.cumsum(mean_rewards(game, policies, trials, seed) * game.discount ** np.arange(TRIAL_STEPS))
