import copy
import math
import pickle

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.evaluation import evaluate_policy
from support import seeds

import fasp_envs as fasp
from fasp_agents import (
    ABAP,
    BAP,
    AdaptiveLearning,
    AdaptivePlay,
    FictitiousPlay,
    InterpolatedQ,
    Lookahead,
    SoftAggregationQ,
    StrategicGame,
    Team,
)
from fasp_agents.coordination.history import TIME, History
from fasp_agents.experiments import bap, robots
from fasp_agents.learning.navigation import learned_values
from fasp_agents.sb3 import make_vec_env, train

CLIMBING = np.array([[11, -30, 0], [-30, 7, 6], [0, 0, 5]])
MATCHING = 10 * np.eye(2)


def pair(values=MATCHING, game="Coordination", kind=BAP, **options):
    return {agent: kind(values, game, agent, seed=seat, **options) for seat, agent in enumerate(fasp.game(game).agents)}


def test_strategic_game_tools():
    game = StrategicGame(CLIMBING)
    assert game.nash_equilibria() == game.strict_equilibria() == [
        (0, 0),
        (1, 1),
    ] and game.pareto_optimal_equilibria() == [(0, 0)]
    assert game.best_responses(0, [2]) == [1] and game.best_responses(1, [[1 / 3] * 3]) == [2]
    assert game.best_response_graph()[2, 2] == [(1, 2)] and game.is_weakly_acyclic()
    pennies = StrategicGame(np.eye(2), -np.eye(2))
    assert not pennies.nash_equilibria() and not pennies.is_weakly_acyclic() and pennies.is_nash([[0.5, 0.5]] * 2)
    dilemma = np.array([[3, 0], [5, 1]])
    assert StrategicGame(dilemma, dilemma.T).pareto_optimal_equilibria() == []


def test_a_virtual_game_needs_its_bias_set_and_has_weak_equilibria():
    virtual = StrategicGame([[5, 5, 1], [5, 5, 2], [0, 1, 3]]).virtual_game()
    optimal = virtual.pareto_optimal_equilibria()
    assert len(optimal) == 4 and (2, 2) in virtual.nash_equilibria()
    assert not virtual.is_weakly_acyclic() and virtual.is_weakly_acyclic(optimal)
    with pytest.raises(ValueError, match="equilibria only"):
        virtual.is_weakly_acyclic([(0, 2)])


@pytest.mark.parametrize(("name", "options"), bap.GAMES)
@pytest.mark.slow
def test_bap_settles_and_stays(name, options):
    assert bap.settled_share(fasp.game(name, **options), BAP, 200) >= 0.99


@pytest.mark.parametrize("rival", [AdaptivePlay, FictitiousPlay])
def test_the_rivals_often_settle_on_a_poor_equilibrium(rival):
    assert 0 < bap.settled_share(fasp.game("Climbing"), rival, 30) < 0.7


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_beside_a_fixed_teammate_and_out_of_a_rut(scale):
    team = pair(scale * CLIMBING, "Climbing")
    answers = []
    for _ in range(1000):
        answers.append(team["player_0"].predict(0)[0])
        team["player_0"].observe(0, [answers[-1], 1])
    assert np.mean(np.array(answers[500:]) == 1) > 0.9
    for member in team.values():
        member.forget()
        for _ in range(100):
            member.observe(0, [1, 1])
    assert (Team(team).practise(1500)[-100:] == 11).all()


def test_the_bias_repeats_the_most_recent_optimal_play():
    agent = BAP([[1, 0], [1, 0]], "Coordination", "player_0", seed=0)
    for own in (0, 0, 0, 1):
        agent.observe(0, {"player_0": own, "player_1": 0})
    assert set(agent.freeze().predict(np.zeros(50, int))[0]) == {1}


@given(seeds, st.sampled_from([1, 2, 3, math.inf, "function"]), st.integers(1, 4), st.sampled_from([2, 5, 10**6]))
def test_the_neighbour_search_agrees_with_brute_force(seed, norm, dimensions, levels):
    generator, power = np.random.default_rng(seed), 1 if norm == "function" else norm
    history = History(7, (lambda gaps: abs(gaps).sum(1)) if norm == "function" else norm)
    history.widen(2)
    points, rows = generator.integers(levels, size=(300, 2, dimensions)).astype(float), np.arange(2)
    for time, both in enumerate(points):
        slots, _, found = history.nearest(rows, both)
        for row in rows:
            gaps = abs(points[:time, row] - both[row])
            lengths = gaps.max(1, initial=0) if power == math.inf else (gaps**power).sum(1)
            assert list(history.forest.plays[slots[row, : found[row]], TIME] - 1) == list(
                np.lexsort((-np.arange(time), lengths))[:7]
            )
        history.add(rows, both, rows)


def test_a_bounded_history_stays_flat_and_keeps_rare_places():
    history, generator, row, sizes = History(8, capacity=200), np.random.default_rng(0), np.zeros(1, int), []
    for step in range(20_000):
        history.add(row, generator.random((1, 2)) + 10 * (step < 20), row)
        sizes.append(history.forest.points.nbytes)
    assert (
        len(history) == 200
        and (history.contents()[0] > 10).all(1).sum() == 20
        and max(sizes[10_000:]) <= 1.5 * max(sizes[:10_000])
    )


