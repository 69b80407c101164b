"""The conventions that every view keeps."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from support import (
    PHANTOMS,
    Uneven,
    every_id,
    is_finite,
)
from views import AEC, Parallel, Single, every_view, same, trace

import fasp_envs as fasp
from fasp_agents.sb3 import make_vec_env

BAD_ACTIONS = [-1, 99, 0.5, float("nan"), float("inf"), 2**70, None, "north", [0, 1]]


@every_view
@every_id
def test_bad_actions_raise_and_lose_nothing(name, view):
    env = view(name)
    with pytest.raises(RuntimeError, match="reset"):
        env.step(0)
    env.reset(0)
    untouched = copy.deepcopy(env)
    for action in BAD_ACTIONS:
        with pytest.raises(ValueError, match="action"):
            env.step(action)
    assert same(trace(env, 10), trace(untouched, 10))


@every_view
def test_integers_of_any_type_are_actions(view):
    results = []
    for action in (2, np.int32(2), np.uint8(2), np.array(2), 2.0):
        env = view("SyncSoccer")
        env.reset(0)
        results.append(env.step(action)[3])
    assert all(same(result, results[0]) for result in results)


def test_errors_name_the_agent_and_the_cause():
    env = fasp.parallel_env("SyncSoccer")
    env.reset()
    for actions, cause in (
        ({"red_0": 0}, "action of blue_0 is missing"),
        ({"red_0": 0, "blue_0": 5}, "blue_0's action must be a whole number from 0 to 4, not 5"),
        ({"red_0": 0, "blue_0": 0, "green_0": 0}, "unknown agent 'green_0'"),
        ([0, 0], "must be a dict"),
    ):
        with pytest.raises(ValueError, match=cause):
            env.step(actions)
    batch = fasp.batch_env(Uneven(), 2)
    batch.reset()
    with pytest.raises(ValueError, match=r"narrow_0's action .* to 1, not 2 \(copy 1\)"):
        batch.step([[2, 1], [0, 2]])
    with pytest.raises(ValueError, match=r"shape \(2, 2\)"):
        batch.step([0, 0])


@every_view
@pytest.mark.parametrize(
    "options",
    [
        {"max_cycles": 0},
        {"max_cycles": 2.5},
        {"observations": "pixels"},
        {"render_mode": "film"},
        {"details": "yes"},
        {"colour": 1},
    ],
)
def test_bad_view_options(view, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        view("SyncSoccer", **options)


@pytest.mark.parametrize("view", [Parallel, AEC, Single])
def test_a_step_after_the_end_raises(view):
    env = view("SyncSoccer", max_cycles=1)
    env.reset()
    env.step(0)
    with pytest.raises((RuntimeError, ValueError), match="ended"):
        env.step(0)


@every_view
@every_id
def test_results_are_the_callers(name, view):
    env, twin = view(name, details=True), view(name, details=True)
    results = [env.reset(0), env.step(1)[3]]
    kept = copy.deepcopy(results)
    env.reset(0)
    trace(env, 5)
    assert same(results, kept)

    def scribble(value):
        if isinstance(value, np.ndarray) and value.dtype != object:
            value[...] = 1
        for part in value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ():
            scribble(part)

    scribble(env.reset(0))
    scribble(env.step(0)[3])
    twin.reset(0)
    twin.step(0)
    assert same(trace(env, 5), trace(twin, 5))


def test_the_aec_view_hides_an_earlier_choice():
    seen = []
    for action in (0, 3):
        env = fasp.aec_env("SyncSoccer", details=True)
        env.reset(seed=0)
        env.step(action)
        seen.append((env.last(), env.state()))
    assert same(*seen)


def test_seats():
    assert gym.make("fasp/Climbing-v0").action_space.n == 9 and gym.make("fasp/SyncSoccer-v0").unwrapped.seats == (
        "red_0",
    )
    env = gym.make("fasp/Climbing-v0")
    env.reset()
    assert env.step(1 * 3 + 2)[1] == 6  # the last agent is fastest
    crowd = gym.make("fasp/TeamSoccer-v0", red=11, blue=11, seat="all", details=True)
    crowd.reset()
    assert isinstance(crowd.action_space, gym.spaces.MultiDiscrete)
    assert np.array_equal(crowd.step(actions := crowd.action_space.sample())[4]["actions"], actions)
    with pytest.raises(ValueError, match="unknown seat 'red'"):
        gym.make("fasp/SyncSoccer-v0", seat="red")
    with pytest.raises(ValueError, match="holds every seat"):
        gym.make("fasp/Climbing-v0", others="optimal")


def test_uneven_agents_are_padded_or_refused():
    game = Uneven()
    seen = fasp.batch_env(game, 4).reset(0)
    narrow = game.features("narrow_0").shape[1]
    assert seen.shape == (4, 2, game.features("wide_0").shape[1]) and not seen[:, 1, narrow:].any()
    assert fasp.parallel_env(game).reset()[0]["narrow_0"].shape == (narrow,)
    with pytest.raises(ValueError, match="equal numbers of actions"):
        make_vec_env(game, seat="shared")


@every_id
def test_the_three_observation_modes_agree(name):
    game = fasp.game(name)
    modes = ("features", "masked", "index")[: 2 + is_finite(game)]
    envs = [fasp.batch_env(game, 16, observations=mode) for mode in modes]
    for env in envs:
        env.reset(0)
    for actions in np.random.default_rng(0).integers(game.action_counts, size=(10, 16, len(game.agents))):
        features, masked, *indices = (env.step(actions)[0] for env in envs)
        assert features.dtype == np.float32 and np.array_equal(features, masked["observation"])
        for seat, agent in enumerate(game.agents * len(indices)):
            if name not in PHANTOMS:  # whose features say more than an index does
                assert np.array_equal(features[:, seat], game.features(agent)[indices[0][:, seat]])
            assert np.array_equal(masked["action_mask"][:, seat], game.masks(agent)[indices[0][:, seat]])
