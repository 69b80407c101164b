"""One agent's part of a team, as a function from a batch of its observations to (n, actions) probabilities."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fasp_agents.coordination.perception import Perception
from fasp_envs import PolicyError
from fasp_envs.toolkit.basics import Array
from fasp_envs.toolkit.games import ObservationBatch, Policy, Reactive, as_everyone_sees, seat_foreign, seat_policies

type Player = Callable[[Any], Array]

ONLY_REACTIVE = (
    "only a policy that has no memory and gives probabilities can be wrapped; "
    "to give it a memory, train it on fasp.with_history(game, length)"
)


def player(team: Any, perception: Perception) -> Player:
    if perception.spec is None:
        assert perception.env is not None
        if not isinstance(own := seat_foreign(perception.env, team, perception.seat), Reactive):
            raise PolicyError(ONLY_REACTIVE)
        return partial(_foreign, own, perception)
    policies = [own for own in reactive(seat_policies(perception.spec, team)) if perception.seat in own.seats]
    if not policies:
        raise PolicyError(f"there is no policy for {perception.agent} in what it is to wrap")
    (policy,) = policies
    if policy.is_centralised and perception.spec.shares_observation:
        return partial(_part_of_likeliest, policy, perception)
    if policy.is_centralised or policy.sees_state:
        raise PolicyError(f"this policy sees more than {perception.agent} does, so that agent cannot follow it alone")
    return partial(_ours, policy, perception)


def reactive(policies: list[Policy]) -> list[Policy]:
    policies = [policy if policy.has_probabilities else policy.tabulated() for policy in policies]
    if any(policy.state_size for policy in policies):
        raise PolicyError(ONLY_REACTIVE)
    return policies


def _foreign(policy: Reactive, perception: Perception, batch: Any) -> Array:
    return policy.probabilities(batch, perception.masks(batch))


def _ours(policy: Policy, perception: Perception, batch: Array) -> Array:
    nothing = np.zeros((len(batch), 0))
    if policy.spec.has_finite_observations:
        seen = ObservationBatch(perception.indices(batch)[:, None].repeat(len(perception.agents), axis=1))
    else:
        seen = ObservationBatch(np.zeros((len(batch), len(perception.agents)), int), batch[:, None], policy.seats)
    return policy.probabilities(nothing, seen)


def _part_of_likeliest(policy: Policy, perception: Perception, batch: Array) -> Array:
    """Agents who drew their own parts of a controller's joint action would not fit together."""
    rows = policy.probabilities(np.zeros((len(batch), 0)), as_everyone_sees(policy.spec, perception.agent, batch))
    actions = np.unravel_index(rows.argmax(1), policy.action_counts)[policy.seats.index(perception.seat)]
    return np.asarray(np.eye(perception.counts[perception.seat])[actions])
