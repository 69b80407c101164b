"""One network learns a game of hidden information by self-play, and logs its exact exploitability.

    python examples/self_play_in_torch.py LeducPoker --minutes 5

The method is PPO with an entropy bonus that fades, and a pull toward a slow copy of the network. Without these,
self-play circles an equilibrium and never arrives. The slow copy is what is graded and saved.
"""

import argparse
import copy
import time

import numpy as np
import torch
from torch import nn

import fasp_envs as fasp

ENVS, DECISIONS, MINIBATCHES = 1024, 16, 8
WIDTH, LEARNING_RATE, CLIP, LAMBDA = 128, 2e-3, 0.2, 0.9
ENTROPY = (0.15, 0.03)  # at the start and at the end, in standard deviations of the return
PULL, TRAIL = 0.1, 0.01  # toward the slow copy, which moves this share of the way after each rollout


class Network(nn.Module):
    def __init__(self, features, actions):
        super().__init__()
        layers = nn.Linear(features, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU()
        self.layers = nn.Sequential(*layers, nn.Linear(WIDTH, actions + 1))

    def judge(self, features, masks):
        """Log-probabilities, and the mover's value."""
        outputs = self.layers(features)
        return outputs[:, 1:].masked_fill(~masks, -1e9).log_softmax(1), outputs[:, 0]

    def forward(self, features, masks):
        """Probabilities, as `fasp.policy` wants them."""
        return self.judge(features, masks)[0].exp()


@torch.no_grad()
def play(env, decision, network):
    """Some decisions in every environment, and what the network made of each. The last one is not taken yet."""
    decisions, choices = [decision], []
    while True:
        log_probabilities, values = network.judge(torch.from_numpy(decision.features), torch.from_numpy(decision.mask))
        actions = (log_probabilities - torch.rand_like(log_probabilities).log().neg().log()).argmax(1, keepdim=True)
        choices.append((actions, log_probabilities.gather(1, actions), values))
        if len(decisions) > DECISIONS:
            return decisions, *map(torch.stack, zip(*choices))
        decisions.append(decision := env.step(actions[:, 0].numpy()))


def lambda_returns(decisions, values):
    """Each decision's return for its own seat, or NaN where that seat has not moved again yet."""
    envs = np.arange(ENVS)
    returns = np.full(values.shape, np.nan)
    ahead = np.full(decisions[0].final_rewards.shape, np.nan)  # for each seat, from its latest decision on
    for step in range(DECISIONS, 0, -1):
        now = decisions[step]
        future = np.where(np.isnan(returns[step]), values[step], LAMBDA * returns[step] + (1 - LAMBDA) * values[step])
        ahead[envs, now.seat] = now.reward + now.discount * future
        ahead[now.terminated] = now.final_rewards[now.terminated]
        returns[step - 1] = ahead[envs, decisions[step - 1].seat]
    return returns


def train(game, minutes, grades=5, seed=0):
    torch.manual_seed(seed)
    env = fasp.decision_env(game, ENVS, max_cycles=None)
    network = Network(env.feature_width, env.action_count)
    slow = copy.deepcopy(network).requires_grad_(False)
    optimiser = torch.optim.Adam(network.parameters(), LEARNING_RATE, fused=True)
    decision, unit, steps, graded, began = env.reset(seed), None, 0, 0, time.monotonic()
    while graded < grades:
        progress = min((time.monotonic() - began) / (60 * minutes), 1)
        entropy_bonus = ENTROPY[0] * (ENTROPY[1] / ENTROPY[0]) ** progress
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - 0.95 * progress)

        decisions, actions, old, values = play(env, decision, network)
        decision, steps = decisions[-1], steps + ENVS * DECISIONS
        unit = unit or float(np.concatenate([own.final_rewards[own.terminated] for own in decisions]).std())
        returns = torch.from_numpy(lambda_returns(decisions, unit * values.numpy()) / unit).float()
        features, masks = (torch.from_numpy(np.stack([own[part] for own in decisions])) for part in (1, 2))
        data = [part.flatten(0, 1) for part in (features, masks, actions, old, returns, returns - values)]

        known = (~returns.flatten().isnan()).nonzero()[:, 0]
        for rows in known[torch.randperm(len(known))].chunk(MINIBATCHES):
            features, masks, actions, old, returns, advantages = (part[rows] for part in data)
            log_probabilities, values = network.judge(features, masks)
            ratios = (log_probabilities.gather(1, actions) - old).exp()[:, 0]
            gain = torch.min(ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages)
            cost = entropy_bonus * log_probabilities + PULL * (log_probabilities - slow.judge(features, masks)[0])
            loss = (log_probabilities.exp() * cost).sum(1) - gain + 0.5 * (values - returns) ** 2
            optimiser.zero_grad()
            loss.mean().backward()
            optimiser.step()
        for trailing, weights in zip(slow.parameters(), network.parameters()):
            trailing.lerp_(weights.detach(), TRAIL)

        if progress * grades >= graded + 1:
            graded, seconds = graded + 1, time.monotonic() - began
            print(f"{seconds:5.0f} s {steps:12,} decisions: {fasp.exploitability(game, fasp.policy(slow))}", flush=True)
    return fasp.policy(slow)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("game", nargs="?", default="LeducPoker")
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", help="save the policy to this file")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    policy = train(arguments.game, arguments.minutes, seed=arguments.seed)
    if arguments.out:
        fasp.save_policy(arguments.out, arguments.game, policy)
