"""Gymnasium spaces for what an `ObservationSpec` shows."""

import math
from typing import Any, cast

import numpy as np
from gymnasium import spaces

from fasp_envs.policies.observations import ObservationSpec


def observation_space(obs_spec: ObservationSpec, shared_by: tuple[int, ...] = ()) -> spaces.Space[Any]:
    space: Any
    if obs_spec.mode == "index":
        space = spaces.Discrete(obs_spec.count)
    else:
        low, high = obs_spec.spec.feature_range
        space = spaces.Box(np.float32(low), np.float32(high), (obs_spec.width,), np.float32)
    if obs_spec.mode == "masked":
        actions = math.prod(obs_spec.action_counts) if obs_spec.is_flat else sum(obs_spec.action_counts)
        space = spaces.Dict(observation=space, action_mask=spaces.Box(0, 1, (actions,), np.int8))
    # SB3 stores the space in a model and its archive, so the model knows whom it was trained for.
    space.seating = ([obs_spec.spec.agents[seat] for seat in shared_by or obs_spec.seats], len(obs_spec.seats) > 1)
    return cast(spaces.Space[Any], space)


def action_space(obs_spec: ObservationSpec) -> spaces.Space[Any]:
    if obs_spec.is_flat:
        return spaces.Discrete(math.prod(obs_spec.action_counts))
    return spaces.MultiDiscrete(np.array(obs_spec.action_counts))
