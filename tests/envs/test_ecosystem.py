"""What works with CartPole, SB3's own VecEnv or the formats' own parsers works here."""

import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import joblib
import numpy as np
import pytest
from scipy import sparse

import fasp_envs as fasp
from fasp_agents.sb3 import make_vec_env, train

pytestmark = [pytest.mark.usefixtures("scratch_folder"), pytest.mark.slow]

HEAD = "discount: 0.5\nvalues: reward\nstates: rich poor broke\nactions: wait\n"
BODY = "T: wait identity\nO: wait uniform\n"


def load(text):
    Path("file.pomdp").write_text(text)
    return fasp.load("file.pomdp")


def python(program):
    Path("program.py").write_text(program)
    return subprocess.run([sys.executable, "program.py"], capture_output=True, text=True)


def test_a_start_vector_with_a_number_missing():
    with pytest.raises(fasp.ModelError):
        load(HEAD + "observations: nothing\nstart: 1 0\n" + BODY + "R: wait : rich : * : * 1\n")


def test_a_sign_is_a_word_of_its_own():
    game = load(HEAD + "observations: nothing\n" + BODY + "R: wait : rich : * : * - 3\n")
    assert fasp.evaluate(game, "random").values["player_0"] == pytest.approx(-2)


def test_a_file_without_observations_is_an_mdp():
    game = load(HEAD + "T: wait identity\nR: wait : rich : * 3\n")
    assert fasp.evaluate(game, "random").values["player_0"] == pytest.approx(2)


def test_state_gives_a_critic_the_hidden_state():
    env = fasp.parallel_env(load(HEAD + "observations: nothing\n" + BODY + "R: wait : rich : * : * 1\n"))
    seen = set()
    for seed in range(40):
        env.reset(seed=seed)
        seen.add(env.state().tobytes())
    assert len(seen) == 3


def test_sparse_rewards():
    steps, rewards = sparse.csr_array([[0, 1], [1, 0], [0, 1], [1, 0]]), sparse.csr_array([[0, 1], [0, 1]])
    assert fasp.solve(fasp.from_arrays(steps, rewards, actions=2, discount=0.5)).values["player_0"] == pytest.approx(2)


def test_wrappers_can_find_the_time_limit():
    env = gym.wrappers.TimeAwareObservation(gym.make("fasp/Climbing-v0"))
    assert env.max_timesteps == 100


def test_np_random_seed_replays_an_unseeded_run():
    first, second = gym.make("fasp/KuhnPoker-v0"), gym.make("fasp/KuhnPoker-v0")
    dealt = [first.reset()[0].tolist() for _ in range(20)]
    assert dealt == [second.reset(seed=None if i else first.unwrapped.np_random_seed)[0].tolist() for i in range(20)]


def test_vec_env_answers_as_sb3s_own_does():
    env = make_vec_env("KuhnPoker", 2)
    assert env.env_method("get_wrapper_attr", "max_cycles") == [100, 100]
    assert env.get_attr("observation_space") == [env.observation_space] * 2


def test_anchor_with_several_action_heads():
    game = fasp.game("TeamSoccer", red=3, blue=3)
    assert train("ppo", game, mode="central", anchor=[4, 0.03], steps=64, slots=2, batch_size=64).models


def test_a_registered_game_in_a_spawned_worker():
    done = python(
        "import gymnasium as gym, fasp_envs as fasp\n"
        "if __name__ == '__main__':\n"
        "    fasp.register('me/Poker-v0', 'fasp/KuhnPoker-v0')\n"
        "    gym.make_vec('me/Poker-v0', 1, 'async', vector_kwargs={'context': 'spawn'}).reset(seed=0)\n"
    )
    assert done.returncode == 0, done.stderr[-300:]


def test_sb3_alone_is_enough_for_the_vec_env():
    done = python(
        "import sys\nsys.modules['sb3_contrib'] = sys.modules['tensorboard'] = None\n"
        "from fasp_agents.sb3 import make_vec_env\nmake_vec_env('SyncSoccer', 2).reset()\n"
    )
    assert done.returncode == 0, done.stderr[-300:]


