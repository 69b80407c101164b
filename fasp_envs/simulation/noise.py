"""Sampling random measures. scipy cannot run in a kernel, so this applies `ppf` to each copy's own stream."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fasp_envs.model.game import Game
from fasp_envs.model.maps import RandomNumber
from fasp_envs.model.types import Array
from fasp_envs.simulation.actors import Stage


class Noise(NamedTuple):
    """One measure's law in each outcome, as a standard law with a shift and a scale, so one call samples many."""

    kinds: Array  # an index into `standards`, or -1 where the measure is certain
    shifts: Array
    scales: Array
    standards: dict[RandomNumber, int]


def _noise_by_measure(game: Game) -> dict[int, Noise]:
    tables = game.tables()
    found: dict[int, Noise] = {}
    for (outcome, column), law in sorted(tables.noise.items()):
        if column not in found:
            size = len(tables.measures)
            found[column] = Noise(np.full(size, -1), np.zeros(size), np.zeros(size), {})
        kinds, shifts, scales, standards = found[column]
        kinds[outcome] = standards.setdefault(replace(law, shift=0.0, scale=1.0), len(standards))
        shifts[outcome], scales[outcome] = law.shift, law.scale
    return found


def surprises(stage: Stage, copies: Array, outcomes: Array, means: Array) -> Array:
    """(copies, measures): how far each measure falls from its mean."""
    surprise = np.zeros_like(means)
    for column, (kinds, shifts, scales, standards) in stage.game.derived(_noise_by_measure).items():
        kind, laws = kinds[outcomes], list(standards)
        for number in np.unique(kind[kind >= 0]):
            own = np.flatnonzero(kind == number)
            drawn = laws[number].ppf(stage.fractions(copies[own]))
            surprise[own, column] = shifts[outcomes[own]] + scales[outcomes[own]] * drawn - means[own, column]
    return surprise
