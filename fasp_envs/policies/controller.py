"""Finite-state controllers."""

import contextlib
import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fasp_envs.model.spec import GameSpec
from fasp_envs.model.tree import tree_of
from fasp_envs.policies.base import Branches, Draw, Keep, Policy, sample
from fasp_envs.policies.forms import PolicyForm, Seater
from fasp_envs.policies.lazy_controller import UNREPEATABLE, LazyController
from fasp_envs.policies.observations import ObservationBatch
from fasp_envs.policies.probabilities import checked_rows
from fasp_envs.policies.records import Record
from fasp_envs.policies.repeatability import watched
from fasp_envs.solvers.automata import Automaton
from fasp_envs.stochastic.distributions import outcomes
from fasp_envs.util.errors import PolicyError, TooLargeError
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array, Label

NODE_LIMIT = 10_000
EAGER_CELLS = 5_000  # in a game that ends, a larger controller is read only where play can lead it
RECOMPILED_CELLS = 100_000  # up to here, a controller is read twice to see that it repeats itself


def _check_memories(count: int) -> None:
    if count > NODE_LIMIT:
        raise PolicyError(f"the controller has over {NODE_LIMIT:,} memories; `update` must keep them finite")


@dataclass(eq=False)
class ControllerPolicy(Policy):
    """Its state is the number of its node."""

    automaton: Automaton

    state_size = 1
    has_numbered_states = True

    def initial_states(self) -> tuple[Array, Array]:
        nodes = np.flatnonzero(self.automaton.initial)
        return np.array(nodes[:, None], float), self.automaton.initial[nodes]

    def branches(self, state: Array, batch: ObservationBatch) -> Branches:
        nodes = state[:, 0].astype(np.intp)
        choices = self.automaton.choices[nodes, batch.indices[:, self.seats[0]]]
        rows, actions, slots = np.nonzero(choices)
        states = np.array(self.automaton.successors[nodes[rows], slots, None], float)
        return Branches(rows, actions, choices[rows, actions, slots], states.__getitem__)

    def initial_state(self, envs: Array, draw: Draw) -> Array:
        cumulative = self.automaton.initial.cumsum()
        return np.array(np.searchsorted(cumulative, draw(envs) * cumulative[-1]), float)[:, None]

    def probabilities(self, state: Array, batch: ObservationBatch) -> Array:
        choices = self.automaton.choices[state[:, 0].astype(np.intp), batch.indices[:, self.seats[0]]]
        return np.asarray(np.einsum("nad->na", choices))

    def next_state(self, state: Array, batch: ObservationBatch, actions: Array, uniforms: Array) -> Array:
        nodes = state[:, 0].astype(np.intp)
        slots = sample(self.automaton.choices[nodes, batch.indices[:, self.seats[0]], actions], uniforms)
        return np.array(self.automaton.successors[nodes, slots, None], float)

    @property
    def state_kind(self) -> Any:
        return self.seats, "nodes", len(self.automaton.initial)

    def to_record(self, keep: Keep) -> dict[str, Any]:
        return {"kind": "controller", **{name: keep(array) for name, array in self.automaton._asdict().items()}}

    @classmethod
    def from_record(cls, record: Record, spec: GameSpec, seats: tuple[int, ...]) -> Policy:
        (seat,), (initial, successors, choices) = seats, map(record.array, Automaton._fields)
        (nodes, fan_out), observations, actions = (
            successors.shape,
            spec.observation_counts[seat],
            spec.action_counts[seat],
        )
        if choices.shape != (nodes, observations, actions, fan_out) or not np.isin(successors, range(nodes)).all():
            raise ValueError("its controller's arrays do not fit together")
        shape = (nodes * observations, actions * fan_out)
        choices = checked_rows(choices.reshape(shape), shape, "its controller").reshape(choices.shape)
        initial = checked_rows(initial[None], (1, nodes), "its controller")[0]
        return cls(spec, seats, Automaton(initial, successors.astype(int), choices))


@dataclass(frozen=True, eq=False)
class AutomatonForm(PolicyForm):
    """A controller that a solver found."""

    automaton: Automaton

    def seated(self, seater: Seater, seat: int) -> list[Policy]:
        spec = seater.spec
        observations, actions = spec.observation_counts[seat], spec.action_counts[seat]
        if self.automaton.choices.shape[1:3] != (observations, actions):
            agent = spec.agents[seat]
            raise PolicyError(f"this controller is not for {agent}'s {observations} observations and {actions} actions")
        return [ControllerPolicy(spec, (seat,), self.automaton)]


