"""Every form of policy, the traps that would give a wrong grade, and policy files."""

import io
import json
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import VecNormalize
from support import Relay, assert_sample_fits, random_policies, seeds

import fasp_envs as fasp
from fasp_agents import BAP
from fasp_agents.sb3 import make_vec_env

SOCCER = fasp.game("SyncSoccer")
SAVED = Path(__file__).parent / "saved"


def sharpened(model):
    """A network with strong, arbitrary preferences, without the wait for training."""
    with torch.no_grad():
        model.policy.action_net.weight *= 300
    return model


def probabilities(model, features, **masks):
    law = model.policy.get_distribution(torch.as_tensor(np.array(features)), **masks)
    return law.distribution.probs.detach().numpy()


def test_every_form_of_one_policy_gets_one_grade(tmp_path):
    table, labels = random_policies(SOCCER, 0)["red_0"], SOCCER.labels("red_0")
    fasp.save_policy(tmp_path / "red", SOCCER, {"red_0": table})
    forms = [
        table.tolist(),
        lambda label: table[labels.index(label)],
        fasp.policy(lambda features: torch.tensor(table[SOCCER.indices_of("red_0", features)], requires_grad=True)),
        fasp.controller(lambda memory, label: table[labels.index(label)], lambda *_: 0, 0),
        fasp.mixture([table, "random"], [1, 0]),
        tmp_path / "red",
        str(tmp_path / "red"),
    ]
    expected = fasp.exploitability(SOCCER, {"red_0": table}).lower
    for form in forms:
        assert fasp.exploitability(SOCCER, {"red_0": form}).lower == pytest.approx(expected, abs=1e-12)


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


def test_a_recurrent_model_is_only_ever_sampled():
    game = fasp.game("StaleSoccer")
    model = RecurrentPPO(
        "MlpLstmPolicy", make_vec_env(game, seat="shared"), seed=0, policy_kwargs={"lstm_hidden_size": 4}
    )
    for call in (fasp.evaluate, fasp.exploitability, fasp.occupancy):
        with pytest.raises(fasp.PolicyError, match="no probabilities"):
            call(game, model)
    assert not fasp.evaluate(game, model, episodes=20, horizon=10).exact


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (np.full((762, 4), 0.25), r"shape \(762, 5\)"),
        (np.full((762, 5), 0.3), r"observation \(\(0, 0\), \(0, 1\), 0\) .* sums to 1.5"),
        (np.full((762, 5), np.nan), "probabilities"),
        (lambda label: 3, "shape"),
        (fasp.policy(lambda features: features[:, :5]), "probabilities"),
        ("gready", "did you mean 'greedy'"),
        ("missing.npz", "no file"),
        (torch.nn.Linear(8, 5), "fasp.policy"),
        (3, "not a kind of policy"),
    ],
)
def test_bad_policies(policy, message):
    with pytest.raises(fasp.PolicyError, match=message):
        fasp.evaluate(SOCCER, {"red_0": policy, "blue_0": "random"})


def test_a_file_refuses_another_game_or_other_options(tmp_path):
    fasp.save_policy(path := tmp_path / "p.npz", SOCCER, "optimal", seed=4)
    assert (
        fasp.load_policy(path).about == {"seed": 4}
        and fasp.exploitability(fasp.game("SyncSoccer", rows=4), path).upper < 1e-8
    )
    with pytest.raises(fasp.PolicyError, match="saved for fasp/SyncSoccer-v0, not for fasp/RoundSoccer-v0"):
        fasp.evaluate("RoundSoccer", path)
    with pytest.raises(fasp.PolicyError, match="kickoff='random', but this game has 'fixed'"):
        fasp.evaluate(fasp.game("SyncSoccer", kickoff="fixed"), path)


def every_kind_of_policy():
    first, second = random_policies(fasp.game("KuhnPoker"), 0).values()
    toggling = fasp.controller(
        lambda memory, seen: (0.2, 0.8) if memory else (0.7, 0.3),
        lambda memory, seen, action: action == "pass",
        False,
    )
    return {"player_0": fasp.mixture([first, toggling, "random"], [1, 2, 3]), "player_1": second}


