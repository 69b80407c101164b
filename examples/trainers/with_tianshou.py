"""Tianshou: a DQN for each agent. It finds masks in the observation, so this asks for `observations="masked"`."""

from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.multiagent.marl import MultiAgentOffPolicyAlgorithm
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, CollectStats, VectorReplayBuffer
from tianshou.env import DummyVectorEnv, PettingZooEnv
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils.net.common import Net

import fasp_envs as fasp

for game in ("fasp/TeamSoccer-v0", "fasp/StaleSoccer-v0", "fasp/LeducPoker-v0"):

    def make(game=game):
        return PettingZooEnv(fasp.aec_env(game, observations="masked"))

    env, learners = make(), []
    for _ in env.agents:
        network = Net(
            state_shape=env.observation_space["observation"].shape, action_shape=env.action_space.n, hidden_sizes=[32]
        )
        policy = DiscreteQLearningPolicy(model=network, action_space=env.action_space, eps_training=0.2)
        learners.append(DQN(policy=policy, optim=AdamOptimizerFactory(lr=1e-3), gamma=0.95, target_update_freq=50))
    team = MultiAgentOffPolicyAlgorithm(algorithms=learners, env=env)
    collector = Collector[CollectStats](
        team, DummyVectorEnv([make] * 4), VectorReplayBuffer(4000, 4), exploration_noise=True
    )
    settings = OffPolicyTrainerParams(
        training_collector=collector,
        max_epochs=1,
        epoch_num_steps=2000,
        collection_step_num_env_steps=200,
        update_step_num_gradient_steps_per_sample=0.05,
        batch_size=64,
        multi_agent_return_reduction=lambda returns: returns[:, 0],
        show_progress=False,
        verbose=False,
    )
    result = team.run_training(settings)
    assert result.train_episode > 0
    print(game, f"{result.train_step} steps and {result.update_step} updates")
