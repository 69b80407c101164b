"""The part of the step kernel that keeps each step's measures and actions."""

from typing import NamedTuple

import numpy as np

from fasp_envs.jit.decorators import inline
from fasp_envs.simulation.episodes import ENDED, OPENING, PLACE, STEP
from fasp_envs.util.types import Array


class Details(NamedTuple):
    """The last two have no columns if no details are kept."""

    table: Array  # (reward ids, measures)
    measures: Array  # (envs, measures) sums over the present step
    played: Array  # (envs, agents) its actions, or -1


@inline
def clear_details(details: Details, episodes: Array, commands: Array, queue: Array, turn_taking: bool) -> None:
    """Turns that opened an episode count toward its first step."""
    for env in queue[: len(queue) * (details.played.shape[1] > 0)]:
        is_opening = turn_taking & (episodes[env].status >= OPENING)
        if commands[env] >= PLACE or (commands[env] == STEP and not is_opening):
            for column in range(details.measures.shape[1]):
                details.measures[env, column] = 0
            for seat in range(details.played.shape[1]):
                details.played[env, seat] = -1


@inline
def record_details(details: Details, episodes: Array, queue: Array, actions: Array, turn_taking: bool) -> None:
    """Call this between the moves and the draw of the next turn."""
    for env in queue[: len(queue) * (details.played.shape[1] > 0)]:
        episode = episodes[env]
        if not (turn_taking and episode.status & ENDED):
            for column in range(details.measures.shape[1]):
                details.measures[env, column] += details.table[np.uint64(episode.reward_id), column]
            for seat in range(details.played.shape[1]):
                if not turn_taking or seat == episode.mover:
                    details.played[env, seat] = actions[env, seat]