def test_files_of_format_1_still_open_whole():
    assert fasp.evaluate("KuhnPoker", SAVED / "kuhn-1.npz").values == pytest.approx(
        fasp.evaluate("KuhnPoker", every_kind_of_policy()).values
    )
    network = fasp.load_policy(SAVED / "network-1.npz")
    assert fasp.evaluate("Crossing", network).values["player_0"] == pytest.approx(network.about["value"], rel=1e-4)
    agent = BAP.load(SAVED / "conventions-1.npz", np.eye(2), "Coordination")
    assert {int(agent.predict(0)[0]) for _ in range(20)} == {1}


def rewritten(path, change):
    with np.load(path) as archive:
        arrays = dict(archive)
    header = json.loads(arrays["header"].tobytes())
    change(header, arrays)
    with path.open("wb") as file:
        np.savez(file, **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    return path


def test_files_that_could_run_code_or_are_too_new(tmp_path):
    path = tmp_path / "p.npz"
    for change, message in (
        (lambda header, arrays: arrays.update(extra=np.array([print], object)), "array of object"),
        (lambda header, arrays: header.update(version=2), "upgrade"),
        (lambda header, arrays: header["parts"].append(header["parts"][0]), "damaged"),
    ):
        fasp.save_policy(path, "KuhnPoker", "random")
        with pytest.raises(fasp.PolicyError, match=message):
            fasp.evaluate("KuhnPoker", rewritten(path, change))
    PPO("MlpPolicy", make_vec_env(SOCCER)).save(tmp_path / "model.zip")
    with pytest.raises(fasp.PolicyError, match="--trust"):
        fasp.evaluate(SOCCER, tmp_path / "model.zip")


def test_an_array_that_claims_an_absurd_shape(tmp_path):
    np.lib.format.write_array_header_1_0(
        content := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    )
    with zipfile.ZipFile(tmp_path / "p.npz", "w") as archive:
        archive.writestr("header.npy", content.getvalue())
    with pytest.raises(fasp.PolicyError, match="not a fasp-policy file"):
        fasp.load_policy(tmp_path / "p.npz")


@settings(max_examples=100)
@given(seeds)
def test_a_damaged_file_loads_or_gets_a_clear_error(tmp_path_factory, seed):
    content, generator = bytearray((SAVED / "kuhn-1.npz").read_bytes()), np.random.default_rng(seed)
    content[generator.integers(len(content))] ^= 1 << int(generator.integers(8))
    (path := tmp_path_factory.getbasetemp() / "damaged.npz").write_bytes(content)
    try:
        values = fasp.evaluate("KuhnPoker", path).values
    except (fasp.PolicyError, fasp.TooLargeError):
        return
    assert values == fasp.evaluate("KuhnPoker", SAVED / "kuhn-1.npz").values


def test_a_failed_save_keeps_the_old_file(tmp_path):
    fasp.save_policy(path := tmp_path / "p.npz", "NavigationRoom", "random")
    before = path.read_bytes()
    with pytest.raises(fasp.PolicyError, match="cannot be saved"):
        fasp.save_policy(path, "NavigationRoom", fasp.policy(lambda features: features[:, :4]))
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_a_file_refuses_a_users_game_whose_rules_have_changed():
    class Changed(Relay):
        def transition_measures(self, *_):
            return {"a": 1, "b": 0}

    Changed.__name__ = "Relay"
    assert fasp.evaluate(Relay(), SAVED / "relay-1.npz").values == {"a": 1111, "b": 2}
    with pytest.raises(fasp.PolicyError, match="other rules"):
        fasp.evaluate(Changed(), SAVED / "relay-1.npz")


@pytest.mark.parametrize("name", ["SyncSoccer", "RoundSoccer", "Crossing"])
def test_a_file_can_be_graded_under_another_discount(tmp_path, name):
    fasp.save_policy(tmp_path / "p.npz", name, "random")
    expected = fasp.exploitability(fasp.game(name, discount=0.5), "random").lower
    assert fasp.exploitability(name, tmp_path / "p.npz", discount=0.5).lower == pytest.approx(expected)
