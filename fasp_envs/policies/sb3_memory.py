"""SB3 models with memory, as recurrent policies: RecurrentPPO, and models that were trained on stacked frames."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from fasp_envs.policies.sb3_network import SB3Network, normalised
from fasp_envs.policies.wrappers import is_frame_stack, layers
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.types import Array

Padding: TypeAlias = Literal["zero", "reset"]


class Stacking(NamedTuple):
    frames: int
    padding: Padding  # what stands for the frames before the first: zeros, or that one again


def stacking_of(model: Any) -> Stacking | None:
    """That of the frame stack in a model's environment, if it has one."""
    stacks = [layer for layer in layers(getattr(model, "env", None)) if is_frame_stack(layer)]
    if any(is_frame_stack(inner) for layer in stacks for inner in list(layers(layer))[1:]):
        raise PolicyError("this model's frames are stacked twice; write it with fasp.recurrent")
    found = set(map(_stacking, stacks))
    if len(found) > 1:
        raise PolicyError("this model's environments stack their frames in different ways")
    return found.pop() if found else None


def _stacking(layer: Any) -> Stacking:
    if hasattr(layer, "stacked_obs"):
        return Stacking(getattr(layer.stacked_obs, "n_stack", 0), "zero")
    if layer.padding_type not in ("zero", "reset"):
        raise PolicyError("this model's frame stack has a padding of its own; write it with fasp.recurrent")
    return Stacking(layer.stack_size, layer.padding_type)


@dataclass(frozen=True)
class LSTMStep:
    """The memory is the actor's hidden state, and then its cell state."""

    network: Any
    normalizer: Any

    @property
    def size(self) -> int:
        return int(2 * self.network.lstm_actor.num_layers * self.network.lstm_actor.hidden_size)

    def __call__(self, memory: Array, observations: Any, masks: Array, previous: Array) -> tuple[Array, Array]:
        torch, count, network = sys.modules["torch"], len(memory), self.network

        def head(inputs: Any) -> Any:
            states = torch.tensor(memory, dtype=torch.float32, device=network.device)
            states = states.reshape(count, 2, network.lstm_actor.num_layers, -1).permute(1, 2, 0, 3).contiguous()
            found, states = network.get_distribution(inputs, tuple(states), torch.zeros(count, device=network.device))
            return torch.hstack([found.distribution.probs, torch.stack(states).permute(2, 0, 1, 3).reshape(count, -1)])

        both = SB3Network(network, self.normalizer).output(head, observations)
        return both[:, : masks.shape[1]], both[:, masks.shape[1] :]


@dataclass(frozen=True)
class StackStep:
    """The memory is the frames before the present one, oldest first."""

    compute: Callable[..., Array]
    takes_masks: bool
    padding: Padding
    shape: tuple[int, ...]  # of the model's observation
    normalizer: Any  # one that lay beneath the stack

    def __call__(self, memory: Array, features: Array, masks: Array, previous: Array) -> tuple[Array, Array]:
        frame = normalised(self.normalizer, features)
        frames = np.concatenate([memory, frame], axis=1, dtype=np.float32)
        if self.padding == "reset":
            frames[previous < 0] = np.tile(frame[previous < 0], math.prod(self.shape) // frame.shape[1])
        return self.compute(frames.reshape(-1, *self.shape), *[masks] * self.takes_masks), frames[:, frame.shape[1] :]
