"""Seating a trained model: whom it was made for, what it is shown, and its normaliser.

This is the only file here that reads SB3's private attributes.
"""

import contextlib
from typing import Any

from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Policy
from fasp_envs.policies.forms import Seating
from fasp_envs.policies.observations import ObservationSpec
from fasp_envs.policies.predict import PredictPolicy, takes_masks
from fasp_envs.policies.sb3_network import SB3Network, SB3Policy
from fasp_envs.util.errors import PolicyError


def seating_of(model: Any) -> Seating | None:
    """Our environments write it on the observation space, which SB3 keeps in a model and its archive."""
    found = getattr(model, "seating", None) or getattr(getattr(model, "observation_space", None), "seating", None)
    return None if found is None else Seating(tuple(found[0]), found[1])


def seat_model(model: Any, normalizer: Any, spec: GameSpec, seats: tuple[int, ...]) -> list[Policy]:
    """A model as the controller of some seats: by its probabilities if they can be read, and else by `predict`."""
    obs_spec = _observation_spec(model, spec, seats)
    normalizer = _normalizer(model, normalizer, obs_spec)
    network = getattr(model, "policy", model)
    if hasattr(network, "lstm_actor") or not (hasattr(network, "get_distribution") or hasattr(network, "q_net")):
        return [PredictPolicy(spec, seats, model, obs_spec, normalizer)]
    compute, masked = SB3Network(network, normalizer), takes_masks(network)
    if obs_spec.is_flat:
        return [SB3Policy(spec, seats, compute, obs_spec, masked)]
    return [SB3Policy(spec, (seat,), compute, obs_spec, masked, head) for head, seat in enumerate(seats)]


def _observation_spec(model: Any, spec: GameSpec, seats: tuple[int, ...]) -> ObservationSpec:
    space = getattr(model, "observation_space", None)
    if space is None:
        return ObservationSpec(spec, seats)
    parts = getattr(space, "spaces", None)
    mode = "index" if hasattr(space, "n") else "masked" if isinstance(parts, dict) else "features"
    shape = (int(space.n),) if mode == "index" else (parts.get("observation", space) if parts else space).shape
    own, sizes = ObservationSpec(spec, seats, mode), spec.observation_counts if mode == "index" else spec.feature_widths
    needed = own.count if mode == "index" else own.width
    if shape != (needed,) and (len(seats) > 1 or shape != (max(sizes),)):
        raise PolicyError(f"the model takes observations of size {shape}, but {spec.name} gives {needed}")
    return ObservationSpec(spec, seats, mode, shape[0])


def _normalizer(model: Any, given: Any, obs_spec: ObservationSpec) -> Any:
    """The VecNormalize to read a model through. A model that may need one is refused without it."""
    if given is False:
        return None
    normalizer = getattr(model, "_vec_normalize_env", None) if given is None else given
    if normalizer is None and obs_spec.mode != "index" and _may_be_normalised(model, obs_spec):
        raise PolicyError(
            "this model may have been trained under VecNormalize, and a grade without it would be wrong; "
            "pass fasp.policy(model, normalizer=the_vec_normalize), or normalizer=False if it had none"
        )
    return normalizer if normalizer is not None and normalizer.norm_obs else None


def _may_be_normalised(model: Any, obs_spec: ObservationSpec) -> bool:
    """SB3 keeps the last observation as the network saw it. It keeps an original one too under VecNormalize,
    but off-policy algorithms always do."""
    last, spec = getattr(model, "_last_obs", None), obs_spec.spec
    if getattr(model, "_last_original_obs", None) is None:
        return False
    if last is None:  # it was given another environment since
        return True
    last = (last["observation"] if isinstance(last, dict) else last)[:1]
    if not spec.has_finite_observations:
        low, high = spec.feature_range
        return not hasattr(model, "replay_buffer") or not low <= last.min() <= last.max() <= high
    for agent in spec.agents:
        with contextlib.suppress(ValueError):
            spec.indices_of(agent, last)
            return False
    return True
