"""Littman's soccer experiment.

Table 3 of *Markov games as a framework for multi-agent reinforcement learning* (1994), with his fixed kickoff.
Minimax-Q (M) and Q-learning (Q) train for 10⁶ steps against a random player (R) or a separate learner of their own
kind, with exploration 0.2 and a step size that falls from 1 by a factor of 0.9999954 at each step. A challenger is a
Q-learner that trains against the frozen champion.

In a test, a step without a goal ends the game as a draw with probability 0.1. He sampled 100,000 steps; we give
their exact expectation, averaged over seeds. Each cell is the percentage of decided games that the champion wins,
and the number of decided games.

Two things are ours: the hand-built player, whose rules he did not publish, is the `"scripted"` policy; and the
training steps are spread over 32 copies of the game. The exact best response is the strongest possible challenger.
"""

from collections import defaultdict
from typing import Any

import numpy as np

import fasp_envs as fasp
from fasp_agents.experiments import Results, Tracker
from fasp_agents.learning.tabular import MinimaxQ, QLearning
from fasp_agents.reports import Table
from fasp_envs import Game

SEEDS, TRAINING_STEPS, TEST_STEPS = 3, 10**6, 10**5
CHAMPIONS = {
    "MR": (MinimaxQ, "red_0"),
    "MM": (MinimaxQ, None),
    "QR": (QLearning, "red_0"),
    "QQ": (QLearning, None),
}
PAPER = [
    ["Random", "99.3 / 6,500", "99.3 / 7,200", "99.4 / 11,300", "99.5 / 8,600"],
    ["Hand-built", "48.1 / 4,300", "53.7 / 5,300", "26.1 / 14,300", "76.3 / 3,300"],
    ["Own challenger", "35.0 / 4,300", "37.5 / 4,400", "0.0 / 5,500", "0.0 / 1,200"],
]


def wins_and_losses(game: Game, red: Any, blue: Any) -> tuple[float, float]:
    """The draws act as the discount of 0.9, so occupancy gives both a game's result and its length."""
    played = fasp.occupancy(game, {"red_0": red, "blue_0": blue})
    games = TEST_STEPS / played.states.sum()
    return games * played.value("red_goals"), games * played.value("blue_goals")


def run(seeds: int, track: Tracker) -> Results:
    game = fasp.game("fasp/LittmanSoccer-v0", kickoff="fixed", episodic=True)
    exact = {
        "Best response to random": fasp.best_response(game, "random", "red_0").policy,
        "Equilibrium": "optimal",
    }
    scores: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for name, seed in track([(name, seed) for name in (*CHAMPIONS, *exact) for seed in range(seeds)]):
        if name in exact:
            champion = exact[name]
        else:
            kind, agents = CHAMPIONS[name]
            champion = kind(game, agents, seed=2 * seed, max_cycles=None).learn(TRAINING_STEPS).policies["red_0"]
        challenger = QLearning(game, "blue_0", champion, seed=2 * seed + 1, max_cycles=None).learn(TRAINING_STEPS)
        opponents = {
            "Random": "random",
            "Hand-built": "scripted",
            "Own challenger": challenger.policies,
            "Exact best response": fasp.best_response(game, champion, "blue_0").policy,
        }
        for opponent, policy in opponents.items():
            scores[opponent][name].append(wins_and_losses(game, champion, policy))
    rows = [
        [opponent, *(_cell(*np.mean(own, axis=0)) for own in champions.values())]
        for opponent, champions in scores.items()
    ]
    return Results(
        [
            Table(f"Ours, {seeds} seeds", ["Opponent", *CHAMPIONS, *exact], rows),
            Table("Littman's", ["Opponent", *CHAMPIONS], PAPER),
        ]
    )


def _cell(wins: float, losses: float) -> str:
    return f"{100 * wins / (wins + losses):.1f} / {wins + losses:,.0f}" if wins + losses > 0.5 else "none decided"
