"""Tables from dense and sparse arrays."""

import numpy as np
import pytest
from scipy import sparse
from support import (
    peak_gigabytes,
)

import fasp_envs as fasp


def test_sparse_arrays_and_every_shape_of_measure():
    generator = np.random.default_rng(0)
    moves = generator.dirichlet(np.ones(3), (3, 2))
    named = {
        "state": generator.normal(size=3),
        "move": generator.normal(size=(3, 2)),
        "reward": generator.normal(size=(3, 2, 3)),
    }
    expected = {
        "state": moves[0].mean(0) @ named["state"],
        "move": named["move"][0].mean(),
        "reward": (moves * named["reward"])[0].sum() / 2,
    }
    for game in (
        fasp.from_arrays(moves, named),
        fasp.from_arrays(sparse.csr_array(moves.reshape(6, 3)), named, actions=2),
    ):
        assert fasp.evaluate(game, "random", horizon=1).measures == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"transitions": np.array([[[1, 0], [1, 0]], [[0, 1], [0.5, 0.4]]])},
            "state 1 with action 1 sum to 0.9",
        ),
        ({"transitions": np.full((2, 2, 2), np.nan)}, "state 0 with action 0 has the probability nan"),
        ({"transitions": np.tile([2, -1], (2, 2, 1))}, "probability -1"),
        ({"transitions": np.ones((3, 2, 2)) / 2}, "do not fit"),
        ({"measures": [0, np.inf]}, r"not finite at \[1\]"),
        ({"measures": [0, 1, 2]}, "must have shape"),
        ({"initial": [0.5, 0.6]}, "sum to 1.1"),
        ({"initial": 2}, "initial state"),
        ({"observations": [[0, -1]]}, "whole numbers from 0"),
        ({"observations": [[[1, 0], [0.2, 0.2]]]}, "state 1 sum to 0.4"),
        ({"agents": ["a", "b"]}, "2 are named"),
    ],
)
def test_bad_arrays_name_the_place(change, message):
    with pytest.raises(ValueError, match=message):
        fasp.from_arrays(**{"transitions": np.ones((2, 2, 2)) / 2, "measures": [0, 1]} | change)


@pytest.mark.slow
def test_a_million_sparse_states_fit_in_two_gigabytes():
    code = """
import numpy as np, fasp_envs as fasp
from scipy import sparse
size, generator = 10**6, np.random.default_rng(0)
parts = np.full(12 * size, 1 / 3), generator.integers(size, size=12 * size), np.arange(0, 12 * size + 1, 3)
moves = sparse.csr_array(parts, shape=(4 * size, size))
value = fasp.evaluate(fasp.from_arrays(moves, np.ones(size), actions=(2, 2)), "random").values["player_0"]
assert abs(value - 20) < 1e-9"""
    assert peak_gigabytes(code) < 2
