"""Random streams, and sampled play against the exact model."""

import pickle
import random

import numpy as np
import pytest
from support import (
    assert_mean_fits,
    assert_sample_fits,
    every_id,
    is_finite,
    random_policies,
)
from views import every_view, same, trace

import fasp_envs as fasp


@every_view
@every_id
def test_seeds_repeat_and_leave_the_global_generators_alone(name, view):
    before = pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002
    first, second = view(name), view(name)
    assert same(first.reset(1), second.reset(1)) and same(trace(first, 30), trace(second, 30))
    assert same(first.reset(), second.reset()) and same(trace(first, 30), trace(second, 30))
    assert pickle.dumps((random.getstate(), np.random.get_state())) == before  # noqa: NPY002


@every_view
def test_an_unseeded_reset_keeps_the_options_and_moves_on(view):
    env = view("SyncSoccer", rows=6, cols=8, max_cycles=2)
    assert not same(env.reset(1), env.reset())
    assert env.env.game.cols == 8 and [env.step(0)[2] for _ in range(2)] == [False, True]


@every_id
def test_a_copys_stream_does_not_depend_on_the_batch(name):
    game = fasp.game(name)
    small, large = (fasp.batch_env(game, count, seats=game.agents[:1]) for count in (2, 700))
    assert np.array_equal(small.reset(5), large.reset(5)[:2])
    for _ in range(20):
        assert np.array_equal(small.step(np.ones((2, 1), int))[0], large.step(np.ones((700, 1), int))[0][:2])


def test_copies_and_neighbouring_seeds_share_nothing():
    rows = []
    for seed in (0, 1):
        env = fasp.batch_env("NavigationRoom", 50)
        env.reset(seed)
        rows += env.step(np.zeros((50, 2), int))[0].reshape(50, -1).tolist()
    assert len(set(map(tuple, rows))) == 100


@every_id
def test_sampled_returns_fit_the_exact_model(name):
    game = fasp.game(name, **{"rows": 2, "cols": 3, "goal_size": 2} if name == "fasp/TeamSoccer-v0" else {})
    if not is_finite(game):
        pytest.skip("it has no exact model; see test_navigation.py for its samples")
    policies = random_policies(game, 0)
    sampled, exact = (fasp.evaluate(game, policies, episodes=episodes, horizon=30) for episodes in (4000, None))
    assert exact.exact and not sampled.exact
    assert_sample_fits(sampled, exact)


def test_sampled_returns_fit_an_environments_own_where_there_are_no_tables():
    policies = {"red_0": "scripted", "red_1": "scripted", "blue_0": "random", "blue_1": "random"}
    env = fasp.batch_env("TeamSoccer", 4000, seats=["blue_0", "blue_1"], others=policies)
    env.reset(1)
    actions = np.random.default_rng(0).integers(6, size=(30, 4000, 2))
    returns = sum(0.95**step * env.step(joint)[1][:, 0] for step, joint in enumerate(actions))
    sampled = fasp.evaluate("TeamSoccer", policies, horizon=30, episodes=40_000)
    assert sampled.values["blue_0"] < -0.5
    assert_mean_fits(returns, sampled.values["blue_0"])


@every_view
@pytest.mark.parametrize("name", ["LittmanSoccer", "SyncSoccer", "StaleSoccer", "RoundSoccer"])
def test_sampled_play_fits_the_exact_model_in_every_view(name, view):
    game = fasp.game(name, rows=2, cols=3)
    has_opponent = view.__name__ in ("Single", "Vector")
    west = np.tile(np.eye(5)[3], (game.observation_counts[0], 1))
    env, totals = view(game, max_cycles=4, **{"others": west} if has_opponent else {}), []
    env.reset(0)
    for _ in range(600):
        env.reset()
        totals.append(0)
        truncated = False
        while not truncated:
            reward, _, truncated, _ = env.step(3)
            totals[-1] += reward
    exact = fasp.evaluate(game, dict.fromkeys(game.agents, west), discount=1, horizon=8 if game.turn_taking else 4)
    assert exact.values["red_0"] > 0.1
    assert_mean_fits(totals, exact.values["red_0"])
