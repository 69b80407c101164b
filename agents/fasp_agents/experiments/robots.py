"""What the navigation experiments share."""

from functools import partial
from itertools import islice
from typing import Any

import numpy as np

import fasp_envs as fasp
from fasp_agents.coordination.team import Team
from fasp_agents.coordination.wrappers import ABAP
from fasp_agents.episodes import turns
from fasp_agents.learning.navigation import PRACTICE
from fasp_envs import Game, PolicyLike
from fasp_envs.toolkit.basics import Array

ROOMS = {"Room": "fasp/NavigationRoom-v0", "Corridor": "fasp/NavigationCorridor-v0"}
TRIAL_STEPS = 50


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


def mean_rewards(game: Game, policies: PolicyLike, trials: int, seed: int, steps: int = TRIAL_STEPS) -> Array:
    """The mean reward at each step."""
    played = islice(turns(game, policies, trials, steps, seed), 1, None)
    return np.array([turn.measures.mean(0) @ game.reward_weights[0] for turn in played])


def discounted(game: Game, policies: PolicyLike, trials: int, seed: int) -> Array:
    """The discounted reward up to each step of a trial."""
    return np.cumsum(mean_rewards(game, policies, trials, seed) * game.discount ** np.arange(TRIAL_STEPS))
