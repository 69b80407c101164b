"""Wrapping trained PPO teams.

Each team is `train("ppo", game)` with its default settings. Wrapped agents practise together for 1,000 steps, and are
frozen. Values are discounted and exact, except in navigation, where they are the mean of 1,000 episodes of 50 steps.

In the first table, the team of seed 0 is wrapped beside its twin. Where it sees the state of a finite game, it is
wrapped through the values of its own play, which can only improve it. Elsewhere it goes on following its policy.

In the second, the first agent is from one seed and the second from another. "Own play" gives each only its own team. A
playbook gives it all the teams, and it begins with its own. The 95% intervals are over seeds: Student's for twins, and
the jackknife's for strangers.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

import fasp_envs as fasp
from fasp_agents.coordination.playbook import Playbook
from fasp_agents.coordination.team import Team
from fasp_agents.coordination.wrappers import ABAP, BAP
from fasp_agents.experiments import Results, Tracker
from fasp_agents.experiments.strangers import draw_tables, twins_and_strangers
from fasp_agents.learning.navigation import PRACTICE
from fasp_agents.reports import Table

SEEDS = 6
CROSSED = ("Crossing", "NavigationRoom", "NavigationCorridor")
GAMES = ("Coordination", "Climbing", "Penalty", "Consensus", "Boutilier", "DecTiger", "PeshkinSoccer", *CROSSED)


def run(seeds: int, track: Tracker) -> Results:
    from fasp_agents.sb3 import train

    twins, strangers = [], []
    figures: dict[str, Any] = {}
    for game in track(GAMES):
        options: dict[str, Any] = {"episodes": 1000, "horizon": 50} if "Navigation" in game else {}
        teams = [train("ppo", game, seed=seed) for seed in range(max(seeds, 2) if game in CROSSED else 1)]
        wrapped = _practised(game, teams, dict.fromkeys(teams[0].models, 0))
        before, after = (next(iter(fasp.evaluate(game, own, **options).values.values())) for own in (teams[0], wrapped))
        twins.append([game, f"{before:.3f}", f"{after:.3f}"])
        if game in CROSSED:
            tables = _crossed(game, teams, options)
            strangers += [[game, name, *twins_and_strangers(table, 2)] for name, table in tables.items()]
            shown = {name: tables[name] for name in list(tables)[:2]}
            figures |= {f"{game}: every pairing": partial(draw_tables, shown)} if game != "NavigationRoom" else {}
    return Results(
        [
            Table("Beside its twin", ["Game", "PPO", "Wrapped"], twins),
            Table(f"With strangers, {max(seeds, 2)} seeds", ["Game", "Agents", "Twins", "Strangers"], strangers),
        ],
        figures=dict(figures),
    )


def _crossed(game: str, teams: list[Any], options: Mapping[str, Any]) -> dict[str, fasp.CrossPlay]:
    book, seeds = Playbook(teams, game), {f"seed {seed}": seed for seed in range(len(teams))}
    sources = {"Own play": teams} if game == "Crossing" else {}
    sources["A playbook"] = [book.led_by(seed) for seed in seeds.values()]
    tables = {"Not wrapped": fasp.cross_play(game, dict(zip(seeds, teams)), **options)}
    for name, own in sources.items():
        tables[name] = fasp.cross_play(game, seeds, prepare=partial(_practised, game, own), **options)  # type: ignore[arg-type]
    return tables


def _practised(game: str, sources: list[Any], seeds: Mapping[str, int]) -> Team:
    kind, seed = ABAP if "Navigation" in game else BAP, sum(100**seat * own for seat, own in enumerate(seeds.values()))
    team = Team(kind(sources[own], game, agent, seed=seed) for agent, own in seeds.items())
    team.practise(PRACTICE, seed=seed)
    return team.freeze()
