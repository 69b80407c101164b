"""Optimal and minimax play in a decision process, by modified policy iteration."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.analysis.chains import PRECISION, Chain, Criterion, reached_from, sweep
from fasp_envs.analysis.matrix_games import Workspace, minimax, workspace
from fasp_envs.analysis.process import Process
from fasp_envs.model.compiled import inline, kernel
from fasp_envs.model.errors import ConvergenceError
from fasp_envs.model.types import Array

# From the options' values, write the states' values and a weight for each option. Returns the duality gap.
Stage = Callable[[Array, Array, Array], float]

MOST_ROUNDS = 200_000
ACCEPTED_GAP = 1e-12  # of a matrix game, relative to the largest value
SWEEPS_UP_TO = 0.999  # the discount above which one controller's policies are evaluated by linear solves


class Plan(NamedTuple):
    values: Array  # by state
    weights: Array  # (points, K): the probability of each option
    residual: float  # the largest Bellman error


@kernel
def _back_up(
    starts: Array, columns: Array, shares: Array, rewards: Array, discount: float, values: Array, out: Array
) -> None:
    for row in range(len(out)):
        total = 0.0
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total += shares[entry] * values[np.uint32(columns[entry])]
        out[row] = rewards[row] + discount * total


@kernel
def _choose(starts: Array, groups: Array, signs: Array, margin: float, q: Array, values: Array, weights: Array) -> None:
    """Keep a group's present option unless another beats it by the margin, so that ties never stall play."""
    for state in range(len(values)):
        total = 0.0
        for point in range(starts[state], starts[state + 1]):
            for group in range(len(signs)):
                first, last = point * groups[-1] + groups[group], point * groups[-1] + groups[group + 1]
                best, kept, top = first, -1, -np.inf
                for option in range(first, last):
                    if signs[group] * q[option] > top + margin:
                        best, top = option, signs[group] * q[option]
                    kept = option if weights[option] == 1 else kept
                    weights[option] = 0
                best = kept if kept >= 0 and signs[group] * q[kept] + margin >= top else best
                weights[best] = 1
                total += q[best]
        values[state] = total


@inline
def _play_matrix(layout: Array, work: Workspace, q: Array, state: int, out: Any) -> None:
    values, weights, gaps, rows, columns = out
    height, width = layout.shape
    for row in range(height):
        for column in range(width):
            work.payoffs[row, column] = q[np.uint64(layout[row, column])]
    floor, ceiling = minimax(work)
    values[state], gaps[state] = (floor + ceiling) / 2, ceiling - floor
    for row in range(height):
        rows[state, row] = work.rows[row]
        for column in range(width):
            weights[np.uint64(state * layout.size + layout[row, column])] = work.rows[row] * work.columns[column]
    for column in range(width):
        columns[state, column] = work.columns[column]


@kernel
def _play_matrices(layout: Array, work: Workspace, q: Array, out: Any) -> None:
    for state in range(len(q)):
        _play_matrix(layout, work, q[state], state, out)


@kernel
def _follow(
    process: tuple[Array, Array, Array, Array],
    firsts: Array,
    weights: Array,
    chain: tuple[Array, Array, Array, Array],
) -> None:
    """Copy the rows in use next to one another, where sweeps read them far quicker."""
    starts, columns, shares, rewards = process
    count = 0
    for state in range(len(firsts) - 1):
        reward = 0.0
        for row in range(np.uint64(firsts[state]), np.uint64(firsts[state + 1])):
            if weights[row]:
                reward += weights[row] * rewards[row]
                for entry in range(np.uint64(starts[row]), np.uint64(starts[row + np.uint64(1)])):
                    chain[1][np.uint64(count)], chain[2][np.uint64(count)] = (
                        columns[entry],
                        weights[row] * shares[entry],
                    )
                    count += 1
        chain[0][state + 1], chain[3][state] = count, reward


def best_options(process: Process, signs: Array | None = None) -> Stage:
    """Each group's mover maximises, or minimises where its sign is -1."""
    chosen = np.ones(len(process.groups) - 1) if signs is None else signs
    margin = 1e-14 * abs(process.rewards).max()

    def stage(q: Array, values: Array, weights: Array) -> float:
        _choose(process.starts, process.groups, chosen, margin, q, values, weights)
        return 0.0

    return stage


