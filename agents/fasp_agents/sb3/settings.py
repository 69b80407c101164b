"""Reading the tuned defaults."""

import tomllib
from importlib import resources
from typing import Any

from fasp_envs.games.navigation import NavigationRoom
from fasp_envs.games.soccer.base import Soccer
from fasp_envs.model.game import Game


def family(game: Game) -> str:
    if isinstance(game, Soccer):
        return "team" if game.can_pass else "soccer"
    return "navigation" if isinstance(game, NavigationRoom) else "small"


def settings_for(algorithm: str, game: Game) -> dict[str, Any]:
    tables = tomllib.loads(resources.files(__package__).joinpath("defaults.toml").read_text("utf-8"))
    settings: dict[str, Any] = {}
    for table in (tables["all"], tables[family(game)]):
        settings |= {name: value for name, value in table.items() if not isinstance(value, dict)}
        settings |= table.get(algorithm.removeprefix("maskable-"), {})
    return settings
