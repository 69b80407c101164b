"""The ABAP paper's experiment.

Melo and Ribeiro's Table 1 and Figures 4 and 5, at their budgets: Q-learning with 81 soft aggregates for 10⁵
random steps, 10³ steps of ABAP, and 2,000 trials of 50 steps. Figures are medians over seeds, with 95%
intervals from their order statistics.

These parts of the set-up are ours, because the text does not give them: the walls, the starts, the noise, the
restart after a goal, m = 32, K = 8, the tolerance, the step sizes, and the aggregates. Those are all pairs of nine
places for each robot, fixed in advance and chosen on seeds from 100 up; the seeds here start at 0. The last row shows
aggregates that k-means places with no such help.

Uncoordinated robots each draw their own joint action within the tolerance. The robots of the "first best" row both
take the first best joint action of one shared table. They need no ABAP, and they are the honest rival.
"""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

import fasp_envs as fasp
from fasp_agents.experiments import Results, Tracker, robots
from fasp_agents.learning.joint import SoftAggregationQ
from fasp_agents.learning.navigation import PRACTICE, RANDOM_STEPS, learned_values
from fasp_agents.reports import Spread, Table, median_spread

SEEDS, TRIALS, WIDE = 12, 2000, 0.5
PAPER = {"Paper: uncoordinated": (6.882, 2.016), "Paper: ABAP": (44.5076, 55.286)}


def run(seeds: int, track: Tracker) -> Results:
    trials: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    practice: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for room, seed in track([(room, seed) for room in robots.ROOMS for seed in range(seeds)]):
        game = fasp.game(robots.ROOMS[room])
        learner = learned_values(game, seed)
        teams = {"Grid optimum": fasp.solve(game).policies}
        for tolerance, name in ((None, "default tolerance"), (WIDE, f"tolerance {WIDE}")):
            loose = teams[f"Uncoordinated, {name}"] = robots.uncoordinated(game, learner, tolerance)
            teams[f"ABAP, {name}"], rewards = robots.abap_team(game, [learner] * 2, seed, tolerance)
            practice[f"Uncoordinated, {name}"][room].append(
                robots.mean_rewards(game, loose, 1, seed, PRACTICE).cumsum()
            )
            practice[f"ABAP, {name}"][room].append(rewards.cumsum())
        teams["First best"] = learner.policies
        automatic = SoftAggregationQ(game, 81, seed=seed)
        teams["First best, k-means aggregates"] = automatic.learn(RANDOM_STEPS - automatic.steps).policies
        for name, policies in teams.items():
            trials[name][room].append(robots.discounted(game, policies, TRIALS, seed))
    totals = {
        name: [median_spread(np.array(curves)[:, -1]) for curves in rooms.values()] for name, rooms in trials.items()
    }
    rows: list[Any] = [[name, *values] for name, values in PAPER.items()]
    rows += [[name, *(total.text(1) for total in own)] for name, own in totals.items()]
    worst = min(total.centre for name, own in totals.items() if name.startswith("Uncoordinated") for total in own)
    default, wide = (_against(totals, name) for name in ("default tolerance", f"tolerance {WIDE}"))
    pairs = zip(totals["ABAP, default tolerance"], totals["Uncoordinated, default tolerance"])
    verdict = "is" if all(ours.low > theirs.high for ours, theirs in pairs) else "is not"
    reached = [ours.centre >= theirs for ours, theirs in zip(totals["ABAP, default tolerance"], PAPER["Paper: ABAP"])]
    notes = [
        f"**The paper's gain over an uncoordinated team {verdict} reproduced at our defaults:** {default}. Robots "
        "that share one table of learned values seldom have two best joint actions to choose from. ABAP gains where "
        f"they do, as at a tolerance of {WIDE} ({wide}); where they [learned apart](conventions.md); and between "
        "[separately trained teams](wrapping.md).",
        f"With its default tolerance, ABAP reaches the paper's figure in {sum(reached)} of the 2 rooms. "
        f"The uncoordinated figures do not match the paper's 6.9 and 2.0: our lowest median is {worst:.1f}.",
    ]
    shown = {name: trials[name] for name in ("Grid optimum", *practice)}
    figures = {
        "Figure 4: total reward while learning to coordinate": partial(_draw, practice, "total reward"),
        "Figure 5: discounted reward during a trial": partial(_draw, shown, "discounted reward"),
    }
    return Results(
        [Table(f"Table 1: discounted reward, {seeds} seeds", ["Team", *robots.ROOMS], rows)],
        notes,
        dict(figures),
    )


def _against(totals: dict[str, list[Spread]], setting: str) -> str:
    figures = zip(robots.ROOMS, totals[f"ABAP, {setting}"], totals[f"Uncoordinated, {setting}"])
    return ", and ".join(
        f"{ours.centre:.1f} against {theirs.centre:.1f} in the {room.lower()}" for room, ours, theirs in figures
    )


def _draw(curves: dict[str, dict[str, list[Any]]], quantity: str, figure: Any) -> None:
    """Medians, with the middle half of the seeds shaded."""
    for axes, room in zip(figure.subplots(1, 2, sharey=True), robots.ROOMS):
        for name, rooms in curves.items():
            low, middle, high = np.percentile(rooms[room], [25, 50, 75], axis=0)
            colour = "black" if "optimum" in name else "C0" if "default" in name else "C1"
            axes.plot(middle, color=colour, linestyle="--" if "Uncoordinated" in name else "-", label=name)
            axes.fill_between(range(len(middle)), low, high, color=colour, alpha=0.15, linewidth=0)
        axes.set(title=room, xlabel="step")
    figure.axes[0].set_ylabel(quantity)
    figure.axes[0].legend(fontsize=8, frameon=False)
