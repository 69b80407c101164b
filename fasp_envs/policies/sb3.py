"""Seating a trained model: whom it was made for, what it is shown, and its normaliser.

This is the only file here that reads a model's private attributes. Each guard refuses what it cannot be sure of.
"""

import contextlib
import inspect
import math
from functools import partial
from typing import Any

import numpy as np

from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Policy
from fasp_envs.policies.forms import Seating
from fasp_envs.policies.memory_networks import LSTMPolicy, Stack, StackPolicy
from fasp_envs.policies.observations import ObservationSpec
from fasp_envs.policies.predict import FED_WHILE_WAITING, PredictPolicy, takes_masks
from fasp_envs.policies.sb3_memory import LSTMStep, Stacking, stacking_of
from fasp_envs.policies.sb3_network import SB3Network, SB3Policy, is_readable, scaling_of
from fasp_envs.policies.stamps import Stamp, stamp_on
from fasp_envs.policies.wrappers import is_normalizer, layers, meddler
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.types import Array

CHECKED_ROWS, MOST_COMPARED = 16, 200_000  # of its last observations, against at most so many of the game's
CURE = (
    "pass fasp.policy(model, normalizer=...) with the VecNormalize or a function that turns the game's "
    "observations into the model's, or normalizer=False if it takes them as they are"
)


def stamp_of(model: Any) -> Stamp:
    """From the environment that the model last stepped in, or else from the one that it was made for."""
    if own := getattr(model, "seating", None):
        return Stamp(Seating(*own), None, None, None)
    has_stepped = getattr(model, "_last_obs", None) is not None and getattr(model, "env", None) is not None
    owners = [*(layers(model.env) if has_stepped else ()), model]
    stamps = (stamp_on(getattr(owner, "observation_space", None)) for owner in owners)
    return next((own for own in stamps if any(own)), Stamp(None, None, None, None))


def seating_of(model: Any, spec: GameSpec) -> Seating | None:
    """If its space names no seat, a model that last saw only one agent's observations is for that agent."""
    if inspect.isfunction(model) and not hasattr(model, "seating"):  # it has no space or environment to read
        return None
    stamp, last = stamp_of(model), _last_features(model)
    is_current = stamp.seating and (stamp.seating.joint or stamp.game)
    if last is None or is_current or not _is_listed(spec):
        return stamp.seating
    seen = tuple(agent for agent in spec.agents if any(_is_observation(spec, agent, row) for row in last))
    if stamp.seating is None:
        return Seating(seen) if len(seen) == 1 and (len(last) > 1 or not stamp.game) else None
    own = stamp.seating.agents  # 0.1.0 wrote the first agent's name on the space that SuperSuit shares
    is_shared = set(own) < set(seen) and not all(any(_is_observation(spec, one, row) for one in own) for row in last)
    return Seating(seen) if is_shared else stamp.seating


def seat_model(
    model: Any, normalizer: Any, transfer: bool, stacking: Stacking | None, spec: GameSpec, seats: tuple[int, ...]
) -> list[Policy]:
    """A model as the controller of some seats: by its probabilities if they can be read, and else by `predict`."""
    if (own := stacking_of(model)) and stacking not in (None, own):
        raise PolicyError(f"this model's environment stacks {own.frames} frames, with padding={own.padding!r}")
    stamp, stacking = stamp_of(model), stacking or own
    obs_spec = _observation_spec(model, spec, seats, callable(normalizer), stacking)
    if not transfer and stamp.inputs not in (None, spec.inputs_digest):
        other = "other rules or features than it has now" if stamp.game == repr(spec.game) else repr(spec.game)
        raise PolicyError(
            f"this model was trained on {stamp.game}, and is given {other}; "
            "if you mean to transfer it, pass fasp.policy(model, transfer=True)"
        )
    network = getattr(model, "policy", model)
    if hasattr(network, "obs_to_tensor") and not (normalizer is False or callable(normalizer)):
        normalizer = _normalizer(model, normalizer, spec, transfer)
    has_lstm = hasattr(network, "lstm_actor")
    woken_by = stamp.woken_by if spec.turn_taking and (has_lstm or stacking) else None
    turns = tuple(seat for seat, agent in enumerate(spec.agents) if agent in (woken_by or ()) or seat in seats)
    if stacking:
        return [_stacked(model, normalizer or None, stacking, obs_spec, turns)]
    if not is_readable(model) or (has_lstm and (turns != seats or not obs_spec.is_flat)):
        return [PredictPolicy(spec, seats, model, obs_spec, normalizer or None, turns)]
    if has_lstm:
        step = LSTMStep(network, normalizer or None)
        return [LSTMPolicy(spec, seats, step, np.zeros(step.size), obs_spec)]
    compute, masked = SB3Network(network, normalizer or None), takes_masks(network)
    if obs_spec.is_flat:
        return [SB3Policy(spec, seats, compute, obs_spec, masked)]
    return [SB3Policy(spec, (seat,), compute, obs_spec, masked, head) for head, seat in enumerate(seats)]


def _stacked(
    model: Any, normalizer: Any, stacking: Stacking, obs_spec: ObservationSpec, turns: tuple[int, ...]
) -> Policy:
    network = getattr(model, "policy", model)
    if turns != obs_spec.seats:
        raise PolicyError(f"this model's frames {FED_WHILE_WAITING}")
    if not is_readable(model) or hasattr(network, "lstm_actor") or not obs_spec.is_flat or callable(normalizer):
        raise PolicyError("only SB3's own feed-forward models are read on stacked frames; use fasp.recurrent")
    is_beneath = normalizer is not None and normalizer.obs_rms.mean.shape != network.observation_space.shape
    compute = SB3Network(network, None if is_beneath else normalizer, network.observation_space.shape)
    scaling = partial(scaling_of, normalizer if is_beneath else None)
    return StackPolicy.of(Stack(compute, takes_masks(network), *stacking, scaling), obs_spec)


