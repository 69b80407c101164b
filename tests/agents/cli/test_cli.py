import csv
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image
from support import IDS, PHANTOMS, ROOT

import fasp_envs as fasp
from fasp_agents.sb3 import train


def test_list_and_solve(run):
    assert {row["id"] for row in run("list", "--json")} >= set(IDS) and "KuhnPoker" in run("list")
    assert run("solve", "Climbing", "-o", "discount=0.5", "--out", "best.npz", "--json")["values"][
        "player_0"
    ] == pytest.approx(22)
    assert "0 (exact)" in run("grade", "Climbing", "best.npz", "-o", "discount=0.5")
    assert "Approximate" in run("solve", "NavigationCorridor")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("solve Nothing", "unknown game"),
        ("solve StaleSoccer", "not fully observed"),
        ("solve TeamSoccer", "2,630,882 states"),
        ("solve SyncSoccer -o rows", "NAME=VALUE"),
        ("solve SyncSoccer -o rows=many", "whole number"),
        ("solve missing.pomdp", "No such file"),
        ("train sarsa SyncSoccer", "unknown algorithm"),
        ("train q-learning SyncSoccer --set speed=3", "speed"),
        ("train ppo SyncSoccer --out .", "can be written"),
        ("play SyncSoccer --keyboard green", "unknown agent"),
        ("reproduce nothing", "unknown experiment"),
        ("bench --name mine", "--policy or --function"),
        ("leaderboard nowhere", "no results"),
    ],
)
def test_a_mistake_gets_one_line(run, arguments, message):
    (line,) = run(*arguments.split(), code=1).splitlines()
    assert message in line


def test_a_usage_mistake_gets_one_line(run):
    assert len(run("solve", code=2).splitlines()) == len(run("demo", "--steps", "0", code=2).splitlines()) == 1


def test_grading_a_whole_class(run):
    game = fasp.game("SyncSoccer")
    fasp.save_policy("=best.npz", game, "optimal")
    fasp.save_policy("[bold]blue.npz", game, {"blue_0": "random"})
    fasp.save_policy("other.npz", "KuhnPoker", "random")
    Path("essay.npz").write_text("no policy here")
    train("ppo", game, steps=1).save("net.npz")
    files = "=best.npz", "[bold]blue.npz", "other.npz", "essay.npz", "net.sb3.zip", "net.npz"
    best, blue, other, essay, archive, net = csv.DictReader(
        io.StringIO(run("grade", "SyncSoccer", *files, "--csv", code=1))
    )
    assert best["policy"] == "'=best.npz" and float(best["exploitability"]) < 1e-8 and best["agents"] == "red_0 blue_0"
    assert blue["agents"] == "blue_0" and float(blue["exploitability"]) == pytest.approx(0.858076789581)
    assert (
        "saved for fasp/KuhnPoker-v0" in other["error"]
        and "not a fasp-policy" in essay["error"]
        and "--trust" in archive["error"]
    )
    assert run("grade", "SyncSoccer", "net.sb3.zip", "--trust", "--json")[0]["exploitability"] == pytest.approx(
        float(net["exploitability"])
    )
    assert "[bold]blue.npz" in run("grade", "SyncSoccer", "[bold]blue.npz")


@pytest.mark.slow
def test_bounds_and_samples_are_labelled(run):
    assert "(bounds)" not in run("grade", "ShortCorridor", "random")
    assert "(bounds)" in run("grade", "StaleSoccer", "random", "-o", "rows=2", "-o", "cols=4", "--gap", "0.1")
    assert "(sampled, 95%)" in run("grade", "NavigationRoom", "optimal")


def test_a_users_own_game(run):
    shutil.copy(ROOT / "examples" / "tug_of_war.py", "tug.py")
    assert set(run("solve", "tug.py:TugOfWar", "-o", "grip=0.9", "--json")["values"]) == {"red", "blue"}


def test_training_saves_a_plain_file_and_never_replaces_an_earlier_run(run):
    first, second = (
        run("train", "ppo", "KuhnPoker", "--steps", "2000", "--set", "learning_rate=0.001", "--json") for _ in range(2)
    )
    assert first["files"] != second["files"] and first["exploitability"] == second["exploitability"]
    assert fasp.load_policy(first["files"][0]).about["settings"]["learning_rate"] == 0.001
    assert run("train", "minimax-q", "SyncSoccer", "--steps", "5000", "--seat", "blue_0", "--json")["agents"] == [
        "blue_0"
    ]


