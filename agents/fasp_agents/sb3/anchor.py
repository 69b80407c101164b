"""Regularising toward a moving reference, in place of toward uniform play."""

import copy
from typing import Any

import torch
from stable_baselines3.common.policies import ActorCriticPolicy


class AnchoredPolicy(ActorCriticPolicy):
    """PPO's entropy bonus becomes the entropy less `pull` times the KL divergence from a trailing copy.

    Users' SB3 archives name this class by its module, so it must stay here.
    """

    pull = 0.0
    _anchors: tuple[Any, ...] = ()  # in a tuple, so that torch neither trains nor saves it

    def trail(self, rate: float) -> None:
        if not self._anchors:
            self._anchors = (copy.deepcopy(torch.nn.Sequential(self.mlp_extractor.policy_net, self.action_net)),)
        own = [*self.mlp_extractor.policy_net.parameters(), *self.action_net.parameters()]
        with torch.no_grad():
            for old, new in zip(self._anchors[0].parameters(), own):
                old.lerp_(new, rate)

    def evaluate_actions(
        self, obs: Any, actions: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor | None]:
        values, log_probabilities, entropy = super().evaluate_actions(obs, actions)
        if self._anchors and entropy is not None:
            found: Any = self.action_dist.distribution  # of this very batch
            heads = found if isinstance(found, list) else [found]
            with torch.no_grad():
                anchors = self._anchors[0](obs).split([head.probs.shape[-1] for head in heads], -1)
            for head, anchor in zip(heads, anchors):
                entropy = entropy - self.pull * (head.probs * (head.logits - anchor.log_softmax(-1))).sum(-1)
        return values, log_probabilities, entropy
