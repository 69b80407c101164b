"""An episode as frames that show its step and its score."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from fasp_envs.games.soccer.base import Soccer
from fasp_envs.model.game import Game
from fasp_envs.model.spec import own_spec
from fasp_envs.render import soccer
from fasp_envs.render.canvas import INK, Canvas
from fasp_envs.render.screen import legible_picture
from fasp_envs.util.types import Array, Label

FRAME_MILLISECONDS, BAR = 350, 26  # the bar's height is in pixels


def frames(game: Game, states: Sequence[Label], rewards: Array | None, width: int) -> list[Image.Image]:
    if isinstance(game, Soccer):
        scores = soccer.scores(game, states)
        drawn = [soccer.with_score(legible_picture(game, own), step, scores[step]) for step, own in enumerate(states)]
    else:
        drawn = [
            _captioned(legible_picture(game, state), step, None if rewards is None else _totals(game, rewards[:step]))
            for step, state in enumerate(states)
        ]
    for frame in drawn:
        frame.thumbnail((width, width))
    return drawn


def _totals(game: Game, rewards: Array) -> dict[str, float]:
    """Each side's return."""
    spec, totals = own_spec(game, quick=True), rewards.sum(0).round(9) + 0.0
    if len(spec.sides) == 1:
        return {"the team" if len(spec.agents) > 1 else spec.agents[0]: totals[0]}
    return {" and ".join(spec.names(side)): totals[side[0]] for side in spec.sides}


def _captioned(image: Image.Image, step: int, totals: dict[str, float] | None) -> Image.Image:
    text = f"step {step}" + ("     return " + " : ".join(f"{own:.4g}" for own in totals.values()) if totals else "")
    bar = Canvas(image.width / BAR, 1, BAR, INK)
    bar.text((image.width / BAR / 2, 0.5), text, min(0.55, 1.9 * image.width / BAR / len(text)), "white")
    whole = Image.new("RGB", (image.width, image.height + BAR))
    whole.paste(image)
    whole.paste(bar.finish(), (0, image.height))
    return whole


def outcome(game: Game, states: Sequence[Label], rewards: Array | None) -> str:
    steps = f"After {len(states) - 1} step{'s' * (len(states) != 2)}"
    if isinstance(game, Soccer):
        red, blue = soccer.scores(game, states)[-1]
        winner = "it is a draw," if red == blue else f"{'red' if red > blue else 'blue'} has won"
        return f"{steps}, {winner} {max(red, blue)} to {min(red, blue)}."
    if rewards is None:
        return f"{steps}, the replay ends."
    totals = _totals(game, rewards)
    text = f"{steps}, " + ", and ".join(f"{name} has {own:.4g}" for name, own in totals.items()) + "."
    if not own_spec(game, quick=True).is_zero_sum:
        return text
    return text + (
        f" {max(totals, key=totals.__getitem__)} has won." if np.ptp([*totals.values()]) else " It is a draw."
    )


def as_gif(images: Sequence[Image.Image]) -> bytes:
    first, *rest = images
    first.save(content := io.BytesIO(), "GIF", save_all=True, append_images=rest, duration=FRAME_MILLISECONDS, loop=0)
    return content.getvalue()
