"""The arrays that the step kernel works on. Each fact has an array of its own, so that loops over it are vectorised."""

from typing import NamedTuple

import numpy as np

from fasp_envs.jit.streams import streams
from fasp_envs.simulation.buffers import staggered
from fasp_envs.util.types import Array

CHUNK = 256  # environments whose data stays in the fastest cache between passes
NONE = -1


class BatchState(NamedTuple):
    states: Array  # (envs, width) state vectors
    rng: Array  # (envs, 1) random streams
    status: Array  # (envs,) see `episodes.py`
    clock: Array  # (envs,) agents' turns, or joint steps, since the episode began
    elapsed: Array  # (envs,) turns in the present step, nature's too
    movers: Array  # (envs,) a seat, or the number of agents for nature
    reward_ids: Array  # (envs,) of the last transition
    observations: Array  # (envs, agents) indices
    pending_rewards: Array  # (envs, agents) of the present step, in a turn-taking game
    members: Array  # (envs, agents) the member that a mixture of tables has drawn for this episode, or NONE
    numbers: Array  # (envs,) 0, 1, 2 and so on


def blank_batch(count: int, agents: int, bounds: Array) -> BatchState:
    """For state vectors of the width and dtype of `bounds`."""
    blank = BatchState(
        states=np.zeros((count, len(bounds)), bounds.dtype),
        rng=streams(None, count),
        status=np.zeros(count, np.uint8),
        clock=np.zeros(count, np.uint32),
        elapsed=np.zeros(count, np.uint32),
        movers=np.zeros(count, np.uint16),
        reward_ids=np.zeros(count, np.uint32),
        observations=np.zeros((count, agents), np.int32),
        pending_rewards=np.zeros((count, agents)),
        members=np.full((count, agents), NONE, np.int32),
        numbers=np.arange(count, dtype=np.uint32),
    )
    return BatchState._make(staggered(blank))


class Queues(NamedTuple):
    """A thread's scratch space. Each is (CHUNK,)."""

    movers: Array
    starters: Array
    shown: Array
    drawing: Array
    flags: Array


def blank_queues() -> Queues:
    return Queues(*np.zeros((4, CHUNK), np.uint32), np.zeros(CHUNK, np.uint8))  # type: ignore[call-arg]


class Output(NamedTuple):
    features: Array  # (envs, shown, width)
    rewards: Array  # (envs, shown)
    terminated: Array
    truncated: Array
    masks: Array  # (envs, shown or 0, most actions)
