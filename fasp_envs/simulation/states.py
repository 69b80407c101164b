"""Saving and restoring episodes in progress."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fasp_envs.model.spec import GameSpec
from fasp_envs.simulation.actors import ActorMemory
from fasp_envs.simulation.simulator import Simulator
from fasp_envs.simulation.table_rules import rules_of
from fasp_envs.util.types import Array, Label


@dataclass(frozen=True, eq=False)
class State:
    """Everything about an episode in progress but its random stream."""

    spec: GameSpec = field(repr=False)
    arrays: Mapping[str, Array] = field(repr=False)
    memories: tuple[ActorMemory, ...] = field(repr=False)  # of the policies in the other seats
    mixtures: Any = field(repr=False)  # those whose members are among the arrays
    view: Mapping[str, Any] = field(repr=False)  # what the adapter itself must remember

    @property
    def labels(self) -> list[Label]:
        """Each environment's state as an ordinary value."""
        return [rules_of(self.spec).label(vector) for vector in self.arrays["states"]]


def _arrays(simulator: Simulator) -> dict[str, Array]:
    own = {name: array for name, array in simulator.batch._asdict().items() if name not in ("rng", "numbers")}
    return own | {
        "actions": simulator.actions,
        "measures": simulator.measures,
        "played": simulator.played,
        "masked": simulator.masked,
    }


def capture(simulator: Simulator, **view: Any) -> State:
    arrays = {name: array.copy() for name, array in _arrays(simulator).items()}
    for array in arrays.values():
        array.flags.writeable = False
    memories = tuple(actor.save() for actor in simulator.actors)
    return State(simulator.spec, arrays, memories, simulator.mixtures, copy.deepcopy(view))


def restore(simulator: Simulator, state: State | Label, seed: int | None) -> int:
    """Go on from a `State` of one environment or of as many, or begin in a labelled state. Returns how many ended."""
    if isinstance(state, State):
        _check(simulator, state)
        simulator.seed(seed)
        _write(simulator, state)
    else:
        try:
            vector = rules_of(simulator.spec).vector(state)
        except (TypeError, ValueError) as error:
            raise ValueError(f"set_state takes what get_state returned, or a state's label: {error}") from error
        simulator.seed(seed)
        simulator.place(vector)
    simulator.started = True
    return simulator.show()


def scatter(simulator: Simulator, share: float) -> int:
    """Begin each episode again with this chance, in a uniformly drawn state. Returns how many ended at once."""
    vectors = simulator.spec.derived(_open_states)
    chosen = simulator.uniforms(np.arange(simulator.count)) < share
    simulator.place(vectors[(simulator.uniforms(chosen.nonzero()[0]) * len(vectors)).astype(int)], chosen)
    return simulator.show()


def _open_states(spec: GameSpec) -> Array:
    """The vector of each reachable state that is not terminal."""
    tables, vector = spec.tables(), rules_of(spec).vector
    return np.array([vector(tables.states[state]) for state in np.flatnonzero(~tables.terminal).tolist()])


def _check(simulator: Simulator, state: State) -> None:
    spec, count = simulator.spec, len(state.arrays["states"])
    if state.spec is not spec and state.spec.identity != spec.identity:
        raise ValueError(f"this state is from {state.spec.game!r}, not from {spec.game!r}")
    states, bounds = state.arrays["states"], rules_of(spec).bounds
    if states.shape[1] != len(bounds) or (states >= bounds).any():
        raise ValueError(f"this state is from other rules than {spec.name} has now")
    if count not in (1, simulator.count):
        raise ValueError(f"this state holds {count} copies, and cannot fill {simulator.count}")


def _write(simulator: Simulator, state: State) -> None:
    for name, array in _arrays(simulator).items():
        saved = state.arrays[name]
        blank = -1 if name == "played" else 0  # for the details that a view without them did not keep
        array[:] = saved if saved.shape[1:] == array.shape[1:] else blank
    kinds = [memory.kind for memory in state.memories]
    if state.mixtures == simulator.mixtures and kinds == [actor.kind for actor in simulator.actors]:
        for actor, memory in zip(simulator.actors, state.memories):
            actor.restore(memory)
    else:
        simulator.restart_actors(np.arange(simulator.count))
    simulator.catch_up()
