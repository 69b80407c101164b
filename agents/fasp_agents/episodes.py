"""Sampled episodes, a step at a time."""

from collections.abc import Iterator
from itertools import islice

from fasp_envs import Game, PolicyLike
from fasp_envs.toolkit.games import Turn, rollout, seat_everyone, spec_of


def turns(game: Game, policies: PolicyLike, episodes: int, steps: int, seed: int | None) -> Iterator[Turn]:
    """The start of some episodes, and then each of their first steps."""
    spec = spec_of(game)
    return islice(rollout(spec, seat_everyone(spec, policies), episodes, seed), steps + 1)
