"""Episodes to look at."""

import io
from collections.abc import Sequence
from itertools import islice
from typing import Any

from fasp_envs.analysis.profiles import seat_everyone
from fasp_envs.model.game import Game
from fasp_envs.model.types import Label
from fasp_envs.render.screen import picture
from fasp_envs.simulation.sampled import sampled_steps


def episode(game: Game, policies: Any, steps: int, seed: int | None) -> list[Label]:
    """The first state, and the state after each step."""
    return [
        simulator.label()
        for simulator in islice(sampled_steps(game, seat_everyone(game, policies), 1, seed), steps + 1)
    ]


def animation(game: Game, states: Sequence[Label], kind: str = "GIF", width: int = 1000) -> bytes:
    frames = [picture(game, state) for state in states]
    for frame in frames:
        frame.thumbnail((width, width))
    frames[0].save(content := io.BytesIO(), kind, save_all=True, append_images=frames[1:], duration=350, loop=0)
    return content.getvalue()
