"""`solve`, against other solvers and duality gaps."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from quantecon.markov import DiscreteDP
from scipy import optimize
from support import random_game, seeds, value

import fasp_envs as fasp


@given(seeds, st.sampled_from([0.3, 0.95, 0.9995]))
def test_the_team_optimum_fits_quantecon(seed, discount):
    game, arrays = random_game(seed, turns=False, observed=True, rewards="shared", terminal=False, discount=discount)
    size = len(arrays["initial"])
    expected = (
        DiscreteDP(
            arrays["measures"]["player_0"].reshape(size, -1),
            arrays["transitions"].reshape(size, -1, size),
            discount,
        )
        .solve()
        .v
    )
    solution = fasp.solve(game)
    assert np.asarray(solution.q).reshape(size, -1).max(1) == pytest.approx(expected, rel=1e-8)
    assert (
        value(game, solution.policies)
        == pytest.approx(arrays["initial"] @ expected, rel=1e-8)
        == solution.values["player_1"]
    )
    assert fasp.exploitability(game, "random").lower == pytest.approx(
        solution.values["player_0"] - value(game), rel=1e-7
    )


@given(seeds, st.sampled_from([0.5, 0.99, 1]))
def test_random_zero_sum_equilibria_cannot_be_exploited(seed, discount):
    game, _ = random_game(
        seed, observed=True, rewards="zero", terminal=True if discount == 1 else None, discount=discount
    )
    solution = fasp.solve(game)
    assert fasp.exploitability(game, solution.policies).upper < 1e-8
    assert value(game, solution.policies) == pytest.approx(solution.values["player_0"], abs=1e-8)
    worst = -fasp.best_response(game, "random", "player_1").value
    assert fasp.exploitability(game, {"player_0": "random"}).lower == pytest.approx(
        solution.values["player_0"] - worst, abs=1e-8
    )


@settings(max_examples=300)
@given(seeds, st.sampled_from([1e-200, 1e-9, 1, 1e12]), st.sampled_from([0, 1e-13, 1e-10, 1e-7, 1]))
def test_degenerate_matrices_have_no_duality_gap(seed, scale, noise):
    generator = np.random.default_rng(seed)
    core = generator.integers(-2, 3, generator.integers(1, 6, 2))
    matrix = core[generator.integers(len(core), size=generator.integers(1, 9))][
        :, generator.integers(core.shape[1], size=generator.integers(1, 9))
    ]
    matrix = (matrix + noise * generator.normal(size=matrix.shape)) * scale
    if matrix.any():
        rows, columns = fasp.solve(matrix).policies.values()
        assert (matrix @ columns).max() - (rows @ matrix).min() <= 1e-11 * abs(matrix).max()


def test_a_matrix_fits_linprog():
    matrix = np.random.default_rng(0).uniform(1, 2, (30, 40))
    assert fasp.solve(matrix).values["player_0"] == pytest.approx(
        -1 / optimize.linprog(-np.ones(40), matrix, np.ones(30)).fun
    )
    assert (
        fasp.solve(np.zeros((2, 3))).values["player_0"] == 0 and fasp.solve([[7, 7], [7, 7]]).values["player_1"] == -7
    )


def test_without_a_discount_stalling_can_beat_a_loss():
    moves = np.zeros((3, 2, 3))
    moves[0, 0, 0] = moves[0, 1, 1] = moves[1, :, 2] = 1
    for bill, best in ((-2, 0), (-0.5, 0.5)):
        game = fasp.from_arrays(moves, [[0, 1], [bill, bill], [0, 0]], terminal=[2], discount=1)
        assert fasp.solve(game).values["player_0"] == value(game, "optimal") == best


def test_states_that_look_and_act_alike_are_fully_observed():
    game = fasp.from_arrays(
        np.full((2, 2, 2, 2), 0.5),
        np.tile(np.eye(2), (2, 1, 1)),
        observations=[[0, 1], [[0.5, 0.5]] * 2],
        discount=0.5,
    )
    assert value(game, "optimal") == pytest.approx(2)
    with pytest.raises(ValueError, match="neither one shared reward nor two zero-sum sides"):
        fasp.solve(random_game(0, observed=True)[0])
