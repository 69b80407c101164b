"""The conventions that every view keeps."""

import copy
import pickle
import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from support import (
    Relay,
    Uneven,
    assert_counts_fit,
    assert_mean_fits,
    assert_sample_fits,
    every_id,
    random_policies,
    run_python,
)
from views import AEC, Batch, Parallel, Shared, Single, every_view, same, trace

import fasp_envs as fasp
from fasp_agents.sb3 import make_vec_env

BAD_ACTIONS = [-1, 99, 0.5, float("nan"), float("inf"), 2**70, None, "north", [0, 1]]


@every_id
@every_view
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
@every_view
def test_a_copy_in_mid_episode_continues_identically(name, view):
    env = view(name, render_mode="rgb_array")
    env.reset(3)
    trace(env, 5)
    env.env.render()
    copies = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    expected = trace(env, 100)
    assert all(same(trace(twin, 100), expected) for twin in copies)


@every_id
@every_view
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


@every_id
@every_view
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


class Countdown(fasp.SMAFASP):
    length: int = 3
    agents = ("a_0", "b_0")
    actions = (0, 1)
    initial = 0

    def transition(self, time, actions):
        return time + 1

    def measures(self, time):
        return time

    def terminal(self, time):
        return time == self.length


@every_view
@pytest.mark.parametrize(
    ("length", "limit", "flags"),
    [(3, 5, (True, False)), (5, 3, (False, True)), (3, 3, (True, True)), (3, None, (True, False))],
)
def test_flags_for_a_goal_a_time_out_and_both(view, length, limit, flags):
    env = view(Countdown(length=length), max_cycles=limit)
    env.reset()
    last = (True, False) if view is Shared and all(flags) else flags  # SB3 must not bootstrap from a terminal state
    assert [env.step(0)[:3] for _ in range(3)] == [(1, False, False), (2, False, False), (3, *last)]


@pytest.mark.parametrize("view", [Parallel, AEC, Batch, Shared])
def test_max_cycles_counts_agents_turns_and_not_natures(view):
    env = view(Relay(script="anabnnbnaa"), max_cycles=2)
    env.reset()
    assert [env.step(0)[:3] for _ in range(4)] == [
        (11, False, False),
        (100, False, False),
        (111000, False, False),
        (11000000, False, True),
    ]


@every_view
@pytest.mark.parametrize("script", ["aaba", "baab", "nbanb", "anna"])
@pytest.mark.parametrize("details", [False, True])
def test_all_views_give_the_same_totals(view, script, details):
    env, total, over = view(Relay(script=script), details=details), 0, False
    env.reset()
    while not over:
        reward, over, *_ = env.step(1)
        total += reward
    assert total == int("1" * len(script))


def test_last_agrees_with_rewards_when_an_agent_moves_twice():
    env, order, totals = fasp.aec_env(Relay()), "", {"a": 0, "b": 0}
    env.reset()
    for agent in env.agent_iter():
        _, reward, terminated, *_ = env.last()
        order, totals[agent] = order + agent, totals[agent] + reward
        env.step(None if terminated else 1)
    assert order[:4] == "aaba" and totals == {"a": 1111, "b": 4}


@pytest.mark.parametrize("opponent", ["random", fasp.mixture(["random", "random"])])
@pytest.mark.parametrize(
    ("script", "steps"),
    [("bnab", [(1111, 4)]), ("bb", [(11, 2)]), ("n", [(1, 1)]), ("abnba", [(1111, 4), (10000, 1)])],
)
def test_the_gymnasium_view_keeps_an_opponents_first_and_last_moves(opponent, script, steps):
    env = fasp.gym_env(Relay(script=script), seat="a", others=opponent)
    assert env.reset()[1] == {"elapsed": 0}
    results = [env.step(0) for _ in steps]
    assert [(reward, info["elapsed"]) for _, reward, _, _, info in results] == steps
    assert [result[2] for result in results] == [False] * (len(steps) - 1) + [True]


def test_a_turn_that_never_comes_is_an_error():
    env = fasp.gym_env(fasp.game("TeamSoccer", timing="async", turns=[0, 1, 1, 1]), max_cycles=None)
    with pytest.raises(RuntimeError, match="never comes back"):
        env.reset()


