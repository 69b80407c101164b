"""The older rules that BAP improves on. Both reply by the true values, and can settle on a poor equilibrium."""

from typing import Any

import numpy as np

from fasp_agents.coordination.agent import Coordinator
from fasp_agents.coordination.strategic import expected_payoffs
from fasp_agents.coordination.wrappers import BAP
from fasp_envs.model.types import Array


class AdaptivePlay(BAP):
    """Young's rule: a best response to K of the last m plays, with no bias toward the optimum."""

    is_biased = False


class FictitiousPlay(Coordinator):
    """Brown's rule: a best response to each teammate's frequencies over the whole past at this observation."""

    def __init__(self, values: Any, game: Any, agent: str, *, seed: int | None = None) -> None:
        super().__init__(values, game, agent)
        self.generator = np.random.default_rng(seed).spawn(self.perception.seat + 1)[-1]
        self._clear()

    def _clear(self) -> None:
        self.counts: dict[tuple[int, bytes], list[Array]] = {}

    def _choose(self, batch: Any, values: Array) -> Array:
        if not np.isfinite(values).all():
            raise ValueError(f"{self.agent}'s values hold NaN or an infinity")
        shape, seat, actions = self.perception.counts, self.perception.seat, []
        for row, (point, own) in enumerate(zip(self.perception.features(batch), values)):
            key = point.tobytes()
            counts = self.counts.get((row, key)) or (self.counts.get((0, key)) if self.frozen else None)
            scores = np.zeros(shape[seat])
            if counts:
                scores = expected_payoffs(own.reshape(shape), seat, counts[:seat] + counts[seat + 1 :])
            best = np.flatnonzero(scores >= scores.max() - 1e-12 * abs(scores).max())
            actions.append(best[self.generator.integers(len(best))])
        return np.array(actions)

    def _record(self, rows: Array, batch: Any, joints: Array) -> None:
        for row, point, joint in zip(rows.tolist(), self.perception.features(batch), joints):
            counts = self.counts.setdefault(
                (row, point.tobytes()), [np.zeros(count) for count in self.perception.counts]
            )
            for own, action in zip(counts, self.perception.moves.actions[joint]):
                own[action] += 1
