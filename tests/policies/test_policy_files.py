"""Saving and opening policy files."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from stable_baselines3 import PPO
from support import Relay, random_policies, seeds

import fasp_envs as fasp
from fasp_agents import BAP
from fasp_agents.sb3 import make_vec_env

SOCCER = fasp.game("SyncSoccer")


SAVED = Path(__file__).parents[1] / "saved"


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
        (lambda header, arrays: header.update(version=3), "upgrade"),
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
    except fasp.PolicyError, fasp.TooLargeError:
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
