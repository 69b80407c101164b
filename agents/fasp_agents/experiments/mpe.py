"""Strangers in an environment that is not ours.

The environment is mpe2's `simple_spread` with two agents, who must cover two landmarks. Each sees only its own
observation, and the return is the undiscounted sum of the shared reward over 25 steps. In one version the agents cannot
tell which they are. In the other, SuperSuit's `agent_indicator` tells them, so a team may settle who goes where.

Each team is one SB3 PPO network, trained with its twin for 400,000 agent steps. A cell puts one team's network in the
first seat and another's in the second, for 300 episodes. With ABAP, each agent begins by following its own team in a
`Playbook` of all the teams, so it knows its partner's team but not which one that is. The two practise together for
2,000 steps, and are frozen. The 95% intervals are over teams: Student's for twins, and the jackknife's for strangers.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import fasp_envs as fasp
from fasp_agents.coordination.playbook import Playbook
from fasp_agents.coordination.team import Team
from fasp_agents.coordination.wrappers import ABAP
from fasp_agents.experiments import Results, Tracker
from fasp_agents.experiments.strangers import draw_tables, twins_and_strangers
from fasp_agents.extras import require
from fasp_agents.reports import Table, pair_spread

SEEDS, STEPS, REHEARSAL, PRACTICE, EPISODES = 5, 400_000, 5000, 2000, 300
SETTINGS: dict[str, Any] = {"n_steps": 125, "batch_size": 250, "n_epochs": 6, "learning_rate": 2e-3, "ent_coef": 0.01}
VERSIONS = {"Anonymous": False, "With an indicator": True}


def run(seeds: int, track: Tracker) -> Results:
    require("sb3")
    require("mpe")
    rows, gains, figures = [], [], {}
    for version in track(list(VERSIONS)):
        make = partial(_environment, VERSIONS[version])
        teams, env = {f"team {seed + 1}": _train(make, seed) for seed in range(max(seeds, 2))}, make()
        book = Playbook(list(teams.values()), env, steps=REHEARSAL)
        tables = {
            "Without ABAP": fasp.cross_play(env, teams, episodes=EPISODES),
            "With ABAP": fasp.cross_play(env, teams, episodes=EPISODES, prepare=partial(_practised, book, env)),
        }
        rows += [[version, name, *twins_and_strangers(table, 1)] for name, table in tables.items()]
        gain = pair_spread(tables["With ABAP"].values - tables["Without ABAP"].values)
        verdict = "a gain" if gain.low > 0 else "a loss" if gain.high < 0 else "no gain that these teams can show"
        gains.append(f"{version}: ABAP changes the strangers' return by {gain.text(1)}, which is {verdict}.")
        figures[f"{version}: every pairing"] = partial(draw_tables, tables)
    table = Table(f"Episode return, {len(teams)} teams", ["Version", "Agents", "Twins", "Strangers"], rows)
    return Results([table], gains, dict(figures))


def _environment(has_indicator: bool) -> Any:
    import supersuit
    from mpe2 import simple_spread_v4

    env = simple_spread_v4.parallel_env(N=2, local_ratio=0)
    return supersuit.agent_indicator_v0(env) if has_indicator else env


def _train(make: Callable[[], Any], seed: int) -> Any:
    import supersuit
    from stable_baselines3 import PPO
    from stable_baselines3.common.utils import set_random_seed

    set_random_seed(seed)  # PPO's own `seed` would call a method that SuperSuit's environments lack
    games = supersuit.pettingzoo_env_to_vec_env_v1(make())
    env = supersuit.concat_vec_envs_v1(games, 8, base_class="stable_baselines3")
    env.venv.reset(seed=1000 * seed)
    return PPO("MlpPolicy", env, gamma=0.9, gae_lambda=0.9, device="cpu", **SETTINGS).learn(STEPS)


def _practised(book: Playbook, env: Any, models: dict[str, Any]) -> Team:
    leads = [book.teams.index(model) for model in models.values()]
    seed = int(np.ravel_multi_index(leads, [len(book.teams)] * len(leads)))
    team = Team(ABAP(book.led_by(lead), env, agent, seed=seed) for agent, lead in zip(models, leads))
    team.practise(PRACTICE, seed=seed)
    return team.freeze()
