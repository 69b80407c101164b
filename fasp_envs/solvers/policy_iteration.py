"""The optimum of an MDP, certified in every state, also without a discount."""

import numpy as np

from fasp_envs.solvers.advantages import PolicyValues, Valuation, advantages, best_switches
from fasp_envs.solvers.chains import reached_from
from fasp_envs.solvers.dynamic_programming import SWEEPS_UP_TO, greedy_improvement, modified_policy_iteration
from fasp_envs.solvers.mdp import MDP, MDPSolution
from fasp_envs.util.errors import ConvergenceError, DivergenceError
from fasp_envs.util.types import Array

MOST_ROUNDS = 10_000
FRUITLESS_ROUNDS = 4  # of switches that gain less than rounding, after which they are taken for ties


def solve_mdp(mdp: MDP, discount: float) -> MDPSolution:
    """The values and a policy of one controller who maximises in every group.

    Without a discount, the value is NaN in states that the start does not reach, if some of those have no finite one.
    """
    start = None
    if discount <= SWEEPS_UP_TO:
        found, is_certified = modified_policy_iteration(mdp, discount, greedy_improvement(mdp))
        if is_certified:
            return found
        start = found.policy
    policy, valuation = policy_iteration(mdp, discount, start)
    gains, _ = best_switches(mdp, policy, *advantages(mdp, discount, valuation))
    return MDPSolution(valuation.values, valuation.sizes, policy, float(np.nan_to_num(gains).max()))


def policy_iteration(mdp: MDP, discount: float, start: Array | None = None) -> tuple[Array, Valuation]:
    """Howard's method, by default from uniform play, which ends the game wherever any play does."""
    sizes = np.diff(mdp.groups)
    uniform = np.tile(np.repeat(1 / sizes, sizes), (len(mdp.observations), 1))
    try:
        return _iterate(mdp, discount, uniform if start is None else start, np.ones(len(mdp.initial), bool))
    except DivergenceError:
        if (reached := reached_from(mdp.under(uniform.ravel())[0], mdp.initial)).all():
            raise
    policy, valuation = _iterate(mdp, discount, uniform, reached)
    return policy, valuation._replace(values=np.where(reached, valuation.values, np.nan))


def _iterate(mdp: MDP, discount: float, policy: Array, scope: Array) -> tuple[Array, Valuation]:
    states, patience = mdp.point_states(), FRUITLESS_ROUNDS

    def switched(where: Array, other: Array) -> Array:
        return np.where((where & scope)[states, None], other, policy)

    for _ in range(MOST_ROUNDS):
        present = PolicyValues(mdp, discount, policy, scope)
        rough = present.rough
        better = switched(scope, best_switches(mdp, policy, *advantages(mdp, discount, rough))[1])
        if np.array_equal(better, policy) and discount == 1:
            better = switched(*_free_loops(mdp, (rough.values < -rough.errors) & scope))
        if np.array_equal(better, policy) and discount > SWEEPS_UP_TO and patience:
            # A gain too small for the values' own rounding adds up if play repeats it often enough. Try it.
            trial = switched(scope, best_switches(mdp, policy, *advantages(mdp, discount, present.fine))[1])
            if not np.array_equal(trial, policy):
                change = PolicyValues(mdp, discount, trial, scope).rough.values - rough.values
                better = switched(change >= -rough.errors, trial)
                patience = FRUITLESS_ROUNDS if (change > 1000 * rough.errors).any() else patience - 1
        if np.array_equal(better, policy):
            return policy, present.fine if discount > SWEEPS_UP_TO else rough
        policy = better
    raise ConvergenceError("policy iteration did not settle")


def _free_loops(mdp: MDP, losing: Array) -> tuple[Array, Array]:
    """Without a discount, stalling for ever at no cost beats ending at a loss, but no Bellman update sees it.

    Returns the (S,) losing states in which play can stall, and a (P, A) policy that does.
    """
    worth, policy = np.zeros(len(losing)), np.zeros(len(mdp.rewards))
    stay = greedy_improvement(mdp._replace(unit=0.0))
    while losing.any():
        stay(-1.0 * ((mdp.matrix @ ~losing > 0) | (mdp.rewards != 0)), worth, policy)
        if not (losing & (worth < 0)).any():
            break
        losing = losing & (worth == 0)
    return losing, policy.reshape(-1, mdp.action_count)
