"""Reading the tuned defaults."""

import tomllib
from importlib import resources
from typing import Any

from fasp_envs import Game
from fasp_envs.toolkit.games import NavigationRoom, Soccer, spec_of


def families(game: Game) -> list[str]:
    """The most general first."""
    if isinstance(game, Soccer):
        return (
            ["all", "team"] if game.can_pass else ["all", "soccer", *(["soccer-in-turns"] if game.turn_taking else [])]
        )
    if isinstance(game, NavigationRoom):
        return ["all", "navigation"]
    return ["all", "small", "small-zero-sum"] if spec_of(game).is_zero_sum else ["all", "small"]


def settings_for(algorithm: str, game: Game) -> dict[str, Any]:
    tables = tomllib.loads(resources.files(__package__).joinpath("defaults.toml").read_text("utf-8"))
    settings: dict[str, Any] = {}
    for table in (tables[family] for family in families(game)):
        settings |= {name: value for name, value in table.items() if not isinstance(value, dict)}
        settings |= table.get(algorithm.removeprefix("maskable-"), {})
    return settings
