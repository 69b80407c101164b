"""Where ABAP earns its place.

Discounted reward over 50 steps, after 10³ steps of ABAP, from 500 trials. Figures are medians over seeds, with 95%
intervals from their order statistics.

The first table gives both robots the grid's values. Uncoordinated robots each draw their own joint action within
the tolerance.

In the second, robot 0 meets a stranger. A stranger with a fixed convention ranks the 16 joint actions in an order
of its own, a new one for each seed, and plays its part of the highest that is within 0.5 of the best. Separately
learned values come from two runs of soft aggregation, each of 10⁵ random steps. A greedy robot plays its part of
the first best joint action of its own values.
"""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

import fasp_envs as fasp
from fasp_agents.coordination.wrappers import ABAP
from fasp_agents.experiments import Results, Tracker, robots
from fasp_agents.learning.navigation import PRACTICE, learned_values
from fasp_agents.reports import Table, median_spread
from fasp_envs import Game
from fasp_envs.toolkit.basics import Array

SEEDS, TRIALS, WIDE = 30, 500, 0.5


def run(seeds: int, track: Tracker) -> Results:
    tables: list[dict[str, dict[str, list[float]]]] = [defaultdict(lambda: defaultdict(list)) for _ in range(2)]
    for room, seed in track([(room, seed) for room in robots.ROOMS for seed in range(seeds)]):
        game = fasp.game(robots.ROOMS[room])
        for table, teams in zip(tables, (_with_grid_values(game, seed), _with_strangers(game, seed))):
            for name, policies in teams.items():
                table[name][room].append(robots.discounted(game, policies, TRIALS, seed)[-1])
    titles = (f"With the grid's values, {seeds} seeds", f"With strangers, {seeds} seeds")
    return Results(
        [
            Table(
                title,
                ["Team", *robots.ROOMS],
                [[name, *(median_spread(own).text(1) for own in rooms.values())] for name, rooms in table.items()],
            )
            for title, table in zip(titles, tables)
        ]
    )


def _with_grid_values(game: Game, seed: int) -> dict[str, Any]:
    solution = fasp.solve(game)
    teams = {"Grid optimum: both take the first best": solution.policies}
    for tolerance in (None, 0.01, 0.1, WIDE):
        name = "default tolerance" if tolerance is None else f"tolerance {tolerance}"
        teams[f"ABAP, {name}"] = robots.abap_team(game, [solution.q] * 2, seed, tolerance)[0]
        teams[f"Uncoordinated, {name}"] = robots.uncoordinated(game, solution.q, tolerance)
    return teams


def _with_strangers(game: Game, seed: int) -> dict[str, Any]:
    (own, other), solution = game.agents, fasp.solve(game)
    stranger = fasp.policy(partial(_convention, solution.q, np.random.default_rng(seed).permutation(16)))
    learners = [learned_values(game, 2 * seed + seat) for seat in range(2)]
    teams = {"Fixed convention: greedy": {own: solution.policies[own], other: stranger}}
    for tolerance, name in ((None, "default tolerance"), (WIDE, f"tolerance {WIDE}")):
        robot = ABAP(solution.q, game, own, tolerance=tolerance, seed=seed)
        env = robot.attach(fasp.gym_env(game, seat=own, others=stranger))
        observation = env.reset(seed=seed)[0]
        for _ in range(PRACTICE):
            observation, _, _, truncated, _ = env.step(robot.predict(observation)[0])
            observation = env.reset()[0] if truncated else observation
        teams[f"Fixed convention: ABAP, {name}"] = {own: robot.freeze(), other: stranger}
    teams["Learned separately: greedy"] = {
        agent: learner.policies[agent] for agent, learner in zip(game.agents, learners)
    }
    for tolerance, name in ((None, "default tolerance"), (WIDE, f"tolerance {WIDE}")):
        teams[f"Learned separately: ABAP, {name}"] = robots.abap_team(game, learners, seed, tolerance)[0]
    return teams


def _convention(q: Any, ranks: Array, features: Array) -> Array:
    values = q(features).reshape(len(features), -1)
    chosen = np.where(values >= values.max(1, keepdims=True) - WIDE, ranks, -1).argmax(1)
    return np.asarray(np.eye(4)[chosen % 4])
