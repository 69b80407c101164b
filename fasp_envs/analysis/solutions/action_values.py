"""A solution's value of each joint action, looked up by observation."""

import contextlib
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from fasp_envs.model.spec import GameSpec
from fasp_envs.util.types import Array, Label


class ActionValues:
    """The first agent's value of each joint action, with an axis for each agent; with turns, of each move.

    `q(observation)` takes what an environment gives any agent, or a batch of that, or a label that is not a
    number. `q[index]` and `np.asarray(q)` follow the order of the first agent's labels.
    """

    is_exact = True

    def __init__(self, spec: GameSpec, by_state: Callable[[], Array], values: Array, states: list[Array]) -> None:
        self.spec, self._by_state, self._values, self._states = spec, by_state, values, states

    @cached_property
    def _table(self) -> Array:
        return self._by_state()

    def value(self, label: Label) -> float:
        return float(self._values[self._states[0][self.spec.labels(self.spec.agents[0]).index(label)]])

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_table": self._table, "_by_state": None}

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self._table[self._states[0]], dtype)

    def __getitem__(self, index: Any) -> Array:
        return np.asarray(self._table.take(self._states[0][index], axis=0))

    def __len__(self) -> int:
        return len(self._states[0])

    def at(self, label: Label, agent: str | None = None) -> Array:
        name = agent or self.spec.agents[0]
        return self(self.spec.labels(name).index(label), name)

    def __call__(self, observation: Any, agent: str | None = None) -> Array:
        if isinstance(observation, tuple | str):
            return self.at(observation, agent)
        given = np.asarray(observation["observation"] if isinstance(observation, dict) else observation)
        if given.dtype.kind in "iu":
            return np.asarray(self._table.take(self._states[self.spec.seat(agent) if agent else 0][given], axis=0))
        for name in self.spec.agents if agent is None else [agent]:
            with contextlib.suppress(ValueError):
                return self(self.spec.indices_of(name, np.atleast_2d(given)).reshape(given.shape[:-1]), name)
        raise ValueError(f"these features are not an observation of {self.spec.name}")
