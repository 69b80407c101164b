"""Reading the tuned defaults."""

import tomllib
from importlib import resources
from typing import Any

from fasp_envs import Game
from fasp_envs.toolkit.basics import check_integer, check_number
from fasp_envs.toolkit.games import NavigationRoom, Soccer, spec_of, tree_of


def families(game: Game) -> list[str]:
    """The most general first."""
    if isinstance(game, Soccer):
        return (
            ["all", "team"] if game.can_pass else ["all", "soccer", *(["soccer-in-turns"] if game.turn_taking else [])]
        )
    if isinstance(game, NavigationRoom):
        return ["all", "navigation"]
    if game.id in ("fasp/Tiger-v0", "fasp/TMaze-v0"):
        return ["all", "small", "memory"]
    spec = spec_of(game)
    is_large_tree = spec.is_tree_by_design or (spec.redraws_masked and not tree_of(spec).obstacle)
    is_large_tree = is_large_tree and (not spec.has_finite_observations or max(spec.observation_counts) > 500)
    return ["all", "small", *["small-zero-sum"] * spec.is_zero_sum, *["large-tree"] * is_large_tree]


def settings_for(algorithm: str, game: Game) -> dict[str, Any]:
    tables = tomllib.loads(resources.files(__package__).joinpath("defaults.toml").read_text("utf-8"))
    settings: dict[str, Any] = {}
    for table in (tables[family] for family in families(game)):
        settings |= {name: value for name, value in table.items() if not isinstance(value, dict)}
        settings |= table.get(algorithm.rpartition("-")[2], {})
    if algorithm == "recurrent-ppo":
        settings |= tables["recurrent-ppo"]
    return settings


def with_overrides(settings: dict[str, Any], overrides: dict[str, Any], algorithm: str, mode: str) -> dict[str, Any]:
    """The settings of a run. An override that the run would not obey is refused."""
    settings = {name: value for name, value in settings.items() if name != "anchor" or algorithm in ("ppo", "a2c")}
    has_memory = algorithm == "recurrent-ppo" or (settings | overrides).get("frames", 1) != 1
    obstacles = {
        "anchor": algorithm not in ("ppo", "a2c") and "only ppo and a2c take an anchor",
        "sharpness": algorithm == "dqn" and "dqn takes no sharpness",
        "frames": algorithm == "recurrent-ppo" and "recurrent-ppo has a memory of its own, so it takes no frames",
        "exploring_starts": (mode != "shared" or has_memory or algorithm == "dqn")
        and "exploring_starts needs mode='shared', and ppo or a2c without a memory",
        "pool_size": mode != "pool" and "pool_size needs mode='pool'",
        "phases": mode not in ("pool", "separate") and "phases needs mode='pool' or mode='separate'",
    }
    for name, value in overrides.items():
        if obstacles.get(name) and value is not None:
            raise ValueError(obstacles[name])
    ends = {"exploration_initial_eps": 0, "exploration_final_eps": 1}
    if "exploration" in overrides and ends.keys() & overrides.keys():
        raise ValueError("give exploration=[first, last] or SB3's own two settings, but not both")
    settings = {name: value for name, value in (settings | overrides).items() if value is not None or name != "anchor"}
    if "exploration" in settings:
        settings["exploration"] = [overrides.get(name, settings["exploration"][end]) for name, end in ends.items()]
    for name in settings.keys() & {"entropy", "exploration", "anchor"}:
        if not isinstance(settings[name], list | tuple) or len(settings[name]) != 2:
            raise ValueError(f"{name} must be a pair of numbers, not {settings[name]!r}")
        for number in settings[name]:
            check_number(name, number, 0)
    if not callable(settings["learning_rate"]):
        check_number("learning_rate", settings["learning_rate"], 0)
    elif "final_rate" in overrides:
        raise ValueError("a learning_rate that is a function is its own schedule, so it takes no final_rate")
    check_number("exploring_starts", settings.get("exploring_starts", 0), 0, 1)
    check_integer("pool_size", settings["pool_size"], 1)
    check_integer("phases", settings["phases"], 1)
    return settings
