"""Figures that are called exact, against backward induction and rational arithmetic."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse
from support import seeds, value

import fasp_envs as fasp

DISCOUNTS = st.sampled_from([0.3, 0.9, 0.999, 1 - 1e-7, 1])


def rational(array):
    return np.vectorize(Fraction, [object])(np.asarray(array, float))


def solve_rationally(system, source):
    rows = np.column_stack([system, source])
    for place in range(len(rows)):
        pivot = next((row for row in range(place, len(rows)) if rows[row, place]), None)
        if pivot is None:
            return None
        rows[[place, pivot]] = rows[[pivot, place]]
        rows[place] = rows[place] / rows[place, place]
        for row in {*range(len(rows))} - {place}:
            rows[row] = rows[row] - rows[row, place] * rows[place]
    return rows[:, -1]


def wild_mdp(seed, size=4, actions=2):
    """Rewards from 1 to 1e12, and probabilities down to 1e-20. The last state is terminal, and any play gets there."""
    generator = np.random.default_rng(seed)
    shape = (size + 1, actions, size + 1)
    weights = 10.0 ** -generator.choice([0, 0, 3, 9, 20], shape) * (generator.random(shape) < 0.5)
    weights[..., -1] = 10.0 ** -generator.choice([0, 3, 20], shape[:2])
    weights[np.arange(size + 1)[:, None], np.arange(actions), generator.integers(size + 1, size=shape[:2])] = 1
    rewards = generator.choice([-1, 0, 0, 1], shape[:2]) * 10.0 ** generator.choice([0, 0, 0, 6, 12], shape[:2])
    return weights / weights.sum(2, keepdims=True), rewards * generator.uniform(1, 2, shape[:2])


def rational_values(steps, rewards, policy, discount):
    """Each live state's value, and that of the absolute rewards."""
    steps, policy = rational(steps), rational(policy)
    steps, policy = steps / steps.sum(2, keepdims=True), policy / policy.sum(1, keepdims=True)
    system = rational(np.eye(len(steps))) - Fraction(discount) * (policy[:, :, None] * steps).sum(1)
    paid = ((policy * rational(own)).sum(1)[:-1] for own in (rewards, abs(rewards)))
    return [solve_rationally(system[:-1, :-1], own) for own in paid]


def assert_close(found, right, sizes):
    assert np.all(abs(rational(found) - right) <= Fraction(1e-8) * sizes), (found, np.asarray(right, float))


@settings(max_examples=150)
@given(seeds, DISCOUNTS)
def test_values_of_nearly_certain_policies(seed, discount):
    steps, rewards = wild_mdp(seed)
    policy = np.random.default_rng(seed).permuted(np.tile([1e-20, 1], (5, 1)), axis=1)
    right, sizes = rational_values(steps, rewards, policy, discount)
    assert_close(value(fasp.from_arrays(steps, rewards, terminal=[4], discount=discount), policy), right[0], sizes[0])


@settings(max_examples=150)
@given(seeds, DISCOUNTS)
def test_the_optimum_in_every_state(seed, discount):
    steps, rewards = wild_mdp(seed)
    pure = [np.eye(2)[[*choice, 0]] for choice in itertools.product(range(2), repeat=4)]
    right, sizes = max((rational_values(steps, rewards, own, discount) for own in pure), key=lambda own: own[0].sum())
    solution = fasp.solve(fasp.from_arrays(steps, rewards, terminal=[4], discount=discount))
    achieved, own_sizes = rational_values(steps, rewards, solution.policies["player_0"], discount)
    assert_close([solution.value(state) for state in range(4)], right, sizes + own_sizes)
    assert_close(achieved, right, sizes + own_sizes)


def rational_matrix_value(payoffs):
    """Shapley and Snow: some square submatrix gives it."""
    payoffs, (height, width) = rational(payoffs), np.shape(payoffs)
    for size in range(1, min(height, width) + 1):
        for rows, columns in itertools.product(*(itertools.combinations(range(n), size) for n in (height, width))):
            system = rational(np.ones((size + 1, size + 1)) - np.diag([0] * size + [1]))
            system[:-1, :-1] = payoffs[np.ix_(rows, columns)]
            y, x = (solve_rationally(own, rational([0] * size + [1])) for own in (system, system.T))
            if y is None or min(*x[:-1], *y[:-1]) < 0:
                continue
            if (x[:-1] @ payoffs[list(rows)]).min() == (payoffs[:, list(columns)] @ y[:-1]).max():
                return -y[-1], x[:-1] @ abs(system[:-1, :-1]) @ y[:-1]
    raise AssertionError("every matrix game has a value")


@settings(max_examples=200)
@given(seeds)
def test_matrices_whose_payoffs_run_from_1_to_1e12(seed):
    generator = np.random.default_rng(seed)
    shape = generator.integers(2, 5, 2)
    payoffs = generator.normal(size=shape) * 10.0 ** generator.choice([0, 0, 0, 6, 12], shape)
    assert_close(fasp.solve(payoffs).values["player_0"], *rational_matrix_value(payoffs))


@pytest.mark.parametrize("penalty", [1e6, 1e12])
def test_a_large_matrix_with_a_few_large_penalties(penalty):
    generator = np.random.default_rng(0)
    payoffs = np.where(generator.random((100, 100)) < 0.02, -penalty, generator.normal(size=(100, 100)))
    solution = fasp.solve(payoffs)
    rows, columns = solution.policies.values()
    assert (payoffs @ columns).max() - (rows @ payoffs).min() < 1e-9
    program = [*[0] * 100, -1], np.c_[-payoffs.clip(-1e6).T, np.ones(100)], np.zeros(100), [[*[1] * 100, 0]], [1]
    highs = -optimize.linprog(*program, bounds=[(0, None)] * 100 + [(None, None)]).fun
    assert solution.values["player_0"] == pytest.approx(highs, abs=1e-4)


