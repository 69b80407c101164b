"""Each 95% interval covers at least that often, to within the noise of the trial."""

import numpy as np
import pytest
from scipy import stats
from support import value

import fasp_envs as fasp
from fasp_agents.reports import median_spread, pair_spread, spread


def assert_covers(intervals, right):
    hits = [low <= right <= high for *_, low, high in intervals]
    assert sum(hits) >= stats.binom.ppf(0.001, len(hits), 0.95)


def sampled(game, trials, policies="random", **options):
    return [fasp.evaluate(game, policies, seed=seed, **options).intervals[game.agents[0]] for seed in range(trials)]


def trap(chance, cost, **options):
    """Each step pays 1, until the agent falls into a state that costs at every step."""
    return fasp.from_arrays([[[1 - chance, chance]], [[0, 1]]], [1, -cost], **options)


@pytest.mark.parametrize("count", [2, 5, 30])
def test_the_mean_of_seeds(count):
    assert_covers(map(spread, np.random.default_rng(0).normal(size=(4000, count))), 0)


@pytest.mark.parametrize("count", [6, 12, 30])
def test_the_median_of_skewed_seeds(count):
    assert_covers(map(median_spread, np.random.default_rng(0).lognormal(size=(4000, count))), 1)


@pytest.mark.parametrize("shared", [0, 1, 5])
def test_pairs_that_share_their_seeds(shared):
    generator = np.random.default_rng(0)
    own = shared * generator.normal(size=(4000, 5, 1))
    assert_covers(map(pair_spread, own + own.swapaxes(1, 2) + generator.normal(size=(4000, 5, 5))), 0)


@pytest.mark.parametrize("chance", [1e-6, 1e-4, 1e-3, 0.1])
def test_a_rare_fall(chance):
    game = trap(chance, 1000, discount=0.5)
    assert_covers(sampled(game, 200, episodes=300), value(game))


def test_a_reward_beyond_the_cut_off():
    steps = np.eye(31, k=1)[:, None]
    steps[-1, 0, -1] = 1
    game = fasp.from_arrays(steps, np.eye(31)[-1] * 1e12, discount=0.5)
    assert_covers(sampled(game, 5, episodes=10), value(game))


@pytest.mark.parametrize(
    "game",
    [fasp.game("KuhnPoker"), trap(0.1, 1), fasp.from_arrays(np.roll(np.eye(7), 1, 1)[:, None], np.eye(7)[0])],
)
def test_long_run_averages(game):
    assert_covers(sampled(game, 10, episodes=200, average=True), value(game, average=True))


@pytest.mark.parametrize("options", [{}, {"terminal": [1]}])
def test_a_long_run_that_has_not_settled_is_refused(options):
    with pytest.raises(fasp.ConvergenceError, match="horizon"):
        fasp.evaluate(trap(2e-4, 1, **options), "random", average=True, episodes=2000)
