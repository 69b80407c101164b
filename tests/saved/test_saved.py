"""Files that a release wrote open with the values that it gave them. None is ever written again."""

from pathlib import Path

import pytest
from saved_games import Pile, Stall

import fasp_envs as fasp

SAVED = Path(__file__).parent
SMALL_TEAM = {"red": 2, "blue": 1, "rows": 2, "cols": 4}
GAMES = {
    "stall-legal-1": Stall,
    "stall-unmasked-1": Stall,
    "stall-random-1": Stall,
    "pile-legal-1": Pile,
    "pump-1": lambda: fasp.load(SAVED / "pump.pomdp"),
    "porters-1": lambda: fasp.load(SAVED / "porters.dpomdp"),
    "team-tables-1": lambda: fasp.game("TeamSoccer", **SMALL_TEAM),
    "team-equilibrium-1": lambda: fasp.game("TeamSoccer", **SMALL_TEAM, view="full", zero_sum="agents"),
    "team-network-1": lambda: fasp.game("TeamSoccer", view="full"),
}


@pytest.mark.parametrize("name", GAMES)
def test_a_released_file_has_the_values_that_it_records(name):
    game, saved = GAMES[name](), fasp.load_policy(SAVED / f"{name}.npz")
    found = fasp.evaluate(game, saved, **saved.about["criterion"])
    assert found.values == pytest.approx(saved.about["values"], abs=1e-9)
    if "exploitability" in saved.about:
        grade = fasp.exploitability(game, saved)
        assert [grade.lower, grade.upper] == pytest.approx(saved.about["exploitability"], abs=1e-6)
