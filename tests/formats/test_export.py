import numpy as np
import pytest
from hypothesis import given, settings
from support import ROOT, random_game, random_policies, seeds

import fasp_envs as fasp


@settings(max_examples=15)
@given(seeds)
def test_an_exported_team_loads_to_the_same_values(tmp_path_factory, seed):
    game, _ = random_game(seed, turns=False, rewards="shared")
    fasp.export(game, path := tmp_path_factory.mktemp("export") / "team.dpomdp")
    loaded, policies = fasp.load(path), random_policies(game, seed)
    padded = {agent: np.vstack([own, own[:1]]) for agent, own in policies.items()}
    assert fasp.evaluate(loaded, padded).values == pytest.approx(fasp.evaluate(game, policies).values, abs=1e-10)
    steps = 2 + ("one step longer" in path.read_text())
    assert fasp.solve(loaded, horizon=steps).lower == pytest.approx(fasp.solve(game, horizon=2).lower, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("Tiger", "a.pomdp"),
        ("TMaze", "a.POMDP.gz"),
        ("ShortCorridor", "a.pomdp"),
        ("DecTiger", "a.dpomdp"),
        ("Tiger", "a.dpomdp"),
        (ROOT / "tests" / "saved" / "pump.pomdp", "a.pomdp"),
    ],
)
def test_an_exported_game_has_the_same_optimum(name, file, tmp_path):
    fasp.export(name, tmp_path / file)
    loaded, horizon = fasp.load(tmp_path / file), 4 if name == "DecTiger" else None  # a file has no end
    assert fasp.evaluate(loaded, "random").values == pytest.approx(fasp.evaluate(name, "random").values, abs=1e-9)
    assert fasp.solve(loaded, horizon=horizon).lower == pytest.approx(fasp.solve(name).lower, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "file", "words"),
    [
        ("DecTiger", "a.pomdp", "several agents"),
        ("SyncSoccer", "a.dpomdp", "rewards differ"),
        (random_game(0, turns=True, rewards="shared")[0], "a.dpomdp", "take turns"),
        ("NavigationRoom", "a.dpomdp", "infinitely many"),
        ("Tiger", "a.txt", "must end in"),
    ],
)
def test_what_the_format_cannot_hold_is_refused(name, file, words, tmp_path):
    with pytest.raises(ValueError, match=words):
        fasp.export(name, tmp_path / file)
    assert not list(tmp_path.iterdir())


def test_a_loaded_file_plays_under_its_own_names(run, tmp_path):
    text = "states: calm stormy actions: sail observations: sun rain start: calm T: * : * : stormy 1 O: * identity"
    (tmp_path / "sea.pomdp").write_text(text)
    shown = run("play", "sea.pomdp", "--steps", "1")
    assert "sea.pomdp: calm" in shown and "played sail, and sees rain" in shown and "(" not in shown
    assert "You see rain" in run("play", "sea.pomdp", "--keyboard", "player_0", keys="0q")