@pytest.mark.parametrize("name", ["StaleSoccer", "RoundSoccer"])
def test_only_the_movers_action_counts(name):
    full, bare = fasp.parallel_env(name, details=True), fasp.parallel_env(name, details=True)
    infos = full.reset(seed=0)[1]
    bare.reset(seed=0)
    for pair in np.random.default_rng(0).integers(5, size=(150, 2)):
        mover = infos["red_0"]["turn"]
        result = full.step(dict(zip(full.agents, pair)))
        assert same(result, bare.step({bare.agents[mover]: pair[mover]}))
        infos = result[4]
        assert infos["blue_0"]["actions"].tolist() == [
            action if seat == mover else -1 for seat, action in enumerate(pair)
        ]
        assert infos["red_0"]["measures"][:2] @ [1, -1] == result[1]["red_0"]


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
    modes = ("features", "masked", "index")[: 2 + game.is_listable]
    envs = [fasp.batch_env(game, 16, observations=mode) for mode in modes]
    for env in envs:
        env.reset(0)
    for actions in np.random.default_rng(0).integers(game.action_counts, size=(10, 16, len(game.agents))):
        features, masked, *indices = (env.step(actions)[0] for env in envs)
        assert features.dtype == np.float32 and np.array_equal(features, masked["observation"])
        for seat, agent in enumerate(game.agents * len(indices)):
            assert np.array_equal(features[:, seat], game.features(agent)[indices[0][:, seat]])
            assert np.array_equal(masked["action_mask"][:, seat], game.masks(agent)[indices[0][:, seat]])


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


THREADED = """
import hashlib, multiprocessing, os, numpy as np, fasp_envs as fasp
def run(name):
    env, total = fasp.batch_env(name, 40_000), hashlib.sha256()
    env.reset(0)
    for actions in np.random.default_rng(0).integers(2, size=(12, 40_000, len(env.agents))):
        total.update(env.step(actions)[0].data)
    return total.hexdigest()
if __name__ == "__main__":
    names = ["SyncSoccer", "TeamSoccer", "KuhnPoker"]
    here = list(map(run, names))
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.map(run, names) == here
    print(here)
"""


def test_threads_change_nothing_and_survive_fork_and_spawn(tmp_path, monkeypatch):
    (tmp_path / "threaded.py").write_text(THREADED)
    outputs = set()
    for threads in ("1", "2"):
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        outputs.add(run_python("import runpy; runpy.run_path('threaded.py', run_name='__main__')", cwd=tmp_path))
    assert len(outputs) == 1


@every_id
@every_view
def test_set_state_restores_an_episode_without_its_dice(name, view):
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


@every_id
def test_sampled_returns_fit_the_exact_model(name):
    game = fasp.game(name)
    if game.is_listable and name != "fasp/TeamSoccer-v0":
        policies = random_policies(game, 0)
        assert_sample_fits(
            fasp.evaluate(game, policies, episodes=4000, horizon=30),
            fasp.evaluate(game, policies, horizon=30),
        )
    else:
        assert not fasp.evaluate(game, "random", horizon=5).exact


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


def test_transition_frequencies_fit_an_uneven_law():
    law = np.random.default_rng(0).dirichlet(np.full(40, 0.7))
    env = fasp.batch_env(fasp.from_arrays(np.tile(law, (40, 1, 1)), np.zeros(40)), 400_000, observations="index")
    env.reset(0)
    assert_counts_fit(np.bincount(env.step(np.zeros((400_000, 1), int))[0][:, 0], minlength=40), law)


