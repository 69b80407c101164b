"""Version 1 policy files for games with `allowed`. Their rows cover states that only masked actions reached."""

from dataclasses import dataclass

import numpy as np

from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Policy
from fasp_envs.policies.controller import ControllerPolicy
from fasp_envs.policies.mixture import MixturePolicy
from fasp_envs.policies.observations import ObservationBatch
from fasp_envs.policies.table import TablePolicy
from fasp_envs.util.types import Array


@dataclass(eq=False)
class _Relabelled(Policy):
    """A centralised network, shown the features that it was saved with."""

    saved: Policy
    rows: list[Array]

    def __post_init__(self) -> None:
        self.observed_seats = self.saved.observed_seats

    def probabilities(self, state: Array, batch: ObservationBatch) -> Array:
        indices = np.column_stack([own[column] for own, column in zip(self.rows, batch.indices.T)])
        return self.saved.probabilities(state, ObservationBatch(indices))


def migrated(policy: Policy, spec: GameSpec) -> Policy:
    """A policy for the game whose masks do not bind, as the same policy for `spec`."""
    rows = []
    for agent in spec.agents:
        index = {label: row for row, label in enumerate(policy.spec.labels(agent))}
        rows.append(np.array([index[label] for label in spec.labels(agent)]))
    own, policy = rows[policy.seats[0]], policy.tabulated()
    if (table := policy.as_table()) is not None:
        return TablePolicy(spec, policy.seats, table.take(own, axis=0, mode="clip"))
    if isinstance(policy, MixturePolicy):
        return MixturePolicy(spec, policy.seats, tuple(migrated(own, spec) for own in policy.members), policy.weights)
    if isinstance(policy, ControllerPolicy):
        automaton = policy.automaton
        return ControllerPolicy(spec, policy.seats, automaton._replace(choices=automaton.choices[:, own]))
    return _Relabelled(spec, policy.seats, policy, rows)
