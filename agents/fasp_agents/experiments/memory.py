"""What memory is worth.

Two games in which the last observation is not enough: `Tiger`, and `TMaze` with a corridor of five squares. The
optimum is from `fasp.solve`, and the best reactive policy from `fasp.optimise`. Each learner is `train` with its
default settings. A stack of frames is graded exactly, as a controller over the stacks that it can reach. RecurrentPPO
is sampled, from 4,000 episodes for each seed. A cell is the mean over seeds, with Student's 95% interval.

A stack of four frames is shorter than the maze, and one of eight is longer. No learner is shown its own past actions.
In Tiger that is a handicap, since a frame does not say whether a sound came from listening or from an opened door.
"""

from collections import defaultdict
from functools import partial
from typing import Any

import fasp_envs as fasp
from fasp_agents.experiments import Results, Tracker
from fasp_agents.reports import Table, spread

SEEDS, EPISODES = 3, 4000
GAMES = ("Tiger", "TMaze")
LEARNERS: dict[str, tuple[str, dict[str, int]]] = {
    "PPO": ("ppo", {}),
    "PPO, 4 frames": ("ppo", {"frames": 4}),
    "PPO, 8 frames": ("ppo", {"frames": 8}),
    "RecurrentPPO": ("recurrent-ppo", {}),
}


def run(seeds: int, track: Tracker) -> Results:
    from fasp_agents.sb3 import train

    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for game in GAMES:
        values["The optimum"][game].append(fasp.solve(game).lower)
        values["The best reactive policy"][game].append(fasp.optimise(game).value)
    for game, name, seed in track([(game, name, seed) for game in GAMES for name in LEARNERS for seed in range(seeds)]):
        algorithm, settings = LEARNERS[name]
        models = train(algorithm, game, seed=seed, **settings).models  # type: ignore[arg-type]
        result = fasp.evaluate(game, models, episodes=EPISODES if algorithm == "recurrent-ppo" else None, seed=seed)
        values[name][game].append(result.values["player_0"])
    spreads = {name: {game: spread(found) for game, found in own.items()} for name, own in values.items()}
    rows = [[name, *(own[game].text(2) for game in GAMES)] for name, own in spreads.items()]
    table = Table(f"Discounted value, {seeds} seeds", ["Policy", *GAMES], rows)
    return Results([table], figures={"Each seed beside the two optima": partial(_draw, values)})


def _draw(values: dict[str, dict[str, list[float]]], figure: Any) -> None:
    for axes, game in zip(figure.subplots(1, len(GAMES), sharey=True), GAMES):
        for name, style in (("The optimum", "-"), ("The best reactive policy", "--")):
            axes.axvline(values[name][game][0], color="black", linestyle=style, linewidth=1, label=name)
        for name in reversed(LEARNERS):
            axes.plot(values[name][game], [name] * len(values[name][game]), "o", color="tab:blue", alpha=0.6)
        axes.set(title=game, xlabel="Discounted value")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
