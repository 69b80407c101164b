"""Policies that compute their probabilities from a batch of observations."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasp_envs.policies.base import Keep, Policy
from fasp_envs.policies.observations import ObservationBatch, ObservationSpec
from fasp_envs.policies.probabilities import checked_rows, drop_masked
from fasp_envs.policies.repeatability import RepeatGuard
from fasp_envs.policies.table import TablePolicy
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.types import Array

TABULATION_BATCH = 1 << 16


@dataclass(eq=False)
class FunctionPolicy(Policy):
    compute: Callable[..., Any]  # takes what `obs_spec` shows, and then the masks if it `takes_masks`
    obs_spec: ObservationSpec
    takes_masks: bool = False
    head: int | None = None  # which seat's columns to keep, where a controller has a head for each
    masked: bool | None = False  # whether weight on masked actions is dropped; None if the user has not said

    def __post_init__(self) -> None:
        self.observed_seats = self.obs_spec.seats
        self.needs_histories = self.spec.features_recall and self.obs_spec.mode != "index"
        self.guard = RepeatGuard(getattr(self.compute, "function", self.compute))

    def probabilities(self, state: Array, batch: ObservationBatch) -> Array:
        return self.guard.rows(lambda some: self._rows(batch if some is None else batch.rows(some)), len(batch.indices))

    def _rows(self, batch: ObservationBatch) -> Array:
        masks = (self.obs_spec.masks(batch).astype(bool),) if self.takes_masks else ()
        rows = self.compute(self.obs_spec.observe(batch), *masks)
        if self.head is not None:
            first = sum(self.obs_spec.action_counts[: self.head])
            rows = rows[:, first : first + self.action_counts[0]]
        rows = checked_rows(rows, (len(batch.indices), math.prod(self.action_counts)), "the policy's output")
        return rows if self.masked is False or not self.spec.has_masks else self._masked(rows, batch)

    def _masked(self, rows: Array, batch: ObservationBatch) -> Array:
        if drop_masked(rows, np.ascontiguousarray(self.obs_spec.masks(batch))) and self.masked is None:
            raise PolicyError(
                "this function puts weight on masked actions; let it take (features, masks), or say "
                "fasp.policy(function, masked=True) if its weights are renormalised in play, or masked=False if not"
            )
        return rows

    def tabulated(self) -> Policy:
        spec = self.spec
        if self.is_centralised or self.needs_histories or not spec.has_finite_observations:
            return self
        indices = np.arange(spec.observation_counts[self.seats[0]])
        everyone = np.broadcast_to(indices[:, None], (len(indices), len(spec.agents)))
        return TablePolicy(spec, self.seats, reactive_probabilities(self, everyone))

    def to_record(self, keep: Keep) -> dict[str, Any]:
        table = self.tabulated()
        return super().to_record(keep) if table is self else table.to_record(keep)


def reactive_probabilities(policy: Policy, indices: Array) -> Array:
    """(n, joint actions) for (n, agents) observation indices, a piece at a time so that the features fit in memory."""
    if len(indices) <= TABULATION_BATCH:
        return policy.probabilities(np.zeros((len(indices), 0)), ObservationBatch(indices))
    pieces = (indices[first : first + TABULATION_BATCH] for first in range(0, len(indices), TABULATION_BATCH))
    return np.vstack([reactive_probabilities(policy, own) for own in pieces])
