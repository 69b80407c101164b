"""Mixtures of policies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Branches, Draw, Keep, Policy, sample
from fasp_envs.policies.forms import PolicyForm, PolicyLike, Seater
from fasp_envs.policies.observations import ObservationBatch
from fasp_envs.policies.records import Record
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.types import Array


@dataclass(eq=False)
class MixturePolicy(Policy):
    """Its state is the number of the member that was drawn, and then that member's own state."""

    members: tuple[Policy, ...]
    weights: Array

    def __post_init__(self) -> None:
        self.state_size = 1 + max(member.state_size for member in self.members)
        self.observed_seats = tuple({seat for member in self.members for seat in member.observed_seats})
        self.sees_state = any(member.sees_state for member in self.members)
        self.needs_histories = any(member.needs_histories for member in self.members)
        self.has_numbered_states = all(member.has_numbered_states or not member.state_size for member in self.members)
        self.most_memories = min(member.most_memories for member in self.members)
        self.has_probabilities = all(member.has_probabilities for member in self.members)

    def _in_use(self, state: Array) -> Iterator[tuple[Policy, Array, tuple[Array, slice]]]:
        """Each member that some rows drew, those rows, and the cells of `state` that are its own."""
        for number, member in enumerate(self.members):
            if len(rows := (state[:, 0] == number).nonzero()[0]):
                yield member, rows, (rows, slice(1, 1 + member.state_size))

    def initial_state(self, envs: Array, draw: Draw) -> Array:
        state = super().initial_state(envs, draw)
        state[:, 0] = sample(np.tile(self.weights, (len(envs), 1)), draw(envs))
        for member, rows, own in self._in_use(state):
            state[own] = member.initial_state(envs[rows], draw)
        return state

    def probabilities(self, state: Array, batch: ObservationBatch) -> Array:
        probabilities = np.empty((len(state), self.action_counts[0]))
        for member, rows, own in self._in_use(state):
            probabilities[rows] = member.probabilities(state[own], batch.select(rows))
        return probabilities

    def next_state(self, state: Array, batch: ObservationBatch, actions: Array, uniforms: Array) -> Array:
        state = state.copy()
        for member, rows, own in self._in_use(state):
            state[own] = member.next_state(state[own], batch.select(rows), actions[rows], uniforms[rows])
        return state

    def act(self, state: Array, batch: ObservationBatch, draw: Draw) -> tuple[Array, Array]:
        """Each member samples for itself, since one may have no probabilities."""
        actions, state = np.empty((len(state), 1), np.int64), state.copy()
        for member, rows, own in self._in_use(state):
            actions[rows], state[own] = member.act(state[own], batch.select(rows), draw)
        return actions, state

    @property
    def state_kind(self) -> Any:
        return [member.state_kind for member in self.members]

    def leaves(self) -> list[Policy]:
        return [leaf for member in self.members for leaf in member.leaves()]

    def weighted_members(self) -> list[tuple[Policy, float]]:
        return list(zip(self.members, self.weights.tolist()))

    def detached(self) -> Policy:
        return replace(self, members=tuple(member.detached() for member in self.members))

    def tabulated(self) -> Policy:
        return replace(self, members=tuple(member.tabulated() for member in self.members))

    def initial_states(self) -> tuple[Array, Array]:
        states, weights = zip(*(member.initial_states() for member in self.members))
        rows = [self._padded(number, own) for number, own in enumerate(states)]
        return np.vstack(rows), np.concatenate(list(map(np.multiply, weights, self.weights)))

    def _padded(self, number: int, states: Array) -> Array:
        return np.column_stack(
            [np.full(len(states), number), states, np.zeros((len(states), self.state_size - 1 - states.shape[1]))]
        )

    def branches(self, state: Array, batch: ObservationBatch) -> Branches:
        parts = []
        for member, rows, own in self._in_use(state):
            found = member.branches(state[own], batch.rows(rows))
            states = self._padded(state[rows[0], 0], found.states(np.arange(len(found.rows))))
            parts.append((rows[found.rows], found.actions, found.probabilities, states))
        order = np.argsort(np.concatenate([part[0] for part in parts]), kind="stable")
        rows, actions, probabilities, states = (np.concatenate(column)[order] for column in zip(*parts))
        return Branches(rows, actions, probabilities, states.__getitem__)

    def to_record(self, keep: Keep) -> dict[str, Any]:
        members = [member.to_record(keep) for member in self.members]
        return {"kind": "mixture", "members": members, "weights": self.weights.tolist()}

    @classmethod
    def from_record(cls, record: Record, spec: GameSpec, seats: tuple[int, ...]) -> Policy:
        (seat,) = seats
        members: list[Any] = [record.read(record._replace(fields=own), spec, seats) for own in record.fields["members"]]
        checked = mixture(members, record.fields["weights"])
        return cls(spec, (seat,), checked.policies, checked.weights)


@dataclass(frozen=True, eq=False)
class Mixture(PolicyForm):
    policies: tuple[Any, ...]
    weights: Array

    def is_shareable(self, seater: Seater) -> bool:
        return all(seater.form(member).is_shareable(seater) for member in self.policies)

    def seated(self, seater: Seater, seat: int) -> list[Policy]:
        members = [policy for member in self.policies for policy in seater.seat(member, seat)]
        if any(member.woken_by != (seat,) for member in members):
            raise PolicyError("a mixture's members must each play one agent, and watch no other's turns")
        return [MixturePolicy(seater.spec, (seat,), tuple(members), self.weights)]


def mixture(policies: Sequence[PolicyLike], weights: ArrayLike | None = None) -> Mixture:
    """One of several policies, drawn at the start of each episode, separately for each agent that uses it.

    This is not the average of their tables: the member that is drawn plays the whole episode.

    Args:
        policies: policies of any form, each of which plays one agent.
        weights: one for each, in proportion to its probability. By default they are equal.

    Returns:
        A policy. It may stand for every agent if all its members may.

    Raises:
        PolicyError: a weight is negative or missing, or all are 0.

    Example:
        >>> first, second = [[1, 0]], [[0, 1]]
        >>> policies = {"player_0": first, "player_1": fasp.mixture([first, second], [3, 1])}
        >>> fasp.evaluate("Coordination", policies, horizon=1).values["player_0"]
        7.5
    """
    given = np.ones(len(policies)) if weights is None else np.array(weights, float)
    if given.shape != (len(policies),) or not (given >= 0).all() or not 0 < given.sum() < np.inf:
        raise PolicyError(f"a mixture of {len(policies)} policies needs as many weights, none negative and not all 0")
    used = np.flatnonzero(given)
    return Mixture(tuple(policies[index] for index in used.tolist()), given[used] / given.sum())