def _observation_spec(
    model: Any, spec: GameSpec, seats: tuple[int, ...], is_converted: bool, stacking: Stacking | None
) -> ObservationSpec:
    space = getattr(model, "observation_space", None)
    if space is None or is_converted:
        return ObservationSpec(spec, seats)
    parts = getattr(space, "spaces", None)
    mode = "index" if hasattr(space, "n") else "masked" if isinstance(parts, dict) else "features"
    shape = (int(space.n),) if mode == "index" else (parts.get("observation", space) if parts else space).shape
    own, sizes = ObservationSpec(spec, seats, mode), spec.observation_counts if mode == "index" else spec.feature_widths
    needed = own.count if mode == "index" else own.width
    if stacking and mode != "features":
        raise PolicyError("a stack of frames must be one of plain features; write any other with fasp.recurrent")
    if stacking and not math.prod(shape) % stacking.frames:
        shape = (math.prod(shape) // stacking.frames,)
    if shape != (needed,) and (len(seats) > 1 or shape != (max(sizes),)):
        frames, rest = divmod(math.prod(shape), needed)
        cure = f"; if it saw stacked frames, pass fasp.policy(model, frames={frames}, padding=...)" * (not rest)
        raise PolicyError(f"the model takes observations of size {shape}, but {spec.name} gives {needed}{cure}")
    return ObservationSpec(spec, seats, mode, shape[0])


def _normalizer(model: Any, given: Any, spec: GameSpec, transfer: bool) -> Any:
    """The VecNormalize to read a model through, or None if it is sure that the model needs none."""
    if not hasattr(model, "policy"):
        if given is None:
            raise PolicyError(
                f"a bare network does not show what it was trained under; give the model itself, or {CURE}"
            )
        return _checked_normalizer(given, 1)
    env, has_stepped = model.env, model._last_obs is not None
    if env is not None and (name := meddler(env)):
        raise PolicyError(f"this model's environment has {name}, which may change what it sees or does; {CURE}")
    attached = [layer for layer in layers(env) if is_normalizer(layer) and layer.norm_obs]
    if len(attached) > 1:
        raise PolicyError(f"this model's environment has several normalisers; {CURE}")
    if given is not None or attached:
        # One that the model has not stepped under must be old enough to be its own.
        chosen = attached[0] if given is None else given
        return _checked_normalizer(chosen, 0 if has_stepped and chosen in attached else model.num_timesteps / 2)
    is_witnessed = (
        env is not None and has_stepped and any({"game_spec", "views"} & vars(own).keys() for own in layers(env))
    )
    if model.num_timesteps and not is_witnessed and not _saw_the_game_itself(model, spec, transfer):
        raise PolicyError(
            "this model may have been trained under VecNormalize or another wrapper of observations, "
            f"and a grade without that would be wrong; {CURE}"
        )
    return None


def _checked_normalizer(normalizer: Any, least_count: float) -> Any:
    if not hasattr(normalizer, "normalize_obs"):
        raise PolicyError(f"normalizer is a VecNormalize, a function or False, not {type(normalizer).__name__}")
    if not normalizer.norm_obs:
        return None
    means = normalizer.obs_rms.values() if isinstance(normalizer.obs_rms, dict) else [normalizer.obs_rms]
    if min(own.count for own in means) < least_count:
        raise PolicyError(f"this VecNormalize has seen too little to be the one that the model trained under; {CURE}")
    return normalizer


def _saw_the_game_itself(model: Any, spec: GameSpec, transfer: bool) -> bool:
    """Judge by what a model keeps: its last observations as the network saw them, and the stamp on its space.

    Under VecNormalize it keeps an original observation too, but off-policy algorithms always do.
    """
    is_stamped, last = any(stamp_of(model)), _last_features(model)
    has_original = model._last_original_obs is not None
    if hasattr(model.observation_space, "n"):
        return is_stamped
    if last is None:  # it was given another environment since
        return is_stamped and not has_original
    seating = seating_of(model, spec)
    if transfer or not _is_listed(spec):
        low, high = spec.feature_range
        may_be_normalised = has_original and not hasattr(model, "replay_buffer")
        return is_stamped and not may_be_normalised and bool(low <= last.min() <= last.max() <= high)
    agents = seating.agents if seating else spec.agents
    return all(any(_is_observation(spec, agent, row) for agent in agents) for row in last)


def may_have_lost_normalizer(model: Any) -> bool:
    """For a model with no VecNormalize attached. Under one it keeps an original observation, as a DQN always does."""
    if not hasattr(model, "policy"):
        return True
    return model._last_original_obs is not None and (model.env is None or model._last_obs is None)


def _is_listed(spec: GameSpec) -> bool:
    return spec.has_finite_observations and not spec.features_recall and max(spec.observation_counts) <= MOST_COMPARED


def _last_features(model: Any) -> Array | None:
    last = getattr(model, "_last_obs", None)
    last = last.get("observation") if isinstance(last, dict) else last
    if last is None or np.ndim(last) != 2:
        return None
    frames, _ = getattr(model.observation_space, "stacking", (1, None))
    return np.asarray(last)[:CHECKED_ROWS, -(last.shape[1] // frames) :]


def _is_observation(spec: GameSpec, agent: str, row: Array) -> bool:
    """Whether a row of features begins with an observation of this agent."""
    with contextlib.suppress(ValueError):
        return bool(len(spec.indices_of(agent, row[None])))
    return False
