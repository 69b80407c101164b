"""Learners of a team's joint-action values, which BAP and ABAP can wrap while they are still learning."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Any

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.spatial.distance import cdist

import fasp_envs as fasp
from fasp_agents.learning.base import Learner
from fasp_envs import GameLike
from fasp_envs.toolkit.basics import Array, check_integer, check_number
from fasp_envs.toolkit.games import GameSpec, first_best, legal_joint_actions
from fasp_envs.toolkit.kernels import kernel

STEPS_PER_UPDATE = 20
NEGLIGIBLE = 1e-6


class JointLearner(Learner):
    """`learn` explores at random. `update` takes transitions from any other play, as the first agent saw them."""

    observation_mode = "features"
    is_exact = False

    def __init__(self, game: GameLike, num_envs: int, seed: int | None) -> None:
        super().__init__(game, None, "random", num_envs, seed)
        if self.spec.turn_taking or len(self.spec.sides) > 1 or not self.spec.shares_observation:
            raise ValueError(
                f"this learner needs a team that moves at once and sees the same, unlike in {self.spec.name}"
            )

    def _legal(self, features: Array) -> Array:
        return legal_joint_actions(self.spec, self.agents[0], features)

    def _explore(self, steps: int) -> tuple[Array, ...]:
        moves, recorded = self.spec.moves, []
        for joints in self.generator.integers(moves.count, size=(-(-steps // self.env.num_envs), self.env.num_envs)):
            observations = self.observations[:, 0]
            if self.spec.has_masks:
                joints = (self._legal(observations) * self.generator.random((len(joints), moves.count))).argmax(1)
            rewards, terminated, _, info = self._step(moves.actions[joints])
            recorded.append((observations, joints, rewards[:, 0], info["final_obs"][:, 0], terminated))
        return tuple(map(np.concatenate, zip(*recorded)))

    def _advance(self, left: int) -> None:
        self.update(*self._explore(min(left, STEPS_PER_UPDATE * self.env.num_envs)))

    def update(self, features: Array, joints: Array, rewards: Array, next_features: Array, terminated: Array) -> None:
        """Learn from n transitions: (n, width) features before and after, and (n,) joint actions, rewards and flags."""
        raise NotImplementedError

    def _values(self, features: Array) -> Array:
        raise NotImplementedError

    def __call__(self, observation: Any, agent: str | None = None) -> Array:
        """The value of each joint action, for an agent's observation or a batch of them."""
        given, first = np.asarray(observation), self.spec.agents[0]
        if given.dtype.kind != "f":
            given, agent = self.spec.features(first)[given], first
        rows = np.atleast_2d(given)
        rows = rows if agent in (None, first) else self.spec.translate(rows, agent, first)
        values = self._values(rows)
        if self.spec.has_masks:  # never tried, so put below every legal one
            values = np.where(self._legal(rows), values, values.min(1, keepdims=True) - abs(values).max() - 1)
        return values.reshape(*given.shape[:-1], *self.spec.action_counts)

    @property
    def q(self) -> JointLearner:
        return self

    @property
    def policies(self) -> dict[str, Any]:
        """Each agent's part of the first best joint action."""
        return {agent: fasp.policy(partial(first_best, self, agent, seat)) for seat, agent in enumerate(self.agents)}


def _checked(spec: GameSpec, *columns: Any) -> tuple[Array, Array, Array]:
    joints, rewards, terminated = (
        np.ascontiguousarray(column, kind) for column, kind in zip(columns[:3], (np.int64, float, bool))
    )
    if (
        len({len(column) for column in columns}) > 1
        or not 0 <= joints.min() <= joints.max() < spec.moves.count
        or not np.isfinite(rewards).all()
    ):
        raise ValueError(
            "update needs, for each transition, two observations, a flat joint action, a finite reward and a flag"
        )
    return joints, rewards, terminated


