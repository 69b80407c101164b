"""Environments that are not ours."""

import pickle
from functools import partial

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from mpe2 import simple_spread_v4
from pettingzoo.utils import BaseParallelWrapper, parallel_to_aec
from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import fasp_envs as fasp
from fasp_agents import ABAP, BAP, AdaptiveLearning, InterpolatedQ, ModelBasedQ, Playbook, SoftAggregationQ, Team


class Doors(pettingzoo.ParallelEnv):
    """Agents get 1 for picking one door, but not the locked one. Doors count from 1, and an episode has 9 steps."""

    metadata, render_mode = {"name": "doors"}, None

    def __init__(self, view="index", agents="xy", leaver=None):
        self.view, self.possible_agents, self.leaver = view, list(agents), leaver
        self.generator = np.random.default_rng(0)

    def observation_space(self, agent):
        door = gym.spaces.Discrete(3, start=1)
        return {
            "index": door,
            "dict": gym.spaces.Dict(locked=door),
            "masked": gym.spaces.Dict(observation=door, action_mask=gym.spaces.MultiBinary(3)),
            "shared": gym.spaces.Box(-9, 9, (1,)),
            "private": gym.spaces.Box(-9, 9, (1 + self.possible_agents.index(agent),)),
        }[self.view]

    def action_space(self, agent):
        return gym.spaces.Discrete(3, start=1)

    def see(self, agent):
        seat = self.possible_agents.index(agent)
        return {
            "index": self.locked,
            "dict": {"locked": self.locked},
            "masked": {"observation": self.locked, "action_mask": np.int8(np.array(self.locked) != [1, 2, 3])},
            "shared": np.float32([self.locked]),
            "private": np.float32(self.locked * (-1) ** seat + self.generator.normal(0, 0.05, 1 + seat)),
        }[self.view]

    def reset(self, seed=None, options=None):
        self.generator = self.generator if seed is None else np.random.default_rng(seed)
        self.agents, self.time, self.locked = list(self.possible_agents), 0, int(self.generator.integers(1, 4))
        return {agent: self.see(agent) for agent in self.agents}, {agent: {} for agent in self.agents}

    def step(self, actions):
        assert list(actions) == self.agents and all(action in (1, 2, 3) for action in actions.values())
        doors, played = set(map(int, actions.values())), self.agents
        assert self.view != "masked" or self.locked not in doors
        reward = float(len(doors) == 1 and self.locked not in doors)
        self.time, self.locked = self.time + 1, self.locked % 3 + 1
        left = {agent: agent == self.leaver and self.time == 6 for agent in played}
        self.agents = [agent for agent in played if not left[agent] and self.time < 9]
        seen, late = {agent: self.see(agent) for agent in played}, dict.fromkeys(played, self.time == 9)
        return seen, dict.fromkeys(played, reward), left, late, {agent: {} for agent in played}


def locked(observation):
    seen = next(iter(observation.values())) if isinstance(observation, dict) else observation
    return round(abs(float(np.mean(seen))))


def beside(step, observation):
    return (locked(observation) + step - 1) % 3 + 1


NEXT, PREVIOUS = partial(beside, 1), partial(beside, 2)
VIEWS = ["index", "dict", "masked", "shared", "private"]


def value(env, policies, **options):
    return fasp.evaluate(env, policies, **{"episodes": 20} | options).values["x"]


def test_sampled_values_have_their_closed_forms():
    result = fasp.evaluate(Doors(), "random", episodes=1000)
    assert result.intervals["y"][0] < 9 * 2 / 9 < result.intervals["y"][1] and not result.exact
    assert result == fasp.evaluate(Doors(), "random", episodes=1000)
    assert value(Doors("masked"), "random", episodes=500) == pytest.approx(4.5, abs=0.3)
    assert value(Doors(), NEXT) == 9 and value(Doors(), {"x": NEXT, "y": PREVIOUS}) == 0
    assert value(Doors(), NEXT, discount=0.5, horizon=3) == 1.75 and value(Doors(), NEXT, horizon=4, average=True) == 1
    assert fasp.evaluate(Doors(agents="xyz", leaver="z"), NEXT, episodes=2).values == {"x": 9, "y": 9, "z": 6}


