"""What the step kernel does by itself agrees with what Python, or the exact model, says."""

import copy

import numpy as np
import pytest

import fasp_envs as fasp
from fasp_envs.simulation import opponents
from fasp_envs.simulation.buffers import Recycler


@pytest.mark.parametrize("timing", ["sync", "async"])
def test_scripts_play_the_same_in_the_kernel_as_in_python(timing, monkeypatch):
    def play():
        env = fasp.batch_env("TeamSoccer", 40, seats="red_0", others="scripted", timing=timing, details=True)
        env.reset(3)
        steps = [env.step(actions) for actions in np.random.default_rng(0).integers(6, size=(150, 40, 1))]
        return len(env._simulator.actors), np.array([step[4]["actions"] for step in steps])

    compiled = play()
    monkeypatch.setattr(opponents, "ScriptPolicy", type(None))
    interpreted = play()
    assert (compiled[0], interpreted[0]) == (0, 3) and np.array_equal(compiled[1], interpreted[1])


def test_a_mixtures_member_plays_a_whole_episode_and_is_saved_with_it():
    mixed = fasp.mixture([[[1, 0, 0]], [[0, 0, 1]]], [1, 3])
    env = fasp.batch_env("Climbing", 4000, seats="player_0", others=mixed, details=True, max_cycles=3)
    env.reset(0)

    def theirs(env):
        return env.step(np.zeros((4000, 1), int))[4]["actions"][:, 1]

    first, state = theirs(env), env.get_state()
    assert not env._simulator.actors and np.mean(first == 2) == pytest.approx(0.75, abs=0.03)
    assert np.array_equal(theirs(copy.deepcopy(env)), first)
    assert np.array_equal(theirs(env), first) and np.array_equal(theirs(env), first)
    assert np.mean(theirs(env) == first) == pytest.approx(0.75**2 + 0.25**2, abs=0.03)
    env.set_state(state, seed=1)
    assert np.array_equal(theirs(env), first)
    env.set_others(fasp.mixture([[[0, 1, 0]]]))  # it has no second member
    env.set_state(state)
    assert (theirs(env) == 1).all()


@pytest.mark.parametrize("name", ["TeamSoccer", "LeducPoker", "LiarsDice", "Goofspiel", "DarkHex", "Tiger"])
def test_the_kernels_masks_are_those_of_the_observations(name):
    env = fasp.batch_env(name, 50, observations="masked")
    seen = env.reset(0)
    for actions in np.random.default_rng(0).integers(env.game.action_counts, size=(30, 50, len(env.agents))):
        assert np.array_equal(seen["action_mask"], env.action_masks())
        seen = env.step(actions)[0]


def test_a_deal_counts_toward_the_first_step():
    env = fasp.gym_env("KuhnPoker", seat="all")
    env.reset(seed=0)
    assert [env.step(0)[4]["elapsed"] for _ in range(2)] == [2, 1]


def test_memory_is_used_again_only_once_every_view_of_it_is_gone():
    blank = Recycler((1000, 100), np.float32)
    (first := blank())[:] = 7
    address, corner = first.ctypes.data, memoryview(first[:2].T[1:])
    del first
    assert all(blank().ctypes.data != address for _ in range(3)) and corner[0, 0] == 7
    del corner
    assert blank().ctypes.data == address


def test_a_large_batchs_observations_stay_the_callers_own():
    env = fasp.batch_env("KuhnPoker", 4096)
    kept = [(own := env.reset(0), own.copy())]
    for actions in np.random.default_rng(0).integers(2, size=(12, 4096, 2)):
        seen, *_, info = env.step(actions)
        kept += [(own[7:], own[7:].copy()) for own in (seen, info["final_obs"])]
    assert all(np.array_equal(*pair) for pair in kept)


@pytest.mark.parametrize("odd", [0.0, -0.0, 0.5, 128, -1e30])
@pytest.mark.parametrize("width", [1, 2, 3, 4, 5, 8, 9, 15, 16, 17, 32, 33, 50])
def test_features_of_any_width_and_value_are_the_tables_own(width, odd):
    table = np.random.default_rng(width).integers(-128, 128, (6, width)).astype(np.float32)
    table[4, -1] = odd

    class Ring(fasp.SMAFASP):
        agents, actions, initial = ("a", "b"), (0, 1), 0

        def transition(self, state, actions):
            return (state + sum(actions)) % 3

        def measures(self, state):
            return {"a": state, "b": -state}

        def encode(self, observation, agent):
            return table[observation + 3 * (agent == "b")]

    env, states = fasp.batch_env(Ring(), 300), 0
    env.reset(0)
    for actions in np.random.default_rng(0).integers(2, size=(3, 300, 2)):
        states = (states + actions.sum(1)) % 3
        assert env.step(actions)[0].tobytes() == table[states[:, None] + [0, 3]].tobytes()
