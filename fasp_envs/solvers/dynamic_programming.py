"""Modified policy iteration, with the improvement step left open so that it serves MDPs and Markov games."""

from collections.abc import Callable

import numpy as np

from fasp_envs.jit.decorators import kernel
from fasp_envs.solvers.criterion import PRECISION, TOLERANCE
from fasp_envs.solvers.mdp import MDP, MDPSolution
from fasp_envs.solvers.sweeps import row_product, sweep
from fasp_envs.util.types import Array

# From (P * A,) action values, write the (S,) state values and the (P * A,) policy. Returns how far off they may be.
Improvement = Callable[[Array, Array, Array], float]

SWEEPS_UP_TO = 0.999  # the discount above which sweeps are slow, and rounding can hide a better action
MOST_ROUNDS, MOST_SLOW_ROUNDS = 3000, 200  # the second is for discounts so near 1 that it gives only a start
SMALL_STATES = 100  # up to here, no state is too poor for its value to be right relative to itself
MARGIN = 1e-14


@kernel
def _back_up(
    indptr: Array, indices: Array, probabilities: Array, rewards: Array, discount: float, values: Array, out: Array
) -> None:
    for row in range(len(out)):
        out[row] = rewards[row] + discount * row_product(indptr, indices, probabilities, row, values)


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
    used: Array,
    chain: tuple[Array, Array, Array, Array],
) -> None:
    """Copy the rows in use next to one another, where sweeps read them far quicker.

    They are first listed in `used`, so that the reads of them need not wait for a branch.
    """
    indptr, indices, probabilities, rewards = mdp
    chain_indptr, chain_indices, chain_probabilities, chain_rewards = chain
    listed = count = place = 0
    for number in range(len(policy)):
        used[np.uint64(listed)] = number
        listed += policy[number] != 0
    used[listed] = len(policy)
    for state in range(len(first_rows) - 1):
        reward = 0.0
        while used[np.uint64(place)] < first_rows[state + 1]:
            row = used[np.uint64(place)]
            reward += policy[row] * rewards[row]
            place += 1
            for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + np.uint64(1)])):
                chain_indices[np.uint64(count)] = indices[entry]
                chain_probabilities[np.uint64(count)] = policy[row] * probabilities[entry]
                count += 1
        chain_indptr[state + 1], chain_rewards[state] = count, reward


def greedy_improvement(mdp: MDP, signs: Array | None = None) -> Improvement:
    """Each group's mover maximises, or minimises where its sign is -1."""
    chosen = np.ones(len(mdp.groups) - 1) if signs is None else signs
    margin = MARGIN * mdp.unit

    def improve(q: Array, values: Array, policy: Array) -> float:
        _choose_greedily(mdp.first_points, mdp.groups, chosen, margin, q, values, policy)
        return margin * len(chosen)

    return improve


def modified_policy_iteration(
    mdp: MDP, discount: float, improve: Improvement, start: Array | None = None
) -> tuple[MDPSolution, bool]:
    """Alternate a Bellman update with sweeps under its policy. Also says whether its residual certifies every state.

    With two sides the sweeps can lead in circles, so they are dropped for a while whenever they stop helping.
    """
    size, cells, largest = len(mdp.initial), mdp.matrix.nnz, abs(mdp.rewards).max()
    values = np.zeros(size) if start is None else start.copy()
    improved, policy = np.zeros(size), np.zeros(len(mdp.rewards))
    q, used = np.empty(len(policy)), np.empty(len(policy) + 1, np.uint32)
    chain = np.zeros(size + 1, np.int32), np.empty(cells, np.int32), np.empty(cells), np.empty(size)
    first_rows, record, patience = mdp.first_points * mdp.action_count, np.inf, 0
    for left in reversed(range(MOST_SLOW_ROUNDS if SWEEPS_UP_TO < discount < 1 else MOST_ROUNDS)):
        _back_up(*mdp.arrays(), discount, values, q)
        gap = improve(q, improved, policy)
        change, peak = np.subtract(improved, values, out=values), max(improved.max(), -improved.min())
        low, high = float(change.min()), float(change.max())
        spread = high - low if discount < 1 else max(high, -low)
        goal = PRECISION * min(largest, peak) + 4e-15 * peak + 2 * gap
        if spread <= goal or not left or not discount:
            break
        values, improved = improved, values
        record, patience = (spread, 8) if spread < 0.9 * record else (record, patience - 1)
        if patience > 0 and discount < 1:
            _restrict_to_policy(mdp.arrays(), first_rows, policy, used, chain)
            share = spread / max(10 * spread, peak)  # near the end, each round squares the error
            sweep(*chain, discount, values, improved, max(share * spread, goal / 4), 60)
    reach = discount / (1 - discount) if discount < 1 else 0.0
    values = (improved + (low + high) / 2 * reach) * ~mdp.terminal  # MacQueen's extrapolation
    sizes = abs(values)
    error = (spread + gap + 1e-15 * peak) * reach + gap  # bounds the values' error, and the policy's loss
    floor = mdp.floor(values) if size > SMALL_STATES else 0.0
    if error > TOLERANCE * max(floor, sizes[~mdp.terminal].min(initial=np.inf)):  # rewards may cancel in a value
        sizes = np.maximum(sizes, mdp.by_state(policy * abs(q + (low + high) / 2 * reach * mdp.matrix.sum(axis=1))))
    is_certified = discount < 1 and error <= TOLERANCE * max(floor, sizes[~mdp.terminal].min(initial=np.inf))
    residual = gap + (spread if discount else 0.0)
    return MDPSolution(values, sizes, policy.reshape(-1, mdp.action_count), residual), bool(is_certified)
