"""Cooperative Bayesian games: each agent picks an action for each of its types, and all share the payoff."""

from typing import Any, NamedTuple

import numpy as np

from fasp_envs.jit.decorators import inline, kernel
from fasp_envs.util.types import Array

FOUND, EXHAUSTED, PAUSED = range(3)
DEPTH, WORK = range(2)
SLICE = 3 * 10**7


class RuleSearch(NamedTuple):
    """Branch and bound over J joint types and A joint actions. Its payoffs may be lowered between calls.

    Types are numbered through all the agents in turn, and are given their actions in that order.
    """

    payoffs: Array  # (J, A) times each joint type's probability
    types: Array  # (J, agents)
    parts: Array  # (A, agents) each agent's own action
    rule: Array  # (types,) the action of each, or -1
    bounds: Array  # (types, most actions) of the actions that are still to be tried
    sums: Array  # (types + 1, most actions) scratch
    counters: Array

    @classmethod
    def of(cls, payoffs: Array, types: Array, parts: Array) -> RuleSearch:
        count, most = types[:, -1].max() + 1, parts[-1].max() + 1
        return cls(
            payoffs,
            types,
            parts,
            np.full(count, -1),
            np.empty((count, most)),
            np.empty((count + 1, most)),
            np.array([-1, 0]),
        )


@inline
def _bound(search: RuleSearch, first: int) -> Any:
    """The last agent, whose types begin at `first`, acts by its own. Others who have not chosen see the joint type."""
    payoffs, types, parts, rule, _, sums, counters = search
    last, tops, total = types.shape[1] - 1, sums[-1], 0.0
    for own in range(first, len(rule)):
        for action in range(len(tops)):
            sums[own, action] = 0
    for joint in range(len(types)):
        for action in range(len(tops)):
            tops[action] = -np.inf
        for choice in range(len(parts)):
            fits = True
            for agent in range(last):
                fixed = rule[np.uint64(types[joint, agent])]
                fits &= (fixed < 0) | (fixed == parts[choice, agent])
            if fits:
                tops[np.uint64(parts[choice, last])] = max(tops[np.uint64(parts[choice, last])], payoffs[joint, choice])
        for action in range(len(tops)):
            sums[np.uint64(types[joint, last]), action] += tops[action]
    for own in range(first, len(rule)):
        best = -np.inf
        for action in range(len(tops)):
            best = max(best, sums[own, action]) if rule[own] < 0 or rule[own] == action else best
        total += best
    counters[WORK] += 3 * payoffs.size + 20
    return total


@kernel
def next_rule(search: RuleSearch, floor: float, joint_actions: Array) -> tuple[int, float]:
    """Go on to the next rule whose payoff may be above the floor, and write each joint type's joint action.

    Returns FOUND, EXHAUSTED, or after some work PAUSED; and that rule's payoff when it was last bounded.
    """
    _, types, parts, rule, bounds, sums, counters = search
    depth, first, stop, value = counters[DEPTH], len(rule), counters[WORK] + SLICE, 0.0
    for joint in range(len(types)):
        first = min(first, types[joint, -1])
    descends = depth < 0
    while counters[WORK] < stop or descends:
        if descends:
            depth += 1
            agent = 0
            for joint in range(len(types)):
                for other in range(types.shape[1]):
                    agent = other if types[joint, other] == depth else agent
            total = _bound(search, first) if depth >= first else 0.0
            best = -np.inf
            for action in range(bounds.shape[1] * (depth >= first)):
                best = max(best, sums[depth, action])
            for action in range(bounds.shape[1]):
                rule[depth] = action
                if action > parts[-1, agent]:
                    bounds[depth, action] = -np.inf
                else:
                    bounds[depth, action] = (
                        total - best + sums[depth, action] if depth >= first else _bound(search, first)
                    )
        top = 0
        for action in range(bounds.shape[1]):
            top = action if bounds[depth, action] > bounds[depth, top] else top
        value, descends = bounds[depth, top], bounds[depth, top] > floor
        rule[depth], bounds[depth, top] = top if descends else -1, -np.inf
        if descends and depth == len(rule) - 1:
            for joint in range(len(types)):
                joint_actions[joint] = 0
                for agent in range(types.shape[1]):
                    joint_actions[joint] = joint_actions[joint] * (parts[-1, agent] + 1) + rule[types[joint, agent]]
            counters[DEPTH] = depth
            return FOUND, value
        if not descends:
            depth -= 1
            if depth < 0:
                return EXHAUSTED, value
    counters[DEPTH] = depth
    return PAUSED, value