@pytest.mark.parametrize("name", robots.ROOMS.values())
@pytest.mark.slow
def test_abap_nears_the_grid_optimum(name):
    game, solution = fasp.game(name), fasp.solve(name)
    values = [
        robots.discounted(game, robots.abap_team(game, [solution] * 2, seed, None)[0], 100, seed)[-1]
        for seed in range(30)
    ]
    assert np.median(values) >= 0.95 * robots.discounted(game, solution.policies, 2000, 0)[-1]


@pytest.mark.parametrize(("name", "paper"), list(zip(robots.ROOMS.values(), (44.5, 55.3))))
@pytest.mark.slow
def test_abap_on_81_aggregates_reaches_the_papers_figures(name, paper):
    game = fasp.game(name)
    teams = [robots.abap_team(game, [learned_values(game, seed)] * 2, seed, None)[0] for seed in range(5)]
    assert np.median([robots.discounted(game, team, 200, 0)[-1] for team in teams]) >= paper


def test_abaps_options():
    game = fasp.game("NavigationCorridor")
    learner = InterpolatedQ(game, seed=0).learn(100_000)
    for options in (
        {"norm": math.inf},
        {"embed": learner.memberships},
        {"capacity": 100},
        {"exploration": 0.5},
    ):
        team = Team(pair(learner, game, ABAP, tolerance=0.2, **options))
        team.practise(400, seed=0, off_strategy="norm" in options)
        assert len(team.members["robot_0"].history) <= options.get("capacity", 400)
        assert fasp.evaluate(game, team.freeze(), episodes=50, horizon=50).values["robot_0"] > 30


@pytest.mark.parametrize("learner", [SoftAggregationQ, InterpolatedQ])
def test_with_an_aggregate_for_each_state_values_are_exact(learner):
    game = fasp.game("Boutilier", discount=0.5)
    learned = learner(game, width=0.05, seed=0).learn(200_000)
    assert learned(np.arange(6)) == pytest.approx(np.asarray(fasp.solve(game).q), abs=0.05)


@pytest.mark.parametrize(
    ("name", "steps", "share"),
    [("Climbing", 3000, 0.999), ("Boutilier", 5000, 0.999), ("NavigationCorridor", 20_000, 0.7)],
)
@pytest.mark.slow
def test_learning_and_coordinating_at_once(name, steps, share):
    policies = AdaptiveLearning(name, seed=0).learn(steps).policies
    assert (
        fasp.evaluate(name, policies, episodes=50).values[fasp.game(name).agents[0]]
        > share * fasp.solve(name).values[fasp.game(name).agents[0]]
    )


def test_the_aec_loop():
    team, env, rewards = pair(), fasp.aec_env("Coordination"), []
    for member in team.values():
        env = member.attach(env)
    env.reset()
    for agent in env.agent_iter():
        observation, reward, _, truncated, _ = env.last()
        env.step(None if truncated else team[agent].predict(observation)[0])
        rewards.append(reward)
    assert set(rewards[-40:]) == {10}


@pytest.mark.parametrize("observations", ["features", "index", "masked"])
@pytest.mark.parametrize(
    "make",
    [
        lambda **options: gym.make("fasp/Boutilier-v0", **options),
        lambda **options: make_vec_env("Boutilier", 4, **options),
    ],
)
@pytest.mark.filterwarnings("ignore:Evaluation environment is not wrapped")
def test_a_team_is_one_policy_in_sb3s_loop(make, observations):
    team = Team(pair(fasp.solve("Boutilier"), "Boutilier"))
    with pytest.raises(RuntimeError, match="without being told the joint action"):
        evaluate_policy(team, make(observations=observations), 1)
    evaluate_policy(team.forget(), team.attach(make(observations=observations)), 12)
    assert evaluate_policy(team.freeze(), make(observations=observations), 4) == (330, 0)


def test_a_wrapper_adapts_as_others_with_a_history_for_each_row():
    partner = BAP(MATCHING, "Coordination", "player_1", seed=0)
    env = gym.make_vec("fasp/Coordination-v0", 6, seat="player_0", others=partner, max_cycles=7)
    env.reset(seed=0)
    for _ in range(60):
        rewards = env.step(np.arange(6) % 2)[1]
    assert (rewards == 10).all() and partner.predict(np.tile(fasp.game("Coordination").features("player_1"), (6, 1)))[
        0
    ].tolist() == [0, 1] * 3


def test_an_attached_vector_environment_skips_resets():
    agent = BAP(MATCHING, "Coordination", "player_0", seed=0)
    env = agent.attach(gym.make_vec("fasp/Coordination-v0", 3, seat="player_0", others=[[0, 1]], max_cycles=4))
    observations = env.reset(seed=0)[0]
    for _ in range(10):
        observations, *_ = env.step(agent.predict(observations)[0])
    assert len(agent.history) == 3 * 8 and agent.predict(observations)[0].tolist() == [1] * 3


