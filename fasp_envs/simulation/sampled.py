"""Whole episodes, played by policies in every seat."""

import copy
from collections.abc import Iterator, Sequence

import numpy as np

from fasp_envs.model.game import Game
from fasp_envs.policies.behaviours import Behaviour, Mixed, Part, Predictor
from fasp_envs.simulation.driver import ENDED, OPENING, SKIP, STEP
from fasp_envs.simulation.simulator import Simulator


def sampled_steps(game: Game, parts: Sequence[Part], episodes: int, seed: int | None) -> Iterator[Simulator]:
    """The simulator at the start and after each turn, until all have ended. One that has ended measures nothing."""
    copies = [Part(part.seats, _detached(part.behaviour)) for part in parts]
    simulator = Simulator(game, episodes, (), copies, features=False, details=True, single_turns=True)
    simulator.seed(seed)
    simulator.reset()
    yield simulator
    status = simulator.copies.books["status"]
    while (playing := (status & ENDED == 0) | (status >= OPENING)).any():
        simulator.measures[:] = 0
        simulator.play(np.where(playing, np.uint8(STEP), np.uint8(SKIP)), simulator.actions)
        yield simulator


def _detached(behaviour: Behaviour) -> Behaviour:
    """Grading must not teach a policy that adapts."""
    if isinstance(behaviour, Mixed):
        return behaviour._replace(members=tuple(map(_detached, behaviour.members)))
    if isinstance(behaviour, Predictor) and hasattr(behaviour.model, "observe"):
        return behaviour._replace(model=copy.deepcopy(behaviour.model))
    return behaviour
