"""The arrays that the step kernel works on. Each fact has an array of its own, so that loops over it are vectorised."""

from typing import NamedTuple

import numpy as np

from fasp_envs.jit.streams import streams
from fasp_envs.simulation.buffers import staggered
from fasp_envs.util.types import Array

CHUNK = 4096  # environments in a pass: enough for memory to stream, and few enough to stay in the cache
SHORT_CHUNK = 1024  # where what a pass has prefetched must stay there too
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
    """A thread's scratch space. Each is as long as a chunk."""

    movers: Array
    starters: Array
    shown: Array
    drawing: Array
    flags: Array


def blank_queues(count: int, prefetches: bool) -> Queues:
    length = min(-(-count // 64) * 64, SHORT_CHUNK if prefetches else CHUNK)  # `keep_flagged` reads 64 at once
    return Queues._make(staggered([*np.zeros((4, length), np.uint32), np.zeros(length, np.uint8)]))


class Output(NamedTuple):
    features: Array  # (envs, shown, width)
    rewards: Array  # (envs, shown)
    terminated: Array
    truncated: Array
    masks: Array  # (envs, shown or 0, most actions)


class Sequel(NamedTuple):
    """Where a step writes if it also restarts the episodes that it ends. If it does not, these have no rows."""

    features: Array  # as in `Output`, but after the restarts
    masks: Array
    masked: Array  # (envs, agents or 0) which of the step's own actions were masked
    seen: Array  # (envs, agents) the observation indices before the restarts
    turns: Array  # (envs or 0,) int64 movers after them


NO_SEQUEL = Sequel(
    np.zeros((0, 0, 0), np.float32),
    np.zeros((0, 0, 0), np.int8),
    np.zeros((0, 0), bool),
    np.zeros((0, 0), np.int32),
    np.zeros(0, np.int64),
)
