"""Learners of a team's joint-action values, which BAP and ABAP can wrap while they are still learning."""

import warnings
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.spatial.distance import cdist

import fasp_envs as fasp
from fasp_agents.coordination.perception import Perception
from fasp_agents.learning.base import Stepwise
from fasp_agents.learning.experience import ForeignExperience, experience_of
from fasp_envs.toolkit.basics import Array, check_integer, check_number
from fasp_envs.toolkit.games import Moves, Setting, first_best
from fasp_envs.toolkit.kernels import kernel

STEPS_PER_UPDATE = 20
NEGLIGIBLE = 1e-6


class JointLearner(Stepwise):
    """`learn` explores at random. `update` takes transitions from any other play, as the first agent saw them."""

    is_exact = False

    def __init__(self, game: Setting, num_envs: int, discount: float | None, seed: int | None) -> None:
        self.experience = experience_of(game, num_envs, discount, seed)
        self.game = getattr(self.experience, "game", None)
        self.agents, self.moves, self.discount = self.experience.agents, self.experience.moves, self.experience.discount

    @property
    def steps(self) -> int:  # type: ignore[override]
        return self.experience.steps

    def learn(self, steps: int) -> Self:
        """Go on for at least this many steps. An environment that is not ours is reset first, and played in place."""
        self.experience.begin()
        return super().learn(steps)

    def _advance(self, left: int) -> None:
        self.update(*self.experience.explore(min(left, STEPS_PER_UPDATE * self.experience.num_envs)))

    def update(self, features: Array, joints: Array, rewards: Array, next_features: Array, terminated: Array) -> None:
        """Learn from n transitions: (n, width) features before and after, and (n,) joint actions, rewards and flags."""
        raise NotImplementedError

    def features(self, observation: Any, agent: str | None = None) -> Array:
        """(n, width) as `update` takes them, from an agent's observation or a batch of them."""
        return self.experience.features(observation, agent)[0]

    def _values(self, features: Array) -> tuple[Array, Array]:
        """(n, joint actions), and flags on those that can have been tried."""
        raise NotImplementedError

    def __call__(self, observation: Any, agent: str | None = None) -> Array:
        """The value of each joint action, for an agent's observation or a batch of them."""
        rows, shape = self.experience.features(observation, agent)
        values, is_tried = self._values(rows)
        if not is_tried.all():
            values = np.where(is_tried, values, values.min(1, keepdims=True) - abs(values).max() - 1)
        return values.reshape(*shape, *self.moves.action_counts)

    @property
    def q(self) -> JointLearner:
        return self

    @property
    def policies(self) -> dict[str, Any]:
        """Each agent's part of the first best joint action."""
        if isinstance(self.experience, ForeignExperience):
            return {agent: partial(_first_legal_best, self, own) for agent, own in self.experience.perceptions.items()}
        return {agent: fasp.policy(partial(first_best, self, agent, seat)) for seat, agent in enumerate(self.agents)}


def _first_legal_best(learner: JointLearner, perception: Perception, observation: Any) -> int:
    legal = perception.legal(perception.batch(observation)[0])[0]
    joint = np.where(legal, learner(observation, perception.agent).ravel(), -np.inf).argmax()
    return perception.first + int(learner.moves.actions[joint, perception.seat])


