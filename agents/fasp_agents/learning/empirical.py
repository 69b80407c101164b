"""Certainty equivalence: count what exploring play leads to, and solve the game that the counts describe."""

from typing import Any

import numpy as np
from scipy import sparse

import fasp_envs as fasp
from fasp_agents.learning.base import Learner
from fasp_envs.catalogue import GameLike
from fasp_envs.model.compiled import kernel
from fasp_envs.model.rows import Rows
from fasp_envs.model.types import Array
from fasp_envs.policies.forms import TeamPolicy
from fasp_envs.simulation.alias import UrnBuilder, Urns, draw

STEPS_PER_COUNT = 256


@kernel
def _choose_rows(urns: Urns, seen: Array, moves: int, dice: Array, out: Array) -> None:
    for copy in range(len(out)):
        out[copy] = seen[copy, 0] * moves + draw(urns, seen[copy, 0], dice)[0]


class EmpiricalModel(Learner):
    """For simultaneous games in which all agents see the same. It never reads the game's tables."""

    def __init__(self, game: GameLike, *, num_envs: int = 4096, seed: int | None = None) -> None:
        super().__init__(game, None, "random", num_envs, seed)
        if self.game.turn_taking or not self.game.shares_observation:
            raise ValueError(
                f"EmpiricalModel needs agents who move at once and see the same, unlike in {self.game.name}"
            )
        self.end = self.game.observation_counts[0]  # an extra state, which stands for all terminal ones
        height = (self.end + 1) * self.game.moves.count
        self.counts = sparse.csr_array((height, self.end + 1), dtype=np.int64)
        self.rewards = np.zeros((len(self.agents), height))

    def _advance(self, left: int) -> None:
        moves, copies = self.game.moves, self.env.num_envs
        steps = min(-(-left // copies), max(8, self.steps // copies // 4), STEPS_PER_COUNT)
        rows, reached = np.empty((2, steps, copies), np.int64)
        paid, curiosity = np.empty((steps, copies, len(self.agents))), self._curiosity()
        for step in range(steps):
            _choose_rows(curiosity, self.seen, moves.count, self.dice, rows[step])
            paid[step], terminated, _, info = self._step(moves.actions.take(rows[step] % moves.count, axis=0))
            reached[step] = np.where(terminated, self.end, info["final_obs"][:, 0])
        pairs, counts = np.unique(rows * (self.end + 1) + reached, return_counts=True)
        self.counts += sparse.csr_array((counts, np.divmod(pairs, self.end + 1)), shape=self.counts.shape)
        for total, own in zip(self.rewards, paid.reshape(-1, len(self.agents)).T):
            total += np.bincount(rows.ravel(), own, len(total))

    def _curiosity(self) -> Urns:
        """Try each move in proportion to how unsure its next state is. Moves that look certain are still tried."""
        visits = self.counts.sum(axis=1) + 1.0
        impurity = 1 - self.counts.astype(float).power(2).sum(axis=1) / visits**2
        (urns := UrnBuilder()).add(Rows.from_dense(np.sqrt(impurity).reshape(self.end + 1, -1)).normalised())
        return urns.finish()

    def model(self) -> fasp.Game:
        """The estimated game. A move that was never tried ends it, and pays nothing."""
        visits: Array = self.counts.sum(axis=1)
        untried = np.flatnonzero(visits == 0)
        stops = sparse.csr_array(
            (np.ones(len(untried)), (untried, np.full(len(untried), self.end))), shape=self.counts.shape
        )
        shares = 1 / np.maximum(visits, 1)
        return fasp.from_arrays(
            sparse.diags_array(shares) @ self.counts + stops,
            {agent: (total * shares).reshape(self.end + 1, -1) for agent, total in zip(self.agents, self.rewards)},
            actions=self.game.action_counts,
            agents=self.agents,
            terminal=[self.end],
            discount=self.game.discount,
        )

    @property
    def policies(self) -> dict[str, Any]:
        solved = fasp.solve(self.model()).policies
        teams = {
            own.agents: TeamPolicy(own.agents, own.table[:-1]) for own in solved.values() if isinstance(own, TeamPolicy)
        }
        return {agent: teams[own.agents] if isinstance(own, TeamPolicy) else own[:-1] for agent, own in solved.items()}
