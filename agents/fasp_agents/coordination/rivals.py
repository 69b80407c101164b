"""The older rules that BAP improves on. Both reply by the true values, and can settle on a poor equilibrium."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from fasp_agents.coordination.agent import Coordinator
from fasp_agents.coordination.decision import UNBIASED
from fasp_agents.coordination.sources import ValuesLike
from fasp_agents.coordination.strategic import expected_payoffs
from fasp_agents.coordination.wrappers import BAP
from fasp_envs.toolkit.basics import Array
from fasp_envs.toolkit.games import Setting


class AdaptivePlay(BAP):
    """Young's adaptive play: a best response to K of the last m plays, with no bias toward the optimum.

    Args:
        values: joint-action values: an array with an axis for each agent, and perhaps a first one for observations; a
            solution or its `q`; a learner; a function of one observation; or a DQN over joint actions. Or a team's
            policies: an SB3 model, a result of `train`, a file or a mapping. Or several teams: a list or a `Playbook`.
        game: a simultaneous game or its id, or any PettingZoo parallel environment with discrete actions.
        agent: whom it plays.
        memory: m, the plays to draw from. It is at least K(N + 2) for N agents, which is its default.
        sample: K, the plays that are drawn for each decision; by default 8.
        tolerance: how far below the best a joint action still counts as optimal, or a function that says so. By
            default it is rounding error for arrays and exact solutions. Otherwise it is 0.01% of the best value, but
            at most 2% of that value's lead over the mean.
        exploration: act at random with this probability times visits^(-1/N), which is GLIE.
        temperature: Boltzmann exploration. The agent draws a joint action by its value, at this temperature over
            log(1 + visits), and plays its part of that if it is not optimal.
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

    def __init__(
        self,
        values: ValuesLike,
        game: Setting,
        agent: str,
        *,
        memory: int | None = None,
        sample: int | None = None,
        tolerance: float | Callable[[], float] | None = None,
        exploration: float = 0.0,
        temperature: float = 0.0,
        seed: int | None = None,
    ) -> None:
        settings = {"tolerance": tolerance, "exploration": exploration, "temperature": temperature, "seed": seed}
        super().__init__(values, game, agent, memory=memory, sample=sample, **settings)  # type: ignore[arg-type]
        self._decider = self._decider._replace(rule=UNBIASED)

    def _settings(self) -> dict[str, Any]:
        return {name: value for name, value in super()._settings().items() if name not in ("rule", "probe")}


class FictitiousPlay(Coordinator):
    """Brown's fictitious play: a best response to each teammate's frequencies over the whole past at an observation.

    Args:
        values: joint-action values: an array with an axis for each agent, and perhaps a first one for observations; a
            solution or its `q`; a learner; a function of one observation; or a DQN over joint actions. Or a team's
            policies: an SB3 model, a result of `train`, a file or a mapping. Or several teams: a list or a `Playbook`.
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
        self.reseed(seed)._clear()

    def reseed(self, seed: int | None) -> Self:
        self.generator = np.random.default_rng(seed).spawn(self.perception.seat + 1)[-1]
        return self

    def _clear(self) -> None:
        self.counts: dict[tuple[int, bytes], list[Array]] = {}

    def _row_count(self) -> int:
        return 1 + max((row for row, _ in self.counts), default=0)

    def _choose(self, batch: Any) -> Array:
        rows = np.arange(len(batch)) % (self._row_count() if self.frozen else len(batch))
        best = map(np.flatnonzero, self._probabilities(batch, rows))
        return np.array([own[self.generator.integers(len(own))] for own in best])

    def _probabilities(self, batch: Any, rows: Array) -> Array:
        if not np.isfinite(values := self.values(batch)).all():
            raise ValueError(f"{self.agent}'s values hold NaN or an infinity")
        shape, seat = self.perception.counts, self.perception.seat
        scores = np.zeros((len(values), shape[seat]))
        for place, (row, point) in enumerate(zip(rows.tolist(), self.perception.features(batch))):
            if counts := self.counts.get((row, point.tobytes())):
                scores[place] = expected_payoffs(values[place].reshape(shape), seat, counts[:seat] + counts[seat + 1 :])
        is_legal = (
            self.perception.legal(batch) @ np.eye(shape[seat], dtype=bool)[self.perception.moves.actions[:, seat]]
        )
        bars = np.where(is_legal, scores, -np.inf).max(1) - 1e-12 * abs(scores).max(1)
        is_best = is_legal & (scores >= bars[:, None])
        return np.asarray(is_best / is_best.sum(1, keepdims=True))

    def _record(self, rows: Array, batch: Any, joints: Array) -> None:
        for row, point, joint in zip(rows.tolist(), self.perception.features(batch), joints):
            counts = self.counts.setdefault(
                (row, point.tobytes()), [np.zeros(count) for count in self.perception.counts]
            )
            for own, action in zip(counts, self.perception.moves.actions[joint]):
                own[action] += 1
