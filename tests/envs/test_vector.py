"""Gymnasium's vector API, in each of its autoreset modes."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from views import same

import fasp_envs as fasp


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