@settings(max_examples=100)
@given(seeds, st.booleans())
def test_undiscounted_games_in_turns_fit_backward_induction(seed, may_wait):
    """Each state has one mover. A free wait lets that mover have 0 in place of anything worse."""
    generator, size = np.random.default_rng(seed), 7
    movers, rewards = generator.integers(2, size=size), generator.integers(-3, 4, (size, 3)).astype(float)
    steps, right = np.zeros((size, 3, size)), np.zeros(size)
    steps[-1, :, -1] = 1
    for state in reversed(range(size - 1)):
        steps[state, :, state + 1 :] = generator.dirichlet(np.full(size - state - 1, 0.3), 3)
        if may_wait and generator.integers(2):
            steps[state, 0], rewards[state, 0] = np.eye(size)[state], 0
        right[state] = (max, min)[movers[state]](rewards[state] + steps[state] @ right)
    paid = {"player_0": np.tile(rewards, 2), "player_1": -np.tile(rewards, 2)}
    arrays = {"actions": (3, 3), "turns": np.eye(2)[movers], "terminal": [size - 1], "discount": 1}
    game = fasp.from_arrays(np.tile(steps, (1, 2, 1)), paid, **arrays)
    solution = fasp.solve(game)
    assert [solution.value(state) for state in range(size)] == pytest.approx(right, abs=1e-9)
    assert fasp.exploitability(game, solution.policies).upper < 1e-9


@given(seeds, st.sampled_from([0.9, 1]))
def test_simultaneous_games_beside_huge_penalties_fit_backward_induction(seed, discount):
    generator, size = np.random.default_rng(seed), 4
    rewards, steps, right = generator.normal(size=(size, 3, 2)), np.zeros((size, 3, 2, size)), np.zeros(size)
    rewards[generator.random(rewards.shape) < 0.15], rewards[:, 2], steps[-1, ..., -1] = -1e6, -1e12, 1
    for state in reversed(range(size - 1)):
        steps[state, ..., state + 1 :] = generator.dirichlet(np.ones(size - state - 1), (3, 2))
        right[state] = rational_matrix_value(rewards[state] + discount * steps[state] @ right)[0]
    game = fasp.from_arrays(steps, {"player_0": rewards, "player_1": -rewards}, terminal=[3], discount=discount)
    assert [fasp.solve(game).value(state) for state in range(size)] == pytest.approx(right, rel=1e-8, abs=1e-8)


@pytest.mark.parametrize("padding", [0, 300, 6000])
def test_waiting_for_a_rare_win_beats_a_sure_half(padding):
    """The wait goes round two states, so no value is changed by more than rounding until it is taken."""
    size = 3 + padding
    steps = sparse.lil_array((2 * size, size))
    steps[0, 1] = steps[1, 2] = steps[2, 0] = steps[3, 0] = 1
    steps[2, 2] = steps[3, 2] = 1e-20
    steps[4:, 2] = 1
    rewards = np.zeros((size, 2))
    rewards[0, 1], rewards[1] = 0.5, 1e-20
    game = fasp.from_arrays(steps.tocsr(), rewards, actions=2, terminal=[2], discount=1)
    if padding < 5000:
        assert fasp.solve(game).values["player_0"] == pytest.approx(1)
    else:
        with pytest.raises(fasp.ConvergenceError, match="too close to never ending"):
            fasp.solve(game)


@pytest.mark.parametrize("size", [300, 2000])
def test_a_huge_reward_far_down_a_discounted_chain(size):
    steps = sparse.eye_array(size, k=1).tolil()
    steps[-1, -1], rewards = 1, np.zeros((size, 1))
    rewards[[0, 280]] = [[1], [1e12]]
    game = fasp.from_arrays(steps.tocsr(), rewards, actions=1, discount=0.9)
    assert [value(game), fasp.solve(game).values["player_0"]] == pytest.approx([1 + 1e12 * 0.9**280] * 2, rel=1e-9)


@pytest.mark.parametrize(("rows", "cols"), [(2, 4), (5, 6)])
def test_soccer_near_a_discount_of_1(rows, cols):
    game = fasp.game("SyncSoccer", rows=rows, cols=cols, discount=0.99999)
    assert fasp.exploitability(game, fasp.solve(game).policies).upper < 1e-5


def test_a_state_without_a_finite_value_that_play_never_reaches():
    solution = fasp.solve(fasp.from_arrays(np.eye(3)[[1, 1, 2], None], [[3], [0], [1]], terminal=[1], discount=1))
    assert solution.values["player_0"] == 3
    with pytest.raises(fasp.DivergenceError):
        solution.value(2)


def test_a_tiny_reward_that_never_stops_diverges_beside_a_huge_one():
    with pytest.raises(fasp.DivergenceError):
        value(fasp.from_arrays(np.eye(2)[[1, 1], None], [[1e12], [1e-6]], discount=1))


def test_a_huge_penalty_hides_no_difference_between_states_or_agents():
    rewards = np.array([[1, 0, -1e13], [0, 1, -1e13]])
    blind = fasp.solve(fasp.from_arrays(np.full((2, 3, 2), 0.5), rewards, observations=[[0, 0]]))
    assert blind.exact and blind.lower == pytest.approx(1 + 0.95 * 0.5 / 0.05, abs=1e-8)
    first, second = np.array([[[3, 0], [5, 1], [-1e13, -1e13]], [[3, 5], [0, 1], [-1e13, -1e13]]])
    assert fasp.exploitability(fasp.repeated_game(first, second), "random").gap_to == "equilibrium"
