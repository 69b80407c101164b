"""SuperSuit: its wrappers and its vector environment, under SB3. `make_vec_env` is the faster way."""

import supersuit
from stable_baselines3 import PPO

import fasp_envs as fasp

for game in ("fasp/SyncSoccer-v0", "fasp/StaleSoccer-v0"):
    env = supersuit.pettingzoo_env_to_vec_env_v1(supersuit.clip_reward_v0(fasp.parallel_env(game)))
    env = supersuit.concat_vec_envs_v1(env, 8, base_class="stable_baselines3")
    model = PPO("MlpPolicy", env, n_steps=128, batch_size=512, n_epochs=2).learn(8000)
    print(game, fasp.evaluate(game, {"red_0": model, "blue_0": "random"}).values)

    stacked = supersuit.frame_stack_v2(fasp.aec_env(game), 3)
    stacked.reset(seed=0)
    for agent in stacked.agent_iter():
        observation, _, _, truncated, _ = stacked.last()
        assert observation.shape == (24,)
        stacked.step(None if truncated else stacked.action_space(agent).sample())

# Plain PPO takes no masks, so the environment draws a legal action in place of a masked one. The grade allows for that.
env = supersuit.pettingzoo_env_to_vec_env_v1(fasp.parallel_env("fasp/LeducPoker-v0"))
model = PPO("MlpPolicy", supersuit.concat_vec_envs_v1(env, 8, base_class="stable_baselines3"), n_steps=128).learn(4000)
print("fasp/LeducPoker-v0", fasp.exploitability("fasp/LeducPoker-v0", model))
