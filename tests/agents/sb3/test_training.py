"""SB3 really learns here, by exact value."""

import csv
import random

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.policies import ActorCriticPolicy
from support import assert_counts_fit

import fasp_envs as fasp
from fasp_agents.sb3 import load_archive, make_vec_env, train
from fasp_envs.toolkit.games import exploring_starts

SOCCER = fasp.game("SyncSoccer")


def value_against_random(game, policies, agent):
    return fasp.evaluate(game, dict.fromkeys(game.agents, "random") | {agent: policies}).values[agent]


def test_a_seed_gives_equal_weights():
    def weights(seed):
        model = PPO("MlpPolicy", make_vec_env("fasp/SyncSoccer-v0", n_envs=8, seat="shared"), n_steps=16, seed=seed)
        return model.learn(512).policy.parameters_to_vector()

    assert np.array_equal(weights(0), weights(0)) and not np.array_equal(weights(0), weights(1))


@pytest.mark.parametrize("seat", [None, "shared"])
@pytest.mark.slow
def test_a_time_out_is_not_learned_as_terminal(seat):
    env = make_vec_env(fasp.repeated_game(np.ones((2, 2)), discount=0.9), 8, seat=seat, max_cycles=3)
    model = PPO("MlpPolicy", env, gamma=0.9, n_steps=12, batch_size=96, n_epochs=2, learning_rate=0.02, seed=0).learn(
        1000 * env.num_envs
    )
    assert model.policy.predict_values(torch.as_tensor(env.reset()))[0].item() == pytest.approx(10, abs=0.5)


def test_the_vec_env_keeps_sb3s_contract():
    env = make_vec_env("PeshkinSoccer", 2, seat="shared", max_cycles=1, render_mode="rgb_array", seed=0)
    assert (
        env.get_attr("render_mode") == ["rgb_array"] * 4
        and env.has_attr("action_masks")
        and not env.has_attr("nonsense")
    )
    first = env.reset()
    observations, rewards, dones, infos = env.step(np.zeros(4, int))
    rewards += 1
    assert dones.all() and all(info["TimeLimit.truncated"] and info["episode"]["l"] == 1 for info in infos)
    assert not np.array_equal([info["terminal_observation"] for info in infos], observations)
    assert np.array_equal(np.array(env.env_method("action_masks"))[:, 5], observations[:, 4]) and env.render().ndim == 3
    env.seed(0)
    assert np.array_equal(env.reset(), first)


@pytest.mark.parametrize("name", ["LittmanSoccer", "SyncSoccer", "StaleSoccer", "RoundSoccer"])
@pytest.mark.slow
def test_short_training_beats_random_from_each_seat(name):
    game = fasp.game(name)
    models = train("ppo", game, steps=300_000).models
    assert all(value_against_random(game, models, agent) > 0.1 for agent in game.agents)


@pytest.mark.parametrize(
    ("algorithm", "mode", "steps"),
    [
        ("a2c", "shared", 400_000),
        ("dqn", "fixed", 150_000),
        ("ppo", "pool", 300_000),
        ("ppo", "separate", 400_000),
        ("maskable-ppo", "fixed", 200_000),
    ],
)
@pytest.mark.slow
def test_every_algorithm_and_mode_learns_and_saves(tmp_path, algorithm, mode, steps):
    trained = train(algorithm, SOCCER, mode=mode, steps=steps, **{"seat": "blue_0"} if mode == "fixed" else {})
    plain, *archives = trained.save(tmp_path / "run.npz")
    value = value_against_random(SOCCER, plain, "blue_0")
    assert value > 0.1 and value == pytest.approx(value_against_random(SOCCER, load_archive(archives[-1]), "blue_0"))
    assert len(archives) == 1 + (mode == "separate") and fasp.load_policy(plain).about["steps"] >= steps


def test_a_central_controller_finds_the_climbing_games_optimum():
    assert fasp.exploitability("Climbing", train("dqn", "Climbing", mode="central", steps=20_000).models).lower < 1e-9


@pytest.mark.slow
def test_default_self_play_is_hard_to_exploit():
    assert fasp.exploitability(SOCCER, train("ppo", SOCCER).models).upper <= 0.1


def test_five_lines_train_a_turn_based_game():
    env = make_vec_env("fasp/KuhnPoker-v0", n_envs=64, seat="player_1")
    model = PPO("MlpPolicy", env, n_steps=32, batch_size=512, learning_rate=3e-3, seed=0).learn(20_000)
    assert value_against_random(fasp.game("KuhnPoker"), model, "player_1") > 0.3


def test_maskable_ppo_finds_the_masks():
    for env in (gym.make("fasp/PeshkinSoccer-v0"), make_vec_env("PeshkinSoccer", 2, seat="shared")):
        buffer = MaskablePPO("MlpPolicy", env, n_steps=64, n_epochs=1, seed=0).learn(64).rollout_buffer
        assert 0.5 < buffer.action_masks.mean() < 1


