"""Saving and restoring episodes in progress."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fasp_envs.model.game import Game
from fasp_envs.model.types import Array, Label
from fasp_envs.simulation.simulator import Simulator
from fasp_envs.simulation.table_rules import rules_of


@dataclass(frozen=True, eq=False)
class State:
    """Everything about an episode in progress but its dice. `labels` gives each copy's state as a value."""

    game: Game
    arrays: Mapping[str, Array] = field(repr=False)
    memories: tuple[Any, ...] = field(repr=False)  # of the policies in the other seats
    view: Mapping[str, Any] = field(repr=False)  # what the adapter itself must remember

    @property
    def labels(self) -> list[Label]:
        return [rules_of(self.game).label(vector) for vector in self.arrays["states"]]


def _arrays(simulator: Simulator) -> dict[str, Array]:
    own = {name: array for name, array in simulator.copies._asdict().items() if name not in ("dice", "queues")}
    return own | {"actions": simulator.actions, "measures": simulator.measures, "played": simulator.played}


def capture(simulator: Simulator, **view: Any) -> State:
    arrays = {name: array.copy() for name, array in _arrays(simulator).items()}
    for array in arrays.values():
        array.flags.writeable = False
    memories = tuple((actor.kind, actor.remember()) for actor in simulator.actors)
    return State(simulator.game, arrays, memories, copy.deepcopy(view))


def restore(simulator: Simulator, state: State | Label, seed: int | None) -> int:
    """Go on from a `State` of one copy or of as many, or begin in a labelled state. Returns how many have ended."""
    if isinstance(state, State):
        _check(simulator, state)
        simulator.seed(seed)
        _write(simulator, state)
    else:
        try:
            vector = rules_of(simulator.game).vector(state)
        except (TypeError, ValueError) as error:
            raise ValueError(f"set_state takes what get_state returned, or a state's label: {error}") from error
        simulator.seed(seed)
        simulator.place(vector)
    simulator.started = True
    return simulator.show()


def _check(simulator: Simulator, state: State) -> None:
    game, copies = simulator.game, len(state.arrays["states"])
    if state.game is not game and state.game.identity != game.identity:
        raise ValueError(f"this state is from {state.game!r}, not from {game!r}")
    if copies not in (1, simulator.count):
        raise ValueError(f"this state holds {copies} copies, and cannot fill {simulator.count}")


def _write(simulator: Simulator, state: State) -> None:
    for name, array in _arrays(simulator).items():
        saved = state.arrays[name]
        array[:] = saved if saved.shape[1:] == array.shape[1:] else -(name == "played")
    has_memories = [kind for kind, _ in state.memories] == [actor.kind for actor in simulator.actors]
    for number, actor in enumerate(simulator.actors):
        if has_memories:
            actor.recall(state.memories[number][1])
        else:
            actor.restart(simulator, np.arange(simulator.count))
    simulator.catch_up()
