"""Games by id. Nothing here imports a game until it is asked for."""

from __future__ import annotations

import json
import os
import pkgutil
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from fasp_envs.model.options import set_id, with_options
from fasp_envs.util.checks import suggest

if TYPE_CHECKING:
    from fasp_envs.model.game import Game, GameLike
    from fasp_envs.model.spec import GameSpec

type Factory = Callable[..., Game] | str

BUILT_IN = {
    "soccer.two_player": ("LittmanSoccer-v0", "SyncSoccer-v0", "StaleSoccer-v0", "RoundSoccer-v0"),
    "soccer.team": ("PeshkinSoccer-v0", "TeamSoccer-v0"),
    "navigation.rooms": ("NavigationRoom-v0", "NavigationCorridor-v0"),
    "coordination": ("Coordination-v0", "Climbing-v0", "Penalty-v0", "Consensus-v0", "Boutilier-v0"),
    "crossing": ("Crossing-v0",),
    "dilemmas": ("PrisonersDilemma-v0", "StagHunt-v0", "CoinGame-v0"),
    "corridor": ("ShortCorridor-v0",),
    "memory": ("Tiger-v0", "DecTiger-v0", "TMaze-v0"),
    "kuhn": ("KuhnPoker-v0",),
    "leduc": ("LeducPoker-v0",),
    "liars_dice": ("LiarsDice-v0",),
    "goofspiel": ("Goofspiel-v0",),
    "phantom": ("PhantomTicTacToe-v0", "DarkHex-v0"),
}
RECENT_GAMES = 8

_factories: dict[str, Factory] = {
    f"fasp/{name}": f"fasp_envs.games.{module}:{name.partition('-')[0]}"
    for module, names in BUILT_IN.items()
    for name in names
}
_recent: OrderedDict[str, Game] = OrderedDict()  # so that environments of one game share its tables


def ids() -> list[str]:
    """List the registered games.

    Returns:
        Every id: the built-in ones, and those given to `fasp.register`.

    Example:
        >>> "fasp/KuhnPoker-v0" in fasp.ids()
        True
    """
    return list(_factories)


def add(id: str, factory: Factory) -> None:
    if id in _factories:
        _recent.clear()
    _factories[id] = factory


def game(which: GameLike, /, **options: Any) -> Game:
    """Make a game.

    Args:
        which: an id, its short name, a model file, a game's class, or a game. One of OpenSpiel's is a `pyspiel.Game`,
            or a name such as "openspiel:leduc_poker".
        **options: the game's own, such as `rows` or `discount`.

    Returns:
        The game. Recent ones are kept, so that calls with one id and the same options share their tables.

    Raises:
        ValueError: the id or an option is unknown, or an option is impossible.

    Example:
        >>> fasp.game("SyncSoccer", rows=6)
        fasp/SyncSoccer-v0(rows=6)
    """
    from fasp_envs.formats.loading import is_model_file, load
    from fasp_envs.model.game import Game

    if isinstance(which, Game):
        return with_options(which, **options) if options else which
    if isinstance(which, type) and issubclass(which, Game):
        return which(**options)
    if hasattr(which, "new_initial_state") or (isinstance(which, str) and which.startswith("openspiel:")):
        from fasp_envs.formats.openspiel import from_openspiel

        # The kept game holds on to the object, so no other can get its address. A file's contents may change.
        key = _key(which if isinstance(which, str) else id(which), options)
        return _kept(None if "filename" in str(key) else key, partial(from_openspiel, cast(Any, which), **options))
    if not isinstance(which, str | os.PathLike):
        raise TypeError(f"a game is an id, a model file or a Game, not {type(which).__name__}")
    if str(which) not in _factories and is_model_file(Path(which)):
        return load(which, **options)
    name = _full_id(str(which))
    return _kept(_key(name, options), partial(_make, name, options))


def _make(name: str, options: dict[str, Any]) -> Game:
    factory = _factories[name]
    made: Game = (pkgutil.resolve_name(factory) if isinstance(factory, str) else factory)(**options)
    set_id(made, name)
    return made


def _key(name: str | int, options: dict[str, Any]) -> str | None:
    is_plain = all(value is None or isinstance(value, str | int | float) for value in options.values())
    return json.dumps([name, options], sort_keys=True) if is_plain else None


def _kept(key: str | None, make: Callable[[], Game]) -> Game:
    if key is None:
        return make()
    if key not in _recent:
        _recent[key] = make()
    _recent.move_to_end(key)
    if len(_recent) > RECENT_GAMES:
        _recent.popitem(last=False)
    return _recent[key]


def spec_of(which: GameLike, /, **options: Any) -> GameSpec:
    """What the engine reads of whatever a user calls a game."""
    from fasp_envs.model.spec import own_spec

    return own_spec(game(which, **options))


def _full_id(name: str) -> str:
    """`SyncSoccer` is short for `fasp/SyncSoccer-v0`."""
    name = name.removeprefix("fasp_envs:")
    for known in _factories:
        if {known, known.rpartition("-v")[0]} & {name, f"fasp/{name}"}:
            return known
    raise ValueError(f"unknown game {name!r}; {suggest(name, _factories)}, or give a .pomdp or .dpomdp file")
