"""Trained models, and the traps that would give them a wrong grade."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import VecNormalize
from support import assert_sample_fits

import fasp_envs as fasp
from fasp_agents.sb3 import make_vec_env

SOCCER = fasp.game("SyncSoccer")


def sharpened(model):
    """A network with strong, arbitrary preferences, without the wait for training."""
    with torch.no_grad():
        model.policy.action_net.weight *= 300
    return model


def probabilities(model, features, **masks):
    law = model.policy.get_distribution(torch.as_tensor(np.array(features)), **masks)
    return law.distribution.probs.detach().numpy()


def test_trap_one_agents_table_never_stands_for_another(tmp_path):
    red = fasp.solve(SOCCER).policies["red_0"]
    for policy in (red, lambda label: np.eye(5)[3], fasp.mixture([red, "random"])):
        with pytest.raises(fasp.PolicyError, match="one agent's policy"):
            fasp.exploitability(SOCCER, policy)
    fasp.save_policy(tmp_path / "red.npz", SOCCER, {"red_0": red})
    PPO("MlpPolicy", gym.make("fasp/SyncSoccer-v0", seat="red_0")).save(tmp_path / "model")
    for policy in (tmp_path / "red.npz", PPO.load(tmp_path / "model")):
        assert fasp.exploitability(SOCCER, policy).agents == ("red_0",)
        with pytest.raises(fasp.PolicyError, match="no policy for blue_0"):
            fasp.evaluate(SOCCER, policy)
        with pytest.raises(fasp.PolicyError, match="made for red_0, not for blue_0"):
            fasp.evaluate(SOCCER, {"red_0": policy, "blue_0": policy})


def test_trap_a_model_is_read_as_its_distribution():
    model = sharpened(PPO("MlpPolicy", make_vec_env(SOCCER, seat="shared"), seed=0))
    tables = {agent: probabilities(model, SOCCER.features(agent)) for agent in SOCCER.agents}
    greedy = {agent: np.eye(5)[table.argmax(1)] for agent, table in tables.items()}
    found = fasp.exploitability(SOCCER, model).lower
    assert (
        found
        == pytest.approx(fasp.exploitability(SOCCER, tables).lower)
        != pytest.approx(fasp.exploitability(SOCCER, greedy).lower)
    )


@pytest.mark.parametrize("algorithm", [PPO, DQN])
@pytest.mark.parametrize("name", ["SyncSoccer", "NavigationRoom"])
def test_trap_the_normaliser_is_used_or_the_model_refused(tmp_path, algorithm, name):
    game, options = (
        fasp.game(name),
        {"n_steps": 16, "n_epochs": 1} if algorithm is PPO else {"buffer_size": 500},
    )
    env = VecNormalize(make_vec_env(game, 4, seat="shared"))
    model = algorithm("MlpPolicy", env, seed=0, **options).learn(256)

    def by_hand(features):
        shown = env.normalize_obs(features)
        return (
            probabilities(model, shown)
            if algorithm is PPO
            else np.eye(model.action_space.n)[model.predict(shown, deterministic=True)[0]]
        )

    def measured(policy):
        return fasp.evaluate(game, policy, horizon=20).measures

    model.save(tmp_path / "model")
    fasp.save_policy(tmp_path / "plain.npz", game, model)
    bare, expected = (
        algorithm.load(tmp_path / "model"),
        pytest.approx(measured(fasp.policy(by_hand)), abs=1e-4),
    )
    for policy in (
        model,
        tmp_path / "plain.npz",
        fasp.policy(bare, normalizer=env),
        algorithm.load(tmp_path / "model", env=env),
    ):
        assert measured(policy) == expected
    for policy in (bare, algorithm.load(tmp_path / "model", env=make_vec_env(game, seat="shared"))):
        with pytest.raises(fasp.PolicyError, match="VecNormalize"):
            measured(policy)
    plain = algorithm("MlpPolicy", make_vec_env(game, 4, seat="shared"), seed=0, **options).learn(256)
    plain.save(tmp_path / "model")
    assert measured(algorithm.load(tmp_path / "model")) == measured(plain)


@pytest.mark.parametrize(("mode", "kind"), [("index", "MlpPolicy"), ("masked", "MultiInputPolicy")])
def test_models_on_other_observations(mode, kind):
    game = fasp.game("KuhnPoker")
    model = sharpened(PPO(kind, make_vec_env(game, seat="shared", observations=mode), seed=0))
    assert_sample_fits(fasp.evaluate(game, OnlyPredicts(model), episodes=4000), fasp.evaluate(game, model))


class OnlyPredicts:
    def __init__(self, model):
        self.predict, self.observation_space = model.predict, model.observation_space


def test_a_maskable_model_is_read_with_its_masks():
    game = fasp.game("PeshkinSoccer")
    model = MaskablePPO("MlpPolicy", make_vec_env(game, 2, seat="shared"), seed=0)
    assert np.array_equal(fasp.policy_table(game, model, "red_1") > 0, game.masks("red_1"))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("Crossing", {}),
        ("Consensus", {"players": 8}),
        ("PeshkinSoccer", {"rows": 2, "cols": 4, "goal_size": 2}),
    ],
)
def test_a_central_model_is_graded_and_labelled_as_one(tmp_path, name, options):
    game = fasp.game(name, **options)
    model = sharpened(PPO("MlpPolicy", make_vec_env(game, seat="all"), seed=0))
    fasp.save_policy(tmp_path / "central.npz", game, model)
    exact = fasp.evaluate(game, model, horizon=10)
    assert exact.centralised and fasp.evaluate(game, tmp_path / "central.npz", horizon=10).values == pytest.approx(
        exact.values, abs=1e-4
    )
    assert_sample_fits(fasp.evaluate(game, OnlyPredicts(model), episodes=2000, horizon=10), exact)
    assert fasp.exploitability(game, model).centralised
    with pytest.raises(fasp.PolicyError, match="centralised"):
        fasp.evaluate(game, dict.fromkeys(game.agents, "random") | {game.agents[0]: model})


def test_a_memory_that_was_fed_while_waiting_is_only_ever_sampled():
    game = fasp.game("StaleSoccer")
    model = RecurrentPPO(
        "MlpLstmPolicy", make_vec_env(game, seat="shared"), seed=0, policy_kwargs={"lstm_hidden_size": 4}
    )
    for call in (fasp.evaluate, fasp.exploitability, fasp.occupancy):
        with pytest.raises(fasp.PolicyError, match="took in other agents' turns"):
            call(game, model)
    assert not fasp.evaluate(game, model, episodes=20, horizon=10).exact


def test_sb3_still_has_the_private_names_that_the_guards_read():
    model = PPO("MlpPolicy", env := VecNormalize(make_vec_env("KuhnPoker")), n_steps=64, n_epochs=1).learn(64)
    assert model._vec_normalize_env is env and model._last_obs.shape == model._last_original_obs.shape
    assert "observation_space" in model.policy._get_constructor_parameters()
