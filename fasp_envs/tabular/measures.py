"""Turning what rules measure into a table of distinct measure vectors, and an index into it."""

import contextlib
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from fasp_envs.stochastic.maps import RandomNumber
from fasp_envs.tabular.calls import Place, call_all
from fasp_envs.util.errors import ModelError
from fasp_envs.util.types import Array

type Measured = tuple[tuple[str, Any], ...]
NUMBERS = frozenset({int, bool, float})


def pairs_of(result: Any) -> Measured:
    """What a rule measured, as (name, value) pairs."""
    return tuple(result.items()) if hasattr(result, "keys") else (("reward", result),)


def _frozen(result: Any) -> Any:
    """A plain number, or else the pairs. A rule may give the same dict each time, with other values."""
    return result if type(result) in NUMBERS else pairs_of(result)


class MeasureTable:
    """Gives each distinct set of measures a reward id."""

    def __init__(self) -> None:
        self.ids: dict[Measured, int] = {(): 0}

    def add(self, *parts: Measured) -> int:
        """The reward id of their sum."""
        merged: dict[str, Any] = {}
        for name, value in itertools.chain(*parts):
            merged[name] = merged[name] + value if name in merged else value
        key = tuple(merged.items())
        if key not in self.ids:
            if not all(isinstance(name, str) for name in merged):
                raise ModelError(f"measures need names, not {list(merged)}")
            key = tuple((name, _measured(value)) for name, value in key)
        return self.ids.setdefault(key, len(self.ids))

    def add_all(
        self, name: str, results: Iterable[Any], place: Place, count: int, bases: Sequence[Measured] | None = None
    ) -> list[int]:
        """The id of each of a rule's `count` results, added to any base. The rule is called as `results` is read."""

        def add(key: Any) -> int:
            base, own = ((), key) if bases is None else key
            return self.add(base, own if type(own) is tuple else pairs_of(own))

        keys = call_all(name, _frozen, place, results, count=count)
        keys = keys if bases is None else list(zip(bases, keys))
        with contextlib.suppress(Exception):
            return list(map({key: add(key) for key in dict.fromkeys(keys)}.__getitem__, keys))
        return call_all(name, add, place, keys)  # to find the one at fault

    def tabulate(self, order: Iterable[int]) -> tuple[tuple[str, ...], Array, dict[tuple[int, int], RandomNumber]]:
        """The K names, the (reward ids, K) means, and the random measures by (reward id, measure).

        Names come as the reward ids in `order` first have them. It is read only as far as need be.
        """
        keys, found = list(self.ids), dict[str, Any]()
        count = len({name for key in keys for name, _ in key})
        for reward_id in order:
            found.update(keys[reward_id])
            if len(found) == count:
                break
        names = tuple(found)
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
    if type(value) in NUMBERS and math.isfinite(value):
        return float(value)
    distribution = RandomNumber.of(float(value) if isinstance(value, bool | np.bool_) else value)
    return distribution if distribution.scale else distribution.shift