def by_time(table: Array, times: int) -> Array | AutomatonForm:
    """From a table with a row `time * observations + observation`, a policy that counts its turns if it must."""
    return table if times == 1 else AutomatonForm(Automaton.timed(table.reshape(times, -1, table.shape[1])))


@dataclass(frozen=True)
class Controller(PolicyForm):
    act: Callable[[Label, Label], ArrayLike]
    update: Callable[[Label, Label, Label], Label]
    initial: Label

    def seated(self, seater: Seater, seat: int) -> list[Policy]:
        spec = seater.spec
        labels, actions = spec.labels(spec.agents[seat]), spec.action_labels[seat]
        if tree_of(spec).obstacle:
            return [ControllerPolicy(spec, (seat,), self._checked(labels, actions))]
        with contextlib.suppress(Exception):  # it need not work for pairs that cannot occur; the others raise again
            return [ControllerPolicy(spec, (seat,), self._checked(labels, actions, EAGER_CELLS))]
        return [LazyController(spec, (seat,), self.act, self.update, self.initial)]

    def _checked(self, labels: Sequence[Label], actions: Sequence[Label], most: float = math.inf) -> Automaton:
        return watched(partial(self._compile_twice, labels, actions, most), [self.act, self.update], "the controller")

    def _compile_twice(self, labels: Sequence[Label], actions: Sequence[Label], most: float) -> Automaton:
        if most == math.inf:
            self._probe(labels, actions)
        automaton = self._compile(labels, actions, most)
        again = self._compile(labels, actions, most) if automaton.choices.size <= RECOMPILED_CELLS else automaton
        if not all(map(np.array_equal, automaton, again)):
            raise PolicyError(UNREPEATABLE)
        return automaton

    def _probe(self, labels: Sequence[Label], actions: Sequence[Label]) -> None:
        """Follow one path, which shows an endless memory long before every observation is tried with each."""
        memory, generator = next(iter(outcomes(self.initial)))[0], random.Random(0)
        seen, repeats = {memory}, 0
        while repeats < 100:
            shown = [generator.choice(labels)]
            row = checked_rows([self.act(memory, shown[0])], (1, len(actions)), "`act`", shown.__getitem__)
            (action,) = generator.choices(actions, row[0])
            memory = generator.choice([*outcomes(self.update(memory, shown[0], action))])[0]
            repeats += memory in seen
            seen.add(memory)
            _check_memories(len(seen))

    def _compile(self, labels: Sequence[Label], actions: Sequence[Label], most: float) -> Automaton:
        """Find the memories that can occur, whatever is observed, unless they make over `most` cells."""
        opening = dict(outcomes(self.initial))
        memories = list(opening)
        nodes = {memory: node for node, memory in enumerate(memories)}
        cells: list[tuple[int, int, int, float]] = []
        for node, memory in enumerate(memories):  # the list grows as memories are found
            _check_memories(len(memories))
            if len(memories) * len(labels) * len(actions) > most:
                raise TooLargeError(f"the controller has over {most} cells")
            limits.check("entries", 10 * len(cells), "the controller's arrays need over {} entries")
            rows = [self.act(memory, label) for label in labels]
            table = checked_rows(rows, (len(labels), len(actions)), f"`act` with memory {memory!r}", labels.__getitem__)
            for observation, action in np.argwhere(table).tolist():
                for next_memory, probability in outcomes(self.update(memory, labels[observation], actions[action])):
                    if next_memory not in nodes:
                        nodes[next_memory] = len(memories)
                        memories.append(next_memory)
                    weight = table[observation, action] * probability
                    cells.append((node * len(labels) + observation, action, nodes[next_memory], weight))
        initial = np.array([opening.get(memory, 0) for memory in memories], float)
        return Automaton.from_cells(initial, (len(labels), len(actions)), *map(np.array, zip(*cells)))


def controller(
    act: Callable[[Label, Label], ArrayLike], update: Callable[[Label, Label, Label], Label], initial: Label
) -> Controller:
    """A policy with finite memory, for one agent. It acts and updates on that agent's own turns only.

    Args:
        act: from the memory and an observation's label to action probabilities.
        update: from the memory, the observation and the action's label to the next memory, or a distribution of it.
        initial: the first memory, or a distribution of it. A memory is any hashable value.

    Returns:
        A policy. In a game that need not end, it raises a PolicyError if it can reach over 10,000 memories.

    Example:
        >>> right, left = (0, 1), (1, 0)
        >>> zigzag = fasp.controller(
        ...     act=lambda steps, observation: left if steps == 1 else right,
        ...     update=lambda steps, observation, action: min(steps + 1, 2),
        ...     initial=0,
        ... )
        >>> fasp.evaluate("ShortCorridor", zigzag).values
        {'player_0': -3.0}
    """
    return Controller(act, update, initial)
