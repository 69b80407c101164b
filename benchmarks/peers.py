"""The same work, done by other libraries."""

import gymnasium as gym
import numpy as np
import pettingzoo
import supersuit
import workloads
from open_spiel.python import rl_environment
from quantecon.markov import DiscreteDP
from quantecon.optimize import minmax
from scipy.optimize import linprog
from shimmy import OpenSpielCompatibilityV0
from timing import Work


def cartpole() -> Work:
    return workloads.vector(gym.make_vec("CartPole-v1", 4096))


def frozen_lake() -> Work:
    return workloads.single(gym.make("FrozenLake-v1"))


def open_spiel_soccer(steps=3000) -> Work:
    env, actions = (
        rl_environment.Environment("markov_soccer"),
        workloads.GENERATOR.integers(5, size=(steps, 2)).tolist(),
    )

    def call():
        env.reset()
        for action in actions:
            if env.step(action).last():
                env.reset()

    return Work(call, steps)


def sampled_grade() -> Work:
    """2,000 episodes of 100 steps, scaled from a tenth of them."""
    return Work(open_spiel_soccer(20_000).call, 0.1)


def shimmy_soccer() -> Work:
    return workloads.aec(OpenSpielCompatibilityV0(game_name="markov_soccer"), 500)


class Idle(pettingzoo.ParallelEnv):
    metadata, possible_agents, render_mode = {"name": "idle"}, ["a", "b"], None
    seen, choices, blank = gym.spaces.Box(-1, 1, (8,)), gym.spaces.Discrete(5), np.zeros(8, np.float32)

    def observation_space(self, agent):
        return self.seen

    def action_space(self, agent):
        return self.choices

    def reset(self, seed=None, options=None):
        self.agents = self.possible_agents[:]
        return dict.fromkeys(self.agents, self.blank), {"a": {}, "b": {}}

    def step(self, actions):
        flags = dict.fromkeys(self.agents, False)
        return (
            dict.fromkeys(self.agents, self.blank),
            dict.fromkeys(self.agents, 0.0),
            flags,
            flags,
            {"a": {}, "b": {}},
        )


def supersuit_idle(games=64) -> Work:
    env = supersuit.concat_vec_envs_v1(
        supersuit.pettingzoo_env_to_vec_env_v1(Idle()), games, base_class="stable_baselines3"
    )
    return workloads.vec_env(env, games, 30)


def shapley(game) -> Work:
    """Sweeps until the values are within 1e-8."""
    tables = game.tables()
    rewards = tables.outcome_matrix @ (tables.measures @ game.reward_weights.T)[:, 0]

    def call():
        values, change = np.zeros(tables.size), 1
        while change * game.discount / (1 - game.discount) > 1e-8:
            matrices = (rewards + game.discount * (tables.transitions @ values)).reshape(-1, *game.action_counts)
            improved = np.array([minmax(matrix)[0] for matrix in matrices])
            values, change = improved, abs(improved - values).max()

    return Work(call)


def modified_policy_iteration(matrix, rewards) -> Work:
    """To 1e-10, which is looser than our own tolerance."""
    states, actions = np.indices(rewards.shape).reshape(2, -1)
    problem = DiscreteDP(rewards.ravel(), matrix, 0.95, states, actions)
    return Work(lambda: problem.solve("modified_policy_iteration", epsilon=1e-10))


def mpe_start() -> Work:
    return workloads.process(
        "-c",
        "from mpe2 import simple_spread_v4 as s; e = s.parallel_env(); e.reset(); e.step(dict.fromkeys(e.agents, 0))",
    )


def linear_programme(matrix) -> Work:
    rows, columns = matrix.shape
    costs, bounds = np.append(np.zeros(rows), -1), [(0, None)] * rows + [(None, None)]
    guarantees = np.column_stack([-matrix.T, np.ones(columns)])
    return Work(lambda: linprog(costs, guarantees, np.zeros(columns), [1 + costs], [1], bounds))