class ModelBasedQ(JointLearner):
    """Joint-action values of a finite game, backed up through counted transitions, as Wang and Sandholm do.

    Call `learn(steps)` to explore at random, or `update` with your own transitions. It is a function from an
    observation to values with an axis for each agent, which `BAP` and `ABAP` can wrap.

    Args:
        game: a simultaneous game with one shared reward, in which all agents see the same.
        num_envs: how many environments it plays at once.
        seed: for the environments and for exploration.

    Raises:
        ValueError: the game is not of that kind.

    Example:
        >>> ModelBasedQ(fasp.game("Coordination", discount=0), seed=0).learn(1000)(0)
        array([[10.,  0.],
               [ 0., 10.]])
    """

    def __init__(self, game: GameLike, *, num_envs: int = 32, seed: int | None = None) -> None:
        super().__init__(game, num_envs, seed)
        size, width = self.spec.observation_counts[0], self.spec.moves.count
        fasp.limits.check("entries", size * width * size, "the learner's counts need {} entries")
        self.counts, self.visits = np.zeros((size, width, size), np.float32), np.zeros((size, width))
        self.legal = self._legal(np.arange(size))
        self.rewards, self.table = np.zeros((size, width)), np.zeros((size, width))

    def update(self, features: Array, joints: Array, rewards: Array, next_features: Array, terminated: Array) -> None:
        joints, rewards, terminated = _checked(self.spec, joints, rewards, terminated, features, next_features)
        origins, reached = (self.spec.indices_of(self.agents[0], rows) for rows in (features, next_features))
        np.add.at(self.visits, (origins, joints), 1)
        np.add.at(self.rewards, (origins, joints), rewards)
        np.add.at(self.counts, (origins, joints, reached), ~terminated)
        states = np.unique(origins)
        totals = self.rewards[states] + self.spec.discount * self.counts[states] @ np.where(
            self.legal, self.table, -np.inf
        ).max(1)
        self.table[states] = totals / np.maximum(self.visits[states], 1)

    def _values(self, features: Array) -> Array:
        return np.asarray(self.table[self.spec.indices_of(self.agents[0], features)])


@kernel
def _update_weighted(
    table: Array,
    visits: Array,
    step: tuple[Array, Array, Array, Array, Array, Array],
    discount: float,
    power: float,
    interpolates: bool,
    spare: Array,
) -> None:
    weights, joints, rewards, later_weights, later_legal, terminated = step
    for index in range(len(joints)):
        spare[:], later = 0, 0.0
        for centre in range(len(table)):
            weight = later_weights[index, centre]
            if weight > NEGLIGIBLE:
                best = -np.inf
                for joint in range(len(spare)):
                    spare[joint] += weight * table[centre, joint]
                    best = max(best, table[centre, joint]) if later_legal[index, joint] else best
                later += weight * best
        if interpolates:
            later = -np.inf
            for joint in range(len(spare)):
                later = max(later, spare[joint]) if later_legal[index, joint] else later
        target, joint = rewards[index] + discount * later * (not terminated[index]), joints[index]
        for centre in range(len(table)):
            weight = weights[index, centre]
            if weight > NEGLIGIBLE:
                visits[centre, joint] += weight
                table[centre, joint] += weight * (1 + visits[centre, joint]) ** -power * (target - table[centre, joint])


