"""`fasp.policy`: a function of features, or a trained model."""

import inspect
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from numpy.typing import ArrayLike

from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Policy
from fasp_envs.policies.forms import PolicyForm, Predicts, Seater
from fasp_envs.policies.function import FunctionPolicy
from fasp_envs.policies.memory_networks import PADDINGS, Padding
from fasp_envs.policies.observations import ObservationSpec
from fasp_envs.policies.sb3 import seat_model, seating_of
from fasp_envs.policies.sb3_memory import Stacking
from fasp_envs.util.checks import check_annotation, check_choice, check_integer
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.signatures import signature_of
from fasp_envs.util.types import Array


@dataclass(frozen=True)
class _Call:
    """A user's function of features. A torch module gets tensors."""

    function: Any
    masks_name: str | None  # if it takes them by keyword

    def __call__(self, features: Array, *masks: Array) -> Any:
        given = [features, *masks]
        if hasattr(self.function, "forward") and hasattr(self.function, "modules"):
            given = [sys.modules["torch"].tensor(own) for own in given]
        return self.function(given[0], **{self.masks_name: given[1]}) if self.masks_name else self.function(*given)


def _masks_parameter(function: Any) -> inspect.Parameter | None:
    """The one that is named for masks, or else a second one without a default."""
    try:
        _, *rest = signature_of(getattr(function, "forward", function)).parameters.values()
    except TypeError, ValueError:
        return None
    rest = [own for own in rest if own.kind not in (own.VAR_POSITIONAL, own.VAR_KEYWORD)]
    named = [own for own in rest if own.name.removeprefix("action_") in ("mask", "masks")]
    return next(iter([*named, *(own for own in rest[:1] if own.default is own.empty)]), None)


def _own_views(spec: GameSpec) -> list[ObservationSpec]:
    return [ObservationSpec(spec, (seat,)) for seat in range(len(spec.agents))]


@dataclass(frozen=True)
class FeaturePolicy(PolicyForm):
    source: Any
    normalizer: Any = None
    masked: bool | None = None
    transfer: bool = False
    stacking: Stacking | None = None

    @cached_property
    def _masks(self) -> inspect.Parameter | None:
        return _masks_parameter(self.source)

    @property
    def takes_masks(self) -> bool:
        return self._masks is not None

    @cached_property
    def call(self) -> _Call:
        """A function's source, which takes any masks by position."""
        masks = self._masks
        return _Call(self.source, masks.name if masks and masks.kind != masks.POSITIONAL_ONLY else None)

    def is_shareable(self, seater: Seater) -> bool:
        return True

    def made_for(self, spec: GameSpec) -> Sequence[int] | None:
        if (seating := seating_of(self.source, spec)) is None:
            return None
        if set(seating.agents) <= set(spec.agents):
            return [spec.seat(agent) for agent in seating.agents]
        if self.transfer and not seating.joint:
            return None
        raise PolicyError(f"this model was made for {', '.join(seating.agents)}, not for {spec.name}")

    def seated(self, seater: Seater, seat: int) -> list[Policy]:
        spec = seater.spec
        if hasattr(self.source, "predict"):
            seating = seating_of(self.source, spec)
            seats = tuple(map(spec.seat, seating.agents)) if seating and seating.joint else (seat,)
            return seat_model(self.source, self.normalizer, self.transfer, self.stacking, spec, seats)
        masked = bool(self.masked) if self.takes_masks else self.masked
        return [
            FunctionPolicy(spec, (seat,), self.call, spec.derived(_own_views)[seat], self.takes_masks, None, masked)
        ]


def policy(
    source: Callable[..., ArrayLike] | Predicts,
    *,
    normalizer: object = None,
    masked: bool | None = None,
    transfer: bool = False,
    frames: int | None = None,
    padding: Padding | None = None,
) -> FeaturePolicy:
    """A policy from a function of features, such as a network, or from an SB3 model.

    Args:
        source: a function from (n, width) float32 features to (n, actions) probabilities, as an array or a torch
            tensor. If it has a second parameter, that gets the (n, actions) boolean masks. Or an SB3 model.
        normalizer: what lay between an SB3 model and the game: its `VecNormalize`, a function from (n, width)
            features to the model's observations, or False to say that nothing did.
        masked: for a function that puts weight on masked actions. True drops that weight and renormalises, as a
            masking trainer does. False leaves it to the environment, which carries out a legal action instead.
        transfer: let an SB3 model play in another game, size or seat than it was trained for.
        frames: how many observations were stacked, for an SB3 model that has lost its environment.
        padding: what stood for those before the first: "zero" under `VecFrameStack`, and by default "reset" (the first
            again) under `FrameStackObservation`.

    Returns:
        A policy. A function may stand for every agent, since the features say which seat is asking.

    Raises:
        PolicyError: `source` is neither a function nor a model, or an argument does not apply to it.

    Example:
        >>> always_bet = fasp.policy(lambda features: np.tile([0, 1], (len(features), 1)))
        >>> print(fasp.exploitability("KuhnPoker", always_bet))
        0.333333 (exact) from an equilibrium
    """
    check_annotation("masked", masked, bool | None)
    check_annotation("transfer", transfer, bool)
    if hasattr(source, "predict"):
        if masked is not None:
            raise PolicyError("masked= is for functions; a model is masked if its `predict` takes action_masks")
    elif not callable(source):
        raise PolicyError(f"fasp.policy takes a function or an SB3 model, not {type(source).__name__}")
    elif normalizer not in (None, False):
        raise PolicyError("normalizer= is for SB3 models; normalise a function's input inside it")
    if frames is None and padding is None:
        return FeaturePolicy(source, normalizer, masked, transfer)
    if not hasattr(source, "predict"):
        raise PolicyError("frames= is for SB3 models; write a function with memory with fasp.recurrent")
    stacking = Stacking(check_integer("frames", frames, 1), check_choice("padding", padding, PADDINGS))
    return FeaturePolicy(source, normalizer, masked, transfer, stacking)
