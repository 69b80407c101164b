"""The anchor for MaskablePPO. It is apart, so that nothing else needs sb3-contrib."""

from typing import Any

import torch
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy

from fasp_agents.sb3.anchor import Anchor


class MaskedAnchoredPolicy(Anchor, MaskableActorCriticPolicy):
    """Users' SB3 archives name this class by its module, so it must stay here."""

    def evaluate_actions(self, obs: Any, actions: torch.Tensor, action_masks: Any = None) -> Any:
        values, log_probabilities, entropy = super().evaluate_actions(obs, actions, action_masks)
        return values, log_probabilities, self.pulled(obs, entropy, action_masks)
