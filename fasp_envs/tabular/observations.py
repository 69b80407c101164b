"""Tabulating what Python rules show each agent: observations, features and masks."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fasp_envs.stochastic.distributions import outcomes
from fasp_envs.stochastic.labels import kinds
from fasp_envs.tabular.calls import among, call_all, for_each
from fasp_envs.tabular.draws import Draws
from fasp_envs.tabular.python_rules import PythonRules, in_order
from fasp_envs.util.csr import CSR, distinct_rows, side_by_side
from fasp_envs.util.errors import ModelError
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array, Label

type ObservationLabels = tuple[Sequence[Label], ...]  # for each agent


PAIRS = "pairs of a state and a joint observation"


class Sensing:
    """What the rules let agents see, and so what they let them do."""

    def __init__(self, rules: PythonRules) -> None:
        self.rules, self._seats = rules, range(len(rules.agents))
        self._legal: list[dict[Label, tuple[int, ...]]] = [{} for _ in rules.agents]
        rule = f"{rules.name}.{'joint_' * bool(rules.joint_observation)}observation"
        self._own = [Draws(rule) for _ in rules.agents]
        # What is drawn in each state: one joint observation, or each agent's, or nothing if they see the state.
        self._drawn = [Draws(rule)] if rules.joint_observation else self._own if rules.observation else []
        self._meanings: list[list[Any]] = [[] for _ in self._drawn]  # the legal actions under each label

    def _results(self, part: int, states: Sequence[Label]) -> list[Any]:
        rule: Any = self.rules.joint_observation or self.rules.observation
        agents = [] if self.rules.joint_observation else [itertools.repeat(self.rules.agents[part])]
        return call_all(self._drawn[part].rule, rule, among(states), states, *agents)

    def add(self, states: Sequence[Label]) -> None:
        """Record what is observed in the next states."""
        for part, draws in enumerate(self._drawn):
            known, twins = len(draws.labels), len(draws.twins)
            draws.add(self._results(part, states), place := among(states))
            limits.check("states", len(draws.columns), f"{self.rules.name} has at least {{}} {PAIRS}")
            new = list(draws.twins.values())[twins:] if len(draws.twins) > twins else []
            if self.rules.joint_observation:
                draws.refuse([*draws.labels[known:], *new], self._take_apart, place)
            else:
                draws.refuse(new, partial(_confusion, draws), place)

    def _take_apart(self, joint: Label) -> str | None:
        """Number each agent's part of a new joint observation. Returns what is wrong with it, if anything."""
        if not isinstance(joint, tuple) or len(joint) != len(self._own):
            return f"it must give a tuple of {len(self._own)} observations, not {joint!r}"
        for own, label in zip(self._own, joint):
            own.number([label])
            if own.twins and (cause := _confusion(own, label)):
                return cause
        return None

    def last_legal(self, states: Sequence[Label]) -> list[Iterable[tuple[Any, ...]]]:
        """For each seat and each of the states last added, its legal actions under each observation that it may have.

        With joint observations there is one list, and each of its items has every seat's legal actions.
        """
        if not self._drawn:
            return [zip(map(partial(self.legal, seat), states)) for seat in self._seats]
        for part, (draws, meanings) in enumerate(zip(self._drawn, self._meanings)):
            meanings += map(partial(self._meaning, part), draws.labels[len(meanings) :])
        return list(map(Draws.last_rows, self._drawn, self._meanings))

    def legal_in(self, state: Label) -> list[tuple[Any, ...]]:
        """The same for one state, which is not recorded."""
        results = [self._results(part, [state])[0] for part in range(len(self._drawn))] or [state] * len(self._seats)
        return [tuple(self._meaning(part, label) for label, _ in outcomes(own)) for part, own in enumerate(results)]

    def _meaning(self, part: int, label: Label) -> Any:
        return tuple(map(self.legal, self._seats, label)) if self.rules.joint_observation else self.legal(part, label)

    def legal(self, seat: int, observation: Label) -> tuple[int, ...]:
        """The indices of the actions that `allowed` gives."""
        rules, known = self.rules, self._legal[seat]
        if observation not in known:
            agent, actions = rules.agents[seat], rules.action_labels[seat]

            def indices(observation: Label) -> tuple[int, ...]:
                listed = list(rules.allowed(observation, agent) if rules.allowed else actions)
                if _are_flags(listed, actions):
                    raise ModelError(f"it must give the legal actions themselves, not a flag for each: {listed}")
                allowed = set(listed)
                if not allowed <= set(actions):
                    raise ModelError(f"it must give some of the actions {actions}, not {allowed}")
                return tuple(index for index, action in enumerate(actions) if action in allowed)

            (known[observation],) = for_each(f"{rules.name}.allowed", [observation], indices, f"{agent}'s observation")
        return known[observation]

    def tables(self, states: Sequence[Label], found: Array) -> tuple[ObservationLabels, CSR, Array]:
        """Each agent's observations, and the `sensing` and `signals` of `Tables`. `found` says when each state came."""
        name, count, row_ids = self.rules.name, len(self._seats), np.arange(len(states), dtype=np.int32)
        if not self._drawn:
            return (states,) * count, CSR.certain(row_ids), np.repeat(row_ids[:, None], count, axis=1)
        size = int(min(np.prod([np.array(own.lengths, float) for own in self._drawn], axis=0).sum(), 1e300))
        limits.check("states", size, f"{name} has at least {{}} {PAIRS}")
        limits.check("entries", size * count, f"{name}'s joint observations need {{}} entries")
        labels, orders = zip(*(in_order(own.labels) for own in self._own))
        codes = [np.argsort(order).astype(np.int32) for order in orders]
        if self.rules.joint_observation:
            parts = zip(codes, self._own, zip(*self._drawn[0].labels))
            codes = [np.column_stack([code[own.number(part)] for code, own, part in parts])]
        row_ids, seen, probabilities = side_by_side([own.rows().take(found)[0] for own in self._drawn], codes)
        signals, emitted = distinct_rows(seen)
        return labels, CSR.from_sorted(row_ids, emitted, probabilities, len(states)).normalised(), signals

    def masks(self, labels: ObservationLabels) -> list[Array] | None:
        """For each agent, (observations, actions) int8; or None if there is no such rule."""
        if self.rules.allowed is None:
            return None
        tables = []
        for seat, (own, count) in enumerate(zip(labels, self.rules.moves.action_counts)):
            tables.append(table := np.zeros((len(own), count), np.int8))
            for row, label in zip(table, own):
                row[list(self.legal(seat, label)) or slice(None)] = 1  # an agent who has no move needs no mask
        return tables


