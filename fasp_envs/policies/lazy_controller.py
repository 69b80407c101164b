"""A controller that is read only for the memories and observations that occur together."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fasp_envs.policies.base import Branches, Draw, Policy, sample
from fasp_envs.policies.observations import ObservationBatch
from fasp_envs.policies.probabilities import checked_rows
from fasp_envs.policies.repeatability import PROBES, watched
from fasp_envs.stochastic.distributions import outcomes
from fasp_envs.util.csr import CSR, distinct_rows
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array, Label

Outcomes = list[tuple[int, Label, float]]  # each an action, the next memory, and their probability
UNREPEATABLE = "the controller does not repeat itself; return a distribution, and draw nothing yourself"


@dataclass(eq=False)
class LazyController(Policy):
    """Its state is the number of its memory. Memories are numbered as they are met, so `hidden` lists them."""

    act_on: Callable[[Label, Label], Any]
    update: Callable[[Label, Label, Label], Label]
    initial: Label

    state_size = 1
    needs_histories = has_numbered_states = True

    def __post_init__(self) -> None:
        self.hidden: tuple[list[Label], dict[Label, int]] = [], {}
        self._known: dict[tuple[Label, int], Outcomes] = {}

    def _number(self, memory: Label) -> int:
        memories, numbers = self.hidden
        if (number := numbers.setdefault(memory, len(memories))) == len(memories):
            memories.append(memory)
        return number

    def initial_states(self) -> tuple[Array, Array]:
        memories, weights = zip(*outcomes(self.initial))
        return np.array([[self._number(memory)] for memory in memories], float), np.array(weights, float)

    def initial_state(self, envs: Array, draw: Draw) -> Array:
        states, weights = self.initial_states()
        return np.asarray(states[sample(np.tile(weights, (len(envs), 1)), draw(envs))])

    def _read(self, pairs: list[tuple[Label, int]]) -> list[Outcomes]:
        (seat,), spec = self.seats, self.spec
        listed, actions = spec.labels(spec.agents[seat]), spec.action_labels[seat]
        cases = [(memory, listed[observation]) for memory, observation in pairs]
        rows = checked_rows(
            [self.act_on(*case) for case in cases], (len(cases), len(actions)), "`act`", cases.__getitem__
        )
        return [
            [
                (action, memory, weight * chance)
                for action, weight in enumerate(row)
                if weight
                for memory, chance in outcomes(self.update(*case, actions[action]))
            ]
            for case, row in zip(cases, rows.tolist())
        ]

    def branches(self, state: Array, batch: ObservationBatch) -> Branches:
        cases, which = distinct_rows(np.column_stack([state[:, 0].astype(np.int64), batch.indices[:, self.seats[0]]]))
        pairs = [(self.hidden[0][number], observation) for number, observation in cases.tolist()]
        if new := [pair for pair in pairs if pair not in self._known]:
            what = "the controller meets over {} pairs of a memory and an observation"
            limits.check("rule_states", len(self._known) + len(new), what)
            found = watched(lambda: self._read(new), [self.act_on, self.update], "the controller")
            if self._read(new[:PROBES]) != found[:PROBES]:
                raise PolicyError(UNREPEATABLE)
            self._known |= zip(new, found)
        listed = [(row, *outcome) for row, pair in enumerate(pairs) for outcome in self._known[pair]]
        owners, actions, memories, weights = zip(*listed)
        table = CSR.from_sorted(np.array(owners), np.array(actions), np.array(weights), len(pairs))
        rows, entries = table.expand(which)
        states = np.array([*map(self._number, memories)], float)[entries, None]
        return Branches(rows, table.indices[entries], table.probabilities[entries], states.__getitem__)

    def probabilities(self, state: Array, batch: ObservationBatch) -> Array:
        rows, actions, weights, _ = self.branches(state, batch)
        np.add.at(probabilities := np.zeros((len(state), *self.action_counts)), (rows, actions), weights)
        return probabilities

    def next_state(self, state: Array, batch: ObservationBatch, actions: Array, uniforms: Array) -> Array:
        rows, taken, weights, states = self.branches(state, batch)
        firsts = np.searchsorted(rows, np.arange(len(state)))
        places = np.arange(len(rows)) - firsts[rows]
        table = np.zeros((len(state), places.max() + 1))
        table[rows, places] = weights * (taken == actions[rows])
        return states(firsts + sample(table, uniforms))

    @property
    def state_kind(self) -> Any:
        return self.seats, "memories"
