"""Self-play with one network in both seats, logging its exact exploitability to TensorBoard."""

from stable_baselines3 import PPO

import fasp_envs as fasp
from fasp_agents.sb3 import ExactGrade, make_vec_env

game = fasp.game("fasp/KuhnPoker-v0")
env = make_vec_env(game, n_envs=64, seat="shared")
model = PPO("MlpPolicy", env, gamma=1, ent_coef=0.1, n_steps=32, batch_size=1024, seed=0, tensorboard_log="runs")
model.learn(100_000, callback=(grades := ExactGrade(game, every=20_000)))

for row in grades.history:
    print(row["steps"], row["exploitability"])
fasp.save_policy("runs/poker.npz", game, model)
