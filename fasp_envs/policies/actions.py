"""Checking callers' actions, before any kernel indexes with them."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from fasp_envs.jit.decorators import kernel
from fasp_envs.policies.observations import ObservationSpec
from fasp_envs.util.types import Array

RUNS = 4  # through memory at once, whose waits then overlap


@kernel
def _copy_below(numbers: Array, bound: int, out: Array) -> bool:
    """Copy the numbers, and return whether all are from 0 to `bound - 1`."""
    signs, length = 0, len(numbers) // RUNS  # gathering sign bits is quicker than comparing 64-bit numbers
    for step in range(length):
        for run in range(RUNS):
            number = out[np.uint64(step + run * length)] = numbers[np.uint64(step + run * length)]
            signs |= number | (bound - 1 - number)
    for index in range(RUNS * length, len(numbers)):
        number = out[index] = numbers[index]
        signs |= number | (bound - 1 - number)
    return signs >= 0


@lru_cache
def _limits(counts: tuple[int, ...], count: int | None, is_flat: bool) -> tuple[tuple[int, ...], int, tuple[int, ...]]:
    """Each column's bound, the least of them, and the shape."""
    bounds = (math.prod(counts),) if is_flat else counts
    return bounds, min(bounds), (*(() if count is None else (count,)), *(() if is_flat else (len(bounds),)))


def checked_actions(actions: Any, count: int | None, obs_spec: ObservationSpec, joint: bool = False) -> Array:
    """An int64 copy for `count` environments (None: for one, without that axis), and each seat or one controller."""
    is_flat = joint and obs_spec.is_flat
    bounds, least, shape = _limits(obs_spec.action_counts, count, is_flat)
    try:
        given = np.asarray(actions)
    except ValueError as error:
        raise ValueError(f"actions must have shape {shape}: {error}") from error
    if given.dtype.kind not in "iufb":
        raise ValueError(f"an action must be a whole number, not {actions if given.ndim == 0 else given.dtype!r}")
    if given.shape != shape:
        raise ValueError(f"actions must have shape {shape}, not {given.shape}")
    if given.dtype.kind != "f":
        numbers = np.empty(shape, np.int64)
        if _copy_below(np.asarray(given, np.int64).ravel(), least, numbers.ravel()):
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
    return np.array(given, np.int64, order="C")
