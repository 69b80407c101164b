"""The older rules that BAP improves on. Both reply by the true values, and can settle on a poor equilibrium."""

from __future__ import annotations

from typing import Any

import numpy as np

from fasp_agents.coordination.agent import Coordinator
from fasp_agents.coordination.perception import Setting
from fasp_agents.coordination.sources import ValuesLike
from fasp_agents.coordination.strategic import expected_payoffs
from fasp_agents.coordination.wrappers import BAP
from fasp_envs.toolkit.basics import Array


class AdaptivePlay(BAP):
    """Young's adaptive play: a best response to K of the last m plays, with no bias toward the optimum.

    Args:
        values: the joint-action values: an array with an axis for each agent, and perhaps a first one for observations;
            a solution or its `q`; a learner; a function of one observation; or an SB3 DQN or actor-critic.
        game: a simultaneous game or its id, or any PettingZoo parallel environment with discrete actions.
        agent: whom it plays.
        memory: m, the plays to draw from. It is at least K(N + 2) for N agents, which is its default.
        sample: K, the plays that are drawn for each decision; by default 8.
        tolerance: how far below the best a joint action still counts as optimal, or a function that says so. By
            default it is rounding error for arrays and exact solutions. Otherwise it is 0.01% of the best value, but
            at most 2% of that value's lead over the mean.
        exploration: act at random with this probability times visits^(-1/N), which is GLIE.
        seed: for its own generator. Teammates differ even if they are given the same one.

    Raises:
        ValueError: the values do not fit the game, the game takes turns, or a setting is out of range.
        RuntimeError: from `predict`, if it keeps acting without being told the joint actions.

    Example:
        >>> agent = AdaptivePlay(fasp.solve("Climbing"), "Climbing", "player_0", seed=0)
        >>> agent.observe(0, [0, 2])
        >>> int(agent.predict(0)[0])  # 6 is the most to be had beside action 2
        1
    """

    is_biased = False


class FictitiousPlay(Coordinator):
    """Brown's fictitious play: a best response to each teammate's frequencies over the whole past at an observation.

    Args:
        values: the joint-action values: an array with an axis for each agent, and perhaps a first one for observations;
            a solution or its `q`; a learner; a function of one observation; or an SB3 DQN or actor-critic.
        game: a simultaneous game or its id, or any PettingZoo parallel environment with discrete actions.
        agent: whom it plays.
        seed: for breaking ties.

    Raises:
        ValueError: the values do not fit the game, or the game takes turns.

    Example:
        >>> agent = FictitiousPlay([[10, 0], [0, 10]], "Coordination", "player_0")
        >>> for other in (1, 1, 0):
        ...     agent.observe(0, [0, other])
        >>> int(agent.predict(0)[0])
        1
    """

    def __init__(self, values: ValuesLike, game: Setting, agent: str, *, seed: int | None = None) -> None:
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
