"""Values, against dense linear algebra, closed forms and simulation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from support import assert_sample_fits, dense_chain, random_game, random_policies, seeds, value

import fasp_envs as fasp


def chain_game(matrix, rewards, **options):
    return fasp.from_arrays(np.asarray(matrix, float)[:, None], np.asarray(rewards, float)[:, None], **options)


@given(seeds, st.sampled_from([0, 0.5, 0.95, 0.9999]))
def test_discounted_and_finite_horizon_values(seed, discount):
    game, arrays = random_game(seed, discount=discount)
    policies = random_policies(game, seed)
    chain, rewards = dense_chain(arrays, policies)
    visits = np.linalg.solve(np.eye(len(chain)) - discount * chain.T, arrays["initial"])
    assert list(fasp.evaluate(game, policies).values.values()) == pytest.approx(rewards @ visits, rel=1e-9, abs=1e-10)
    visits = sum(arrays["initial"] @ np.linalg.matrix_power(discount * chain, step) for step in range(5))
    assert list(fasp.evaluate(game, policies, horizon=5).values.values()) == pytest.approx(rewards @ visits)


@given(seeds, st.sampled_from([{}, {"horizon": 4}, {"discount": 1}]))
@pytest.mark.slow
def test_exact_values_fit_simulation(seed, criterion):
    game, _ = random_game(seed, terminal=True if "discount" in criterion else None)
    policies = random_policies(game, seed)
    assert_sample_fits(
        fasp.evaluate(game, policies, episodes=3000, **criterion), fasp.evaluate(game, policies, **criterion)
    )


def test_long_run_values_with_periods_and_several_classes():
    matrix = np.zeros((7, 7))
    matrix[0, [0, 1, 4, 6]] = 0.5, 0.1, 0.15, 0.25
    matrix[[1, 2, 3, 4, 5, 6], [2, 3, 1, 5, 4, 6]] = 1
    game = chain_game(matrix, [100, 3, 0, 0, 1, 5, -2])
    assert value(game, average=True) == pytest.approx(0.2 * 1 + 0.3 * 3 + 0.5 * -2)
    assert fasp.occupancy(game, "random", average=True).states == pytest.approx([0, *[0.2 / 3] * 3, 0.15, 0.15, 0.5])
    assert value("Boutilier", "optimal", average=True) == pytest.approx(10 / 3)


@pytest.mark.parametrize("size", [50, 4000])
def test_slowly_mixing_chains(size):
    walk = sparse.diags_array([np.full(size - 1, 0.5)] * 2, offsets=[-1, 1]).tolil()
    walk[0, 0] = walk[-1, -1] = 0.5
    ruin = fasp.from_arrays(walk.tocsr(), np.ones(size), actions=1, initial=10, terminal=[0, size - 1], discount=1)
    assert value(ruin) == pytest.approx(10 * (size - 11), rel=1e-8)
    assert value(fasp.from_arrays(walk.tocsr(), np.arange(size), actions=1), average=True) == pytest.approx(
        (size - 1) / 2, rel=1e-8
    )


@pytest.mark.slow
def test_a_diverging_sum_raises():
    for options in ({}, {"episodes": 2}):
        with pytest.raises(fasp.DivergenceError, match="discount below 1"):
            fasp.evaluate("ShortCorridor", lambda seen: (0, 1), **options)
    with pytest.raises(fasp.DivergenceError):
        fasp.solve(fasp.game("Climbing", discount=1))
    assert value(chain_game([[0, 1, 0], [0, 1, 0], [0, 0, 1]], [4, 0, 9], discount=1)) == 4


def test_occupancy_serves_any_measure():
    solved = fasp.occupancy("Boutilier", "optimal", discount=0.5)
    assert solved.states.sum() == pytest.approx(2)
    assert (
        solved.value(lambda state: state == "s4") == pytest.approx(0.5 / (1 - 0.125)) == solved.value({"reward": 0.1})
    )
    with pytest.raises(ValueError, match="unknown measure"):
        solved.value("goals")


@given(seeds)
def test_controllers_and_mixtures_fit_simulation(seed):
    game, _ = random_game(seed)
    first, second = random_policies(game, seed), random_policies(game, seed + 1)

    def switching(agent):
        return fasp.controller(
            lambda memory, seen: (first, second)[memory][agent][seen],
            lambda memory, seen, action: fasp.chance(0.9, action % 2, otherwise=memory),
            fasp.uniform([0, 1]),
        )

    policies = {
        "player_0": switching("player_0"),
        "player_1": fasp.mixture([switching("player_1"), "random"], [3, 1]),
    }
    assert_sample_fits(fasp.evaluate(game, policies, episodes=3000), fasp.evaluate(game, policies))


@given(seeds)
def test_the_full_state_transition_function(seed):
    game, arrays = random_game(seed, terminal=False)
    policies = random_policies(game, seed)
    assert np.allclose(fasp.full_state_transitions(game, policies).toarray(), dense_chain(arrays, policies)[0])
