"""Shared rewards against roles.

Section 4.1 of the FASP paper proposes this experiment, and does not run it. Teams of two, with the `"walls"` view,
train by distributed policy gradient in self-play for 4 × 10⁷ steps. One population shares +1 and −1 for goals. In
the other, player 0 is a striker (+2, −1) and player 1 a defender (+1, −2). The view, the learner and the weights are
ours.

Each seed's role team then meets that seed's shared team, in both colours, for 2,000 matches of 100 steps each. The
team with more goals wins. Figures are means over seeds, with Student's 95% intervals.
"""

from functools import partial
from typing import Any

import numpy as np

import fasp_envs as fasp
from fasp_agents.episodes import turns
from fasp_agents.experiments import Results, Tracker
from fasp_agents.learning.policy_gradient import PolicyGradient
from fasp_agents.reports import Table, spread
from fasp_envs.toolkit.basics import Array

SEEDS, STEPS, MATCHES, MATCH_STEPS = 10, 40_000_000, 2000, 100
PLAYERS = ("Roles: striker", "Roles: defender", "Shared: player 0", "Shared: player 1")


def run(seeds: int, track: Tracker) -> Results:
    game = fasp.game("fasp/TeamSoccer-v0", view="walls")
    margins, maps = [], []
    for seed in track(range(seeds)):
        roles, shared = (
            PolicyGradient(game.replace(rewards=rewards), seed=2 * seed + number).learn(STEPS).policies
            for number, rewards in enumerate(("roles", "team"))
        )
        as_red, red_map = _match(game, roles, shared, 2 * seed)
        as_blue, blue_map = _match(game, shared, roles, 2 * seed + 1)
        margins.append(np.append(as_red, -as_blue))
        maps.append(np.concatenate([red_map[:2] + blue_map[2:], blue_map[:2] + red_map[2:]]))
    margin = np.array(margins)
    rows = [
        [name, spread(100 * share.mean(1)).text(1)]
        for name, share in (
            ("Roles win, %", margin > 0),
            ("Draws, %", margin == 0),
            ("Shared rewards win, %", margin < 0),
        )
    ]
    lead = spread(margin.mean(1))
    verdict = (
        "Roles beat shared rewards"
        if lead.low > 0
        else "Shared rewards beat roles"
        if lead.high < 0
        else "Neither is ahead beyond the interval"
    )
    table = Table(f"{seeds} seeds", ["Result", "Mean"], [*rows, ["Roles' lead in goals per match", lead.text(2)]])
    return Results(
        [table],
        [f"{verdict}."],
        {"Where each player stands, attacking leftward": partial(_draw, np.sum(maps, axis=0))},
    )


def _match(game: Any, red: dict[str, Any], blue: dict[str, Any], seed: int) -> tuple[Array, Array]:
    """Red's lead in each match, and each player's visits to each square, as if all attacked leftward."""
    policies = {agent: red if agent.startswith("red") else blue for agent in game.agents}
    lead, maps = np.zeros(MATCHES), np.zeros((len(game.agents), game.rows, game.cols))
    for turn in turns(game, policies, MATCHES, MATCH_STEPS, seed):
        lead += turn.measures @ game.reward_weights[0]
        maps += game.count_squares(turn.states)
    return lead, np.concatenate([maps[:2], maps[2:, :, ::-1]])


def _draw(visits: Array, figure: Any) -> None:
    shares = 100 * visits / visits.sum((1, 2), keepdims=True)
    figure.set_size_inches(9, 2.2)
    for axes, name, own in zip(figure.subplots(1, 4), PLAYERS, shares):
        image = axes.imshow(own, vmin=0, vmax=shares.max(), cmap="magma")
        axes.set(title=name, xticks=[], yticks=[])
    figure.colorbar(image, ax=figure.axes, label="% of steps", shrink=0.8)
