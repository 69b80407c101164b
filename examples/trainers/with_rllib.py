"""RLlib: its two PettingZoo wrappers and its own checker. Ray is not started."""

from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv, PettingZooEnv
from ray.rllib.utils.pre_checks.env import check_multiagent_environments

import fasp_envs as fasp

for game in ("fasp/SyncSoccer-v0", "fasp/StaleSoccer-v0", "fasp/LeducPoker-v0", "fasp/TeamSoccer-v0"):
    for env in (ParallelPettingZooEnv(fasp.parallel_env(game)), PettingZooEnv(fasp.aec_env(game))):
        check_multiagent_environments(env)
        for seed in range(3):
            observations, ended, total = env.reset(seed=seed)[0], False, 0.0
            while not ended:
                actions = {agent: env.action_space[agent].sample() for agent in observations}
                observations, rewards, terminated, truncated, _ = env.step(actions)
                ended, total = terminated["__all__"] or truncated["__all__"], total + sum(rewards.values())
            assert total == 0  # no reward of these zero-sum games was lost
        print(game, type(env).__name__, "passed")
