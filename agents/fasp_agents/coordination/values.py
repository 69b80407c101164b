"""Sources of joint-action values. Each gives the stage game at a batch of observations."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fasp_agents.coordination.decision import NO_FAVOURITE, Stage
from fasp_agents.coordination.perception import Perception
from fasp_envs.toolkit.basics import Array
from fasp_envs.toolkit.games import OwnPlay, Policy, SB3Policy, own_play


class Values:
    """`read` takes a batch of observations, and gives each one's values, flat or with an axis for each agent."""

    kind = "values"  # what was wrapped, as a file of conventions says it

    def __init__(self, read: Callable[[Any], Any], perception: Perception, is_exact: bool) -> None:
        self.read, self.perception, self.moves, self.is_exact = read, perception, perception.moves, is_exact

    def __call__(self, batch: Any) -> Array:
        """(n, joint actions)."""
        values, counts = np.array(self.read(batch), float, order="C"), self.perception.counts
        if values.shape[1:] not in (counts, (self.moves.count,)) or len(values) != len(batch):
            raise ValueError(f"an observation's values must have shape {counts}, not {values.shape[1:]}")
        return values.reshape(len(values), -1)

    def stage(self, batch: Any, rows: Array) -> Stage:
        return Stage(self(batch), self.perception.legal(batch), np.full(len(batch), NO_FAVOURITE))

    def points(self, batch: Any) -> Array | None:
        """Where the history keeps these observations' plays, if not at their features."""
        return None

    def actions(self, batch: Any, rows: Array, chosen: Array, rng: Array, is_frozen: bool) -> Array:
        """The agent's actions, from its (n,) choices in the stage game."""
        return chosen

    def probabilities(self, batch: Any, weights: Array) -> Array:
        """The same for (n, choices) probabilities."""
        return weights

    def plays(self, batch: Any, rows: Array, joints: Array) -> Array:
        """What the history keeps of (n,) joint actions."""
        return joints

    def resume(self, plays: Array) -> None:
        """Go on from each row's latest play, or from -1 for one that has none."""

    def __deepcopy__(self, memo: Any) -> Values:
        return self  # a copy of an agent has its own history, and the same source


def function_values(function: Callable[[Any], Any], perception: Perception) -> Values:
    return Values(partial(_one_by_one, function, perception), perception, is_exact=False)


def _one_by_one(function: Callable[[Any], Any], perception: Perception, batch: Any) -> Any:
    return [function(observation) for observation in perception.without_masks(batch)]


def table_values(source: Any, perception: Perception) -> Values:
    table, shapes = np.array(source, float), (perception.counts, (perception.moves.count,))
    if not np.isfinite(table).all():
        raise ValueError("the values hold NaN or an infinity")
    if table.shape in shapes:
        return Values(partial(_constant, table[None]), perception, is_exact=True)
    if table.shape[1:] not in shapes:
        raise ValueError(f"values must have shape {shapes[0]}, or that for each observation, not {table.shape}")
    if len(table) != perception.observation_count():
        raise ValueError(
            f"values of shape {table.shape} do not have a row for each of {perception.agent}'s observations"
        )
    return Values(partial(_by_index, table, perception), perception, is_exact=True)


def _constant(table: Array, batch: Any) -> Array:
    return table.repeat(len(batch), axis=0)


def _by_index(table: Array, perception: Perception, batch: Array) -> Array:
    return table.take(perception.indices(batch), axis=0)


class OwnPlayValues(Values):
    """Those of a team's own play. They are worked out again when an SB3 model's weights have changed."""

    kind = "policies"

    def __init__(self, found: OwnPlay, policies: Sequence[Policy], perception: Perception) -> None:
        super().__init__(self._values, perception, is_exact=True)
        self._found, self._policies = found, policies
        networks = {id(own.compute.network): own.compute for own in policies if isinstance(own, SB3Policy)}
        self._networks = list(networks.values())
        self._weights = [network.weights() for network in self._networks]

    def _at(self, batch: Any) -> tuple[Array, Array]:
        indices = self.perception.indices(batch)
        return self._found.values.take(indices, axis=0), self._found.favourites.take(indices)

    def _values(self, batch: Any) -> Array:
        return self._at(batch)[0]

    def stage(self, batch: Any, rows: Array) -> Stage:
        if self._networks and (weights := [network.weights() for network in self._networks]) != self._weights:
            found = own_play(self._policies[0].spec, self._policies, self.perception.seat)
            self._found, self._weights = found or self._found, weights
        values, favourites = self._at(batch)
        return Stage(values, self.perception.legal(batch), favourites)

    def plays(self, batch: Any, rows: Array, joints: Array) -> Array:
        return np.where(joints == self._at(batch)[1], self.moves.count, joints)
