"""Registering ids with Gymnasium and PettingZoo."""

from typing import Any

import gymnasium
import pettingzoo

from fasp_envs import catalogue


class _GameDefault(int):
    """Stands for the game's own `max_cycles`, where a registry wants a number."""

    def __reduce__(self) -> str:
        return "GAME_DEFAULT"


GAME_DEFAULT = _GameDefault(100)


def register(id: str, game: Any, /, **options: Any) -> None:
    """Give a game an id of its own, such as "me/TugOfWar-v0", in every registry.

    `game` is a class, a game, a model file or another id, and `options` become its defaults.
    """
    if game == id:
        raise ValueError(f"{id!r} cannot be registered as itself")
    announce(id)
    catalogue.add(id, lambda **given: catalogue.game(game, **options | given).replace())


def announce(id: str) -> None:
    if id in gymnasium.registry and id in catalogue.ids():
        return
    gymnasium.register(
        id,
        entry_point="fasp_envs.envs.single:GymEnv",
        vector_entry_point="fasp_envs.envs.vector:GymVectorEnv",
        kwargs={"game": id},
        order_enforce=False,
        disable_env_checker=True,
    )
    if hasattr(pettingzoo, "register"):  # from 1.27
        for kind in ("aec", "parallel"):
            entry_point = f"fasp_envs.envs.{kind}:from_registry"
            pettingzoo.register(kind, id, entry_point, max_cycles=GAME_DEFAULT, kwargs={"game": id})
