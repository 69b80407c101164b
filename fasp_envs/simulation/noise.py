"""Sampling random measures. scipy cannot run in a kernel, so this applies `ppf` to each environment's own stream."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Draw
from fasp_envs.stochastic.maps import RandomNumber
from fasp_envs.util.types import Array


class Noise(NamedTuple):
    """One measure under each reward id, as a standard distribution with a shift and a scale."""

    kinds: Array  # an index into `standards`, or -1 where the measure is certain
    shifts: Array
    scales: Array
    standards: dict[RandomNumber, int]


def _noise_by_measure(spec: GameSpec) -> dict[int, Noise]:
    tables = spec.tables()
    found: dict[int, Noise] = {}
    for (reward_id, column), distribution in sorted(tables.noise.items()):
        if column not in found:
            size = len(tables.measures)
            found[column] = Noise(np.full(size, -1), np.zeros(size), np.zeros(size), {})
        kinds, shifts, scales, standards = found[column]
        kinds[reward_id] = standards.setdefault(replace(distribution, shift=0.0, scale=1.0), len(standards))
        shifts[reward_id], scales[reward_id] = distribution.shift, distribution.scale
    return found


def measure_noise(spec: GameSpec, reward_ids: Array, means: Array, envs: Array, draw: Draw) -> Array:
    """(n, measures): how far each measure falls from its mean, for (n,) transitions in the listed environments."""
    noise = np.zeros_like(means)
    for column, (kinds, shifts, scales, standards) in spec.derived(_noise_by_measure).items():
        kind, distributions = kinds[reward_ids], list(standards)
        for number in np.unique(kind[kind >= 0]):
            own = np.flatnonzero(kind == number)
            drawn = distributions[number].ppf(draw(envs[own]))
            noise[own, column] = shifts[reward_ids[own]] + scales[reward_ids[own]] * drawn - means[own, column]
    return noise
