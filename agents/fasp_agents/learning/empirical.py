"""Certainty equivalence: count what exploring play leads to, and solve the game that the counts describe."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

import fasp_envs as fasp
from fasp_agents.learning.base import Learner
from fasp_envs import GameLike
from fasp_envs.toolkit.basics import Array
from fasp_envs.toolkit.games import TeamPolicy, legal_joint_actions, stand_ins
from fasp_envs.toolkit.kernels import AliasTable, alias_table, draw, kernel

STEPS_PER_COUNT = 256


@kernel
def _choose_rows(alias: AliasTable, observations: Array, moves: int, rng: Array, out: Array) -> None:
    for env in range(len(out)):
        out[env] = observations[env, 0] * moves + draw(alias, observations[env, 0], rng)[0]


class EmpiricalModel(Learner):
    """Counts transitions, trying uncertain moves most, and solves the game that the counts describe.

    It never reads the game's tables. Call `learn(steps)`, and read `policies`, or `model()` for the estimated game.

    Args:
        game: a finite simultaneous game in which all agents see the same.
        num_envs: how many environments it plays at once.
        seed: for the environments and for exploration.

    Raises:
        ValueError: the game takes turns, or its agents see different things.

    Example:
        >>> learner = EmpiricalModel("Boutilier", seed=0).learn(100_000)
        >>> print(fasp.exploitability("Boutilier", learner.policies).upper < 1e-9)
        True
    """

    def __init__(self, game: GameLike, *, num_envs: int = 4096, seed: int | None = None) -> None:
        super().__init__(game, None, "random", num_envs, seed)
        if self.spec.turn_taking or not self.spec.shares_observation:
            raise ValueError(
                f"EmpiricalModel needs agents who move at once and see the same, unlike in {self.spec.name}"
            )
        self.end = self.spec.observation_counts[0]  # an extra state, which stands for all terminal ones
        height = (self.end + 1) * self.spec.moves.count
        self.counts = sparse.csr_array((height, self.end + 1), dtype=np.int64)
        self.rewards = np.zeros((len(self.agents), height))
        legal = legal_joint_actions(self.spec, self.agents[0], np.arange(self.end))
        self.legal = np.vstack([legal, np.ones(legal.shape[1], bool)])

    def _advance(self, left: int) -> None:
        moves, envs = self.spec.moves, self.env.num_envs
        steps = min(-(-left // envs), max(8, self.steps // envs // 4), STEPS_PER_COUNT)
        rows, reached = np.empty((2, steps, envs), np.int64)
        paid, curiosity = np.empty((steps, envs, len(self.agents))), self._curiosity()
        for step in range(steps):
            _choose_rows(curiosity, self.observations, moves.count, self.rng, rows[step])
            paid[step], terminated, _, info = self._step(moves.actions.take(rows[step] % moves.count, axis=0))
            reached[step] = np.where(terminated, self.end, info["final_obs"][:, 0])
        pairs, counts = np.unique(rows * (self.end + 1) + reached, return_counts=True)
        self.counts += sparse.csr_array((counts, np.divmod(pairs, self.end + 1)), shape=self.counts.shape)
        for total, own in zip(self.rewards, paid.reshape(-1, len(self.agents)).T):
            total += np.bincount(rows.ravel(), own, len(total))

    def _curiosity(self) -> AliasTable:
        """Try each move in proportion to how unsure its next state is. Moves that look certain are still tried."""
        visits = self.counts.sum(axis=1) + 1.0
        impurity = 1 - self.counts.astype(float).power(2).sum(axis=1) / visits**2
        return alias_table(np.sqrt(impurity).reshape(self.end + 1, -1) * self.legal)

    def _stand_ins(self) -> Array:
        """(states, moves): each move, with every masked action replaced by its agent's first legal one."""
        moves = self.spec.moves
        found = np.zeros(self.legal.shape, np.int64)
        for agent, actions, stride in zip(self.agents, moves.actions.T, moves.offsets):
            masks = np.pad(self.spec.masks(agent), ((0, 1), (0, 0)), constant_values=1)
            found += stride * stand_ins(masks)[:, actions]
        return found

    def model(self) -> fasp.Game:
        """The estimated game. A move that was never tried ends it, and pays nothing."""
        visits: Array = self.counts.sum(axis=1)
        untried = np.flatnonzero(visits == 0)
        stops = sparse.csr_array(
            (np.ones(len(untried)), (untried, np.full(len(untried), self.end))), shape=self.counts.shape
        )
        shares = 1 / np.maximum(visits, 1)
        rows = (self._stand_ins() + np.arange(self.end + 1)[:, None] * self.spec.moves.count).ravel()
        return fasp.from_arrays(
            (sparse.diags_array(shares) @ self.counts + stops)[rows],
            {agent: (own * shares)[rows].reshape(self.end + 1, -1) for agent, own in zip(self.agents, self.rewards)},
            actions=self.spec.action_counts,
            agents=self.agents,
            terminal=[self.end],
            discount=self.spec.discount,
        )

    @property
    def policies(self) -> dict[str, Any]:
        solved = fasp.solve(self.model()).policies
        teams = {
            own.agents: TeamPolicy(own.agents, self._legal_table(own.agents, own.table))
            for own in solved.values()
            if isinstance(own, TeamPolicy)
        }
        return {
            agent: teams[own.agents] if isinstance(own, TeamPolicy) else self._legal_table([agent], own)
            for agent, own in solved.items()
        }

    def _legal_table(self, agents: Sequence[str], table: Array) -> Array:
        """Without the extra state, and with each masked action's weight given to its stand-in."""
        joint = self.spec.moves.joint(tuple(map(self.spec.seat, agents)))
        targets, legal = joint[self._stand_ins()[:, np.unique(joint, return_index=True)[1]]], np.zeros_like(table)
        np.add.at(legal, (np.arange(len(table))[:, None], targets), table)
        return legal[:-1]
