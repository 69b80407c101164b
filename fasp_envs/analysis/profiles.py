"""Seating policies, with the names that need a solver."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from fasp_envs import catalogue
from fasp_envs.model.errors import PolicyError
from fasp_envs.model.game import Game
from fasp_envs.model.types import Array
from fasp_envs.policies.behaviours import Function, Part, Table
from fasp_envs.policies.files import write_policy
from fasp_envs.policies.resolve import resolve


def seat_policies(game: Game, policies: Any, wanted: Sequence[int] | None = None) -> list[Part]:
    def solved(agent: str) -> Any:
        from fasp_envs.analysis.equilibria import solve

        return solve(game).policies[agent]

    return resolve(game, policies, wanted, {"optimal": solved, "equilibrium": solved})


def seat_everyone(game: Game, policies: Any) -> list[Part]:
    return seat_policies(game, policies, range(len(game.agents)))


def policy_table(game: catalogue.GameLike, policy: Any, agent: str) -> Array:
    """Any reactive policy as one agent's probabilities, observations by actions."""
    game = catalogue.game(game)
    return as_table(game, seat_policies(game, policy, [game.seat(agent)])[0])


def as_table(game: Game, part: Part) -> Array:
    behaviour = part.behaviour.tabulated() if isinstance(part.behaviour, Function) else part.behaviour
    if not isinstance(behaviour, Table) or len(part.seats) > 1:
        raise PolicyError(f"{game.agents[part.seats[0]]}'s policy is not a table of its own observations")
    shape = (game.observation_counts[part.seats[0]], behaviour.probabilities.shape[1])
    return np.array(np.broadcast_to(behaviour.probabilities, shape))


def save_policy(path: str | os.PathLike[str], game: catalogue.GameLike, policies: Any, **about: Any) -> None:
    """Write policies for some or all agents to a file without pickle. `about` is kept with them."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError("save_policy takes the path, the game and the policies, in that order")
    game = catalogue.game(game)
    write_policy(path, game, seat_policies(game, policies), about)
