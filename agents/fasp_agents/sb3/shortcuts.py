"""Quicker routes through SB3's training, which give the same numbers and leave nothing of ours in an archive."""

from typing import Any

import torch
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.type_aliases import RolloutBufferSamples

from fasp_envs.toolkit.basics import Array


class _TakingBuffer(RolloutBuffer):
    """`take` gathers rows more quickly than an index does."""

    def _get_samples(self, batch_inds: Array, env: Any = None) -> RolloutBufferSamples:
        parts = self.observations, self.actions, self.values, self.log_probs, self.advantages, self.returns
        observations, actions, *rest = (torch.as_tensor(own.take(batch_inds, 0), device=self.device) for own in parts)
        return RolloutBufferSamples(observations, actions.float(), *map(torch.flatten, rest))


def take_shortcuts(model: Any) -> None:
    if type(old := getattr(model, "rollout_buffer", None)) is RolloutBuffer:
        shape = old.buffer_size, old.observation_space, old.action_space
        model.rollout_buffer = _TakingBuffer(*shape, old.device, old.gae_lambda, old.gamma, old.n_envs)
    for layer in model.policy.modules():
        if isinstance(layer, torch.nn.ReLU):
            layer.inplace = True
    for group in model.policy.optimizer.param_groups:
        group["foreach"] = True
