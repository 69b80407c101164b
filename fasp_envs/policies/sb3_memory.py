"""SB3 models with memory, as recurrent policies: RecurrentPPO, and models that were trained on stacked frames."""

import contextlib
import math
import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.policies.memory_networks import LSTM, Padding
from fasp_envs.policies.observations import ObservationSpec
from fasp_envs.policies.repeatability import AGREEMENT, PROBES
from fasp_envs.policies.sb3_network import SB3Network, scaling_of
from fasp_envs.policies.wrappers import is_frame_stack, layers
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.types import Array


class Stacking(NamedTuple):
    frames: int
    padding: Padding  # what stands for the frames before the first: zeros, or that one again


def stacking_of(model: Any) -> Stacking | None:
    """That of the frame stack in a model's environment, or else the one that `train` wrote on its space."""
    stacks = [layer for layer in layers(getattr(model, "env", None)) if is_frame_stack(layer)]
    if any(is_frame_stack(inner) for layer in stacks for inner in list(layers(layer))[1:]):
        raise PolicyError("this model's frames are stacked twice; write it with fasp.recurrent")
    found = set(map(_stacking, stacks))
    if len(found) > 1:
        raise PolicyError("this model's environments stack their frames in different ways")
    stamped = getattr(getattr(model, "observation_space", None), "stacking", None)
    return found.pop() if found else stamped and Stacking(*stamped)


def _stacking(layer: Any) -> Stacking:
    if "venv" in vars(layer):
        return Stacking(layer.stacked_obs.n_stack, "zero")
    if layer.padding_type not in ("zero", "reset"):
        raise PolicyError("this model's frame stack has a padding of its own; write it with fasp.recurrent")
    return Stacking(layer.stack_size, layer.padding_type)


@dataclass(frozen=True)
class LSTMStep:
    """RecurrentPPO's actor, with a memory like that of `LSTM`."""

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

    def portable(self, obs_spec: ObservationSpec) -> LSTM:
        """The same function in numpy, for SB3's MlpLstmPolicy on features."""
        generator, torch_layers = np.random.default_rng(0), self.network.lstm_actor.all_weights
        shapes = (PROBES, self.size), (PROBES, obs_spec.width), (PROBES, math.prod(obs_spec.action_counts)), PROBES
        probe = [generator.uniform(-1, 1, shape).astype(np.float32) for shape in shapes]
        with contextlib.suppress(AttributeError, KeyError, TypeError, ValueError):
            parts = ([own.numpy(force=True) for own in layer] for layer in torch_layers)
            layers = tuple(
                (np.hstack([inner, outer]).T.copy(), first + second) for inner, outer, first, second in parts
            )
            copy = LSTM(layers, SB3Network(self.network, None).copy(obs_spec), scaling_of(self.normalizer))
            if obs_spec.mode == "features" and np.allclose(
                np.hstack(copy(*probe)), np.hstack(self(*probe)), 0, AGREEMENT
            ):
                return copy
        raise PolicyError("here only an MlpLstmPolicy on features, with Tanh or ReLU, can be saved without pickle")