@pytest.mark.slow
def test_demo(run):
    result = run("demo", "--steps", "20000", "--json")
    assert (
        result["exploitability"]["Random play"] == pytest.approx(0.858076789581)
        and result["exploitability"]["The equilibrium"] < 1e-8
    )
    with Image.open(result["gif"]) as gif:
        assert gif.n_frames > 20


def test_equilibria(run):
    found = run("equilibria", "StagHunt", "--json", "--out", "stag.npz")["equilibria"]
    assert [own["values"]["player_0"] for own in found] == pytest.approx([80, 60, 60])
    assert fasp.evaluate("StagHunt", "stag.npz").values == found[0]["values"]
    assert "stag, stag: 0.5625" in " ".join(run("equilibria", "StagHunt").split())


@pytest.mark.parametrize("name", IDS)
def test_play_watches_any_game(run, name):
    policies = ["random"] * (name in PHANTOMS)  # or they would be solved first
    assert "step 2" in run("play", name, *policies, "--steps", "4", "--seed", "0")


def test_play_from_the_keyboard_and_to_a_gif(run):
    shown = run(
        "play",
        "SyncSoccer",
        "blue_0=random",
        "--keyboard",
        "red_0",
        "-o",
        "kickoff=fixed",
        "--seed",
        "1",
        "--gif",
        "mine.gif",
        keys="w?aq",
    )
    assert shown.count("You are red_0") == 4 and Path("mine.gif").read_bytes().startswith(b"GIF")
    assert "KuhnPoker" not in run(
        "play", "KuhnPoker", "--keyboard", "player_0", keys="q"
    )  # the other card stays hidden


def test_without_the_extra_training_says_what_to_install(run, monkeypatch):
    monkeypatch.delitem(sys.modules, "fasp_agents.sb3")
    monkeypatch.delattr("fasp_agents.sb3")
    monkeypatch.setattr("fasp_agents.extras.find_spec", lambda name: None)
    assert "sb3 extra" in run("demo", code=1)


@pytest.mark.slow
def test_a_read_only_install_works(tmp_path):
    shutil.copytree(Path(fasp.__file__).parent, tmp_path / "fasp_envs", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [path.parent for path in tmp_path.rglob("__init__.py")]:
        (folder / "__pycache__").touch()  # unlike a permission, this also stops root
    code = "import fasp_envs as f; e = f.gym_env('ShortCorridor'); e.reset(); print(f.__file__, e.step(0)[1])"
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | dict.fromkeys(
        ("HOME", "XDG_CACHE_HOME"), os.devnull
    )
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.stdout == f"{tmp_path / 'fasp_envs' / '__init__.py'} -1.0\n", result.stderr


def test_bounds_a_horizon_and_cfr_on_the_command_line(run):
    assert run("solve", "Tiger", "--horizon", "3", "-o", "discount=1", "--json")["lower"] == pytest.approx(2.72)
    assert "is from" in run("solve", "LiarsDice", "--seconds", "0")
    (row,) = run("grade", "Tiger", "random", "--horizon", "1", "--json")
    assert row["exploitability"] == pytest.approx(91 / 3 - 1)
    assert run("train", "cfr", "openspiel:kuhn_poker", "--steps", "300", "--json")["exploitability"] < 0.002


@pytest.mark.parametrize(
    ("game", "keys", "words"),
    [
        (["LeducPoker"], "fcccccc", "c: call, r: raise, q: quit"),
        (["Goofspiel"], "55432", "1: 1, 2: 2, 3: 3, 4: 4, q: quit"),
        (["DarkHex"], "4012356789", "0 1 2\n 3 4 5"),
        (["LiarsDice", "-o", "dice=5"], "0" * 40, ": liar"),
    ],
)
def test_the_keyboard_offers_the_legal_actions_and_hides_the_rest(run, game, keys, words):
    shown = run("play", *game, "random", "--keyboard", "player_0", "--seed", "0", keys=keys)
    assert words in shown and "The episode is over" in shown and shown.count("-v0: ") <= 1
