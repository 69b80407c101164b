"""Tabulating what Python rules show each agent: observations, features and masks."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from fasp_envs.stochastic.distributions import independent, outcomes
from fasp_envs.tabular.calls import for_each
from fasp_envs.tabular.python_rules import PythonRules, in_order
from fasp_envs.util.csr import CSR, distinct_rows
from fasp_envs.util.errors import ModelError
from fasp_envs.util.types import Array, Label

ObservationLabels: TypeAlias = tuple[Sequence[Label], ...]  # for each agent


def observation_tables(rules: PythonRules, states: Sequence[Label]) -> tuple[ObservationLabels, CSR, Array]:
    """Each agent's observations, and the `sensing` and `signals` of `Tables`."""
    count, observation = len(rules.agents), rules.observation or (lambda state, agent: state)
    if not rules.observation and not rules.joint_observation:
        indices = np.arange(len(states), dtype=np.int32)
        return (states,) * count, CSR.certain(indices), np.repeat(indices[:, None], count, axis=1)

    def drawn_separately(state: Label) -> Label:
        return independent(*(observation(state, agent) for agent in rules.agents))

    def distribution(state: Label) -> list[tuple[Label, float]]:
        pairs = list(outcomes((rules.joint_observation or drawn_separately)(state)))
        for joint, _ in pairs:
            if not isinstance(joint, tuple) or len(joint) != count:
                raise ModelError(f"it must give a tuple of {count} observations, not {joint!r}")
            hash(joint)
        return pairs

    rule = "joint_observation" if rules.joint_observation else "observation"
    distributions = for_each(f"{rules.name}.{rule}", states, distribution)
    joints, probabilities = zip(*itertools.chain.from_iterable(distributions))
    labels, columns = [], []
    for own in zip(*joints):
        labels.append(in_order(set(own)))
        index = {label: number for number, label in enumerate(labels[-1])}
        columns.append([index[label] for label in own])
    signals, emitted = distinct_rows(np.array(columns, np.int32).T)
    row_ids = np.repeat(np.arange(len(states)), list(map(len, distributions)))
    return tuple(labels), CSR.from_sorted(row_ids, emitted, np.array(probabilities), len(states)).normalised(), signals


def feature_tables(rules: PythonRules, labels: ObservationLabels) -> list[Array] | None:
    """For each agent, (observations, width) float32 from `encode`; or None if there is no such rule."""
    if (encode := rules.encode) is None:
        return None

    def row(observation: Label, agent: str) -> Array:
        features = np.array(list(encode(observation, agent)), np.float32)
        if features.ndim != 1 or not len(features) or not np.isfinite(features).all():
            raise ModelError(f"it must give a flat list of finite numbers, not {features}")
        return features

    return _per_observation(rules, "encode", labels, row)


def mask_tables(rules: PythonRules, labels: ObservationLabels) -> list[Array] | None:
    """For each agent, (observations, actions) int8 from `allowed`; or None if there is no such rule."""
    if (rule := rules.allowed) is None:
        return None

    def row(observation: Label, agent: str) -> Array:
        actions, allowed = rules.action_labels[rules.agents.index(agent)], set(rule(observation, agent))
        if not allowed or not allowed <= set(actions):
            raise ModelError(f"it must give some of the actions {actions}, not {allowed}")
        return np.array([action in allowed for action in actions], np.int8)

    return _per_observation(rules, "allowed", labels, row)


def _per_observation(
    rules: PythonRules, rule: str, labels: ObservationLabels, row: Callable[..., Array]
) -> list[Array]:
    tables = []
    for agent, own in zip(rules.agents, labels):
        rows = for_each(f"{rules.name}.{rule}", own, partial(row, agent=agent), f"{agent}'s observation")
        if len(set(map(len, rows))) > 1:
            raise ModelError(f"{rules.name}.{rule} must give {agent} the same number of features each time")
        tables.append(np.array(rows))
    return tables
