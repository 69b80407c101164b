"""Tabulating what Python rules show each agent: observations, features and masks."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from fasp_envs.stochastic.distributions import outcomes
from fasp_envs.stochastic.labels import kinds, signature
from fasp_envs.tabular.calls import blame, for_each
from fasp_envs.tabular.python_rules import PythonRules, in_order
from fasp_envs.util.csr import CSR, distinct_rows
from fasp_envs.util.errors import ModelError
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array, Label

ObservationLabels: TypeAlias = tuple[Sequence[Label], ...]  # for each agent
Outcomes: TypeAlias = list[tuple[Label, float]]


class Sensing:
    """What the rules let agents see, and so what they let them do."""

    def __init__(self, rules: PythonRules) -> None:
        self.rules = rules
        self._legal: list[dict[Label, tuple[int, ...]]] = [{} for _ in rules.agents]
        self._first_seen: list[dict[Label, tuple[Label, Any]]] = [{} for _ in rules.agents]

    def _draws(self, state: Label) -> list[Outcomes]:
        """Each agent's own distribution, or the one joint distribution."""
        rules, count = self.rules, len(self.rules.agents)
        try:
            if not rules.joint_observation:
                results = [rules.observation(state, agent) if rules.observation else state for agent in rules.agents]
                for seat, result in enumerate(results if rules.observation else ()):
                    for label in _every_label(result):
                        self._note(seat, label)
                return [list(outcomes(result)) for result in results]
            result = rules.joint_observation(state)
            for joint in _every_label(result):
                if not isinstance(joint, tuple) or len(joint) != count:
                    raise ModelError(f"it must give a tuple of {count} observations, not {joint!r}")
                for seat, label in enumerate(joint):
                    self._note(seat, label)
            return [list(outcomes(result))]
        except Exception as error:
            rule = "joint_observation" if rules.joint_observation else "observation"
            raise blame(f"{rules.name}.{rule}", f"in state {state!r}", error) from error

    def _note(self, seat: int, label: Label) -> None:
        first, known = self._first_seen[seat].setdefault(label, (label, own := signature(label)))
        if own != known and kinds(first) != kinds(label):
            raise ModelError(f"Python takes the observations {first!r} and {label!r} for one; give them one type")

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

    def legal_moves(self, state: Label, movers: Sequence[int]) -> set[int]:
        """The moves that the listed seats, and nature, may make in a state under some observation."""
        rules, draws, found = self.rules, self._draws(state), set[int]()
        if rules.joint_observation:
            cases = [[[label] for label in joint] for joint, _ in draws[0]]
        else:
            cases = [[[label for label, _ in own] for own in draws]]
        for case in cases:
            parts = []
            for seat in movers:
                sets = [self.legal(seat, label) for label in case[seat]]
                if not all(sets):
                    raise ModelError(f"{rules.name}.allowed leaves {rules.agents[seat]} no action in state {state!r}")
                offset, actions = rules.moves.offsets.item(seat), set().union(*sets)
                parts.append([offset + action if rules.turn else offset * action for action in actions])
            found.update(itertools.chain(*parts) if rules.turn else map(sum, itertools.product(*parts)))
        return found | {rules.moves.count - 1} if rules.turn else found

    def tables(self, states: Sequence[Label]) -> tuple[ObservationLabels, CSR, Array]:
        """Each agent's observations, and the `sensing` and `signals` of `Tables`."""
        rules, count = self.rules, len(self.rules.agents)
        if not rules.observation and not rules.joint_observation:
            indices = np.arange(len(states), dtype=np.int32)
            return (states,) * count, CSR.certain(indices), np.repeat(indices[:, None], count, axis=1)
        draws, size = [], 0
        for state in states:
            draws.append(self._draws(state))
            size += math.prod(map(len, draws[-1]))
            limits.check("states", size, f"{rules.name} has at least {{}} pairs of a state and a joint observation")
        limits.check("entries", size * count, f"{rules.name}'s joint observations need {{}} entries")
        labels = tuple(map(in_order, self._first_seen))
        numbers = [{label: number for number, label in enumerate(own)} for own in labels]
        row_ids, probabilities = np.arange(len(states)), np.ones(len(states))
        seen = np.empty((len(states), 0), np.int32)
        for part, column in enumerate(zip(*draws)):
            drawn, chances = zip(*itertools.chain.from_iterable(column))
            if rules.joint_observation:
                codes = np.array([[index[label] for index, label in zip(numbers, joint)] for joint in drawn], np.int32)
            else:
                codes = np.array([numbers[part][label] for label in drawn], np.int32)
            rows = np.repeat(np.arange(len(states)), list(map(len, column)))
            earlier, entries = CSR.from_sorted(rows, rows, rows, len(states)).expand(row_ids)
            row_ids, probabilities = row_ids[earlier], probabilities[earlier] * np.array(chances)[entries]
            seen = np.column_stack([seen[earlier], codes[entries]])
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


def _are_flags(listed: list[Label], actions: Sequence[Label]) -> bool:
    """Whether this is a mask, whose entries Python would take for the actions 0 and 1."""
    if len(listed) != len(actions) or not set(listed) <= {0, 1}:
        return False
    return len(set(listed)) < len(listed) or {*map(kinds, listed)} != {*map(kinds, actions)}


def _every_label(result: Label) -> list[Label]:
    """Those that a distribution has merged too."""
    return [*(label for label, _ in outcomes(result)), *getattr(result, "twins", ())]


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
