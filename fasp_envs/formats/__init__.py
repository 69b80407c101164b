"""Reading .pomdp and .dpomdp files."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fasp_envs.model.game import Game


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_model_file(path: Path) -> bool:
    return _suffix(path) in (".pomdp", ".dpomdp")


def load(path: str | os.PathLike[str], /, **options: Any) -> "Game":
    """A game from a .pomdp or .dpomdp file, which may be gzipped. `discount=` overrides the file's."""
    from fasp_envs.formats.conversion import to_game
    from fasp_envs.formats.parser import parse

    file = Path(path)
    if not is_model_file(file):
        raise ValueError(f"{file} is not a .pomdp or .dpomdp file")
    game = to_game(parse(file, has_agents=_suffix(file) == ".dpomdp"))
    return game.replace(**options) if options else game
