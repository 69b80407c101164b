"""`replay`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fasp_envs.analysis.profiles import seat_everyone
from fasp_envs.catalogue import spec_of
from fasp_envs.model.game import Game, GameLike
from fasp_envs.policies.forms import PolicyLike
from fasp_envs.simulation.rollouts import rollout
from fasp_envs.util.checks import check_integer
from fasp_envs.util.files import write_atomically
from fasp_envs.util.types import Array, FilePath, Label

if TYPE_CHECKING:
    from PIL import Image

MOST_STEPS = 10_000


@dataclass(frozen=True, eq=False)
class Replay:
    """One episode, which a notebook shows as an animation. See `fasp.replay`.

    Attributes:
        game: what was played.
        states: the first state, and the one after each step.
        rewards: (steps, agents), or None if they were not kept.

    Example:
        >>> fasp.replay("Climbing", "optimal", steps=3).outcome()
        'After 3 steps, the team has 33.'
    """

    game: Game
    states: Sequence[Label] = field(repr=False)
    rewards: Array | None = field(default=None, repr=False)

    def outcome(self) -> str:
        """A sentence on how it ended: the score or the undiscounted returns, and who won."""
        from fasp_envs.render.animation import outcome

        return outcome(self.game, self.states, self.rewards)

    def frames(self, width: int = 1000) -> list[Image.Image]:
        """A picture of each state with its step and score, no wider or higher than this."""
        from fasp_envs.render.animation import frames

        return frames(self.game, self.states, self.rewards, check_integer("width", width, 1))

    def gif(self, width: int = 1000) -> bytes:
        """The frames as a GIF that repeats."""
        from fasp_envs.render.animation import as_gif

        return as_gif(self.frames(width))

    def save(self, path: FilePath, width: int = 1000) -> None:
        """Write the GIF, whole or not at all."""
        if Path(path).suffix.lower() != ".gif":
            raise ValueError(f"{path} must end in .gif")
        write_atomically(path, self.gif(width))

    def _repr_html_(self) -> str:
        from fasp_envs.render.html import image, tag

        return tag("figure", image(self.gif(480), "gif", "A replay"), tag("figcaption", self.outcome()))


def replay(game: GameLike, policies: PolicyLike, *, steps: int = 100, seed: int | None = 0) -> Replay:
    """Play one episode, to watch in a notebook or to save as a GIF.

    Args:
        game: a game, an id or a model file.
        policies: a mapping from every agent to its policy, or one policy that may stand for all.
        steps: stop after so many, at most 10,000, unless the game ends sooner. With turns, a step is one turn.
        seed: None draws another episode each time.

    Returns:
        A `Replay`, with `.states`, `.rewards` and `.save(path)`.

    Raises:
        PolicyError: a policy is missing or does not fit.

    Example:
        >>> fasp.replay("SyncSoccer", "optimal", steps=20).save("match.gif")
    """
    spec, steps = spec_of(game), check_integer("steps", steps, 0, MOST_STEPS)
    turns = islice(rollout(spec, seat_everyone(spec, policies), 1, seed), steps + 1)
    states, rewards = zip(*((turn.label(0), spec.reward_weights @ turn.measures[0]) for turn in turns))
    return Replay(spec.game, list(states), np.array(rewards)[1:])
