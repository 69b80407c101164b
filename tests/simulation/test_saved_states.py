"""`get_state`, `set_state` and copies of an episode in progress."""

import copy
import pickle

import numpy as np
import pytest
from support import (
    Relay,
    every_id,
)
from views import every_view, same, trace

import fasp_envs as fasp


@every_view
@every_id
def test_a_copy_in_mid_episode_continues_identically(name, view):
    env = view(name, render_mode="rgb_array")
    env.reset(3)
    trace(env, 5)
    env.env.render()
    copies = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    expected = trace(env, 100)
    assert all(same(trace(twin, 100), expected) for twin in copies)


@every_view
@every_id
def test_set_state_restores_an_episode_without_its_random_stream(name, view):
    env, other = view(name), view(name)
    env.reset(0)
    trace(env, 1)
    state = pickle.loads(pickle.dumps(env.env.get_state()))
    assert not any(array.dtype == np.uint64 for array in state.arrays.values())
    other.env.set_state(state, seed=1)
    assert other.env.get_state().labels == state.labels
    expected = trace(other, 20)
    env.env.set_state(state, seed=1)
    assert same(trace(env, 20), expected)


def test_a_state_from_another_view_or_game():
    single = fasp.parallel_env(Relay(script="abba"))
    single.reset()
    single.step({"a": 0})
    batch = fasp.batch_env(Relay(script="abba"), 4, seats=["a"])
    batch.set_state(single.get_state())
    assert batch.step(np.zeros((4, 1), int))[1].ravel().tolist() == [1110] * 4
    for state in (single.get_state(), "nonsense", ((9, 9), (0, 0), 0)):
        for options in ({}, {"rows": 8, "cols": 8}):
            with pytest.raises(ValueError, match="state"):
                fasp.parallel_env("SyncSoccer", **options).set_state(state)


def test_a_state_keeps_the_opponents_memory_where_it_fits():
    always = [np.eye(2)[[action]] for action in range(2)]
    env = fasp.gym_env("Coordination", seat="player_0", others=fasp.mixture(always))
    env.reset(seed=0)
    reward, state = env.step(0)[1], env.get_state()
    assert {(env.set_state(state, seed), env.step(0))[1][1] for seed in range(20)} == {reward}
    other = fasp.gym_env("Coordination", seat="player_0", others=fasp.controller(lambda *_: (1, 0), lambda *_: 0, 0))
    other.set_state(state)
    assert other.step(0)[1] == 10
