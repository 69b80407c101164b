"""What users call a policy, before it meets a game."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Policy
from fasp_envs.util.types import Label


class Seating(NamedTuple):
    """Whom a model was made for: each of these agents, or all of them under one controller."""

    agents: tuple[str, ...]
    joint: bool = False


class Seater(Protocol):
    """What a form needs in order to seat other policies that it is made of."""

    spec: GameSpec

    def form(self, policy: PolicyLike) -> PolicyForm: ...
    def seat(self, policy: PolicyLike, seat: int) -> list[Policy]: ...


class PolicyForm:
    """A description of a policy, such as `fasp.mixture` returns, which becomes a `Policy` in a seat of a game."""

    transfer = False  # whether it may be given seats that it was not made for

    def is_shareable(self, seater: Seater) -> bool:
        """Whether it may stand for several agents. What is written for one agent's observations may not."""
        return False

    def made_for(self, spec: GameSpec) -> Sequence[int] | None:
        """The seats that it is tied to, if any."""
        return None

    def seated(self, seater: Seater, seat: int) -> list[Policy]:
        """What plays this seat, checked against the game, and any seats that are under the same controller."""
        raise NotImplementedError


def by_agent(policies: Any) -> Mapping[str, Any] | None:
    """The mapping from agent to policy that something is, or has as its `policies`; or else None."""
    each = policies if isinstance(policies, Mapping) else getattr(policies, "policies", None)
    return each if isinstance(each, Mapping) else None


class HasPolicies(Protocol):
    """Such as a solution, a learner or a team."""

    @property
    def policies(self) -> Mapping[str, Any]: ...


class Predicts(Protocol):
    """Anything with Stable-Baselines3's `predict`."""

    def predict(self, observation: Any, state: Any, episode_start: Any, deterministic: bool) -> Any: ...


class OpenSpielPolicy(Protocol):
    def action_probabilities(self, state: Any, /) -> Any: ...


type PolicyLike = (
    str  # a name, or a policy file
    | os.PathLike[str]
    | NDArray[Any]  # (observations, actions) probabilities
    | Sequence[Any]
    | Callable[[Label], Any]  # from an observation's label to probabilities
    | PolicyForm  # from fasp.policy, fasp.recurrent, fasp.controller, fasp.mixture or fasp.load_policy
    | Predicts
    | OpenSpielPolicy
    | Mapping[str, Any]  # from agent to any of these
    | HasPolicies
)