def _confusion(draws: Draws, twin: Label) -> str | None:
    if kinds(first := draws.labels[draws.index[twin]]) == kinds(twin):
        return None
    return f"Python takes the observations {first!r} and {twin!r} for one; give them one type"


def _are_flags(listed: list[Label], actions: Sequence[Label]) -> bool:
    """Whether this is a mask, whose entries Python would take for the actions 0 and 1."""
    if len(listed) != len(actions) or not set(listed) <= {0, 1}:
        return False
    return len(set(listed)) < len(listed) or {*map(kinds, listed)} != {*map(kinds, actions)}


def feature_tables(rules: PythonRules, labels: ObservationLabels) -> list[Array] | None:
    """For each agent, (observations, width) float32 from `encode`; or None if there is no such rule."""
    encode: Callable[..., Any] | None = rules.encode
    if encode is None:
        return None

    def row(observation: Label, agent: str) -> Array:
        features = np.array(list(encode(observation, agent)), np.float32)
        if features.ndim != 1 or not len(features) or not np.isfinite(features).all():
            raise ModelError(f"it must give a flat list of finite numbers, not {features}")
        return features

    tables = []
    for agent, own in zip(rules.agents, labels):
        width = len(for_each(f"{rules.name}.encode", own[:1], partial(row, agent=agent), f"{agent}'s observation")[0])
        limits.check("entries", len(own) * width, f"{agent}'s features need {{}} entries")
        rows = for_each(f"{rules.name}.encode", own, partial(row, agent=agent), f"{agent}'s observation")
        if len(set(map(len, rows))) > 1:
            raise ModelError(f"{rules.name}.encode must give {agent} the same number of features each time")
        tables.append(np.array(rows))
    return tables