@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize("name", ["SyncSoccer", "Crossing", "ShortCorridor"])
def test_no_kept_transition_crosses_a_reset(mode, name):
    game = fasp.game(name, **{"episodic": True, "rows": 2, "cols": 3} if name == "SyncSoccer" else {})
    env = fasp.vector_env(game, 32, seat="all", observations="index", autoreset_mode=mode, max_cycles=6)
    tables, own = game.tables(), game.tables().observations[0]
    possible = (tables.transitions @ own).toarray().reshape(tables.size, tables.moves.count, -1)
    possible = np.einsum("so,smp->omp", own.toarray(), possible) > 0
    seen, restarting, ends = env.reset(seed=0)[0], np.zeros(32, bool), 0
    for actions in np.random.default_rng(0).integers(tables.moves.count, size=(60, 32)):
        following, rewards, terminated, truncated, info = env.step(actions)
        ended, reached = terminated | truncated, following.copy()
        if mode is AutoresetMode.SAME_STEP and ended.any():
            assert np.array_equal(info["_final_obs"], ended)
            reached[ended] = info["final_obs"][ended]
        assert possible[seen, actions, reached][~restarting].all() and not (
            rewards[restarting].any() or ended[restarting].any()
        )
        if mode is AutoresetMode.DISABLED and ended.any():
            with pytest.raises(RuntimeError, match="reset_mask"):
                env.step(actions)
            following = env.reset(options={"reset_mask": ended})[0]
            assert np.array_equal(following[~ended], reached[~ended])
        assert (tables.initial @ own)[following[restarting if mode is AutoresetMode.NEXT_STEP else ended]].all()
        seen, restarting, ends = following, ended & (mode is AutoresetMode.NEXT_STEP), ends + ended.sum()
    assert ends > 100


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize(
    "name", ["fasp/StaleSoccer-v0", "fasp/KuhnPoker-v0", "fasp/TeamSoccer-v0", "fasp/NavigationRoom-v0"]
)
def test_the_native_vector_equals_gymnasiums_loop(name, mode):
    native = gym.make_vec(name, 4, autoreset_mode=mode, max_episode_steps=7)
    looped = gym.make_vec(name, 4, "sync", {"autoreset_mode": mode}, max_episode_steps=7)
    assert type(native).__module__.startswith("fasp_envs") and native.observation_space == looped.observation_space
    assert same(native.reset(seed=[5, 6, 7, 8]), looped.reset(seed=[5, 6, 7, 8]))
    for actions in np.random.default_rng(0).integers(2, size=(40, 4)):
        ours, theirs = native.step(actions), looped.step(actions)
        assert same(ours[:4], theirs[:4]) and ours[4].keys() == theirs[4].keys()


@every_id
def test_frames_are_drawn_without_a_display(name, capsys):
    frames, texts = Parallel(name, render_mode="rgb_array"), Parallel(name, render_mode="ansi")
    states, pictures, words = set(), set(), set()
    for seed in range(6):
        for env in (frames, texts):
            env.reset(seed)
            trace(env, seed, seed)
        frame = frames.env.render()
        assert frame.dtype == np.uint8 and frame.shape[2] == 3 and frame.std() > 10
        (
            states.add(frames.env.get_state().labels[0]),
            pictures.add(frame.tobytes()),
            words.add(texts.env.render()),
        )
    assert (len(pictures) > 1) == (len(words) > 1) == (len(states) > 1)
    Parallel(name, render_mode="human").reset(5)
    assert capsys.readouterr().out


def test_importing_and_stepping_load_no_trainer_or_graphics():
    code = """
import sys, fasp_envs as fasp
assert "numba" not in sys.modules
import scipy.linalg  # numba loads this, and old versions of it load scipy.sparse
before = set(sys.modules)
env = fasp.parallel_env("SyncSoccer"); env.reset(); env.step({"red_0": 0, "blue_0": 0})
loaded = set(sys.modules)
print({"torch", "PIL", "scipy.stats", "fasp_agents"} & loaded | {"scipy.sparse"} & (loaded - before))"""
    assert run_python(code) == "set()\n"


def test_a_second_process_compiles_nothing():
    code = """
from numba.core import event
import fasp_envs as fasp
with event.install_recorder("numba:compile") as recorder:
    for name in ("SyncSoccer", "StaleSoccer", "TeamSoccer", "NavigationRoom"):
        env = fasp.gym_env(name); env.reset(); env.step(0)
print(len(recorder.buffer))"""
    run_python(code)
    assert run_python(code) == "0\n"


def test_a_state_keeps_the_opponents_memory_where_it_fits():
    always = [np.eye(2)[[action]] for action in range(2)]
    env = fasp.gym_env("Coordination", seat="player_0", others=fasp.mixture(always))
    env.reset(seed=0)
    reward, state = env.step(0)[1], env.get_state()
    assert {(env.set_state(state, seed), env.step(0))[1][1] for seed in range(20)} == {reward}
    other = fasp.gym_env("Coordination", seat="player_0", others=fasp.controller(lambda *_: (1, 0), lambda *_: 0, 0))
    other.set_state(state)
    assert other.step(0)[1] == 10
