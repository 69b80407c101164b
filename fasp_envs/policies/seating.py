"""From whatever a user calls a policy to checked policies in seats."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from fasp_envs.model.spec import GameSpec, StateScript
from fasp_envs.policies.base import Policy
from fasp_envs.policies.features import FeaturePolicy
from fasp_envs.policies.files import load_policy
from fasp_envs.policies.forms import PolicyForm, PolicyLike, Seater, by_agent
from fasp_envs.policies.openspiel import OpenSpielForm
from fasp_envs.policies.script import ScriptForm
from fasp_envs.policies.table import TableForm, UniformForm
from fasp_envs.util.checks import suggest
from fasp_envs.util.errors import PolicyError

type NamedPolicies = Mapping[str, Callable[[str], PolicyLike]]  # each takes an agent


def resolve(
    spec: GameSpec, policies: PolicyLike, wanted: Sequence[int] | None = None, names: NamedPolicies | None = None
) -> list[Policy]:
    """Policies for the wanted seats; with none named, for the seats that `policies` covers.

    `names` are offered beside "random".
    """
    seater = _Seater(spec, {**(names or {}), "random": lambda agent: UniformForm()})
    given = seater.by_seat(policies, range(len(spec.agents)) if wanted is None else wanted)
    chosen = sorted(given) if wanted is None else list(wanted)
    if not given and wanted is None:
        raise PolicyError("no policy was given")
    if missing := spec.names(seat for seat in chosen if seat not in given):
        covered = ", ".join(spec.names(given)) or "nobody"
        raise PolicyError(f"there is no policy for {', '.join(missing)}; what was given is for {covered}")
    seated: list[Policy] = []
    for seat in chosen:
        if not any(seat in policy.seats for policy in seated):
            found = seater.seat(given[seat], seat)
            team = [member for policy in found for member in policy.seats]
            if any(member not in chosen or not _same(given[member], given[seat]) for member in team):
                agents = ", ".join(spec.names(team))
                raise PolicyError(f"this policy is centralised: it must play all of {agents} at once")
            seated += found
    return seated


def _same(first: PolicyLike, second: PolicyLike) -> bool:
    return first is second or (isinstance(first, str | os.PathLike) and str(first) == str(second))


@dataclass(frozen=True)
class _ByAgent(PolicyForm):
    """A name or a mapping: each agent has a policy of its own under it."""

    policy_of: Callable[[str], PolicyLike | None]

    def is_shareable(self, seater: Seater) -> bool:
        return True

    def seated(self, seater: Seater, seat: int) -> list[Policy]:
        if (own := self.policy_of(agent := seater.spec.agents[seat])) is None:
            raise PolicyError(f"there is no policy for {agent} in this mapping")
        return seater.seat(own, seat)


@dataclass(frozen=True)
class Frozen(PolicyForm):
    """A policy that will not change, so that a function may be read once into a table."""

    policy: PolicyLike

    def is_shareable(self, seater: Seater) -> bool:
        return seater.form(self.policy).is_shareable(seater)

    def seated(self, seater: Seater, seat: int) -> list[Policy]:
        return [policy.tabulated_if_small() for policy in seater.seat(self.policy, seat)]


@dataclass
class _Seater:
    spec: GameSpec
    names: NamedPolicies

    def form(self, policy: PolicyLike) -> PolicyForm:
        """The only place that asks what kind of value a user gave."""
        match policy:
            case PolicyForm():
                return policy
            case str() if policy in self.names:
                return _ByAgent(lambda agent: Frozen(self.names[policy](agent)))
            case str() if not Path(policy).suffix and not Path(policy).exists():
                raise PolicyError(f"unknown policy {policy!r}; {suggest(policy, self.names)}, or give a file")
            case str() | os.PathLike():
                return load_policy(policy)
            case StateScript():
                return ScriptForm(policy)
        if hasattr(policy, "action_probabilities"):
            return OpenSpielForm(policy)
        if (each := by_agent(policy)) is not None:
            return _ByAgent(each.get)
        if hasattr(policy, "predict"):
            return FeaturePolicy(policy)
        if hasattr(policy, "parameters"):
            raise PolicyError("a network takes features, not labels; wrap it in fasp.policy(...)")
        if not callable(policy) and not hasattr(policy, "__len__"):
            raise PolicyError(f"{type(policy).__name__} is not a kind of policy")
        return TableForm(policy)

    def by_seat(self, policies: PolicyLike, wanted: Sequence[int]) -> dict[int, PolicyLike]:
        if (each := by_agent(policies)) is not None:
            return {self.spec.seat(agent): policy for agent, policy in each.items()}
        form = self.form(policies)
        seats = None if form.transfer and len(wanted) == 1 else form.made_for(self.spec)
        if seats is None and len(wanted) > 1 and not form.is_shareable(self):
            raise PolicyError(
                "an array, a controller or a function of labels is one agent's policy; "
                f"give a mapping such as {{{self.spec.agents[wanted[0]]!r}: policy, ...}}"
            )
        return dict.fromkeys(wanted if seats is None else seats, form)

    def seat(self, policy: PolicyLike, seat: int) -> list[Policy]:
        spec, form = self.spec, self.form(policy)
        if (team := form.made_for(spec)) is None or seat in team or form.transfer:
            found = form.seated(self, seat)
            if any(seat in own.seats for own in found):
                return found
        raise PolicyError(f"this policy was made for {', '.join(spec.names(team or ()))}, not for {spec.agents[seat]}")
