"""Distributions, stochastic maps and stochastic functions."""

import math
import pickle

import pytest
from scipy import stats

import fasp_envs as fasp


def test_distributions_keep_the_mass_of_equal_values():
    assert fasp.chance(0.8, "wall", otherwise="wall")["wall"] == 1
    assert fasp.chance(0.5, fasp.uniform("ab"), otherwise="a") == fasp.weighted([("a", 3), ("b", 1)])
    assert fasp.independent(fasp.uniform("ab"), 7)["b", 7] == 0.5
    for make in (fasp.Distribution, fasp.weighted):
        with pytest.raises(fasp.ModelError, match="dict"):
            make({"a": 1})


def test_stochastic_maps():
    flip = fasp.StochasticMap(lambda x: fasp.chance(0.25, 1 - x, otherwise=x), (0, 1))
    assert flip(0)[1] == 0.25 and flip.then(flip)(0)[1] == 0.375
    assert (
        flip
        == fasp.StochasticMap({0: fasp.weighted([(1, 1), (0, 3)]), 1: fasp.uniform([0, 1, 1, 1])})
        != flip.then(flip)
    )
    assert fasp.union({"a": flip, "b": fasp.StochasticMap({0: "x"})})(("b", 0))["x"] == 1


def test_stochastic_functions():
    f = fasp.StochasticFunction(
        {
            "n": stats.norm(1, 2),
            "u": stats.uniform(0, 4),
            "e": stats.expon(scale=2),
            "b": stats.binom(4, 0.5),
            "c": 3,
        }
    )
    assert f.probability("n", -1, 3) == pytest.approx(math.erf(1 / math.sqrt(2)))
    assert f.probability("b", 1, 2) == pytest.approx(10 / 16) and f.probability("c", 3, 4) == 1
    for key in "nuebc":
        assert (-f).probability(key, -3, -1) == pytest.approx(f.probability(key, 1, 3))
    assert -(-f) == f != -f  # noqa: B002
    assert -fasp.StochasticFunction({0: stats.uniform(1, 2)}) == fasp.StochasticFunction(
        {0: stats.uniform(loc=-3, scale=2)}
    )
    assert (
        fasp.StochasticFunction({0: stats.gamma(2)})
        == fasp.StochasticFunction({0: stats.gamma(a=2)})
        != fasp.StochasticFunction({0: stats.gamma(3)})
    )
    assert fasp.StochasticFunction({0: stats.norm()}) != fasp.StochasticFunction({0: stats.logistic()})
    assert pickle.loads(pickle.dumps(f)) == f