def test_sampling_a_wrapped_game_of_ours_covers_its_exact_value():
    tables = dict(zip(("player_0", "player_1"), np.random.default_rng(0).dirichlet([1, 1], (2, 6))))
    env = BaseParallelWrapper(fasp.parallel_env("Boutilier", observations="index"))
    low, high = fasp.evaluate(
        env, {agent: own.__getitem__ for agent, own in tables.items()}, horizon=9, discount=0.95
    ).intervals["player_0"]
    assert low < fasp.evaluate(env.unwrapped, tables, horizon=9).values["player_0"] < high


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("kind", [ModelBasedQ, SoftAggregationQ, InterpolatedQ])
def test_learned_values_are_wrapped_and_settle(kind, view):
    env = Doors(view, agents="xyz", leaver="z")
    if (kind, view) == (ModelBasedQ, "private"):
        with pytest.raises(fasp.TooLargeError, match="SoftAggregationQ"):
            kind(env).learn(10_000)
        return
    options = {} if kind is ModelBasedQ else {"centres": 6}
    learners = [kind(env, discount=0, seed=seed, **options).learn(1500) for seed in range(3)]
    assert view == "private" or value(env, learners[0]) >= 6  # values of their own break ties each in its own way
    team = Team(ABAP(own, env, agent, seed=0) for own, agent in zip(learners, env.possible_agents))
    team.practise(600, seed=0)
    assert value(env, team.freeze()) >= 6


def test_counted_values_are_the_true_ones():
    q = ModelBasedQ(Doors(), discount=0.5, seed=0).learn(2000)
    assert q(1) == pytest.approx(1 + np.diag([0, 1, 1]), abs=1e-6)
    assert pickle.loads(pickle.dumps(q))(2) == pytest.approx(q(2))


@pytest.mark.parametrize("view", ["masked", "private"])
def test_learning_and_coordinating_at_once(view):
    options = {"learner": partial(SoftAggregationQ, centres=6, discount=0)} if view == "private" else {}
    assert value(Doors(view), AdaptiveLearning(Doors(view), seed=0, **options).learn(1500)) == 9


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("agents", ["xy", "xyz"])
def test_strangers_settle_on_one_of_their_teams(view, agents, tmp_path):
    book = Playbook([NEXT, PREVIOUS], env := Doors(view, agents), steps=200)
    team = Team(ABAP(book.led_by(seat % 2), env, agent, seed=0) for seat, agent in enumerate(agents))
    assert team.practise(500, seed=0)[[0, -1]].tolist() == [0, 1]
    for agent, member in team.freeze().members.items():
        member.save(tmp_path / agent)
    assert value(env, {agent: ABAP.load(tmp_path / agent, book, env) for agent in agents}) == 9
    with pytest.raises(fasp.PolicyError, match="wrapped teams"):
        ABAP.load(tmp_path / "x", np.zeros((3,) * len(agents)), env)


def test_an_agent_joins_a_fixed_team_in_each_api():
    for convert in (lambda env: env, parallel_to_aec):
        agent = BAP([NEXT, PREVIOUS], raw := Doors(agents="xyz", leaver="z"), "x", seed=0)
        env = agent.attach(convert(raw))

        def act(name, seen, agent=agent):
            return agent.predict(seen)[0] if name == "x" else PREVIOUS(seen)

        for _ in range(8):
            start = env.reset()
            for name in env.agent_iter() if start is None else ():
                seen, _, has_left, is_late, _ = env.last()
                env.step(None if has_left or is_late else act(name, seen))
            while env.agents:
                start = env.step({name: act(name, start[0][name]) for name in env.agents})
        assert value(raw, {"x": agent, "y": PREVIOUS, "z": PREVIOUS}) == 9


def test_a_rehearsal_leaves_the_environment_alone():
    (env := Doors()).reset(seed=0)
    Playbook([NEXT, PREVIOUS], env, steps=14)
    assert env.time == 0


