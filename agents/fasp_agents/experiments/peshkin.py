"""Peshkin's two against one, and what passing is worth.

Two independent softmax policies, each of which sees only its four neighbouring squares and whether it has the ball,
train by distributed policy gradient for 2 × 10⁷ steps. A second pair trains with the pass forbidden. Values are exact
discounted goal differences, so a positive one beats the opponent. They are means over seeds, with Student's 95%
intervals. The scripted team sees the whole pitch.
"""

from typing import Any

import numpy as np

import fasp_envs as fasp
from fasp_agents.experiments import Results, Tracker
from fasp_agents.learning.policy_gradient import PolicyGradient
from fasp_agents.reports import Table, spread

SEEDS, STEPS = 5, 20_000_000


def run(seeds: int, track: Tracker) -> Results:
    rows = []
    for opponent in track(("random", "greedy", "defensive")):
        game = fasp.game("fasp/PeshkinSoccer-v0", opponent=opponent)
        teams: list[Any] = [
            PolicyGradient(game, forbidden=banned, seed=seed).learn(STEPS).policies
            for banned in ([], ["pass"])
            for seed in range(seeds)
        ]
        random, scripted, *learned = (
            fasp.evaluate(game, team).values["red_0"] for team in ("random", "scripted", *teams)
        )
        passing, alone = np.reshape(learned, (2, seeds))
        rows.append(
            [
                opponent,
                f"{random:.3f}",
                *(spread(own).text() for own in (passing, alone, passing - alone)),
                f"{scripted:.3f}",
            ]
        )
    columns = [
        "Opponent",
        "Random team",
        "Learners",
        "Learners without the pass",
        "Worth of passing",
        "Scripted team",
    ]
    return Results([Table(f"Exact values, {seeds} seeds", columns, rows)])
