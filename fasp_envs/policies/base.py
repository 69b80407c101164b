"""The one interface of every policy that has been checked and given its seats."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fasp_envs.jit.alias import sample_rows
from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.observations import ObservationBatch, ObservationSpec, split_joint
from fasp_envs.tabular.masks import uniform_legal
from fasp_envs.trees.information import InformationTree
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.types import Array

LARGEST_TABULATION = 100_000  # observations

type Draw = Callable[[Array], Array]  # a uniform number from the stream of each listed environment
type Keep = Callable[[Array], str]  # stores an array in a policy file, and returns its name there


class Branches(NamedTuple):
    """Each way in which some rows can go on: an action, and a state after it."""

    rows: Array  # in order
    actions: Array
    probabilities: Array
    states: Callable[[Array], Array]  # those of the listed branches


@dataclass(eq=False)
class Policy:
    """Chooses the flat joint action of its seats, for n rows at once.

    Its *state* is what it remembers within an episode: (n, state_size) floats, with no columns if it is reactive.
    A kind of policy writes `probabilities`, and `initial_state` and `next_state` if it has a state. That is
    enough to play it. The other methods are shortcuts, for exact analysis and for files.
    """

    spec: GameSpec
    seats: tuple[int, ...]

    if TYPE_CHECKING:  # real annotations would make these fields
        state_size: int = field(init=False)
        observed_seats: tuple[int, ...] = field(init=False)
        hidden: Any = field(init=False)

    state_size = 0
    observed_seats = ()  # those whose features it reads
    sees_state = False  # whether it reads the game's state vectors
    has_probabilities = True  # if not, it overrides `act`, and can only be sampled
    is_uniform = False  # over the legal actions, which the kernel can play without a table
    needs_histories = False  # whether exact analysis should unroll it, since no table or small automaton holds it
    has_numbered_states = False  # whether its state is a few whole numbers, which take finitely many values
    most_memories = 2**31  # the states that exact analysis may list, in a game that need not end
    hidden = None  # memory for a whole batch that does not fit in rows

    def initial_state(self, envs: Array, draw: Draw) -> Array:
        """(n, state_size) for the listed environments, at the start of an episode."""
        return np.zeros((len(envs), self.state_size))

    def probabilities(self, state: Array, batch: ObservationBatch) -> Array:
        """(n, joint actions)."""
        raise NotImplementedError

    def next_state(self, state: Array, batch: ObservationBatch, actions: Array, uniforms: Array) -> Array:
        """(n, state_size) after taking (n,) joint actions. A random update uses up the (n,) uniforms."""
        return state

    def act(self, state: Array, batch: ObservationBatch, draw: Draw) -> tuple[Array, Array]:
        """Sample (n, seats) actions, and the next state."""
        uniforms = draw(batch.envs)
        joint = sample(self.probabilities(state, batch), uniforms)
        return split_joint(joint, self.action_counts), self.next_state(state, batch, joint, uniforms)

    def initial_states(self) -> tuple[Array, Array]:
        """Every first state and its probability. A policy that draws one writes this."""
        return self.initial_state(np.arange(1), np.zeros_like), np.ones(1)

    def branches(self, state: Array, batch: ObservationBatch) -> Branches:
        """All that `act` could do. A policy whose `next_state` is random writes this."""
        probabilities = self.probabilities(state, batch)
        rows, actions = np.nonzero(probabilities)
        states = self.next_state(state[rows], batch.rows(rows), actions, np.zeros(len(rows)))
        return Branches(rows, actions, probabilities[rows, actions], states.__getitem__)

    def uniform(self, batch: ObservationBatch) -> Array:
        """(n, joint actions) equal probabilities of the legal actions."""
        return uniform_legal(ObservationSpec(self.spec, self.seats).masks(batch))

    def observe_actions(self, actions: Array) -> None:
        """Hear the (environments, agents) joint actions that followed `act`, in a simultaneous game."""

    @cached_property
    def action_counts(self) -> tuple[int, ...]:
        return tuple(self.spec.action_counts[seat] for seat in self.seats)

    @property
    def is_centralised(self) -> bool:
        return len(self.seats) > 1 or len(self.observed_seats) > 1

    @property
    def woken_by(self) -> tuple[int, ...]:
        """The seats on whose turns it is shown its observation."""
        return self.seats

    @property
    def state_kind(self) -> Any:
        """Equal for two policies if each can go on from the other's state."""
        return self.seats, self.state_size

    def leaves(self) -> list[Policy]:
        """The policies that this one is made of, or else itself."""
        return [self]

    def weighted_members(self) -> list[tuple[Policy, float]] | None:
        """For a mixture, each member and its probability."""
        return None

    def detached(self) -> Policy:
        """One that can be played without teaching this one anything."""
        return self

    def tabulated(self) -> Policy:
        """The same policy, with any function that can be read once into a table replaced by that."""
        return self

    def tabulated_if_small(self) -> Policy:
        """The kernel can sample a table by itself."""
        return self.tabulated() if self.has_few_observations else self

    @cached_property
    def has_few_observations(self) -> bool:
        return self.spec.has_finite_observations and max(self.spec.observation_counts) <= LARGEST_TABULATION

    def behaviour_in(self, tree: InformationTree) -> Array | None:
        """A weight for each of this tree's sequences, if the policy holds just that."""
        return None

    def as_table(self) -> Array | None:
        """(its first seat's observations, joint actions), or one row for all of them; None if it is no table."""
        return None

    def to_record(self, keep: Keep) -> dict[str, Any]:
        """JSON data for a policy file, with a `kind` that `files.READERS` knows."""
        raise PolicyError(f"this policy is code, and has no table in {self.spec.name}, so it cannot be saved")


def sample(probabilities: Array, uniforms: Array) -> Array:
    """A column of each (n, columns) row. The (n,) uniforms are left fit for a second, independent draw."""
    columns = np.empty(len(uniforms), np.int64)
    sample_rows(np.ascontiguousarray(probabilities), uniforms, columns)
    return columns
