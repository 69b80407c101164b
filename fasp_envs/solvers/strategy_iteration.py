"""Hoffman and Karp's method for zero-sum Markov games, whose best responses are also its certificate."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fasp_envs.solvers.advantages import Valuation, advantages
from fasp_envs.solvers.criterion import TOLERANCE, without_residue
from fasp_envs.solvers.mdp import MDP, MDPSolution
from fasp_envs.solvers.policy_iteration import policy_iteration
from fasp_envs.util.errors import ConvergenceError, DivergenceError
from fasp_envs.util.types import Array

MOST_ROUNDS = 200
# Without a discount, strategies that are best under nearly none neither stall in a won game nor hurry a lost one.
NEARLY_UNDISCOUNTED = (1 - 1e-4, 1 - 1e-8, 1 - 1e-11)


class Side(NamedTuple):
    """One side's part in an MDP's actions. Its *strategy* is its (P, A) factor in the probability of each."""

    sign: int  # 1 if it maximises the MDP's reward, and -1 if it minimises it
    replies: Array  # (A,) the other side's part of each action
    reply_groups: Array  # the groups of those
    improve: Callable[[Array, Array, Array], Array]  # a strategy, from the present one and its advantages with noise


class _Guarantee(NamedTuple):
    strategy: Array
    reply: Array  # the other side's best response to it
    valuation: Valuation  # of that, to the maximiser


def strategy_iteration(
    mdp: MDP, discount: float, sides: Sequence[Side], strategies: Sequence[Array]
) -> tuple[MDPSolution, list[Array]]:
    """Improve the maximiser's and the minimiser's strategies until what they guarantee meets in every state."""
    failure: Exception = ConvergenceError("no equilibrium could be certified; try a smaller discount")
    for nearby in (discount, *(NEARLY_UNDISCOUNTED if discount == 1 else ())):
        if nearby != discount:
            strategies = [own.strategy for own in _improve(mdp, nearby, sides, strategies)]
        try:
            lower, upper = _improve(mdp, discount, sides, strategies)
        except DivergenceError as error:
            failure = error
            continue
        values, gaps, sizes = _meeting(lower, upper)
        if not (abs(gaps) > TOLERANCE * np.maximum(sizes, mdp.floor(values))).any():
            found = MDPSolution(values, sizes, lower.strategy * upper.strategy, float(np.nanmax(abs(gaps))))
            return found, [lower.strategy, upper.strategy]
    raise failure


def _meeting(lower: _Guarantee, upper: _Guarantee) -> tuple[Array, Array, Array]:
    low, high = lower.valuation, upper.valuation
    return (low.values + high.values) / 2, high.values - low.values, np.maximum(low.sizes, high.sizes)


def _improve(mdp: MDP, discount: float, sides: Sequence[Side], strategies: Sequence[Array]) -> list[_Guarantee]:
    found = [_guarantee(mdp, discount, side, strategy, None) for side, strategy in zip(sides, strategies)]
    for _ in range(MOST_ROUNDS):
        _, gaps, sizes = _meeting(*found)
        if not (gaps > TOLERANCE / 1000 * sizes).any():
            break
        has_moved = False
        for slot, (side, (strategy, reply, valuation)) in enumerate(zip(sides, found)):
            advantage, noise = advantages(mdp, discount, valuation)
            better = side.improve(strategy, np.nan_to_num(side.sign * advantage), np.nan_to_num(noise))
            if not np.array_equal(better, strategy):
                found[slot], has_moved = _guarantee(mdp, discount, side, better, reply if discount < 1 else None), True
        if not has_moved:
            break
    return found


def _guarantee(mdp: MDP, discount: float, side: Side, strategy: Array, start: Array | None) -> _Guarantee:
    count, points = int(side.reply_groups[-1]), np.arange(len(strategy))[:, None]
    cells = ((points * count + side.replies).ravel(), np.arange(strategy.size))
    mixing = sparse.csr_array((strategy.ravel(), cells), shape=(len(strategy) * count, strategy.size))
    rewards = without_residue(-side.sign * (mixing @ mdp.rewards), mixing @ abs(mdp.rewards))
    left = mdp._replace(matrix=mixing @ mdp.matrix, rewards=rewards, groups=side.reply_groups)
    reply, valuation = policy_iteration(left, discount, start)
    # The rewards that the strategy mixes may cancel, and still set the size of the rounding.
    paid = left.by_state(reply.ravel() * (mixing @ abs(mdp.rewards)))
    valuation = valuation._replace(sizes=np.maximum(valuation.sizes, paid))
    return _Guarantee(strategy, reply, valuation.negated() if side.sign > 0 else valuation)
