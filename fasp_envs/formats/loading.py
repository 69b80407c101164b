"""Reading .pomdp and .dpomdp files."""

from pathlib import Path
from typing import Any

from fasp_envs.formats.conversion import to_game
from fasp_envs.formats.parser import parse
from fasp_envs.model.game import Game
from fasp_envs.util.types import FilePath


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_model_file(path: Path) -> bool:
    return suffix_of(path) in (".pomdp", ".mdp", ".dpomdp")


def load(path: FilePath, /, *, discount: float | None = None, **options: Any) -> Game:
    """Read a game from a file in Cassandra's .pomdp or .mdp format, or MADP's .dpomdp format.

    Args:
        path: the file, which may be gzipped.
        discount: in place of the file's own.
        **options: other options of the game, such as `rewards`.

    Returns:
        The game. An agent's first observation, before any action, is the label None. In a file without
        observations, which is an MDP, the agent sees the state.

    Raises:
        ModelError: the file is not a model. It names the line and the cause.
        TooLargeError: the file declares more than `fasp.limits` allow.

    Example:
        >>> from pathlib import Path
        >>> text = "states: 2 actions: 1 observations: dark light  T: * uniform  O: * identity  R: * : 1 : * : * 4"
        >>> _ = Path("lamp.pomdp").write_text(text)
        >>> game = fasp.load("lamp.pomdp", discount=0.5)
        >>> game.labels("player_0"), round(fasp.evaluate(game, "random").values["player_0"], 9)
        (('dark', 'light', None), 4.0)
    """

    file = Path(path)
    if not is_model_file(file):
        raise ValueError(f"{file} is not a .pomdp, .mdp or .dpomdp file")
    game = to_game(parse(file, has_agents=suffix_of(file) == ".dpomdp"))
    options |= {} if discount is None else {"discount": discount}
    return game.replace(**options) if options else game
