"""`fasp.policy`: a function of features, or a trained model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Policy
from fasp_envs.policies.forms import PolicyForm, Predicts, Seater
from fasp_envs.policies.function import FunctionPolicy
from fasp_envs.policies.observations import ObservationSpec
from fasp_envs.policies.sb3 import seat_model, seating_of
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.types import Array


@dataclass(frozen=True)
class FeaturePolicy(PolicyForm):
    source: Any
    normalizer: Any = None

    def is_shareable(self, seater: Seater) -> bool:
        return True

    def made_for(self, spec: GameSpec) -> Sequence[int] | None:
        if (seating := seating_of(self.source)) is None:
            return None
        if not set(seating.agents) <= set(spec.agents):
            raise PolicyError(f"this model was made for {', '.join(seating.agents)}, not for {spec.name}")
        return [spec.seat(agent) for agent in seating.agents]

    def seated(self, seater: Seater, seat: int) -> list[Policy]:
        spec, seating = seater.spec, seating_of(self.source)
        if hasattr(self.source, "predict"):
            seats = tuple(map(spec.seat, seating.agents)) if seating and seating.joint else (seat,)
            return seat_model(self.source, self.normalizer, spec, seats)
        if self.normalizer not in (None, False):
            raise PolicyError("normalizer= is for SB3 models; normalise a function's input inside it")
        return [FunctionPolicy(spec, (seat,), self.source, ObservationSpec(spec, (seat,)))]


def policy(source: Callable[[Array], ArrayLike] | Predicts, *, normalizer: object = None) -> FeaturePolicy:
    """A policy from a function of features, such as a network, or from an SB3 model and its normaliser.

    Args:
        source: a function from (n, width) float32 features to (n, actions) probabilities, as an array or a torch
            tensor; or an SB3 model.
        normalizer: the `VecNormalize` that an SB3 model trained under, or False to say that it had none.

    Returns:
        A policy. A function may stand for every agent, since the features say which seat is asking.

    Raises:
        PolicyError: `source` is neither a function nor a model.

    Example:
        >>> always_bet = fasp.policy(lambda features: np.tile([0, 1], (len(features), 1)))
        >>> print(fasp.exploitability("KuhnPoker", always_bet))
        0.333333 (exact) from an equilibrium
    """
    if not callable(source) and not hasattr(source, "predict"):
        raise PolicyError(f"fasp.policy takes a function or an SB3 model, not {type(source).__name__}")
    return FeaturePolicy(source, normalizer)
