"""BAP against fictitious and adaptive play.

Each agent has its own generator and history, the exact joint-action values, and default settings. A run counts as
settled if, from step 200 to step 1,000, the team plays one optimal joint action in each state, and always the same
one. The table gives the share of runs that settle. In Boutilier's game that includes the states where every action is
as good, in which the rivals keep breaking ties at random.
"""

from typing import Any

import numpy as np

import fasp_envs as fasp
from fasp_agents.coordination.rivals import AdaptivePlay, FictitiousPlay
from fasp_agents.coordination.wrappers import BAP
from fasp_agents.experiments import Results, Tracker
from fasp_agents.reports import Table
from fasp_envs import Game
from fasp_envs.toolkit.games import spec_of

SEEDS, DEADLINE, STEPS = 200, 200, 1000
RULES = {"BAP": BAP, "Adaptive play": AdaptivePlay, "Fictitious play": FictitiousPlay}
GAMES: list[tuple[str, dict[str, Any]]] = [
    ("Coordination", {}),
    ("Coordination", {"second": 5}),
    ("Climbing", {}),
    ("Penalty", {}),
    ("Boutilier", {}),
    *(("Consensus", {"players": players}) for players in (3, 5, 7)),
]


def settled_share(game: Game, rule: Any, runs: int) -> float:
    q = fasp.solve(game).q
    team = [rule(q, game, agent, seed=seat) for seat, agent in enumerate(game.agents)]
    values = np.asarray(q).reshape(len(q), -1)
    is_optimal = values >= values.max(1, keepdims=True) - 1e-9
    env = fasp.batch_env(game, runs, observations="index", max_cycles=None)
    seen, settled, conventions = env.reset(0), np.ones(runs, bool), np.full((runs, len(values)), -1)
    for step in range(STEPS):
        actions = np.column_stack([member.predict(own)[0] for member, own in zip(team, seen.T)])
        for member in team:
            member.observe_last(actions)
        if step >= DEADLINE:
            joint, where = spec_of(game).moves.index(actions), (np.arange(runs), seen[:, 0])
            conventions[where] = np.where(conventions[where] < 0, joint, conventions[where])
            settled &= (conventions[where] == joint) & is_optimal[seen[:, 0], joint]
        if not settled.any():
            break
        seen = env.step(actions)[0]
    return float(settled.mean())


def run(seeds: int, track: Tracker) -> Results:
    rows = []
    for name, options in track(GAMES):
        game = fasp.game(name, **options)
        label = " ".join([name, *(f"{key}={value}" for key, value in options.items())])
        rows.append([label, *(f"{settled_share(game, rule, seeds):.1%}" for rule in RULES.values())])
    return Results([Table(f"Runs that settle, of {seeds}", ["Game", *RULES], rows)])
