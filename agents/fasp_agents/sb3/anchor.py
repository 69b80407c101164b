"""Regularising toward a moving reference, in place of toward uniform play."""

import copy
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.policies import ActorCriticPolicy

FEWEST_WITH_REPEATS = 2048  # slots


class Anchor:
    """PPO's entropy bonus becomes the entropy less `pull` times the KL divergence from a trailing copy."""

    mlp_extractor: Any
    action_net: Any
    action_dist: Any

    pull = 0.0
    _anchors: tuple[Any, ...] = ()  # in a tuple, so that torch neither trains nor saves it

    def trail(self, rate: float) -> None:
        if not self._anchors:
            self._anchors = (copy.deepcopy(torch.nn.Sequential(self.mlp_extractor.policy_net, self.action_net)),)
        own = [*self.mlp_extractor.policy_net.parameters(), *self.action_net.parameters()]
        with torch.no_grad():
            for old, new in zip(self._anchors[0].parameters(), own):
                old.lerp_(new, rate)

    def pulled(self, obs: Any, entropy: Any, masks: Any = None) -> Any:
        """The bonus for the batch that was last evaluated."""
        if not self._anchors or entropy is None:
            return entropy
        found = getattr(self.action_dist, "distributions", None) or self.action_dist.distribution
        heads = found if isinstance(found, list) else [found]
        with torch.no_grad():
            scores = self._anchors[0](obs)
            scores = scores if masks is None else scores.masked_fill(masks == 0, -1e8)
        for head, anchor in zip(heads, scores.split([head.probs.shape[-1] for head in heads], -1)):
            entropy = entropy - self.pull * (head.probs * (head.logits - anchor.log_softmax(-1))).sum(-1)
        return entropy


class AnchoredPolicy(Anchor, ActorCriticPolicy):
    """A small game's large batch repeats each observation many times, so the networks see each one only once.

    Users' SB3 archives name this class by its module, so it must stay here.
    """

    def forward(self, obs: Any, deterministic: bool = False) -> Any:
        if len(obs) < FEWEST_WITH_REPEATS or self.action_space.shape:
            return super().forward(obs, deterministic)
        distinct, rows = _distinct(obs)
        head: Any = self.get_distribution(distinct).distribution
        values = self.predict_values(distinct)
        passed = head.probs.cumsum(1)[:, :-1].index_select(0, rows) <= torch.rand(len(rows), 1, device=rows.device)
        actions = head.probs.argmax(1)[rows] if deterministic else passed.sum(1)
        return actions, values.index_select(0, rows), _chosen(head.logits, rows, actions)

    def evaluate_actions(self, obs: Any, actions: torch.Tensor) -> Any:
        if actions.ndim > 1:  # several heads
            values, log_probabilities, entropy = super().evaluate_actions(obs, actions)
            return values, log_probabilities, self.pulled(obs, entropy)
        distinct, rows = _distinct(obs)
        head: Any = self.get_distribution(distinct).distribution
        values, entropy = self.predict_values(distinct), head.entropy()
        log_probabilities = _chosen(head.logits, rows, actions)
        return values.index_select(0, rows), log_probabilities, self.pulled(distinct, entropy).index_select(0, rows)


def _chosen(table: torch.Tensor, rows: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
    """`table[rows, actions]`, whose gradient would take longer."""
    return table.flatten().index_select(0, rows * table.shape[1] + actions)


def _distinct(obs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The distinct rows, told apart by a random projection, and which of them each row is."""
    features = obs.numpy(force=True)
    keys, rows = np.unique(features @ np.random.default_rng(0).random(features.shape[1]), return_inverse=True)
    examples = np.empty(len(keys), np.int64)
    examples[rows] = np.arange(len(rows))
    return torch.as_tensor(features.take(examples, 0), device=obs.device), torch.as_tensor(rows, device=obs.device)
