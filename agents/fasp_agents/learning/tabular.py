"""Q-learning and Littman's minimax-Q, with his schedule: the step size shrinks by a factor at every step."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fasp_agents.learning.base import Learner
from fasp_envs.analysis.matrix_games import Workspace, minimax, workspace
from fasp_envs.catalogue import GameLike
from fasp_envs.model.compiled import kernel
from fasp_envs.model.dice import fraction, pick, roll
from fasp_envs.model.options import number
from fasp_envs.model.types import Array


@kernel
def sample_actions(policies: Array, counts: Array, seen: Array, exploration: float, dice: Array, out: Array) -> None:
    for copy in range(len(seen)):
        for slot in range(len(counts)):
            explores = fraction(dice) < exploration
            out[copy, slot] = (
                roll(dice, counts[slot]) if explores else pick(dice, policies[slot, seen[copy, slot], : counts[slot]])
            )


@kernel
def _update_q(
    tables: tuple[Array, Array, Array],
    counts: Array,
    pending: tuple[Array, Array, Array, Array],
    step: tuple[Array, Array, Array, Array],
    discount: float,
    rate: float,
) -> None:
    """An agent's transition runs from one of its own turns to the next, or to the end of the episode."""
    (q, values, policies), (origins, taken, gathered, fading), (rewards, reached, closes, terminated) = (
        tables,
        pending,
        step,
    )
    for copy in range(len(rewards)):
        for slot in range(len(counts)):
            gathered[copy, slot] += fading[copy, slot] * rewards[copy, slot]
            fading[copy, slot] *= discount
            origin = origins[copy, slot]
            if closes[copy, slot] and origin >= 0:
                target = gathered[copy, slot] + fading[copy, slot] * values[slot, reached[copy, slot]] * (
                    not terminated[copy]
                )
                own, best = q[slot, origin, : counts[slot]], -np.inf
                own[taken[copy, slot]] += rate * (target - own[taken[copy, slot]])
                for value in own:
                    best = max(best, value)
                for action in range(len(own)):
                    policies[slot, origin, action] = own[action] == best
                values[slot, origin], origins[copy, slot] = best, -1


@kernel
def _update_minimax(
    q: Array,
    values: Array,
    policy: Array,
    work: Workspace,
    step: tuple[Array, Array, Array, Array, Array, Array],
    discount: float,
    rate: float,
) -> None:
    origins, taken, replies, rewards, reached, terminated = step
    for copy in range(len(origins)):
        own, target = (
            q[origins[copy]],
            rewards[copy] + discount * values[reached[copy]] * (not terminated[copy]),
        )
        own[taken[copy], replies[copy]] += rate * (target - own[taken[copy], replies[copy]])
        for row in range(len(work.rows)):
            for column in range(len(work.columns)):
                work.payoffs[row, column] = own[row, column]
        values[origins[copy]] = minimax(work)[0]
        for row in range(len(work.rows)):
            policy[origins[copy], row] = work.rows[row]


class _Tabular(Learner):
    """The step size starts at `rate`, and is multiplied by `decay` at each step. Values start at `initial`."""

    def __init__(
        self,
        game: GameLike,
        agents: str | Sequence[str] | None = None,
        others: Any = "random",
        *,
        exploration: float = 0.2,
        rate: float = 1.0,
        decay: float = 0.9999954,
        initial: float = 1.0,
        num_envs: int = 32,
        seed: int | None = None,
        **view: Any,
    ) -> None:
        super().__init__(game, agents, others, num_envs, seed, **view)
        self.exploration, self.initial = number("exploration", exploration, 0, 1), number("initial", initial)
        self.rate, self.decay = number("rate", rate, 0, 1), number("decay", decay, 0, 1)
        self.weights = self._blank() + 1
        self.values = np.full(self.weights.shape[:2], self.initial)
        self._prepare()

    def _prepare(self) -> None:
        raise NotImplementedError

    def _act(self) -> tuple[Array, float]:
        actions = np.empty_like(self.seen)
        sample_actions(self.weights, self.action_counts, self.seen, self.exploration, self.dice, actions)
        return actions, self.rate * self.decay**self.steps

    @property
    def policies(self) -> dict[str, Any]:
        """Without exploration."""
        return {agent: own / own.sum(1, keepdims=True) for agent, own in self._by_agent(self.weights).items()}


class QLearning(_Tabular):
    """Independent Q-learners, each of which takes the others for part of its environment."""

    def _prepare(self) -> None:
        self.table = self._blank() + self.initial
        self._pending = (
            np.full_like(self.seen, -1),
            np.zeros_like(self.seen),
            np.zeros(self.seen.shape),
            np.zeros(self.seen.shape),
        )
        self._acts = self._acting()

    def _advance(self, left: int) -> None:
        actions, rate = self._act()
        beginning: tuple[Any, ...] = self.seen, actions, 0.0, 1.0
        for pending, fresh in zip(self._pending, beginning):
            np.copyto(pending, fresh, where=self._acts)
        rewards, terminated, ended, info = self._step(actions)
        closes = self._acts
        if self.game.turn_taking:
            self._acts = self._acting()
            closes = self._acts | ended[:, None]
        step = rewards, info["final_obs"], closes, terminated
        _update_q(
            (self.table, self.values, self.weights),
            self.action_counts,
            self._pending,
            step,
            self.game.discount,
            rate,
        )


class MinimaxQ(_Tabular):
    """Learns the value of each pair of actions in a two-player simultaneous game, and plays its maximin strategy."""

    def _prepare(self) -> None:
        game = self.game
        if game.turn_taking or len(game.agents) != 2:
            raise ValueError(f"minimax-Q needs two players who move at once, which {game.name} does not have")
        self.table = self._blank(max(game.action_counts)) + self.initial
        self._work = [workspace(game.action_counts[seat], game.action_counts[1 - seat]) for seat in self.seats]

    def _advance(self, left: int) -> None:
        origins, (actions, rate) = self.seen, self._act()
        rewards, terminated, _, info = self._step(actions)
        joint = self.env.last_actions
        for slot, seat in enumerate(self.seats):
            step = (
                origins[:, slot],
                actions[:, slot],
                joint[:, 1 - seat],
                rewards[:, slot],
                info["final_obs"][:, slot],
                terminated,
            )
            _update_minimax(
                self.table[slot],
                self.values[slot],
                self.weights[slot],
                self._work[slot],
                step,
                self.game.discount,
                rate,
            )
