"""Registering ids with Gymnasium and PettingZoo."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import gymnasium
import pettingzoo

from fasp_envs import catalogue
from fasp_envs.model.options import with_options

if TYPE_CHECKING:
    from fasp_envs.model.game import GameLike


class _GameDefault(int):
    """Stands for the game's own `max_cycles`, where a registry wants a number."""

    def __reduce__(self) -> str:
        return "GAME_DEFAULT"

    def __repr__(self) -> str:
        return "GAME_DEFAULT"


GAME_DEFAULT = _GameDefault(100)


class _RegisteredId(str):
    """A user's id, which registers itself in any process that it is sent to."""

    definition: tuple[GameLike, dict[str, Any]]

    def __new__(cls, id: str, game: GameLike, options: dict[str, Any]) -> Self:
        made = super().__new__(cls, id)
        made.definition = game, options
        return made

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        game, options = self.definition
        known = gymnasium.registry.get(game) if isinstance(game, str) else None  # it may be another user's id
        return _arrive, (str(self), known.kwargs.get("game", game) if known else game, options)


def _arrive(id: str, game: GameLike, options: dict[str, Any]) -> str:
    if id not in catalogue.ids():
        register(id, game, **options)
    return _RegisteredId(id, game, options)


def register(id: str, game: GameLike, /, **options: Any) -> None:
    """Give a game an id of its own, in this package's registry, in Gymnasium's and in PettingZoo's.

    Args:
        id: such as "me/TugOfWar-v0".
        game: a class, a game, a model file or another id.
        **options: they become the defaults under this id.

    Raises:
        ValueError: `game` is the id itself.

    Example:
        >>> import gymnasium
        >>> fasp.register("me/SmallSoccer-v0", "SyncSoccer", rows=2, cols=4)
        >>> gymnasium.make("me/SmallSoccer-v0").unwrapped.game.cols
        4
    """
    if game == id:
        raise ValueError(f"{id!r} cannot be registered as itself")
    _announce(_RegisteredId(id, game, options))
    catalogue.add(id, lambda **given: with_options(catalogue.game(game, **options | given)))


def register_built_in() -> None:
    for id in catalogue.ids():
        _announce(id)


def _announce(id: str) -> None:
    if id in gymnasium.registry and id in catalogue.ids():
        gymnasium.registry[id].kwargs["game"] = id
        return
    gymnasium.register(
        str(id),
        entry_point="fasp_envs.envs.single:GymEnv",
        vector_entry_point="fasp_envs.envs.vector:GymVectorEnv",
        kwargs={"game": id},
        order_enforce=False,
        disable_env_checker=True,
    )
    if hasattr(pettingzoo, "register"):  # from 1.27
        for kind in ("aec", "parallel"):
            entry_point = f"fasp_envs.envs.{kind}:from_registry"
            pettingzoo.register(kind, str(id), entry_point, max_cycles=GAME_DEFAULT, kwargs={"game": id})
