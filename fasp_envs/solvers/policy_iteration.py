"""The optimum of an MDP, also without a discount."""

import numpy as np

from fasp_envs.solvers.chains import Chain, reached_from
from fasp_envs.solvers.criterion import Criterion
from fasp_envs.solvers.dynamic_programming import (
    MOST_ROUNDS,
    Improvement,
    action_values,
    greedy_improvement,
    modified_policy_iteration,
)
from fasp_envs.solvers.mdp import MDP, MDPSolution
from fasp_envs.util.errors import ConvergenceError
from fasp_envs.util.types import Array

SWEEPS_UP_TO = 0.999  # the discount above which one controller's policies are evaluated by linear solves


def solve_mdp(mdp: MDP, discount: float) -> MDPSolution:
    """The values and a policy of one controller who maximises in every group."""
    if discount <= SWEEPS_UP_TO:
        return modified_policy_iteration(mdp, discount, greedy_improvement(mdp))
    return _policy_iteration(mdp, discount)


def _policy_iteration(mdp: MDP, discount: float) -> MDPSolution:
    """Howard's method from uniform play, which ends the game wherever any play does."""
    sizes = np.diff(mdp.groups)
    policy = np.tile(np.repeat(1 / sizes, sizes), len(mdp.observations))
    reached = reached_from(mdp.under(policy)[0], mdp.initial)
    improve, improved = greedy_improvement(mdp), np.zeros(len(reached))
    for _ in range(MOST_ROUNDS):
        matrix, rewards = mdp.under(policy)
        values = Chain(matrix, reached, Criterion(discount)).values(rewards * reached)
        q = action_values(mdp, discount, values)
        tolerance = 1e-11 * max(abs(values).max(), abs(rewards).max())
        greedy = policy.copy()
        improve(q, improved, greedy)
        better = (improved > values + tolerance) & reached
        if not better.any() and discount == 1:
            better, greedy = _free_loops(mdp, (values < -tolerance) & reached, improve)
        if not better.any():
            return MDPSolution(
                values, policy.reshape(-1, mdp.action_count), float(abs(improved - values)[reached].max())
            )
        policy = np.where(better[mdp.point_states()].repeat(mdp.action_count), greedy, policy)
    raise ConvergenceError("policy iteration did not settle")


def _free_loops(mdp: MDP, losing: Array, improve: Improvement) -> tuple[Array, Array]:
    """Without a discount, stalling for ever at no cost beats ending at a loss, but no Bellman update sees it."""
    worth, greedy = np.zeros(len(losing)), np.zeros(len(mdp.rewards))
    while losing.any():
        improve(-1.0 * ((mdp.matrix @ ~losing > 0) | (mdp.rewards != 0)), worth, greedy)
        if not (losing & (worth < 0)).any():
            break
        losing = losing & (worth == 0)
    return losing, greedy
