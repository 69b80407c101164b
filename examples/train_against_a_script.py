"""Train one seat against a fixed opponent, and compare it with the best possible reply."""

from stable_baselines3 import PPO

import fasp_envs as fasp
from fasp_agents.sb3 import make_vec_env

game = fasp.game("fasp/SyncSoccer-v0")
env = make_vec_env(game, n_envs=128, seat="red_0", others="greedy")
model = PPO("MlpPolicy", env, gamma=game.discount, n_steps=32, batch_size=1024, n_epochs=2, learning_rate=3e-3, seed=0)
model.learn(200_000)

print("learned:", fasp.evaluate(game, {"red_0": model, "blue_0": "greedy"}).values["red_0"])
print("best possible:", fasp.best_response(game, "greedy", "red_0").value)