def test_grading_works_on_a_copy():
    team = pair()
    assert fasp.evaluate("Coordination", team, episodes=50, average=True).values["player_0"] > 9.9
    assert not any(len(member.history) for member in team.values())


@pytest.mark.parametrize(("algorithm", "mode"), [("dqn", "central"), ("ppo", "central"), ("ppo", "shared")])
@pytest.mark.slow
def test_around_an_sb3_model(algorithm, mode):
    model = train(algorithm, "Boutilier", mode=mode, steps=30_000).models["player_0"]
    assert Team(pair(model, "Boutilier", tolerance=0.1)).practise(600)[-300:].mean() >= 5 / 3


def test_lookahead_on_a_constant_critic_gives_the_expected_reward():
    model = train("ppo", "NavigationRoom", mode="central", steps=1).models["robot_0"]
    model.policy.value_net.weight.data[:], model.policy.value_net.bias.data[:] = 0, 0.5
    values = Lookahead(model, "NavigationRoom")(np.float32([[0.97, 0.8, 0.03, 0.8, 1]]), "robot_1")[0]
    assert values[[0, 5]] == pytest.approx([20 + 0.95 * 10, 0.95 * 10], abs=1.3)


class Doors(pettingzoo.ParallelEnv):
    """Not one of ours: three agents must pick one door, but not the locked one. Doors count from 1."""

    metadata, possible_agents = {}, ["x", "y", "z"]

    def observation_space(self, agent):
        return gym.spaces.Dict(locked=gym.spaces.Discrete(3, start=1))

    def action_space(self, agent):
        return gym.spaces.Discrete(3, start=1)

    def reset(self, seed=None, options=None):
        self.agents, self.locked = self.possible_agents, 1
        return {agent: {"locked": 1} for agent in self.agents}, {}

    def step(self, actions):
        reward = float(len(set(actions.values())) == 1 and actions["x"] != self.locked)
        self.locked = self.locked % 3 + 1
        return (
            {agent: {"locked": self.locked} for agent in self.agents},
            dict.fromkeys(self.agents, reward),
            {},
            {},
            {},
        )


@pytest.mark.parametrize("kind", [BAP, ABAP])
def test_in_an_environment_that_is_not_ours(kind):
    def values(observation):
        return np.fromfunction(lambda x, y, z: (x == y) & (y == z) & (x + 1 != observation["locked"]), (3, 3, 3))

    env, rewards = Doors(), []
    team = {agent: kind(values, env, agent, seed=seat) for seat, agent in enumerate(env.possible_agents)}
    observations = env.reset()[0]
    for _ in range(400):
        actions = {agent: team[agent].predict(observations[agent])[0] for agent in team}
        for agent in team:
            team[agent].observe(observations[agent], actions)
        observations, paid, *_ = env.step(actions)
        rewards.append(paid["x"])
    assert all(rewards[-100:])


def test_saving_keeps_conventions_settings_and_generator(tmp_path):
    game, q = fasp.game("NavigationCorridor"), fasp.solve("NavigationCorridor").q
    team = pair(q, game, ABAP, tolerance=0.5, norm=math.inf, sample=4, embed=np.sqrt)
    Team(team).practise(300, seed=0)
    agent, probes = team["robot_1"].freeze(), np.random.default_rng(0).random((200, 5), np.float32)
    agent.save(path := tmp_path / "robot")
    twins = ABAP.load(path, q, game, embed=np.sqrt), pickle.loads(pickle.dumps(agent)), copy.deepcopy(agent)
    expected = agent.predict(probes)[0]
    assert all(np.array_equal(twin.predict(probes)[0], expected) for twin in twins)
    for load, message in (
        (lambda: ABAP.load(path, q, game), "embed was a function"),
        (lambda: BAP.load(path, q, game), "saved by ABAP"),
        (lambda: ABAP.load(path, q, "NavigationRoom", embed=np.sqrt), "saved for"),
    ):
        with pytest.raises(fasp.PolicyError, match=message):
            load()


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([[1, np.nan], [0, 1]], {}, "NaN"),
        (lambda observation: [[1, np.nan], [0, 1]], {}, "NaN"),
        (np.eye(3), {}, r"shape \(2, 2\)"),
        (lambda observation: [1, 2, 3], {}, r"shape \(2, 2\)"),
        (MATCHING, {"memory": 31, "sample": 8}, r"at least K\(N \+ 2\) = 8 × 4 = 32"),
        (MATCHING, {"sample": 0}, "sample"),
        (MATCHING, {"tolerance": -1}, "tolerance"),
    ],
)
def test_bad_values_and_settings(values, options, message):
    with pytest.raises(ValueError, match=message):
        BAP(values, "Coordination", "player_0", **options).predict(0)


@pytest.mark.parametrize("actions", [{"player_0": 0}, [0, 2], [0, 0.5], [0], [0, np.nan]])
def test_bad_joint_actions_are_not_recorded(actions):
    agent = BAP(MATCHING, "Coordination", "player_0")
    with pytest.raises(ValueError, match="action"):
        agent.observe(0, actions)
    assert not len(agent.history)
