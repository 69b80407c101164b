"""Strategic games (section 2 of the ABAP paper)."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

import fasp_envs as fasp
from fasp_envs.toolkit.basics import Array, Sparse, check_integer, check_number
from fasp_envs.toolkit.games import spec_of

Play = tuple[int, ...]


def expected_payoffs(payoffs: Array, player: int, strategies: Sequence[Array]) -> Array:
    """Each of a player's actions against the others' independent strategies, given in their order."""
    remaining = np.moveaxis(payoffs, player, 0)
    for strategy in reversed(strategies):
        remaining = remaining @ strategy
    return remaining


class StrategicGame:
    """A one-shot game, with its best responses and its pure equilibria.

    Args:
        *payoffs: arrays with an axis for each player: one that all share, or one for each.
        tolerance: payoffs this close, relative to the largest, are equal.

    Raises:
        ModelError: the shapes differ, or there is neither one array nor one for each axis.

    Example:
        >>> climbing = StrategicGame([[11, -30, 0], [-30, 7, 6], [0, 0, 5]])
        >>> climbing.nash_equilibria(), climbing.pareto_optimal_equilibria()
        ([(0, 0), (1, 1)], [(0, 0)])
    """

    def __init__(self, *payoffs: ArrayLike, tolerance: float = 1e-12) -> None:
        self.repeated = fasp.repeated_game(*payoffs)
        self.shape = self.repeated.action_counts
        self.payoffs = np.broadcast_to(np.array(payoffs, float), (len(self.shape), *self.shape))
        self.margin = check_number("tolerance", tolerance, 0) * abs(self.payoffs).max()

    def _strategy(self, player: int, given: Any) -> Array:
        if np.ndim(given) == 0:
            return np.asarray(np.eye(self.shape[player])[check_integer("an action", given, 0, self.shape[player] - 1)])
        strategy = np.asarray(given, float)
        if strategy.shape != (self.shape[player],) or strategy.min() < 0 or not np.isclose(strategy.sum(), 1):
            raise ValueError(f"player {player} needs an action or {self.shape[player]} probabilities, not {given!r}")
        return strategy

    def best_responses(self, player: int, others: Sequence[Any]) -> list[int]:
        """The best actions against a reduced strategy: an action or probabilities for each other player."""
        rest = [
            seat for seat in range(len(self.shape)) if seat != check_integer("player", player, 0, len(self.shape) - 1)
        ]
        if len(others) != len(rest):
            raise ValueError(f"give a strategy for each of the {len(rest)} other players")
        values = expected_payoffs(self.payoffs[player], player, list(map(self._strategy, rest, others)))
        return list(np.flatnonzero(values >= values.max() - self.margin).tolist())

    def is_nash(self, strategies: Sequence[Any]) -> bool:
        """Whether a joint strategy, pure or mixed, is an equilibrium."""
        return all(
            set(np.flatnonzero(self._strategy(player, own)))
            <= set(self.best_responses(player, [*strategies[:player], *strategies[player + 1 :]]))
            for player, own in enumerate(strategies)
        )

    @cached_property
    def _is_best(self) -> Array:
        return np.array(
            [own >= own.max(player, keepdims=True) - self.margin for player, own in enumerate(self.payoffs)]
        )

    @cached_property
    def _is_strict(self) -> Array:
        return np.asarray(
            np.all([best & (best.sum(p, keepdims=True) == 1) for p, best in enumerate(self._is_best)], axis=0)
        )

    def nash_equilibria(self) -> list[Play]:
        """The pure ones."""
        return _plays(self._is_best.min(0))

    def strict_equilibria(self) -> list[Play]:
        return _plays(self._is_strict)

    def pareto_optimal_equilibria(self) -> list[Play]:
        """The pure equilibria that no joint action improves on for someone without a loss to anyone."""
        outcomes = self.payoffs.reshape(len(self.shape), -1).T

        def is_dominated(play: Play) -> bool:
            gains = outcomes - outcomes[np.ravel_multi_index(play, self.shape)]
            return bool(((gains >= -self.margin).all(1) & (gains > self.margin).any(1)).any())

        return [play for play in self.nash_equilibria() if not is_dominated(play)]

    @cached_property
    def _edges(self) -> Sparse:
        numbers, pairs = np.arange(self.payoffs[0].size).reshape(self.shape), []
        for player, best in enumerate(self._is_best):
            for shift in range(1, self.shape[player]):
                pairs.append(np.array([np.roll(numbers, shift, player)[best], numbers[best]]))
        sources, targets = np.hstack([np.empty((2, 0), int), *pairs])
        return sparse.csr_array((np.ones(len(sources)), (sources, targets)), shape=(numbers.size,) * 2)

    def best_response_graph(self) -> dict[Play, list[Play]]:
        """From each joint action to those in which one player has switched to a best response."""
        plays = _plays(np.ones(self.shape, bool))
        rows = np.split(self._edges.indices, self._edges.indptr[1:-1])
        return {play: [plays[target] for target in sorted(row)] for play, row in zip(plays, rows)}

    def is_weakly_acyclic(self, bias: Collection[Play] = ()) -> bool:
        """Whether best responses can always lead to a strict equilibrium, or to one in the bias set."""
        ends = self._is_strict.copy()
        for play in bias:
            if not self.is_nash(play):
                raise ValueError(f"a bias set holds equilibria only, and {play} is not one")
            ends[tuple(play)] = True
        if not ends.any():
            return False
        return bool(np.isfinite(csgraph.dijkstra(self._edges.T, indices=np.flatnonzero(ends), min_only=True)).all())

    def virtual_game(self) -> StrategicGame:
        """The team game that pays 1 for the optimal joint actions, and 0 for all others."""
        if len(spec_of(self.repeated).sides) > 1:
            raise ValueError("only a game with one shared payoff has a virtual game")
        return StrategicGame(self.payoffs[0] >= self.payoffs[0].max() - self.margin)


def _plays(flags: Array) -> list[Play]:
    return list(map(tuple, np.argwhere(flags).tolist()))
