"""What our environments write on an observation space. SB3 keeps that space in a model and in its archive."""

from typing import Any, NamedTuple

from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.forms import Seating


class Stamp(NamedTuple):
    """Any field is None if the space does not say."""

    seating: Seating | None
    game: str | None  # as it prints
    inputs: str | None  # the spec's `inputs_digest`
    woken_by: tuple[str, ...] | None  # the agents on whose turns the view shows an observation, if not only one's own


def stamp(space: Any, spec: GameSpec, seating: Seating | None, woken_by: tuple[str, ...] | None) -> None:
    """Only plain values are written, so that an archive names none of our classes."""
    space.seating = seating and (list(seating.agents), seating.joint)
    space.origin = repr(spec.game), spec.inputs_digest, woken_by


def stamp_on(space: Any) -> Stamp:
    seating = getattr(space, "seating", None)
    return Stamp(seating and Seating(tuple(seating[0]), seating[1]), *getattr(space, "origin", (None,) * 3))
