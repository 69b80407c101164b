"""The part of the step kernel that keeps each step's measures and actions."""

from typing import NamedTuple

from fasp_envs.jit.decorators import inline
from fasp_envs.simulation.episodes import ENDED, OPENING, PLACE, STEP
from fasp_envs.simulation.layout import BatchState
from fasp_envs.util.types import Array


class Details(NamedTuple):
    """The last two have no columns if no details are kept."""

    table: Array  # (reward ids, measures)
    measures: Array  # (envs, measures) sums over the present step
    played: Array  # (envs, agents) its actions, or -1


@inline
def clear_details(details: Details, batch: BatchState, commands: Array, queue: Array, turn_taking: bool) -> None:
    """Turns that opened an episode count toward its first step."""
    for env in queue[: len(queue) * (details.played.shape[1] > 0)]:
        is_opening = turn_taking & (batch.status[env] >= OPENING)
        if commands[env] >= PLACE or (commands[env] == STEP and not is_opening):
            for column in range(details.measures.shape[1]):
                details.measures[env, column] = 0
            for seat in range(details.played.shape[1]):
                details.played[env, seat] = -1


@inline
def record_details(details: Details, batch: BatchState, queue: Array, actions: Array, turn_taking: bool) -> None:
    """Call this between the moves and the draw of the next turn."""
    for env in queue[: len(queue) * (details.played.shape[1] > 0)]:
        if not (turn_taking and batch.status[env] & ENDED):
            for column in range(details.measures.shape[1]):
                details.measures[env, column] += details.table[batch.reward_ids[env], column]
            for seat in range(details.played.shape[1]):
                if not turn_taking or seat == batch.movers[env]:
                    details.played[env, seat] = actions[env, seat]
