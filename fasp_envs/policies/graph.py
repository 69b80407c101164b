"""Policy graphs: the deterministic controllers that the belief and team solvers return."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Keep, Policy
from fasp_envs.policies.forms import PolicyForm, Seater
from fasp_envs.policies.observations import ObservationBatch
from fasp_envs.policies.records import Record
from fasp_envs.solvers.automata import PolicyGraph
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.types import Array

LOST = -1


@dataclass(eq=False)
class GraphPolicy(Policy):
    """Its state is its node, or LOST."""

    graph: PolicyGraph

    state_size = 1
    has_numbered_states = True

    @cached_property
    def _keys(self) -> Array:
        nodes = np.arange(len(self.graph.first_links) - 1).repeat(np.diff(self.graph.first_links))
        return np.append(nodes << 32 | self.graph.observations, np.iinfo(np.int64).max)

    def _links(self, state: Array, batch: ObservationBatch) -> tuple[Array, Array]:
        """The rows that have a link, and those links."""
        keys = state[:, 0].astype(np.int64) << 32 | batch.indices[:, self.seats[0]]
        links = np.searchsorted(self._keys, keys)
        return (rows := np.flatnonzero(self._keys[links] == keys)), links[rows]

    def probabilities(self, state: Array, batch: ObservationBatch) -> Array:
        rows, links = self._links(state, batch)
        table = np.zeros((len(state), self.action_counts[0]))
        if len(rows) < len(state):
            table = self.uniform(ObservationBatch(batch.indices))
        table[rows] = np.eye(table.shape[1])[self.graph.actions[links]]
        return table

    def next_state(self, state: Array, batch: ObservationBatch, actions: Array, uniforms: Array) -> Array:
        (rows, links), following = self._links(state, batch), np.full_like(state, LOST)
        following[rows, 0] = self.graph.targets[links]
        return following

    @property
    def state_kind(self) -> Any:
        return self.seats, "graph", len(self.graph.first_links)

    def to_record(self, keep: Keep) -> dict[str, Any]:
        return {"kind": "graph", **{name: keep(array) for name, array in self.graph._asdict().items()}}

    @classmethod
    def from_record(cls, record: Record, spec: GameSpec, seats: tuple[int, ...]) -> Policy:
        (seat,), parts = seats, list(map(record.array, PolicyGraph._fields))
        if not all(part.ndim == 1 and part.dtype.kind == "i" and part.min(initial=0) >= 0 for part in parts):
            raise ValueError("its graph's arrays must be lists of whole numbers")
        graph = PolicyGraph(*(part.astype(np.int64) for part in parts))
        fits = {graph.first_links[-1], *map(len, graph[1:])} == {len(graph.targets)} and not graph.first_links[0]
        if fits and np.diff(graph.first_links).min() >= 0 and graph.targets.max(initial=0) < len(graph.first_links) - 1:
            (policy,) = GraphForm(graph).checked(spec, seat)
            if (np.diff(policy._keys) > 0).all():
                return policy
        raise ValueError("its graph's arrays do not fit together")


@dataclass(frozen=True, eq=False)
class GraphForm(PolicyForm):
    graph: PolicyGraph
    shape: tuple[int, ...] | None = None  # the numbers of observations and actions that it was found for

    @property
    def nodes(self) -> int:
        return len(self.graph.first_links) - 1

    def seated(self, seater: Seater, seat: int) -> list[Policy]:
        return list(self.checked(seater.spec, seat))

    def checked(self, spec: GameSpec, seat: int) -> list[GraphPolicy]:
        observations, actions = spec.observation_counts[seat], spec.action_counts[seat]
        fits = self.graph.observations.max(initial=0) < observations and self.graph.actions.max(initial=0) < actions
        if not fits or self.shape not in (None, (observations, actions)):
            agent = spec.agents[seat]
            raise PolicyError(f"this controller is not for {agent}'s {observations} observations and {actions} actions")
        return [GraphPolicy(spec, (seat,), self.graph)]

    def __repr__(self) -> str:
        return f"<a controller with {self.nodes:,} nodes>"
