"""Modified policy iteration, with the improvement step left open so that it serves MDPs and Markov games."""

from collections.abc import Callable

import numpy as np

from fasp_envs.jit.decorators import kernel
from fasp_envs.solvers.criterion import PRECISION
from fasp_envs.solvers.linear import sweep
from fasp_envs.solvers.mdp import MDP, MDPSolution
from fasp_envs.util.errors import ConvergenceError
from fasp_envs.util.types import Array

# From (P * A,) action values, write the (S,) state values and the (P * A,) policy. Returns the duality gap.
Improvement = Callable[[Array, Array, Array], float]

MOST_ROUNDS = 200_000


@kernel
def _back_up(
    indptr: Array, indices: Array, probabilities: Array, rewards: Array, discount: float, values: Array, out: Array
) -> None:
    for row in range(len(out)):
        total = 0.0
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total += probabilities[entry] * values[np.uint32(indices[entry])]
        out[row] = rewards[row] + discount * total


@kernel
def _choose_greedily(
    first_points: Array, groups: Array, signs: Array, margin: float, q: Array, values: Array, policy: Array
) -> None:
    """Keep a group's present action unless another beats it by the margin, so that ties never stall play."""
    for state in range(len(values)):
        total = 0.0
        for point in range(first_points[state], first_points[state + 1]):
            for group in range(len(signs)):
                first, last = point * groups[-1] + groups[group], point * groups[-1] + groups[group + 1]
                best, kept, top = first, -1, -np.inf
                for action in range(first, last):
                    if signs[group] * q[action] > top + margin:
                        best, top = action, signs[group] * q[action]
                    kept = action if policy[action] == 1 else kept
                    policy[action] = 0
                best = kept if kept >= 0 and signs[group] * q[kept] + margin >= top else best
                policy[best] = 1
                total += q[best]
        values[state] = total


@kernel
def _restrict_to_policy(
    mdp: tuple[Array, Array, Array, Array],
    first_rows: Array,
    policy: Array,
    chain: tuple[Array, Array, Array, Array],
) -> None:
    """Copy the rows in use next to one another, where sweeps read them far quicker."""
    indptr, indices, probabilities, rewards = mdp
    chain_indptr, chain_indices, chain_probabilities, chain_rewards = chain
    count = 0
    for state in range(len(first_rows) - 1):
        reward = 0.0
        for row in range(np.uint64(first_rows[state]), np.uint64(first_rows[state + 1])):
            if policy[row]:
                reward += policy[row] * rewards[row]
                for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + np.uint64(1)])):
                    chain_indices[np.uint64(count)] = indices[entry]
                    chain_probabilities[np.uint64(count)] = policy[row] * probabilities[entry]
                    count += 1
        chain_indptr[state + 1], chain_rewards[state] = count, reward


def greedy_improvement(mdp: MDP, signs: Array | None = None) -> Improvement:
    """Each group's mover maximises, or minimises where its sign is -1."""
    chosen = np.ones(len(mdp.groups) - 1) if signs is None else signs
    margin = 1e-14 * abs(mdp.rewards).max()

    def improve(q: Array, values: Array, policy: Array) -> float:
        _choose_greedily(mdp.first_points, mdp.groups, chosen, margin, q, values, policy)
        return 0.0

    return improve


def action_values(mdp: MDP, discount: float, values: Array) -> Array:
    """(P * A,) each action's reward, plus the discounted (S,) values of where it leads."""
    matrix, q = mdp.matrix, np.empty(len(mdp.rewards))
    _back_up(matrix.indptr, matrix.indices, matrix.data, mdp.rewards, discount, values, q)
    return q


def modified_policy_iteration(mdp: MDP, discount: float, improve: Improvement) -> MDPSolution:
    """Alternate a Bellman update with sweeps under its policy.

    With two sides the sweeps can lead in circles, so they are dropped for a while whenever they stop helping.
    """
    matrix, size, scale = mdp.matrix, len(mdp.initial), abs(mdp.rewards).max()
    values, improved, policy = np.zeros(size), np.zeros(size), np.zeros(len(mdp.rewards))
    chain = np.zeros(size + 1, np.int32), np.empty(matrix.nnz, np.int32), np.empty(matrix.nnz), np.empty(size)
    arrays = (matrix.indptr, matrix.indices, matrix.data, mdp.rewards)
    first_rows = mdp.first_points * mdp.action_count
    record, patience = np.inf, 0
    for _ in range(MOST_ROUNDS):
        gap = improve(action_values(mdp, discount, values), improved, policy)
        change = improved - values
        low, high = float(change.min()), float(change.max())
        spread = high - low if discount < 1 else max(high, -low)
        goal = PRECISION * scale + 4e-15 * abs(improved).max() + 2 * gap
        if spread <= goal:
            shift = (low + high) / 2 * discount / (1 - discount) if discount < 1 else 0.0
            return MDPSolution((improved + shift) * ~mdp.terminal, policy.reshape(-1, mdp.action_count), spread + gap)
        values, improved = improved, values
        record, patience = (spread, 8) if spread < 0.9 * record else (record, patience - 1)
        if patience > 0 and discount < 1:
            _restrict_to_policy(arrays, first_rows, policy, chain)
            sweep(*chain, discount, values, improved, max(spread / 100, goal / 4), 60)
    raise ConvergenceError(f"the solver stopped with a Bellman error of {spread + gap:.3g}; try a smaller discount")
