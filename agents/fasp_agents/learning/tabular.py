"""Q-learning and Littman's minimax-Q, with his schedule: the step size shrinks by a factor at every step."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fasp_agents.learning.base import Learner
from fasp_envs import GameLike, PolicyLike
from fasp_envs.toolkit.basics import Array, check_number
from fasp_envs.toolkit.games import GAME_DEFAULT, legal_joint_actions, stand_ins
from fasp_envs.toolkit.kernels import Workspace, kernel, minimax, pick, roll, uniform, workspace


@kernel
def sample_actions(
    policies: Array, masks: Array | None, counts: Array, observations: Array, exploration: float, rng: Array, out: Array
) -> None:
    for env in range(len(observations)):
        for slot in range(len(counts)):
            if uniform(rng) >= exploration:
                out[env, slot] = pick(rng, policies[slot, observations[env, slot], : counts[slot]])
            elif masks is None:
                out[env, slot] = roll(rng, counts[slot])
            else:
                out[env, slot] = pick(rng, masks[slot, observations[env, slot], : counts[slot]])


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
    q, values, policies = tables
    last_observations, last_actions, returns, discounts = pending
    rewards, next_observations, is_complete, terminated = step
    for env in range(len(rewards)):
        for slot in range(len(counts)):
            returns[env, slot] += discounts[env, slot] * rewards[env, slot]
            discounts[env, slot] *= discount
            last = last_observations[env, slot]
            if is_complete[env, slot] and last >= 0:
                target = returns[env, slot] + discounts[env, slot] * values[slot, next_observations[env, slot]] * (
                    not terminated[env]
                )
                own, best = q[slot, last, : counts[slot]], -np.inf
                own[last_actions[env, slot]] += rate * (target - own[last_actions[env, slot]])
                for value in own:
                    best = max(best, value)
                for action in range(len(own)):
                    policies[slot, last, action] = own[action] == best
                values[slot, last], last_observations[env, slot] = best, -1


@kernel
def _update_minimax(
    q: Array,
    values: Array,
    policy: Array,
    work: Workspace,
    legal: tuple[Array, Array],
    step: tuple[Array, Array, Array, Array, Array, Array],
    discount: float,
    rate: float,
) -> None:
    """A masked action, of either player, is given the payoffs of a legal one that stands in for it."""
    last_observations, last_actions, replies, rewards, next_observations, terminated = step
    for env in range(len(last_observations)):
        own = q[last_observations[env]]
        target = rewards[env] + discount * values[next_observations[env]] * (not terminated[env])
        own[last_actions[env], replies[env]] += rate * (target - own[last_actions[env], replies[env]])
        rows, columns = legal[0][last_observations[env]], legal[1][last_observations[env]]
        for row in range(len(work.rows)):
            policy[last_observations[env], row] = 0
            for column in range(len(work.columns)):
                work.payoffs[row, column] = own[rows[row], columns[column]]
        values[last_observations[env]] = minimax(work)[0]
        for row in range(len(work.rows)):
            policy[last_observations[env], rows[row]] += work.rows[row]


class _Tabular(Learner):
    """What the two learners share: exploration, and the schedule of step sizes."""

    def __init__(
        self,
        game: GameLike,
        agents: str | Sequence[str] | None = None,
        others: PolicyLike = "random",
        *,
        exploration: float = 0.2,
        rate: float = 1.0,
        decay: float = 0.9999954,
        initial: float = 1.0,
        num_envs: int = 32,
        seed: int | None = None,
        max_cycles: int | None = GAME_DEFAULT,
    ) -> None:
        super().__init__(game, agents, others, num_envs, seed, max_cycles)
        self.exploration, self.initial = (
            check_number("exploration", exploration, 0, 1),
            check_number("initial", initial),
        )
        self.rate, self.decay = check_number("rate", rate, 0, 1), check_number("decay", decay, 0, 1)
        self.weights = self._masks()
        self.masks = self.weights.copy() if self.spec.has_masks else None
        self.values = np.full(self.weights.shape[:2], self.initial)
        self._prepare()

    def _prepare(self) -> None:
        raise NotImplementedError

    def _act(self) -> tuple[Array, float]:
        actions = np.empty_like(self.observations)
        sample_actions(
            self.weights, self.masks, self.action_counts, self.observations, self.exploration, self.rng, actions
        )
        return actions, self.rate * self.decay**self.steps

    @property
    def policies(self) -> dict[str, Any]:
        """Without exploration."""
        return {agent: own / own.sum(1, keepdims=True) for agent, own in self._by_agent(self.weights).items()}


class QLearning(_Tabular):
    """Independent Q-learners, each of which takes the others for part of its environment.

    From one of its own turns to the next, an agent sets Q(o, a) += α (r + discount * max Q(o', ·) - Q(o, a)). Call
    `learn(steps)`, and read `policies`, which gives each an (observations, actions) table.

    Args:
        game: a game with finitely many observations, an id or a model file.
        agents: who learns; by default, all.
        others: policies for the remaining agents.
        exploration: the probability of a uniformly random action.
        rate: the first step size, α.
        decay: the factor by which α shrinks at each step.
        initial: every value's start.
        num_envs: how many environments it plays at once.
        seed: for the environments and for exploration.
        max_cycles: the rounds in an episode; by default, the game's own.

    Raises:
        TooLargeError: the observations cannot be listed.

    Example:
        >>> learner = QLearning(fasp.from_arrays(np.ones((1, 2, 1)), [[0, 1]]), seed=0).learn(5000)
        >>> learner.policies
        {'player_0': array([[0., 1.]])}
    """

    def _prepare(self) -> None:
        self.table = np.where(self.weights, self.initial, -np.inf)
        self._pending = (
            np.full_like(self.observations, -1),
            np.zeros_like(self.observations),
            np.zeros(self.observations.shape),
            np.zeros(self.observations.shape),
        )
        self._acts = self._acting()

    def _advance(self, left: int) -> None:
        actions, rate = self._act()
        beginning: tuple[Any, ...] = self.observations, actions, 0.0, 1.0
        for pending, fresh in zip(self._pending, beginning):
            np.copyto(pending, fresh, where=self._acts)
        rewards, terminated, ended, info = self._step(actions)
        is_complete = self._acts
        if self.spec.turn_taking:
            self._acts = self._acting()
            is_complete = self._acts | ended[:, None]
        step = rewards, info["final_obs"], is_complete, terminated
        _update_q(
            (self.table, self.values, self.weights),
            self.action_counts,
            self._pending,
            step,
            self.spec.discount,
            rate,
        )


class MinimaxQ(_Tabular):
    """Littman's minimax-Q, for two players who move at once.

    Each sets Q(o, a, b) += α (r + discount * V(o') - Q(o, a, b)), where V is the maximin value of the matrix Q(o'),
    and plays its maximin strategy. Call `learn(steps)`, and read `policies`.

    Args:
        game: a game with finitely many observations, an id or a model file.
        agents: who learns; by default, all.
        others: policies for the remaining agents.
        exploration: the probability of a uniformly random action.
        rate: the first step size, α.
        decay: the factor by which α shrinks at each step.
        initial: every value's start.
        num_envs: how many environments it plays at once.
        seed: for the environments and for exploration.
        max_cycles: the rounds in an episode; by default, the game's own.

    Raises:
        ValueError: the game takes turns, or has not two agents.

    Example:
        >>> payoffs = np.array([[3, -1], [-2, 1]])
        >>> learner = MinimaxQ(fasp.repeated_game(payoffs, -payoffs, discount=0.5), seed=0).learn(20_000)
        >>> learner.policies["player_0"].round(2)
        array([[0.43, 0.57]])
    """

    def _prepare(self) -> None:
        spec = self.spec
        if spec.turn_taking or len(spec.agents) != 2:
            raise ValueError(f"minimax-Q needs two players who move at once, which {spec.name} does not have")
        self.table = self._blank(max(spec.action_counts)) + self.initial
        self._stand_ins = [(self._legal(seat, seat), self._legal(seat, 1 - seat)) for seat in self.seats]
        self._work = [workspace(spec.action_counts[seat], spec.action_counts[1 - seat]) for seat in self.seats]

    def _legal(self, seat: int, mover: int) -> Array:
        """(the seat's observations, the mover's actions): each action if it may be legal, or else one that is."""
        spec = self.spec
        joint = legal_joint_actions(spec, spec.agents[seat], np.arange(spec.observation_counts[seat]))
        return stand_ins(np.asarray(joint.reshape(-1, *spec.action_counts).any(2 - mover)))

    def _advance(self, left: int) -> None:
        last_observations, (actions, rate) = self.observations, self._act()
        rewards, terminated, _, info = self._step(actions)
        joint = self.env.last_actions
        for slot, seat in enumerate(self.seats):
            step = (
                last_observations[:, slot],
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
                self._stand_ins[slot],
                step,
                self.spec.discount,
                rate,
            )
