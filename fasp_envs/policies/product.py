"""A game's tables together with some policies' memories, over the combinations that play can reach.

A *decision* is what a policy may do with one memory and one observation: its actions, each with its next memories. A
state of the product is a state of the game, the other agents' observations, and each policy's decision. It holds the
policy's memory too only if its turn may not come.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.policies.base import Policy
from fasp_envs.policies.observations import ObservationBatch, ObservationSpec
from fasp_envs.tabular.masks import uniform_legal
from fasp_envs.tabular.numbering import Numbering
from fasp_envs.tabular.tables import Tables, Transitions
from fasp_envs.util.csr import CSR, distinct_rows
from fasp_envs.util.errors import PolicyError, TooLargeError
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array

BATCH = 1 << 13
CURE = "it is exact only to a short horizon"
DEEPEST = 2000  # steps after which a memory that is an array must have stopped taking new values


class _Growing:
    """An array that is appended to."""

    def __init__(self, first: Array) -> None:
        self._room, self.size = first, len(first)

    def extend(self, more: Array) -> None:
        if self.size + len(more) > len(self._room):
            self._room = np.resize(self._room, (2 * (self.size + len(more)), *self._room.shape[1:]))
        self._room[self.size : self.size + len(more)], self.size = more, self.size + len(more)

    @property
    def array(self) -> Array:
        return self._room[: self.size]


class Decisions:
    """One policy's memories and decisions, each numbered when it is first met. Decision 0 is that of not moving."""

    def __init__(self, policy: Policy, signals: Array) -> None:
        spec, self.policy, self.signals = policy.spec, policy, signals
        if policy.sees_state or (policy.is_centralised and (spec.turn_taking or spec.has_masks)):
            raise PolicyError("a policy with memory that sees more than one agent does can only be sampled here")
        if not policy.most_memories:
            raise TooLargeError(f"a recurrent network's memory takes too many values to list; {CURE}")
        self.actions, self.takes_masked = int(np.prod(policy.action_counts)), False
        self._views = np.arange(len(signals)) if policy.is_centralised else signals[:, policy.seats[0]]
        self._numbers: dict[bytes, int] = {}
        self.memories = _Growing(np.zeros((0, policy.state_size)))
        self._pairs, self._keys, self._of_pairs = Numbering(), Numbering(), _Growing(np.zeros(0, np.int64))
        self._keys.add(np.array([-1]))
        self.table = _Growing(np.full((1, self.actions), 1 / self.actions))
        # A row `decision * actions + action` has the next memories, given that action.
        self._rows = (
            _Growing(np.zeros(self.actions + 1, np.int64)),
            _Growing(np.zeros(0, np.int64)),
            _Growing(np.zeros(0)),
        )

    def number(self, states: Array) -> Array:
        rows = np.ascontiguousarray(states + 0.0 if self.policy.has_numbered_states else states)
        distinct, firsts, which = np.unique(rows.view(f"V{rows.shape[1] * 8}")[:, 0], True, True)
        known, before = self._numbers, len(self._numbers)
        numbers = np.array([known.setdefault(key, len(known)) for key in distinct.tolist()], np.int64)
        self.memories.extend(rows[firsts[numbers >= before]])
        if len(known) > self.policy.most_memories:
            raise TooLargeError(f"the policy's memory takes over {self.policy.most_memories:,} values; {CURE}")
        limits.check("entries", self.memories.array.size, "the policy's memories need over {} entries")
        return np.asarray(numbers[which])

    def of(self, memories: Array, signals: Array) -> Array:
        """The decision with each memory and joint observation."""
        pairs, new = self._pairs.add(memories << 32 | self._views[signals])
        limits.check("states", self._pairs.count, "play reaches at least {} pairs of a memory and an observation")
        for first in range(0, len(new), BATCH):
            self._decide(memories[new[first : first + BATCH]], signals[new[first : first + BATCH]])
        return np.asarray(self._of_pairs.array[pairs])

    def _decide(self, memories: Array, signals: Array) -> None:
        policy, batch, count = self.policy, ObservationBatch(self.signals[signals]), len(memories)
        rows, actions, weights, states = policy.branches(self.memories.array[memories], batch)
        following = self.number(states(np.arange(len(rows))))
        masks = ObservationSpec(policy.spec, policy.seats).masks(batch) if policy.spec.has_masks else None
        if masks is not None and not (is_legal := masks[rows, actions] > 0).all():
            self.takes_masked |= weights[~is_legal].max() > 1e-12
            if policy.spec.redraws_masked:
                options = CSR.from_dense(np.vstack([uniform_legal(masks), np.eye(self.actions)]))
                which, drawn = options.expand(np.where(is_legal, count + actions, rows))
                rows, actions, following = rows[which], options.indices[drawn], following[which]
                weights = weights[which] * options.probabilities[drawn]
        # Pairs that do one and the same thing for certain share a decision.
        firsts, is_certain = np.searchsorted(rows, np.arange(count)), np.bincount(rows, minlength=count) == 1
        own = -2 - self._of_pairs.size - np.arange(count)
        decisions, new = self._keys.add(np.where(is_certain, following[firsts] * self.actions + actions[firsts], own))
        self._of_pairs.extend(decisions)
        kept = np.flatnonzero(np.isin(rows, new))
        cells = (decisions[rows[kept]] - self.table.size) * self.actions + actions[kept]
        table = np.bincount(cells, weights[kept], len(new) * self.actions)
        kept, cells = kept[order := np.argsort(cells, kind="stable")], cells[order]
        self.table.extend(table.reshape(-1, self.actions))
        ends = self._rows[1].size + np.cumsum(np.bincount(cells, minlength=len(table)))
        for growing, more in zip(self._rows, (ends, following[kept], weights[kept] / table[cells])):
            growing.extend(more)

    @property
    def outcomes(self) -> CSR:
        return CSR(*(own.array for own in self._rows))