def test_an_annotation_for_type_checkers_only():
    done = python(
        "from __future__ import annotations\nimport fasp_envs as fasp\n"
        "class Coin(fasp.FASP):\n    odds: Sequence[float] = (0.5, 0.5)\nCoin()\n"
    )
    assert done.returncode == 0, done.stderr[-300:]


def test_output_redirected_on_windows(command):
    assert command("list", env={**os.environ, "PYTHONIOENCODING": "cp1252"}).returncode == 0


@pytest.mark.parametrize("reward", ["R: wait : rich\n3 0 0", "R: wait\n3 0 0\n0 0 0\n0 0 0", "R: * : 0 : 0 + 3"])
def test_an_mdp_file_in_each_form(reward):
    game = load(HEAD + "T: wait identity\n" + reward)
    assert fasp.solve(game).value("rich") == pytest.approx(6) and game.labels("player_0") == ("rich", "poor", "broke")


def test_sparse_rewards_for_each_transition():
    steps = sparse.csr_array([[0.5, 0.5], [1, 0], [0, 1], [1, 0]])
    paid = np.array([[0, 4], [1, 0], [0, 0], [3, 0]])
    games = [
        fasp.from_arrays(steps, sparse.coo_array(paid), actions=2),
        fasp.from_arrays(steps.toarray().reshape(2, 2, 2), paid.reshape(2, 2, 2)),
    ]
    assert fasp.solve(games[0]).values == pytest.approx(fasp.solve(games[1]).values)


@pytest.mark.parametrize(
    "name", ["KuhnPoker", "StaleSoccer", "RoundSoccer", "PeshkinSoccer", "TeamSoccer", "ShortCorridor"]
)
def test_state_is_one_vector_for_each_state(name):
    env, pairs = fasp.parallel_env(name), set()
    for seed in range(60):
        env.reset(seed=seed)
        for _ in range(5):
            if env.agents:
                env.step({agent: env.action_space(agent).sample() for agent in env.agents})
            assert env.state_space.contains(env.state())
            pairs.add((env.get_state().labels[0], env.state().tobytes()))
    assert len(pairs) == len({label for label, _ in pairs}) == len({state for _, state in pairs})


def test_a_generator_that_the_caller_sets_is_used():
    deals = []
    for _ in range(2):
        env = fasp.gym_env("KuhnPoker")
        env.reset()
        env.np_random = np.random.default_rng(1)
        deals.append([env.reset()[0].tolist() for _ in range(20)])
    assert deals[0] == deals[1]


def play_on(env):
    return env.step(np.zeros((env.num_envs, len(env.agents)), int))[1]


@pytest.mark.parametrize("name", ["SyncSoccer", "TeamSoccer", "KuhnPoker"])
def test_a_batch_survives_read_only_arrays(name):
    agent = fasp.game(name).agents[0]
    env = fasp.batch_env(name, 500, seats=agent, others=fasp.mixture(["random", "random"]))
    env.reset(0)
    joblib.dump(env, "env.joblib")
    assert (play_on(joblib.load("env.joblib", mmap_mode="r")) == play_on(env)).all()


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [lambda old: old[:40], lambda old: old[:-900] + bytes(300) + old[-600:]])
def test_a_damaged_kernel_cache_is_rebuilt(monkeypatch, suffix, damage):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(Path("cache").resolve()))
    program = (
        "import numpy as np\nfrom fasp_envs.policies.actions import _copy_below\n"
        "print(_copy_below(np.arange(5), 5, out := np.zeros(5, int)), out[-1])"
    )
    python(program)
    for path in (paths := list(Path("cache").rglob(f"*.{suffix}"))):
        path.write_bytes(damage(path.read_bytes()))
    assert paths and python(program).stdout == "True 4\n"
