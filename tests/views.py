"""Every view behind one pair of calls, so that a convention is tested once for all of them."""

import copy

import gymnasium as gym
import numpy as np
import pytest

import fasp_envs as fasp
from fasp_agents.sb3 import make_vec_env


class Parallel:
    def __init__(self, game, **options):
        self.env = self.make(game, **options)

    make = staticmethod(fasp.parallel_env)

    def reset(self, seed=None):
        return self.env.reset(seed=seed)

    def raw(self, action):
        return self.env.step(dict.fromkeys(self.env.possible_agents, action))

    def step(self, action):
        """Every agent takes the action. Returns the first agent's reward, the two flags, and the whole result."""
        result = self.raw(action)
        return *(next(iter(part.values())) for part in result[1:4]), result


class AEC(Parallel):
    make = staticmethod(fasp.aec_env)

    def reset(self, seed=None):
        self.env.reset(seed=seed)
        return self.env.last()

    def step(self, action):
        env, first = self.env, self.env.possible_agents[0]
        for _ in range(1 if env.game.turn_taking else len(env.possible_agents)):
            env.step(action)
        return (
            env.rewards[first],
            env.terminations[first],
            env.truncations[first],
            (env.last(), env.rewards, env.infos, env.terminations, env.agents),
        )


class Single(Parallel):
    @staticmethod
    def make(game, **options):
        return fasp.gym_env(game, seat=fasp.game(game).agents[0], **options)

    def step(self, action):
        result = self.env.step(action)
        return *result[1:4], result


class Vector(Parallel):
    @staticmethod
    def make(game, **options):
        return fasp.vector_env(
            game,
            3,
            seat=fasp.game(game).agents[0],
            autoreset_mode=gym.vector.AutoresetMode.SAME_STEP,
            **options,
        )

    def step(self, action):
        result = self.env.step([action] * 3)
        return *(part[0] for part in result[1:4]), result


class Batch(Parallel):
    @staticmethod
    def make(game, **options):
        return fasp.batch_env(game, 3, **options)

    def step(self, action):
        result = self.env.step([[action] * len(self.env.agents)] * 3)
        return result[1][0, 0], result[2][0], result[3][0], result


class Shared(Parallel):
    @staticmethod
    def make(game, **options):
        return make_vec_env(game, 3, seat="shared", **options).unwrapped

    def reset(self, seed=None):
        if seed is not None:
            self.env.seed(seed)
        return self.env.reset()

    def step(self, action):
        result = _, rewards, dones, infos = self.env.step([action] * self.env.num_envs)
        truncated = infos[0].get("TimeLimit.truncated", False)
        return rewards[0], dones[0] and not truncated, truncated, result


VIEWS = [Parallel, AEC, Single, Vector, Batch, Shared]
every_view = pytest.mark.parametrize("view", VIEWS)


def trace(view, steps, seed=0):
    """Deep copies of the results of some steps, with a reset after each end."""
    results, game = [], view.env.game
    for action in np.random.default_rng(seed).integers(min(game.action_counts), size=steps):
        _, terminated, truncated, result = view.step(action)
        results.append(copy.deepcopy(result))
        if (terminated or truncated) and type(view) in (Parallel, AEC, Single):
            view.reset()
    return results


def same(first, second):
    if isinstance(first, dict):
        return first.keys() == second.keys() and all(same(first[key], second[key]) for key in first)
    if isinstance(first, list | tuple) or getattr(first, "dtype", None) == np.dtype(object):
        return len(first) == len(second) and all(map(same, first, second))
    return np.array_equal(first, second)
