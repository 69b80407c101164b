"""Files that a release wrote open with the values that it gave them. None is ever written again."""

from pathlib import Path

import pytest
from saved_games import Cellar, Pile, Stall
from support import assert_sample_fits

import fasp_envs as fasp

SAVED = Path(__file__).parent
SMALL_TEAM = {"red": 2, "blue": 1, "rows": 2, "cols": 4}
NETWORKS = ("tiger-lstm-2", "tiger-stack-2")  # whose float32 sums depend on the machine
GAMES = {
    "stall-legal-1": Stall,
    "pile-legal-1": Pile,
    "pump-1": lambda: fasp.load(SAVED / "pump.pomdp"),
    "porters-1": lambda: fasp.load(SAVED / "porters.dpomdp"),
    "team-tables-1": lambda: fasp.game("TeamSoccer", **SMALL_TEAM),
    "team-equilibrium-1": lambda: fasp.game("TeamSoccer", **SMALL_TEAM, view="full", zero_sum="agents"),
    "team-network-1": lambda: fasp.game("TeamSoccer", view="full"),
    "kuhn-tree-2": lambda: fasp.game("KuhnPoker"),
    **{f"tiger-{kind}-2": lambda: fasp.game("Tiger") for kind in ("graph", "lstm", "stack")},
}


@pytest.mark.parametrize("name", GAMES)
def test_a_released_file_has_the_values_that_it_records(name):
    game, saved = GAMES[name](), fasp.load_policy(SAVED / f"{name}.npz")
    found = fasp.evaluate(game, saved, **saved.about["criterion"])
    assert found.values == pytest.approx(saved.about["values"], abs=1e-4 if name in NETWORKS else 1e-9)
    if "exploitability" in saved.about and name != "stall-legal-1":  # whose deviators took masked actions
        grade, (lower, upper) = fasp.exploitability(game, saved), saved.about["exploitability"]
        assert lower - 1e-6 <= grade.lower <= grade.upper <= upper + 1e-6  # bounds may only have tightened


@pytest.mark.parametrize("name", ["stall-unmasked-1", "stall-random-1"])
def test_a_released_file_that_takes_masked_actions_is_graded_as_it_is_now_played(name):
    path = SAVED / f"{name}.npz"
    assert_sample_fits(fasp.evaluate(Stall(), path, episodes=20_000), fasp.evaluate(Stall(), path))


@pytest.mark.parametrize("name", ["cellar-table-1", "cellar-mixture-1", "cellar-events-1"])
def test_a_released_file_with_rows_for_states_that_are_now_out_of_reach(name):
    game = fasp.with_events(Cellar(), lambda floor: floor) if "events" in name else Cellar()
    saved = fasp.load_policy(SAVED / f"{name}.npz")
    assert fasp.evaluate(game, saved).values == pytest.approx(saved.about["values"])
