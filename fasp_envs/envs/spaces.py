"""Gymnasium spaces for what a lens shows."""

import math
from typing import Any, cast

import numpy as np
from gymnasium import spaces

from fasp_envs.policies.lens import Lens


def observation_space(lens: Lens, shared_by: tuple[int, ...] = ()) -> spaces.Space[Any]:
    space: Any
    if lens.mode == "index":
        space = spaces.Discrete(lens.count)
    else:
        low, high = lens.game.feature_range
        space = spaces.Box(np.float32(low), np.float32(high), (lens.width,), np.float32)
    if lens.mode == "masked":
        actions = math.prod(lens.action_counts) if lens.is_flat else sum(lens.action_counts)
        space = spaces.Dict(observation=space, action_mask=spaces.Box(0, 1, (actions,), np.int8))
    # SB3 stores the space in a model and its archive, so the model knows whom it was trained for.
    space.seating = ([lens.game.agents[seat] for seat in shared_by or lens.seats], len(lens.seats) > 1)
    return cast(spaces.Space[Any], space)


def action_space(lens: Lens) -> spaces.Space[Any]:
    if lens.is_flat:
        return spaces.Discrete(math.prod(lens.action_counts))
    return spaces.MultiDiscrete(np.array(lens.action_counts))
