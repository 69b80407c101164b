"""Turning what rules measure into a table of distinct measure vectors, and an index into it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fasp_envs.stochastic.maps import RandomNumber
from fasp_envs.util.errors import ModelError
from fasp_envs.util.types import Array


class MeasureTable:
    """Gives each distinct set of measures a reward id."""

    def __init__(self) -> None:
        self.ids: dict[tuple[tuple[str, Any], ...], int] = {(): 0}

    def add(self, *results: Any) -> int:
        """The reward id of the sum of what some rules returned."""
        merged: dict[str, Any] = {}
        for result in results:
            for name, value in (result if isinstance(result, Mapping) else {"reward": result}).items():
                merged[name] = merged[name] + value if name in merged else value
        key = tuple(merged.items())
        if key not in self.ids:
            if not all(isinstance(name, str) for name in merged):
                raise ModelError(f"measures need names, not {list(merged)}")
            key = tuple((name, _measured(value)) for name, value in key)
        return self.ids.setdefault(key, len(self.ids))

    def tabulate(self) -> tuple[tuple[str, ...], Array, dict[tuple[int, int], RandomNumber]]:
        """The K names, the (reward ids, K) means, and the random measures by (reward id, measure)."""
        names = tuple(dict.fromkeys(name for key in self.ids for name, _ in key))
        measures, noise = np.zeros((len(self.ids), len(names))), {}
        for reward_id, key in enumerate(self.ids):
            for name, value in key:
                if isinstance(value, RandomNumber):
                    noise[reward_id, names.index(name)] = value
                measures[reward_id, names.index(name)] = value.mean() if isinstance(value, RandomNumber) else value
        if not np.isfinite(measures).all():
            raise ModelError(f"the measure {names[np.argwhere(~np.isfinite(measures))[0, 1]]!r} has no finite mean")
        return names, measures, noise


def _measured(value: Any) -> float | RandomNumber:
    distribution = RandomNumber.of(float(value) if isinstance(value, bool | np.bool_) else value)
    return distribution if distribution.scale else distribution.shift
