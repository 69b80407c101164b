"""Whole episodes, played by policies in every seat."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Policy
from fasp_envs.simulation.episodes import STEP, commands_for, has_ended, is_opening
from fasp_envs.simulation.simulator import Simulator
from fasp_envs.util.types import Array, Label


class Turn(NamedTuple):
    """All episodes after one turn. The next turn overwrites these arrays."""

    measures: Array  # (episodes, measures) of this turn; zeros for an episode that has ended
    states: Array  # (episodes, width) state vectors
    label: Callable[[int], Label]  # an episode's state as an ordinary value
    playing: Callable[[], Array]  # (episodes,) flags of those that go on
    actions: Array  # (episodes, agents) those just taken, or -1
    observations: Array  # (episodes, agents) indices


def rollout(
    spec: GameSpec, policies: Sequence[Policy], episodes: int, seed: int | None, max_cycles: int | None = None
) -> Iterator[Turn]:
    """The start, and then each turn until all episodes have ended. A policy that adapts is played as a copy."""
    players = [policy.detached().tabulated_if_small() for policy in policies]
    simulator = Simulator(
        spec, episodes, (), players, max_cycles=max_cycles, features=False, details=True, single_turns=True
    )
    simulator.seed(seed)
    simulator.reset()
    status = simulator.batch.status
    turn = Turn(
        simulator.measures,
        simulator.batch.states,
        simulator.label,
        lambda: ~has_ended(status) | is_opening(status),
        simulator.played,
        simulator.observation_indices,
    )
    yield turn
    while (playing := turn.playing()).any():
        simulator.measures[:] = 0
        simulator.play(commands_for(playing, STEP), simulator.actions)
        yield turn
