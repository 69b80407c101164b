"""The libraries' own checkers, over every registered id. A warning fails a test unless it is listed here."""

import gymnasium as gym
import pettingzoo
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import (
    api_test,
    max_cycles_test,
    parallel_api_test,
    parallel_seed_test,
    render_test,
    seed_test,
    state_test,
)
from stable_baselines3.common.env_checker import check_env as check_for_sb3
from support import Uneven, every_id, is_finite

import fasp_envs as fasp

MODES = ["features", "index", "masked"]
# api_test prefers plain arrays with several entries, which only the default mode gives.
OTHER_MODES = pytest.mark.filterwarnings(
    "ignore:Observation (is not a NumPy array|space for each agent probably|"
    "is a single number|numpy array is all zeros)"
)
has_registry = pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="PettingZoo has a registry from 1.27")


def modes_of(name):
    return [mode for mode in MODES if mode != "index" or is_finite(fasp.game(name))]


def seeded(env):
    """The checkers seed the game but not the actions, and warn of rare valid states, such as all robots at (0, 0)."""
    for seed, agent in enumerate(env.possible_agents):
        env.action_space(agent).seed(seed)
    return env


@every_id
def test_pettingzoo(name):
    api_test(seeded(fasp.aec_env(name)), 150)
    parallel_api_test(fasp.parallel_env(name), 150)
    seed_test(lambda: fasp.aec_env(name), 50)
    parallel_seed_test(lambda: fasp.parallel_env(name), 50)
    state_test(seeded(fasp.aec_env(name)), fasp.parallel_env(name), 20)


@OTHER_MODES
@every_id
def test_pettingzoo_in_other_modes(name):
    for mode in modes_of(name)[1:]:
        api_test(seeded(fasp.aec_env(name, observations=mode, details=True)), 50)
        parallel_api_test(fasp.parallel_env(name, observations=mode, details=True), 50)


@every_id
def test_pettingzoo_rendering(name):
    render_test(lambda render_mode=None: fasp.aec_env(name, render_mode=render_mode))


@every_id
def test_pettingzoo_max_cycles(name):
    game = fasp.game(name)
    if game.turn_taking or name == "fasp/ShortCorridor-v0":
        pytest.skip("this checker suits only simultaneous games that never end early")

    class Module:
        env = staticmethod(lambda **options: fasp.aec_env(name, **options))
        parallel_env = staticmethod(lambda **options: fasp.parallel_env(name, **options))

    max_cycles_test(Module)


@has_registry
@every_id
def test_pettingzoo_registry(name):
    for kind, base in (("aec", pettingzoo.AECEnv), ("parallel", pettingzoo.ParallelEnv)):
        env = pettingzoo.make(kind, name)
        assert isinstance(env, base) and env.max_cycles == fasp.game(name).max_cycles
        assert env.metadata["is_parallelizable"] is not env.unwrapped.game.turn_taking
        assert pettingzoo.make(kind, name, max_cycles=7).max_cycles == 7
        assert pettingzoo.make(kind, name, max_cycles=-1).max_cycles is None


@has_registry
def test_the_registry_keeps_the_games_own_limit():
    assert pettingzoo.make("aec", "fasp/SyncSoccer-v0", rows=10, cols=15).max_cycles == 150


@every_id
@pytest.mark.slow
def test_gymnasium_and_sb3(name):
    for mode in modes_of(name):
        for seat in (None, fasp.game(name).agents[-1], "all"):
            env = gym.make(name, observations=mode, seat=seat, details=seat == "all")
            check_env(env.unwrapped, skip_render_check=(mode, seat) != ("features", None))
            check_for_sb3(env)


@pytest.mark.filterwarnings(
    "ignore:Agents have different",
    "ignore:Observations are different shapes",
    "ignore:Observations have different number",
)
def test_a_users_own_id():
    fasp.register("tests/Uneven-v0", Uneven, discount=0.5)
    assert "tests/Uneven-v0" in fasp.ids() and fasp.game("tests/Uneven-v0").discount == 0.5
    check_env(gym.make("tests/Uneven-v0", seat="narrow_0").unwrapped)
    api_test(
        pettingzoo.make("aec", "tests/Uneven-v0") if hasattr(pettingzoo, "make") else fasp.aec_env("tests/Uneven-v0"),
        50,
    )
    assert gym.make_vec("tests/Uneven-v0", 3, discount=0.7).unwrapped.game.discount == 0.7


def test_gymnasium_imports_the_package_by_itself():
    assert gym.make("fasp_envs:fasp/SyncSoccer-v0").unwrapped.game is fasp.game("fasp/SyncSoccer-v0")
