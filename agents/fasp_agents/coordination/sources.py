"""From whatever a user asks a wrapper to wrap, to its stage games."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import fasp_envs as fasp
from fasp_agents.coordination.networks import ForeignQNetwork, QNetwork, has_joint_q_network
from fasp_agents.coordination.perception import Perception
from fasp_agents.coordination.playbook import Playbook, TeamChoice
from fasp_agents.coordination.players import reactive
from fasp_agents.coordination.values import OwnPlayValues, Values, function_values, table_values
from fasp_envs import PolicyError, PolicyLike
from fasp_envs.toolkit.games import PolicyForm, Setting, by_agent, own_play, seat_policies

# A payoff array, a solution or its `q`, a learner, or a function of one observation; or one or more teams' policies.
type ValuesLike = fasp.Solution | PolicyLike | Playbook | Sequence[PolicyLike]


def values_of(source: Any, game: Setting, perception: Perception) -> Values:
    source = getattr(source, "q", source)
    if len(models := {id(own): own for own in (by_agent(source) or {}).values()}) == 1:
        source = next((own for own in models.values() if has_joint_q_network(own, perception)), source)
    if has_joint_q_network(source, perception) and len(perception.agents) > 1:
        source = QNetwork(source, perception.spec.game) if perception.spec else ForeignQNetwork(source, perception)
    if callable(source) and hasattr(source, "is_exact"):
        return Values(partial(source, agent=perception.agent), perception, bool(source.is_exact))
    if _is_policy(source):
        return _own_play(source, perception) or TeamChoice(Playbook([source], game), perception)
    if isinstance(source, list | tuple) and any(_is_policy(own) or callable(own) for own in source):
        source = Playbook(source, game)
    if isinstance(source, Playbook):
        return TeamChoice(source, perception)
    if hasattr(source, "parameters"):
        raise PolicyError("give a network of probabilities as fasp.policy(network), and one of values as a function")
    return function_values(source, perception) if callable(source) else table_values(source, perception)


def _is_policy(source: Any) -> bool:
    """An array or a bare function is taken for values."""
    is_named = isinstance(source, str | os.PathLike | PolicyForm)
    return is_named or hasattr(source, "predict") or by_agent(source) is not None


def _own_play(source: Any, perception: Perception) -> Values | None:
    """It needs the game's model, and a policy for every agent."""
    if (spec := perception.spec) is None:
        return None
    policies = reactive(seat_policies(spec, source))
    if sum(len(policy.seats) for policy in policies) < len(spec.agents):
        return None
    found = own_play(spec, policies, perception.seat)
    return found and OwnPlayValues(found, policies, perception)
