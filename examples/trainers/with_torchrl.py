"""TorchRL: collect with independent policies, and take policy-gradient steps."""

import torch
from tensordict.nn import TensorDictModule, TensorDictSequential
from torchrl.envs import PettingZooWrapper, check_env_specs
from torchrl.modules import ProbabilisticActor

import fasp_envs as fasp

for game in ("fasp/SyncSoccer-v0", "fasp/StaleSoccer-v0"):
    for make in (fasp.parallel_env, fasp.aec_env):
        env = PettingZooWrapper(
            make(game),
            group_map={"red": ["red_0"], "blue": ["blue_0"]},
            use_mask=make is fasp.aec_env,
            categorical_actions=True,
        )
        check_env_specs(env)
        actors = {
            side: ProbabilisticActor(
                TensorDictModule(torch.nn.Linear(8, 5), [(side, "observation")], [(side, "logits")]),
                in_keys=[(side, "logits")],
                out_keys=[(side, "action")],
                distribution_class=torch.distributions.Categorical,
            )
            for side in env.group_map
        }
        policy = TensorDictSequential(*actors.values())
        optimiser = torch.optim.Adam(policy.parameters(), 0.01)
        for _ in range(3):
            with torch.no_grad():
                episode = env.rollout(400, policy)
            assert episode["next", "truncated"][-1] and not episode["next", "terminated"].any()
            optimiser.zero_grad()
            for side, actor in actors.items():
                chosen = actor.get_dist(episode).log_prob(episode[side, "action"])
                (-chosen.sum() * episode["next", side, "reward"].sum()).backward()
            optimiser.step()
        red = fasp.policy(
            lambda features, actor=actors["red"]: actor.module[0].module(torch.tensor(features)).softmax(-1)
        )
        print(game, make.__name__, fasp.evaluate(game, {"red_0": red, "blue_0": "random"}).values)

# TorchRL finds the legal actions in the infos, and its random play keeps to them.
env = PettingZooWrapper(fasp.aec_env("fasp/LeducPoker-v0", illegal="raise"), use_mask=True, categorical_actions=True)
check_env_specs(env)
episodes = env.rollout(300, break_when_any_done=False)
print("fasp/LeducPoker-v0", int(episodes["next", "terminated"].sum()), "hands")
