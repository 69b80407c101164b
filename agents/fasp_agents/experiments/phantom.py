"""The values of the phantom games.

Each game is solved on one core by `fasp.solve(game, gap=..., seconds=3600)`. The value is the first player's. The lower
bound is what that player's policy is sure of against an exact best response, and the upper bound is the same for the
second player. The policies are then saved, and the file is graded, which must give half of the gap again.

The published values are those of Rudolph et al., *Reevaluating policy gradient methods for imperfect-information
games* (arXiv 2502.08938). Nothing here is random, so there are no seeds.
"""

import tempfile
import time
from pathlib import Path
from typing import Any

import fasp_envs as fasp
from fasp_agents.experiments import Results, Tracker
from fasp_agents.reports import Table

SEEDS, SECONDS = 1, 3600
# Each game, whether it is abrupt, the gap to aim for, and the published value.
GAMES = (
    ("PhantomTicTacToe", False, 1e-5, "0.66665 ± 0.00026"),
    ("DarkHex", False, 1e-5, "1"),
    ("PhantomTicTacToe", True, 5e-3, "0.55017 ± 0.00014"),
    ("DarkHex", True, 5e-3, "0.38443 ± 0.00021"),
)
COLUMNS = ("Game", "Information sets", "Lower", "Upper", "Published", "Gap asked for", "Seconds", "The file's grade")


def run(seeds: int, track: Tracker) -> Results:
    return Results([Table("Certified bounds", COLUMNS, [_row(*case) for case in track(GAMES)])])


def _row(name: str, abrupt: bool, gap: float, published: str) -> list[Any]:
    game, began = fasp.game(name).replace(abrupt=abrupt), time.perf_counter()  # its own, so that it is freed afterwards
    solution = fasp.solve(game, gap=gap, seconds=SECONDS)
    seconds = time.perf_counter() - began
    with tempfile.TemporaryDirectory() as folder:
        fasp.save_policy(path := Path(folder, "solution.npz"), game, solution.policies)
        grade = fasp.exploitability(game, path).upper
    count = sum(map(game.information_sets, game.agents))
    bounds = f"{solution.lower:.7f}", f"{solution.upper:.7f}"
    return [name + ", abrupt" * abrupt, f"{count:,}", *bounds, published, gap, f"{seconds:,.0f}", f"{grade:.2g}"]
