"""Turning what rules measure into numbered outcomes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fasp_envs.model.errors import ModelError
from fasp_envs.model.maps import RandomNumber
from fasp_envs.model.types import Array


class Palette:
    """Numbers each distinct set of measures."""

    def __init__(self) -> None:
        self.numbers: dict[tuple[tuple[str, Any], ...], int] = {(): 0}

    def add(self, *results: Any) -> int:
        merged: dict[str, Any] = {}
        for result in results:
            for name, value in (result if isinstance(result, Mapping) else {"reward": result}).items():
                merged[name] = merged[name] + value if name in merged else value
        key = tuple(merged.items())
        if key not in self.numbers:
            if not all(isinstance(name, str) for name in merged):
                raise ModelError(f"measures need names, not {list(merged)}")
            key = tuple((name, _measured(value)) for name, value in key)
        return self.numbers.setdefault(key, len(self.numbers))

    def tabulate(self) -> tuple[tuple[str, ...], Array, dict[tuple[int, int], RandomNumber]]:
        names = tuple(dict.fromkeys(name for key in self.numbers for name, _ in key))
        measures, noise = np.zeros((len(self.numbers), len(names))), {}
        for outcome, key in enumerate(self.numbers):
            for name, value in key:
                if isinstance(value, RandomNumber):
                    noise[outcome, names.index(name)] = value
                measures[outcome, names.index(name)] = value.mean() if isinstance(value, RandomNumber) else value
        if not np.isfinite(measures).all():
            raise ModelError(f"the measure {names[np.argwhere(~np.isfinite(measures))[0, 1]]!r} has no finite mean")
        return names, measures, noise


def _measured(value: Any) -> float | RandomNumber:
    law = RandomNumber.of(float(value) if isinstance(value, bool | np.bool_) else value)
    return law if law.scale else law.shift