def matrix_stage(layout: Array, strategies: tuple[Array, Array]) -> Stage:
    """Each state is a matrix game whose cells are these options. Both sides' strategies are written too."""
    work, exact = (workspace(len(layout), layout.shape[1], exact) for exact in (False, True))
    gaps = np.zeros(len(strategies[0]))

    def stage(q: Array, values: Array, weights: Array) -> float:
        matrices, out = q.reshape(len(values), -1), (values, weights, gaps, *strategies)
        _play_matrices(layout, work, matrices, out)
        astray = ~(gaps <= ACCEPTED_GAP * abs(q).max())  # where rounding misled the simplex
        for state in np.flatnonzero(astray).tolist():
            _play_matrix(layout, exact, np.array(list(map(Fraction, matrices[state]))), state, out)
        return float(gaps.max())

    return stage


def option_values(process: Process, discount: float, values: Array) -> Array:
    matrix, q = process.matrix, np.empty(len(process.rewards))
    _back_up(matrix.indptr, matrix.indices, matrix.data, process.rewards, discount, values, q)
    return q


def iterate(process: Process, discount: float, stage: Stage) -> Plan:
    """Alternate a Bellman update with sweeps under its policy.

    With two sides the sweeps can lead in circles, so they are dropped for a while whenever they stop helping.
    """
    matrix, size, scale = process.matrix, len(process.initial), abs(process.rewards).max()
    values, improved, weights = np.zeros(size), np.zeros(size), np.zeros(len(process.rewards))
    chain = np.zeros(size + 1, np.int32), np.empty(matrix.nnz, np.int32), np.empty(matrix.nnz), np.empty(size)
    arrays, firsts = (
        (matrix.indptr, matrix.indices, matrix.data, process.rewards),
        process.starts * process.width,
    )
    record, patience = np.inf, 0
    for _ in range(MOST_ROUNDS):
        gap = stage(option_values(process, discount, values), improved, weights)
        change = improved - values
        low, high = float(change.min()), float(change.max())
        spread = high - low if discount < 1 else max(high, -low)
        goal = PRECISION * scale + 4e-15 * abs(improved).max() + 2 * gap
        if spread <= goal:
            shift = (low + high) / 2 * discount / (1 - discount) if discount < 1 else 0.0
            return Plan((improved + shift) * ~process.terminal, weights.reshape(-1, process.width), spread + gap)
        values, improved = improved, values
        record, patience = (spread, 8) if spread < 0.9 * record else (record, patience - 1)
        if patience > 0 and discount < 1:
            _follow(arrays, firsts, weights, chain)
            sweep(*chain, discount, values, improved, max(spread / 100, goal / 4), 60)
    raise ConvergenceError(f"the solver stopped with a Bellman error of {spread + gap:.3g}; try a smaller discount")


def optimise_process(process: Process, discount: float) -> Plan:
    """One controller's optimum."""
    return (
        iterate(process, discount, best_options(process))
        if discount <= SWEEPS_UP_TO
        else _iterate_policies(process, discount)
    )


def _iterate_policies(process: Process, discount: float) -> Plan:
    """Howard's method from uniform play, which ends the game wherever any play does."""
    sizes = np.diff(process.groups)
    weights = np.tile(np.repeat(1 / sizes, sizes), len(process.seen))
    reached = reached_from(process.summed(weights)[0], process.initial)
    stage, improved = best_options(process), np.zeros(len(reached))
    for _ in range(MOST_ROUNDS):
        matrix, rewards = process.summed(weights)
        values = Chain(matrix, reached, Criterion(discount)).values(rewards * reached)
        q, tolerance = (
            option_values(process, discount, values),
            1e-11 * max(abs(values).max(), abs(rewards).max()),
        )
        options = weights.copy()
        stage(q, improved, options)
        better = (improved > values + tolerance) & reached
        if not better.any() and discount == 1:
            better, options = _free_loops(process, (values < -tolerance) & reached, stage)
        if not better.any():
            return Plan(values, weights.reshape(-1, process.width), float(abs(improved - values)[reached].max()))
        weights = np.where(better[process.states()].repeat(process.width), options, weights)
    raise ConvergenceError("policy iteration did not settle")


def _free_loops(process: Process, losing: Array, stage: Stage) -> tuple[Array, Array]:
    """Without a discount, stalling for ever at no cost beats ending at a loss, but no Bellman update sees it."""
    worth, options = np.zeros(len(losing)), np.zeros(len(process.rewards))
    while losing.any():
        stage(-1.0 * ((process.matrix @ ~losing > 0) | (process.rewards != 0)), worth, options)
        if not (losing & (worth < 0)).any():
            break
        losing = losing & (worth == 0)
    return losing, options
