"""BAP against fictitious and adaptive play.

Each agent has its own generator and history, the exact joint-action values, and default settings. A run counts as
settled if, from step 200 to step 1,000, the team plays one optimal joint action in each state, and always the same
one. The table gives the share of runs that settle. In Boutilier's game that includes the states where every action is
as good, in which the rivals keep breaking ties at random.

The second table is of the climbing game, where two aims pull apart. Beside a partner who is fixed on the second action,
7 is possible, and each probe for the optimum costs 37. Two adaptive agents who have played that joint action 100 times
need a probe to leave it; they have left once they get 11 for 50 steps in a row.
"""

from functools import partial
from typing import Any

import numpy as np

import fasp_envs as fasp
from fasp_agents.coordination.rivals import AdaptivePlay, FictitiousPlay
from fasp_agents.coordination.wrappers import BAP
from fasp_agents.experiments import Results, Tracker
from fasp_agents.reports import Table
from fasp_envs import Game
from fasp_envs.toolkit.basics import Array
from fasp_envs.toolkit.games import spec_of

SEEDS, DEADLINE, STEPS = 200, 200, 1000
RULES = {
    "BAP": BAP,
    "The paper's BAP": partial(BAP, rule="paper"),
    "Adaptive play": AdaptivePlay,
    "Fictitious play": FictitiousPlay,
}
PROBES: dict[str, dict[str, Any]] = {
    "The paper's": {"rule": "paper"},
    "probe=1": {"probe": 1},
    "probe=0.25, the default": {},
    "probe=0": {"probe": 0},
}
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


def beside_a_fixed_partner(runs: int, **options: Any) -> float:
    """The mean reward of the first 100 steps."""
    agent, rewards = BAP(fasp.solve("Climbing"), "Climbing", "player_0", seed=0, **options), []
    env = agent.attach(fasp.vector_env("Climbing", runs, seat="player_0", others=[[0, 1, 0]], max_cycles=None))
    observations = env.reset(seed=0)[0]
    for _ in range(100):
        observations, paid, *_ = env.step(agent.predict(observations)[0])
        rewards.append(paid)
    return float(np.mean(rewards))


def steps_out_of_a_rut(runs: int, **options: Any) -> Array:
    """(runs,) the step from which the optimum was played, or infinity."""
    team = [BAP(fasp.solve("Climbing"), "Climbing", agent, seed=0, **options) for agent in ("player_0", "player_1")]
    seen, since = np.zeros(runs, int), np.zeros(runs)
    for step in range(-100, STEPS):
        actions = np.column_stack([own.predict(seen)[0] for own in team]) if step >= 0 else np.ones((runs, 2), int)
        for member in team:
            member.observe(seen, actions)
        since[actions.any(1)] = step + 1
    return np.where(since <= STEPS - 50, since, np.inf)


def run(seeds: int, track: Tracker) -> Results:
    rows = []
    for name, options in track(GAMES):
        game = fasp.game(name, **options)
        label = " ".join([name, *(f"{key}={value}" for key, value in options.items())])
        rows.append([label, *(f"{settled_share(game, rule, seeds):.1%}" for rule in RULES.values())])
    costs = []
    for name, options in PROBES.items():
        steps, reward = steps_out_of_a_rut(seeds, **options), beside_a_fixed_partner(seeds, **options)
        median = f"{np.median(steps):.0f}" if np.isfinite(steps).mean() > 0.5 else "never"
        costs.append([name, f"{reward:.2f}", f"{np.isfinite(steps).mean():.1%}", median])
    columns = ["Rule", "Mean of 100 steps beside a fixed partner", "Pairs that leave in 1,000 steps", "Median steps"]
    return Results(
        [Table(f"Runs that settle, of {seeds}", ["Game", *RULES], rows), Table("The price of a probe", columns, costs)]
    )
