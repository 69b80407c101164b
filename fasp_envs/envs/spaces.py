"""Gymnasium spaces for what an `ObservationSpec` shows."""

import math
from typing import Any, cast

import numpy as np
from gymnasium import spaces

from fasp_envs.policies.forms import Seating
from fasp_envs.policies.observations import ObservationSpec
from fasp_envs.policies.stamps import stamp


def observation_space(obs_spec: ObservationSpec, shared_by: tuple[int, ...] | None = ()) -> spaces.Space[Any]:
    """`shared_by` has the seats that take turns at this space, or is None if any may, as in PettingZoo."""
    space: Any
    if obs_spec.mode == "index":
        space = spaces.Discrete(obs_spec.count)
    else:
        low, high = obs_spec.spec.feature_range
        space = spaces.Box(np.float32(low), np.float32(high), (obs_spec.width,), np.float32)
    if obs_spec.mode == "masked":
        actions = math.prod(obs_spec.action_counts) if obs_spec.is_flat else sum(obs_spec.action_counts)
        space = spaces.Dict(observation=space, action_mask=spaces.Box(0, 1, (actions,), np.int8))
    spec = obs_spec.spec
    seating = None if shared_by is None else Seating(spec.names(shared_by or obs_spec.seats), len(obs_spec.seats) > 1)
    stamp(space, spec, seating, spec.agents if shared_by is None else spec.names(shared_by) or None)
    return cast(spaces.Space[Any], space)


def action_space(obs_spec: ObservationSpec) -> spaces.Space[Any]:
    if obs_spec.is_flat:
        return spaces.Discrete(math.prod(obs_spec.action_counts))
    return spaces.MultiDiscrete(np.array(obs_spec.action_counts))