class Central(gym.Env):
    observation_space, action_space = gym.spaces.Box(-9, 9, (1,)), gym.spaces.Discrete(9)

    def reset(self, seed=None, options=None):
        self.doors = Doors("shared")
        return self.doors.reset(np.random.default_rng(seed).integers(99))[0]["x"], {}

    def step(self, action):
        seen, paid, _, late, _ = self.doors.step(dict(zip("xy", np.add(divmod(action, 3), 1))))
        return seen["x"], paid["x"], False, late["x"], {}


@pytest.mark.slow
def test_a_dqn_over_joint_actions_gives_values():
    model = DQN("MlpPolicy", Central(), gamma=0, learning_rate=1e-2, exploration_final_eps=1, seed=0).learn(3000)
    team = Team(BAP(model, env := Doors("shared"), agent, seed=0) for agent in "xy")
    assert team.practise(100, seed=0)[-20:].all() and value(env, team) == 9


class OneSeat(gym.Env):
    def __init__(self, env):
        agent = env.possible_agents[0]
        self.observation_space, self.action_space = env.observation_space(agent), env.action_space(agent)

    def reset(self, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, False, False, {}


def test_sb3_models_in_mpe2(tmp_path):
    env = simple_spread_v4.parallel_env(N=2)
    models = [PPO("MlpPolicy", OneSeat(env), seed=seed, device="cpu") for seed in range(2)]
    for action, model in enumerate(models):
        model.policy.action_net.bias.data[action + 1] = 20
    book = Playbook(models, env, steps=100)
    team = Team(ABAP(book.led_by(seat), env, agent, seed=0) for seat, agent in enumerate(env.possible_agents))
    team.practise(400, seed=0)
    actions = set(team.freeze().predict(env.reset()[0])[0].values())
    assert len(actions) == 1
    expected = fasp.evaluate(env, models[actions.pop() - 1], episodes=3).values
    assert fasp.evaluate(env, team, episodes=3).values == pytest.approx(expected)
    recurrent = RecurrentPPO("MlpLstmPolicy", OneSeat(env), device="cpu")
    table = fasp.cross_play(env, {"plain": models[0], "recurrent": recurrent}, episodes=2, horizon=5)
    assert table.values[1, 1] == fasp.evaluate(env, recurrent, episodes=2, horizon=5).values["agent_0"]
    with pytest.raises(fasp.PolicyError, match="no memory"):
        ABAP(recurrent, env, "agent_0")
    with pytest.raises(fasp.PolicyError, match="this model observes"):
        fasp.evaluate(simple_spread_v4.parallel_env(N=3), models[0])
    normalised = VecNormalize(DummyVecEnv([lambda: OneSeat(env)]))
    PPO("MlpPolicy", normalised, n_steps=64, device="cpu").learn(1).save(tmp_path / "model")
    with pytest.raises(fasp.PolicyError, match="VecNormalize"):
        fasp.evaluate(env, PPO.load(tmp_path / "model", device="cpu"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fasp.evaluate(parallel_to_aec(Doors()), "random"), "AEC"),
        (lambda: fasp.evaluate(simple_spread_v4.parallel_env(continuous_actions=True), "random"), "Discrete"),
        (lambda: fasp.evaluate(Doors(), {"x": NEXT}), "no policy for y"),
        (lambda: fasp.evaluate(Doors(), lambda seen: 0), "must give probabilities"),
        (lambda: fasp.evaluate(Doors(), "optimal"), "a policy is 'random'"),
        (lambda: fasp.evaluate(Doors(), BAP(np.eye(3), Doors(), "x")), "made for x"),
        (lambda: BAP(np.eye(3), Doors(), "x").observe(1, {"x": 1}), "None for one that has left"),
        (lambda: BAP(Playbook([NEXT], Doors()), Doors("shared"), "x"), "another game"),
        (lambda: SoftAggregationQ(Doors("private"), 3)(np.float32([1])), "whose observation"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
