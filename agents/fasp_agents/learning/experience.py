"""Where learners of joint values get their transitions: one of our games, or any parallel environment."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from fasp_agents.coordination.perception import Perception
from fasp_agents.learning.base import Learner
from fasp_envs import GameLike
from fasp_envs.toolkit.basics import Array, check_number
from fasp_envs.toolkit.games import Episodes, ForeignEnv, Setting, legal_joint_actions, setting_of

FOREIGN_DISCOUNT = 0.95
SURVEY = 200  # random steps that show whether a foreign environment's agents see the same
APART = 1000  # times the observations' range: how far one agent's features lie from another's

Transitions = tuple[Array, ...]  # features, joint actions, rewards, next features, and whether the game ended


class GameExperience(Learner):
    """A batch of one of our games. Features are the first agent's."""

    observation_mode = "features"
    knows_masks = True

    def __init__(self, game: GameLike, num_envs: int, seed: int | None) -> None:
        super().__init__(game, None, "random", num_envs, seed)
        spec = self.spec
        if spec.turn_taking or len(spec.sides) > 1 or not spec.shares_observation:
            raise ValueError(f"this learner needs a team that moves at once and sees the same, unlike in {spec.name}")
        self.name, self.moves, self.discount, self.width = spec.name, spec.moves, spec.discount, spec.feature_widths[0]
        self.num_envs, self.views = num_envs, 1

    @property
    def size(self) -> int:
        return self.spec.observation_counts[0]

    def begin(self) -> None:
        """Its own episodes go on where they were."""

    def explore(self, steps: int) -> Transitions:
        moves, recorded = self.moves, []
        for joints in self.generator.integers(moves.count, size=(-(-steps // self.num_envs), self.num_envs)):
            observations = self.observations[:, 0]
            if self.spec.has_masks:
                joints = (self.legal(observations) * self.generator.random((len(joints), moves.count))).argmax(1)
            rewards, terminated, _, info = self._step(moves.actions[joints])
            recorded.append((observations, joints, rewards[:, 0], info["final_obs"][:, 0], terminated))
        return tuple(map(np.concatenate, zip(*recorded)))

    def features(self, observation: Any, agent: str | None) -> tuple[Array, tuple[int, ...]]:
        """(n, width), and the shape of the batch that was given."""
        given, first = np.asarray(observation), self.agents[0]
        if given.dtype.kind != "f":
            given, agent = self.spec.features(first)[given], first
        rows = np.atleast_2d(given)
        return rows if agent in (None, first) else self.spec.translate(rows, agent, first), given.shape[:-1]

    def in_every_view(self, points: Array) -> Array:
        return points

    def legal(self, features: Array) -> Array:
        return legal_joint_actions(self.spec, self.agents[0], features)

    def indices(self, features: Array, adds: bool = False) -> Array:
        return self.spec.indices_of(self.agents[0], features)


class ForeignExperience:
    """One environment that is not ours. The team's reward is the mean of its agents'.

    If the agents see different things, each has values of its own observations, and so a *view* of its own. The
    features then end in a number that sets the views far apart, and each step is a transition in every view.
    """

    knows_masks, num_envs, discount = False, 1, FOREIGN_DISCOUNT

    def __init__(self, env: Any, foreign: ForeignEnv, seed: int | None) -> None:
        self.foreign, self.name, self.agents, self.steps = foreign, foreign.name, foreign.agents, 0
        self.perceptions = {agent: Perception(env, agent) for agent in self.agents}
        self.moves, self.generator = self.perceptions[self.agents[0]].moves, np.random.default_rng(seed).spawn(1)[0]
        self._numbers: dict[bytes, int] = {}
        self.begin()
        survey = [self._step()[0] for _ in range(SURVEY)]
        is_shared = all(np.array_equal(own, next(iter(seen.values()))) for seen in survey for own in seen.values())
        rows = [own for seen in survey for own in seen.values()]
        self.views, self.steps = 1 if is_shared else len(self.agents), 0
        self._widest, self._gap = max(map(len, rows)), APART * (float(np.ptp(np.concatenate(rows))) or 1)
        self.width = self._widest + (not is_shared)

    @property
    def size(self) -> int:
        """The observations met so far, and one that stands for all others."""
        return len(self._numbers) + 1

    def begin(self) -> None:
        """Somebody else may have played in the environment since."""
        self._play = Episodes(self.foreign.env, int(self.generator.integers(2**31)))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_play": None}

    def _flat(self, observations: Mapping[str, Any]) -> dict[str, Array]:
        own = {agent: self.perceptions[agent] for agent in self.agents if agent in observations}
        return {agent: one.features(one.batch(observations[agent])[0])[0].astype(float) for agent, one in own.items()}

    def _step(self) -> tuple[dict[str, Array], int, float, dict[str, Array], Mapping[str, bool]]:
        play, actions = self._play, dict.fromkeys(self.agents)
        for agent, seen in play.observations.items():
            perception = self.perceptions[agent]
            legal = np.flatnonzero(self.foreign.mask(perception.seat, seen, play.infos.get(agent)))
            actions[agent] = perception.first + int(legal[self.generator.integers(len(legal))])
        before, step, self.steps = self._flat(play.observations), play.step(actions), self.steps + 1
        joint = int(self.perceptions[self.agents[0]].joint(actions, 1)[0])
        return before, joint, team_reward(step.rewards), self._flat(step.observations), step.terminated

    def explore(self, steps: int) -> Transitions:
        recorded = []
        for before, joint, reward, after, terminated in (self._step() for _ in range(steps)):
            for agent in list(before)[: self.views]:
                rows = self._in_view(np.array([before[agent], after.get(agent, before[agent])]), agent)
                recorded.append((rows[0], joint, reward, rows[1], terminated.get(agent, agent not in after)))
        return tuple(map(np.array, zip(*recorded)))

    def _in_view(self, rows: Array, agent: str) -> Array:
        features = np.zeros((len(rows), self.width))
        features[:, : rows.shape[1]], features[:, self._widest :] = rows, self._gap * self.agents.index(agent)
        return features

    def features(self, observation: Any, agent: str | None) -> tuple[Array, tuple[int, ...]]:
        if agent is None and self.views > 1:
            raise ValueError(f"the agents of {self.name} see different things, so say whose observation this is")
        perception = self.perceptions[agent or self.agents[0]]
        is_listed = isinstance(observation, list) and perception.space.shape is None
        batch, is_single = (observation, False) if is_listed else perception.batch(observation)
        return self._in_view(perception.features(batch), perception.agent), () if is_single else (len(batch),)

    def in_every_view(self, points: Array) -> Array:
        """From (n, width) points among flat observations."""
        if points.ndim != 2 or points.shape[1] != self._widest:
            raise ValueError(f"each centre needs {self._widest} features, not shape {points.shape}")
        return np.vstack([self._in_view(points, agent) for agent in self.agents[: self.views]])

    def legal(self, features: Array) -> Array:
        return np.ones((len(features), self.moves.count), bool)

    def indices(self, features: Array, adds: bool = False) -> Array:
        """They count from 1, as they are met."""
        known, keys = self._numbers, [row.tobytes() for row in np.asarray(features, float) + 0.0]
        return np.array([known.setdefault(key, len(known) + 1) if adds else known.get(key, 0) for key in keys])


def team_reward(rewards: Mapping[str, float]) -> float:
    return sum(map(float, rewards.values())) / max(len(rewards), 1)


def has_finite_observations(perception: Perception) -> bool:
    if perception.spec is not None:
        return perception.spec.has_finite_observations
    return bool(np.dtype(spaces.flatten_space(perception.space).dtype).kind != "f")


def experience_of(
    game: Setting, num_envs: int, discount: float | None, seed: int | None
) -> GameExperience | ForeignExperience:
    setting = setting_of(game)
    found = (
        ForeignExperience(game, setting, seed)
        if isinstance(setting, ForeignEnv)
        else GameExperience(setting.game, num_envs, seed)
    )
    found.discount = found.discount if discount is None else check_number("discount", discount, 0, 1)
    return found
