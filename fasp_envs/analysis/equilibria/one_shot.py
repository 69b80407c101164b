"""The equilibria of a game with one state."""

from dataclasses import replace
from typing import Any

import numpy as np

from fasp_envs.analysis.equilibria.problem import Equilibrium, EquilibriumProblem, graded
from fasp_envs.analysis.induced import InducedGame
from fasp_envs.policies.table import TeamPolicy
from fasp_envs.solvers.one_shot import best_correlated, deviation_gains, extreme_equilibria
from fasp_envs.tabular.masks import uniform_legal
from fasp_envs.util.errors import ConvergenceError
from fasp_envs.util.types import Array


class OneShot:
    """`payoffs` is (agents, A1, ..., An), over the legal actions alone."""

    def __init__(self, problem: EquilibriumProblem, state: int) -> None:
        self.spec, tables = problem.spec, problem.spec.tables()
        self._seen = tables.shown_in(state)
        self._legal = [np.flatnonzero(self.spec.masks(agent)[own]) for agent, own in zip(self.spec.agents, self._seen)]
        rewards = (InducedGame(self.spec, []).rewards(own)[state] for own in self.spec.reward_weights)
        self.payoffs = np.array([own.reshape(self.spec.action_counts)[np.ix_(*self._legal)] for own in rewards])
        self._kept = self.spec.discount * tables.transitions[state * tables.moves.count, state]

    def nash(self) -> list[Equilibrium]:
        found = []
        for strategies in extreme_equilibria(*self.payoffs):
            policies = {agent: uniform_legal(self.spec.masks(agent)) for agent in self.spec.agents}
            for table, seen, legal, strategy in zip(policies.values(), self._seen, self._legal, strategies):
                table[seen, legal] = strategy
            found.append(self._certified(policies, np.outer(*strategies), "vertex enumeration", is_coarse=True))
        return sorted(found, key=lambda own: -sum(own.values.values()))

    def correlated(self, is_coarse: bool) -> Equilibrium:
        weights = best_correlated(self.payoffs, is_coarse)
        table = np.tile(self._widened(weights).ravel(), (self.spec.observation_counts[0], 1))
        policies = dict.fromkeys(self.spec.agents, TeamPolicy(self.spec.agents, table))
        return self._certified(policies, weights, "linear program", is_coarse)

    def _widened(self, weights: Array) -> Array:
        (distribution := np.zeros(self.spec.action_counts))[np.ix_(*self._legal)] = weights
        return distribution

    def _certified(self, policies: dict[str, Any], weights: Array, method: str, is_coarse: bool) -> Equilibrium:
        """A deviator takes its best action for each recommendation, in every round."""
        gains = [
            (own @ weights.ravel()).reshape(count, -1)
            for own, count in zip(deviation_gains(self.payoffs, is_coarse), weights.shape)
        ]
        gaps = np.array([own.max(0).clip(0).sum() for own in gains]) / (1 - self._kept or 1)
        if not (found := graded(self.spec, policies, method, gaps)).exact:
            raise ConvergenceError(f"the {method} failed its certificate, with a gap of {found.gap:.3g}")
        return replace(found, distribution=self._widened(weights))