def _checked(moves: Moves, *columns: Any) -> tuple[Array, Array, Array]:
    joints, rewards, terminated = (
        np.ascontiguousarray(column, kind) for column, kind in zip(columns[:3], (np.int64, float, bool))
    )
    if (
        len({len(column) for column in columns}) > 1
        or not 0 <= joints.min() <= joints.max() < moves.count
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
        game: a simultaneous game with one shared reward, in which all agents see the same. Or any other PettingZoo
            parallel environment with discrete actions, whose agents' mean reward is learned.
        discount: by default the game's own, or else 0.95.
        num_envs: how many copies of one of our games it plays at once.
        seed: for the environments and for exploration.

    Raises:
        ValueError: the game is not of that kind.

    Example:
        >>> ModelBasedQ(fasp.game("Coordination", discount=0), seed=0).learn(1000)(0)
        array([[10.,  0.],
               [ 0., 10.]])
    """

    def __init__(
        self, game: Setting, *, discount: float | None = None, num_envs: int = 32, seed: int | None = None
    ) -> None:
        super().__init__(game, num_envs, discount, seed)
        self.counts, self.legal = np.zeros((0, self.moves.count, 0), np.float32), np.zeros((0, self.moves.count), bool)
        self.visits, self.rewards, self.table = np.zeros((3, 0, self.moves.count))
        self._make_room()

    def _make_room(self) -> None:
        """A foreign environment's observations are known only as they are met."""
        known, width = len(self.table), self.moves.count
        if (size := self.experience.size) > known:
            size = max(size, known * 5 // 4)
            what = "the learner's counts need {} entries (SoftAggregationQ needs none)"
            fasp.limits.check("entries", size * width * size, what)
            more = (0, size - known), (0, 0)
            self.counts = np.pad(self.counts, (*more, more[0]))
            self.visits, self.rewards, self.table = (
                np.pad(own, more) for own in (self.visits, self.rewards, self.table)
            )
            self.legal = np.vstack([self.legal, self.experience.legal(np.arange(known, size))])

    def update(self, features: Array, joints: Array, rewards: Array, next_features: Array, terminated: Array) -> None:
        joints, rewards, terminated = _checked(self.moves, joints, rewards, terminated, features, next_features)
        origins, reached = (self.experience.indices(rows, adds=True) for rows in (features, next_features))
        self._make_room()
        np.add.at(self.visits, (origins, joints), 1)
        np.add.at(self.rewards, (origins, joints), rewards)
        np.add.at(self.counts, (origins, joints, reached), ~terminated)
        states = np.unique(origins)
        if not self.experience.knows_masks:  # what has never been tried may be illegal
            self.legal[states] = self.visits[states] > 0
        later = np.where(self.legal, self.table, -np.inf).max(1)
        totals = self.rewards[states] + self.discount * self.counts[states] @ later
        self.table[states] = totals / np.maximum(self.visits[states], 1)

    def _values(self, features: Array) -> tuple[Array, Array]:
        indices = self.experience.indices(features)
        return self.table[indices], self.legal[indices]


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
        game: a simultaneous game with one shared reward, in which all agents see the same. Or any other PettingZoo
            parallel environment with discrete actions, whose agents' mean reward is learned.
        centres: the aggregates' (centres, width) features, or how many to place by k-means on some random play. Agents
            who see different things each have so many.
        width: the standard deviation of each Gaussian membership w_k, relative to the centres' spacing.
        power: an aggregate's step size is its weighted visits to the power -power.
        discount: by default the game's own, or else 0.95.
        num_envs: how many copies of one of our games it plays at once.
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
        game: Setting,
        centres: int | Array = 81,
        *,
        width: float = 0.3,
        power: float = 0.75,
        discount: float | None = None,
        num_envs: int = 100,
        seed: int | None = None,
    ) -> None:
        super().__init__(game, num_envs, discount, seed)
        experience, opening = self.experience, None
        if np.ndim(centres) == 0:
            opening = experience.explore(100 * (count := check_integer("centres", centres, 1)))
            visited, count = np.unique(opening[0], axis=0).astype(float), count * experience.views
            with warnings.catch_warnings(action="ignore"):  # an empty cluster keeps its place, which does no harm
                is_few = len(visited) <= count
                self.centres = visited if is_few else kmeans2(visited, count, minit="++", rng=experience.generator)[0]
        else:
            self.centres = experience.in_every_view(np.array(centres, float))
        if self.centres.ndim != 2 or self.centres.shape[1] != experience.width:
            raise ValueError(f"each centre needs {experience.width} features, not shape {self.centres.shape}")
        gaps = cdist(self.centres, self.centres)
        spacing = np.median(np.where(gaps > 0, gaps, gaps.max() or 1).min(1))
        self.deviation, self.power = check_number("width", width, 1e-3) * spacing, check_number("power", power, 0.5, 1)
        self.table, self.visits = np.zeros((2, len(self.centres), self.moves.count))
        if opening is not None:
            self.update(*opening)

    def memberships(self, features: Array) -> Array:
        """(observations, aggregates), whose rows sum to 1. It also serves as ABAP's `embed`."""
        squares = cdist(features, self.centres, "sqeuclidean")
        weights = np.exp((squares.min(1, keepdims=True) - squares) / (2 * self.deviation**2))
        return np.asarray(weights / weights.sum(1, keepdims=True))

    def update(self, features: Array, joints: Array, rewards: Array, next_features: Array, terminated: Array) -> None:
        joints, rewards, terminated = _checked(self.moves, joints, rewards, terminated, features, next_features)
        step = (
            self.memberships(features),
            joints,
            rewards,
            self.memberships(next_features),
            self.experience.legal(next_features),
            terminated,
        )
        _update_weighted(
            self.table,
            self.visits,
            step,
            self.discount,
            self.power,
            self.interpolates,
            np.empty(self.table.shape[1]),
        )

    def _values(self, features: Array) -> tuple[Array, Array]:
        return self.memberships(features) @ self.table, self.experience.legal(features)


class InterpolatedQ(SoftAggregationQ):
    """Interpolation-based Q-learning (Szepesvári and Smart): Q(x, a) = Σ_k w_k(x) θ_k(a).

    The target is r + discount * max Q(x', ·), so it interpolates first and maximises after.

    Call `learn(steps)` to explore at random, or `update` with your own transitions. It is a function from an
    observation to values with an axis for each agent, which `BAP` and `ABAP` can wrap.

    Args:
        game: a simultaneous game with one shared reward, in which all agents see the same. Or any other PettingZoo
            parallel environment with discrete actions, whose agents' mean reward is learned.
        centres: the aggregates' (centres, width) features, or how many to place by k-means on some random play. Agents
            who see different things each have so many.
        width: the standard deviation of each Gaussian membership w_k, relative to the centres' spacing.
        power: an aggregate's step size is its weighted visits to the power -power.
        discount: by default the game's own, or else 0.95.
        num_envs: how many copies of one of our games it plays at once.
        seed: for the environments and for exploration.

    Raises:
        ValueError: the game is not of that kind.

    Example:
        >>> learner = InterpolatedQ("NavigationRoom", centres=9, seed=0).learn(10_000)
        >>> learner(np.float32([0.2, 0.1, 0.8, 0.1, 0])).shape
        (4, 4)
    """

    interpolates = True