class SoftAggregationQ(JointLearner):
    """Q-learning with soft state aggregation (Singh, Jaakkola and Jordan): Q(x, a) = Σ_k w_k(x) θ_k(a).

    The target is r + discount * Σ_k w_k(x') max θ_k.

    Call `learn(steps)` to explore at random, or `update` with your own transitions. It is a function from an
    observation to values with an axis for each agent, which `BAP` and `ABAP` can wrap.

    Args:
        game: a simultaneous game with one shared reward, in which all agents see the same.
        centres: the aggregates' (centres, width) features, or how many to place by k-means on some random play.
        width: the standard deviation of each Gaussian membership w_k, relative to the centres' spacing.
        power: an aggregate's step size is its weighted visits to the power -power.
        num_envs: how many environments it plays at once.
        seed: for the environments and for exploration.

    Raises:
        ValueError: the game is not of that kind.

    Example:
        >>> learner = SoftAggregationQ("NavigationRoom", centres=9, seed=0).learn(10_000)
        >>> learner(np.float32([0.2, 0.1, 0.8, 0.1, 0])).shape
        (4, 4)
    """

    interpolates = False

    def __init__(
        self,
        game: GameLike,
        centres: int | Array = 81,
        *,
        width: float = 0.3,
        power: float = 0.75,
        num_envs: int = 100,
        seed: int | None = None,
    ) -> None:
        super().__init__(game, num_envs, seed)
        opening = None
        if np.ndim(centres) == 0:
            opening = self._explore(100 * check_integer("centres", centres, 1))
            visited = np.unique(opening[0], axis=0).astype(float)
            with warnings.catch_warnings(action="ignore"):  # an empty cluster keeps its place, which does no harm
                centres = (
                    visited if len(visited) <= centres else kmeans2(visited, centres, minit="++", rng=self.generator)[0]
                )
        self.centres = np.array(centres, float)
        if self.centres.ndim != 2 or self.centres.shape[1] != self.spec.feature_widths[0]:
            raise ValueError(
                f"each centre needs {self.spec.feature_widths[0]} features, not shape {self.centres.shape}"
            )
        gaps = cdist(self.centres, self.centres)
        spacing = np.median(np.where(gaps > 0, gaps, gaps.max() or 1).min(1))
        self.deviation, self.power = check_number("width", width, 1e-3) * spacing, check_number("power", power, 0.5, 1)
        self.table, self.visits = np.zeros((2, len(self.centres), self.spec.moves.count))
        if opening is not None:
            self.update(*opening)

    def memberships(self, features: Array) -> Array:
        """(observations, aggregates), whose rows sum to 1. It also serves as ABAP's `embed`."""
        squares = cdist(features, self.centres, "sqeuclidean")
        weights = np.exp((squares.min(1, keepdims=True) - squares) / (2 * self.deviation**2))
        return np.asarray(weights / weights.sum(1, keepdims=True))

    def update(self, features: Array, joints: Array, rewards: Array, next_features: Array, terminated: Array) -> None:
        joints, rewards, terminated = _checked(self.spec, joints, rewards, terminated, features, next_features)
        step = (
            self.memberships(features),
            joints,
            rewards,
            self.memberships(next_features),
            self._legal(next_features),
            terminated,
        )
        _update_weighted(
            self.table,
            self.visits,
            step,
            self.spec.discount,
            self.power,
            self.interpolates,
            np.empty(self.table.shape[1]),
        )

    def _values(self, features: Array) -> Array:
        return np.asarray(self.memberships(features) @ self.table)


class InterpolatedQ(SoftAggregationQ):
    """Interpolation-based Q-learning (Szepesvári and Smart): Q(x, a) = Σ_k w_k(x) θ_k(a).

    The target is r + discount * max Q(x', ·), so it interpolates first and maximises after.

    Call `learn(steps)` to explore at random, or `update` with your own transitions. It is a function from an
    observation to values with an axis for each agent, which `BAP` and `ABAP` can wrap.

    Args:
        game: a simultaneous game with one shared reward, in which all agents see the same.
        centres: the aggregates' (centres, width) features, or how many to place by k-means on some random play.
        width: the standard deviation of each Gaussian membership w_k, relative to the centres' spacing.
        power: an aggregate's step size is its weighted visits to the power -power.
        num_envs: how many environments it plays at once.
        seed: for the environments and for exploration.

    Raises:
        ValueError: the game is not of that kind.

    Example:
        >>> learner = InterpolatedQ("NavigationRoom", centres=9, seed=0).learn(10_000)
        >>> learner(np.float32([0.2, 0.1, 0.8, 0.1, 0])).shape
        (4, 4)
    """

    interpolates = True
