"""Reading the tuned defaults."""

import tomllib
from importlib import resources
from typing import Any

from fasp_envs.games.navigation import NavigationRoom
from fasp_envs.games.soccer.base import Soccer
from fasp_envs.model.game import Game


def families(game: Game) -> list[str]:
    """The most general first."""
    if isinstance(game, Soccer):
        return ["all", "team"] if game.can_pass else ["all", "soccer", *["soccer-in-turns"] * game.turn_taking]
    if isinstance(game, NavigationRoom):
        return ["all", "navigation"]
    return ["all", "small", *["small-zero-sum"] * game.is_zero_sum]


def settings_for(algorithm: str, game: Game) -> dict[str, Any]:
    tables = tomllib.loads(resources.files(__package__).joinpath("defaults.toml").read_text("utf-8"))
    settings: dict[str, Any] = {}
    for table in (tables[family] for family in families(game)):
        settings |= {name: value for name, value in table.items() if not isinstance(value, dict)}
        settings |= table.get(algorithm.removeprefix("maskable-"), {})
    return settings
