"""Reading and writing a simulator's only environment. numpy's indexing would take longer than the step."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fasp_envs.model.spec import GameSpec
from fasp_envs.simulation.details import Details
from fasp_envs.simulation.episodes import OPENING
from fasp_envs.simulation.layout import BatchState, Output
from fasp_envs.util.types import Array


class Sole:
    """Lasting views of the first row of each array. Those of one number are read as `sole.mover[0]`."""

    def __init__(
        self,
        spec: GameSpec,
        players: Sequence[int],
        batch: BatchState,
        actions: Array,
        out: Output,
        masked: Array,
        details: Details,
    ) -> None:
        self.actions, self.masked, self.rewards = (_numbers(rows[0]) for rows in (actions, masked, out.rewards))
        self.terminated, self.truncated = _numbers(out.terminated), _numbers(out.truncated)
        self.mover, self.elapsed, self._status = map(_numbers, (batch.movers, batch.elapsed, batch.status))
        self._details, self._holds_back = (details.measures[0], details.played[0]), spec.turn_taking
        self._no_details = np.zeros_like(details.measures[0]), np.full_like(details.played[0], -1)
        # For each player, a call that gives the caller's own copy.
        self.masks = [mask[: spec.action_counts[seat]].copy for seat, mask in zip(players, out.masks[0])]
        features = [own[: spec.feature_widths[seat]].copy for seat, own in zip(players, out.features[0])]
        self.observers: dict[str, Sequence[Callable[[], Any]]] = {
            "features": features,
            "index": [_index(_numbers(batch.observations[0]), seat) for seat in players],
            "masked": list(map(_masked, features, self.masks)),
        }

    def details(self) -> dict[str, Any]:
        """The last step's measures and actions."""
        measures, played = self._no_details if self._holds_back and self._status[0] >= OPENING else self._details
        return {"measures": measures.copy(), "actions": played.copy()}


def _numbers(array: Array) -> Any:
    return array.data


def _index(indices: Any, seat: int) -> Callable[[], Any]:
    zero = np.int64(0)  # adding to it is quicker than calling its type
    return lambda: zero + indices[seat]


def _masked(features: Callable[[], Array], mask: Callable[[], Array]) -> Callable[[], Any]:
    return lambda: {"observation": features(), "action_mask": mask()}
