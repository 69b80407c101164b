"""`export`."""

from pathlib import Path

from fasp_envs.catalogue import spec_of
from fasp_envs.formats.writing import write_model
from fasp_envs.model.game import GameLike
from fasp_envs.util.types import FilePath


def export(game: GameLike, path: FilePath) -> None:
    """Write a game in Cassandra's .pomdp or MADP's .dpomdp format, whole or not at all, for other solvers to read.

    Those formats show nothing before the first action. A game that does gets an extra first step, with rewards scaled
    so that its values stay the same. A horizon must then be one step longer, as the file says.

    Args:
        game: a finite game with one shared reward and without turns, its id, or a model file.
        path: the file, whose suffix chooses the format. With `.gz` after that, it is gzipped.

    Raises:
        ModelError: the format cannot hold the game. It says why.
        TooLargeError: the file would be past `fasp.limits`.

    Example:
        >>> fasp.export("Tiger", "tiger.pomdp")
        >>> round(fasp.solve("tiger.pomdp").lower, 4)
        19.3714
    """
    write_model(spec_of(game), Path(path))
