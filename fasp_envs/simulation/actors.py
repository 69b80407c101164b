"""A policy that Python plays between the kernel's calls, with its state in every environment."""

import copy
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.policies.base import Draw, Policy
from fasp_envs.policies.observations import ObservationBatch
from fasp_envs.util.types import Array


class ActorMemory(NamedTuple):
    kind: Any  # equal for actors that can go on from each other's memory
    state: Array
    hidden: list[Any]


class Actor:
    def __init__(self, policy: Policy, count: int) -> None:
        self.policy, self.leaves = policy, policy.leaves()
        self.state = np.zeros((count, policy.state_size))
        # Another library's memory cannot be spread from one environment over a batch.
        self.kind = policy.state_kind, None if policy.has_probabilities else count

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, state=np.array(state["state"]))  # it may have been mapped as read-only

    def restart(self, envs: Array, draw: Draw) -> None:
        self.state[envs] = self.policy.initial_state(envs, draw)

    def act(self, batch: ObservationBatch, draw: Draw) -> Array:
        """(n, seats) actions for the batch's environments."""
        rows: Any = slice(None) if len(batch.envs) == len(self.state) else batch.envs
        actions, self.state[rows] = self.policy.act(self.state[rows], batch, draw)
        return actions

    def save(self) -> ActorMemory:
        return ActorMemory(self.kind, self.state.copy(), copy.deepcopy([leaf.hidden for leaf in self.leaves]))

    def restore(self, memory: ActorMemory) -> None:
        self.state[:] = memory.state
        for leaf, hidden in zip(self.leaves, copy.deepcopy(memory.hidden)):
            leaf.hidden = hidden
