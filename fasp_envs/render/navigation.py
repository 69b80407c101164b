"""The robots' room."""

import numpy as np
from PIL import Image

from fasp_envs.games.navigation.rooms import NavigationRoom
from fasp_envs.games.navigation.rules import GOAL_SIZE
from fasp_envs.model.spec import GameSpec, own_spec
from fasp_envs.render.canvas import BLUE, INK, RED, Canvas, stamp, token
from fasp_envs.util.types import Label

UNIT, MARGIN, TEXT_CELLS = 360, 0.07, 20


def _room(spec: GameSpec) -> Image.Image:
    canvas = Canvas(1 + 2 * MARGIN, 1 + 2 * MARGIN, UNIT, INK)

    def fill(left: float, bottom: float, right: float, top: float, colour: str) -> None:
        canvas.box((MARGIN + left, MARGIN + 1 - top, MARGIN + right, MARGIN + 1 - bottom), colour)

    fill(0, 0, 1, 1, "#f7f5f0")
    fill(1 - GOAL_SIZE, 1 - GOAL_SIZE, 1, 1, RED + "70")
    fill(0, 1 - GOAL_SIZE, GOAL_SIZE, 1, BLUE + "70")
    for wall in spec.game.wall_array.clip(0, 1):
        fill(*wall, colour="#52606d")  # type: ignore[misc]
    return canvas.finish()


def picture(game: NavigationRoom, state: Label) -> Image.Image:
    image = own_spec(game).derived(_room).copy()
    for seat, (x, y) in enumerate(state):
        stamp(
            image,
            token((RED, BLUE)[seat], str(seat), UNIT // 7),
            ((MARGIN + x) * UNIT, (MARGIN + 1 - y) * UNIT),
        )
    return image


def text(game: NavigationRoom, state: Label) -> str:
    ticks = (np.arange(TEXT_CELLS) + 0.5) / TEXT_CELLS
    free = game.is_free(np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2))
    cells = np.where(free, " .", "##").reshape(TEXT_CELLS, TEXT_CELLS)
    for seat, point in enumerate(state):
        col, row = (min(int(part * TEXT_CELLS), TEXT_CELLS - 1) for part in point)
        cells[row, col] = f" {seat}"
    caption = ", ".join(f"{agent} at ({x:.2f}, {y:.2f})" for agent, (x, y) in zip(game.agents, state))
    return "\n".join([*map("".join, cells[::-1]), caption])
