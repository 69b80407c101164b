"""Two teammates share a MaskablePPO network, against a scripted pair."""

from sb3_contrib import MaskablePPO

import fasp_envs as fasp
from fasp_agents.sb3 import make_vec_env

game, blue = fasp.game("fasp/TeamSoccer-v0", view="walls"), {"blue_0": "defensive", "blue_1": "greedy"}
env = make_vec_env(game, n_envs=64, seat="shared", others=blue)
model = MaskablePPO("MlpPolicy", env, gamma=0.95, n_steps=32, batch_size=1024, n_epochs=2, learning_rate=3e-3, seed=0)
model.learn(200_000)

print(fasp.evaluate(game, {"red_0": model, "red_1": model, **blue}).intervals["red_0"])