class Product(NamedTuple):
    tables: Tables  # a move that the policies never make has no row of its own
    origins: Array  # (states,) each one's state in the game
    signals: Array  # (states,) and the joint observation with which it was first met
    decisions: Array  # (states, policies)
    memories: Array  # (states, policies)
    readers: list[Decisions]


def with_memories(tables: Tables, policies: Sequence[Policy], keeps_all: bool = False, filling: int = 0) -> Product:
    """The policies' own observations are left out of the product's signals, unless it `keeps_all` that they know.

    For their first `filling` steps the memories forget nothing, so a product that is far too large shows early.
    """
    return _Search(tables, policies, keeps_all).run(filling)


class _Search:
    def __init__(self, tables: Tables, policies: Sequence[Policy], keeps_all: bool) -> None:
        self.tables, self.keeps_all = tables, keeps_all
        self.readers = [Decisions(policy, tables.signals) for policy in policies]
        hidden = [] if keeps_all else [seat for policy in policies for seat in policy.seats]
        self.shown, self.views = distinct_rows(tables.signals * ~np.isin(np.arange(tables.signals.shape[1]), hidden))
        self.numberings = [Numbering() for _ in range(1 + 2 * len(policies))]
        self.layers: list[tuple[Array, ...]] = []  # states, signals, decisions and memories

    def _arrive(self, states: Array, memories: Array) -> tuple[Array, Array, Array]:
        """Draw each arrival's observations. Returns its place in the list, the product's state, and the chance."""
        tables = self.tables
        owners, sensed = tables.sensing.expand(states)
        states, signals, memories = states[owners], tables.sensing.indices[sensed], memories[owners]
        numbers, new = self.numberings[0].add(states.astype(np.int64) << 32 | self.views[signals])
        decisions = np.zeros_like(memories)
        for slot, reader in enumerate(self.readers):
            turn = 1.0 if tables.turns is None else tables.turns[states, reader.policy.seats[0]]
            due = np.flatnonzero(~tables.terminal[states] & (turn > 0))
            decisions[due, slot] = reader.of(memories[due, slot], signals[due])
            memories[:, slot] *= self.keeps_all or ~tables.terminal[states] & (turn < 1)
            for numbering, part in zip(self.numberings[1 + 2 * slot :], (decisions, memories)):
                numbers, new = numbering.add(numbers << 32 | part[:, slot])
        self.layers.append((states[new], signals[new], decisions[new], memories[new]))
        return owners, numbers, tables.sensing.probabilities[sensed]

    def _expand(self, first: int) -> tuple[Any, ...]:
        """The transitions from the last layer, whose first state has this number."""
        tables, (states, _, decisions, memories), moves = self.tables, self.layers[-1], self.tables.moves
        live = np.flatnonzero(~tables.terminal[states])
        owners, chosen = tables.moves_in(states[live])
        owners, weights, memories = live[owners], np.ones(len(owners)), memories[live[owners]]
        for slot, reader in enumerate(self.readers):
            seats, outcomes = reader.policy.seats, reader.outcomes
            actions = (moves.actions[:, seats[0]] if moves.turn_taking else moves.joint(seats))[chosen]
            acting, waiting = np.flatnonzero(actions >= 0), np.flatnonzero(actions < 0)
            which, drawn = outcomes.expand(decisions[owners[acting], slot] * reader.actions + actions[acting])
            kept = np.append(acting[which], waiting)
            owners, chosen, weights, memories = owners[kept], chosen[kept], weights[kept], memories[kept]
            weights[: len(drawn)] *= outcomes.probabilities[drawn]
            memories[: len(drawn), slot] = outcomes.indices[drawn]
        steps = tables.entries(states[owners].astype(np.int64) * moves.count + chosen)
        which, targets, chances = self._arrive(steps.next_states, memories[steps.rows])
        rows = ((first + owners) * moves.count + chosen).astype(np.int32)[steps.rows][which]
        return (
            rows,
            targets.astype(np.int32),
            (weights[steps.rows] * steps.probabilities)[which] * chances,
            steps.reward_ids[which],
        )

    def run(self, filling: int) -> Product:
        tables, states = self.tables, np.flatnonzero(self.tables.initial)
        weights, memories = tables.initial[states], np.zeros((len(states), 0), np.int64)
        for reader in self.readers:
            starts, chances = reader.policy.initial_states()
            old, new = np.divmod(np.arange(len(states) * len(chances)), len(chances))
            states, weights = states[old], weights[old] * chances[new]
            memories = np.column_stack([memories[old], reader.number(starts)[new]])
        owners, firsts, chances = self._arrive(states, memories)
        parts: list[tuple[Any, ...]] = []
        done = total = known = 0
        while len(self.layers[-1][0]):
            done, first = done + len(self.layers[-1][0]), done
            limits.check("states", done, "with its policies' memories, the game has at least {} states")
            limits.check("entries", max(total, done * tables.moves.count), "those memories need at least {} entries")
            if (size := done - first) > limits.states // 500 and 0 < len(parts) < filling:
                coming = size * (size / len(self.layers[-2][0])) ** min(filling - len(parts), 3)
                limits.check("states", int(coming / 3), "at the rate at which they grow, the histories number over {}")
            parts.append(self._expand(first))
            total += len(parts[-1][0])
            known, before = sum(own.memories.size for own in self.readers if not own.policy.has_numbered_states), known
            if len(parts) > DEEPEST and known > before:
                raise TooLargeError(f"the policy's memory still takes new values after {DEEPEST:,} steps; {CURE}")
        states, signals, decisions, memories = map(np.concatenate, zip(*self.layers))
        product = tables.with_entries(
            Transitions(*map(np.concatenate, zip(*parts))),
            **tables.per_state(states) | {"sensing": CSR.certain(self.views[signals])},
            signals=self.shown,
            states=range(len(states)),
            initial=np.bincount(firsts, weights[owners] * chances, len(states)),
        )
        return Product(product, states, signals, decisions, memories, self.readers)
