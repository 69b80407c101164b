"""Episodes as animations."""

import io
from collections.abc import Sequence

from fasp_envs import Game
from fasp_envs.toolkit.basics import Label
from fasp_envs.toolkit.drawing import picture


def animation(game: Game, states: Sequence[Label], kind: str = "GIF", width: int = 1000) -> bytes:
    frames = [picture(game, state) for state in states]
    for frame in frames:
        frame.thumbnail((width, width))
    frames[0].save(content := io.BytesIO(), kind, save_all=True, append_images=frames[1:], duration=350, loop=0)
    return content.getvalue()
