"""Checking callers' actions, before any kernel indexes with them."""

import math
from typing import Any

import numpy as np

from fasp_envs.jit.decorators import kernel
from fasp_envs.policies.observations import ObservationSpec
from fasp_envs.util.types import Array


@kernel
def _largest(numbers: Array) -> Any:
    """As unsigned, so that a negative number is huge."""
    largest = np.uint64(0)
    for index in range(len(numbers)):
        largest = max(largest, np.uint64(numbers[index]))
    return largest


def checked_actions(actions: Any, count: int | None, obs_spec: ObservationSpec, joint: bool = False) -> Array:
    """Int64 actions for `count` environments (None: for one, without that axis), and each seat or one controller."""
    is_flat = joint and obs_spec.is_flat
    bounds = (math.prod(obs_spec.action_counts),) if is_flat else obs_spec.action_counts
    shape = (*(() if count is None else (count,)), *(() if is_flat else (len(bounds),)))
    try:
        given = np.asarray(actions)
    except ValueError as error:
        raise ValueError(f"actions must have shape {shape}: {error}") from error
    if given.dtype.kind not in "iufb":
        raise ValueError(f"an action must be a whole number, not {actions if given.ndim == 0 else given.dtype!r}")
    if given.shape != shape:
        raise ValueError(f"actions must have shape {shape}, not {given.shape}")
    if given.dtype.kind != "f":
        numbers = np.asarray(given, np.int64, order="C")
        if _largest(numbers.ravel()) < min(bounds):
            return numbers
    valid = (given >= 0) & (given < (bounds[0] if is_flat else np.array(bounds))) & (given == np.round(given))
    if not valid.all():
        where = tuple(np.argwhere(~np.atleast_1d(valid))[0].tolist())
        column = 0 if is_flat else where[-1]
        whose = (
            "the joint" if is_flat and len(obs_spec.seats) > 1 else f"{obs_spec.spec.agents[obs_spec.seats[column]]}'s"
        )
        raise ValueError(
            f"{whose} action must be a whole number from 0 to {bounds[column] - 1}, "
            f"not {np.atleast_1d(given)[where]}{'' if count is None else f' (copy {where[0]})'}"
        )
    return np.asarray(given, np.int64, order="C")