def test_exact_grades_are_logged_and_global_generators_left_alone(tmp_path):
    before = random.getstate(), torch.get_rng_state(), torch.get_num_threads()
    trained = train("ppo", "KuhnPoker", steps=10_000, log=tmp_path)
    assert (
        random.getstate() == before[0]
        and torch.equal(torch.get_rng_state(), before[1])
        and torch.get_num_threads() == before[2]
    )
    with (tmp_path / "progress.csv").open() as file:
        *_, last = csv.DictReader(file)
    assert float(last["exact/exploitability"]) == pytest.approx(fasp.exploitability("KuhnPoker", trained.models).lower)
    assert b"exact/value" in next(tmp_path.glob("events.out.tfevents*")).read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mode": "solo"}, "unknown mode"),
        ({"stepz": 3}, "did you mean 'steps'"),
        ({"mode": "pool"}, "opposing sides"),
        ({"seat": "player_0"}, "mode='fixed'"),
        ({"exploring_starts": 2}, "from 0 to 1"),
        ({"exploring_starts": 0.5, "mode": "central"}, "mode='shared'"),
        ({"exploring_starts": 0.5, "frames": 2}, "without a memory"),
    ],
)
def test_bad_training_settings(arguments, message):
    with pytest.raises(ValueError, match=message):
        train("ppo", "Climbing", **arguments)


def test_a_dqn_is_read_as_greedy():
    model = DQN("MlpPolicy", gym.make("fasp/SyncSoccer-v0"), buffer_size=10, seed=0)
    assert np.array_equal(
        fasp.policy_table(SOCCER, model, "red_0").argmax(1),
        model.predict(np.array(SOCCER.features("red_0")), deterministic=True)[0],
    )


def test_repeated_observations_are_evaluated_as_sb3_would():
    policy = train("ppo", "KuhnPoker", steps=1).models["player_0"].policy
    policy.pull, generator = 0, np.random.default_rng(0)
    seen = torch.tensor(fasp.game("KuhnPoker").features("player_0")[generator.integers(28, size=300)])
    actions = torch.tensor(generator.integers(2, size=300))
    for ours, theirs in zip(
        policy.evaluate_actions(seen, actions), ActorCriticPolicy.evaluate_actions(policy, seen, actions)
    ):
        assert torch.allclose(ours, theirs, atol=1e-6)


def test_a_large_batch_of_repeated_observations_is_played_as_sb3_would():
    policy = train("ppo", "SyncSoccer", steps=1).models["red_0"].policy
    torch.manual_seed(0)
    torch.nn.init.normal_(policy.action_net.weight, std=0.2)
    seen = torch.tensor(SOCCER.features("red_0")[[3, 400]]).repeat(20_000, 1)
    with torch.no_grad():
        actions, values, logs = policy(seen)
        own_values, own_logs, _ = ActorCriticPolicy.evaluate_actions(policy, seen, actions)
        laws = policy.get_distribution(seen[:2]).distribution.probs.double().numpy()
    assert torch.allclose(values, own_values, atol=1e-5) and torch.allclose(logs, own_logs, atol=1e-5)
    assert policy(seen, deterministic=True)[0][:2].tolist() == laws.argmax(1).tolist()
    for row, law in enumerate(laws):
        assert_counts_fit(np.bincount(actions[row::2], minlength=5), law / law.sum())


@pytest.mark.parametrize("name", ["SyncSoccer", "KuhnPoker"])
def test_exploring_starts_are_uniform_over_the_states_that_are_not_terminal(name):
    env, tables = fasp.batch_env(name, 60_000), fasp.game(name).tables()
    env.reset(0)
    observations = exploring_starts(env, 1)
    state = env.get_state()
    counts = np.bincount([tables.index[label] for label in state.labels], minlength=tables.size)
    assert np.array_equal(observations, env.set_state(state)) and not counts[tables.terminal].any()
    if name == "SyncSoccer":  # in poker, the deal is played on
        assert_counts_fit(counts, ~tables.terminal / (~tables.terminal).sum())
    exploring_starts(env, 0.25)
    moved = np.mean([old != new for old, new in zip(state.labels, env.get_state().labels)])
    assert 0.22 < moved < 0.26


def test_exploring_starts_reach_a_prize_that_random_play_never_finds():
    class Lock(fasp.FASP):
        actions, initial, discount = (0, 1), 0, 0.95

        def transition(self, state, action):
            return min(state + 1, 20) if action else 0

        def measures(self, state):
            return float(state == 20)

    def value(**settings):
        return fasp.evaluate(Lock(), train("ppo", Lock(), steps=20_000, n_steps=8, **settings)).values["player_0"]

    assert value(exploring_starts=0.5) > 0.5 * 0.95**19 / 0.05 > 100 * value()


@pytest.mark.parametrize("algorithm", ["ppo", "a2c", "dqn"])
def test_shortcuts_leave_sb3s_own_weights(algorithm, monkeypatch):
    def weights():
        return train(algorithm, "Crossing", steps=4096).models[agent].policy.parameters_to_vector()

    agent = fasp.game("Crossing").agents[0]
    quick = weights()
    monkeypatch.setattr("fasp_agents.sb3.training.take_shortcuts", lambda model: None)
    assert np.array_equal(quick, weights())
