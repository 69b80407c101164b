"""Networks with memory in numpy, which lets them be saved and run without torch or pickle."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from fasp_envs.model.spec import GameSpec
from fasp_envs.model.tree import tree_of
from fasp_envs.policies.base import Keep, Policy
from fasp_envs.policies.network import Network, check_inputs, scaled
from fasp_envs.policies.observations import ObservationSpec
from fasp_envs.policies.records import Record
from fasp_envs.policies.recurrent import RecurrentPolicy
from fasp_envs.util.checks import check_choice, check_integer
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array

type Padding = Literal["zero", "reset"]
PADDINGS = ("zero", "reset")


@dataclass(frozen=True, eq=False)
class LSTM:
    """The memory is each layer's hidden state, and then each one's cell state."""

    layers: tuple[tuple[Array, Array], ...]  # (inputs + units, 4 * units) weights and biases, with gates as in torch
    head: Network
    scaling: Array | None

    def __call__(self, memory: Array, features: Array, masks: Array, previous: Array) -> tuple[Array, Array]:
        states, values = (
            memory.reshape(len(memory), 2, len(self.layers), -1).astype(np.float32),
            scaled(features, self.scaling),
        )
        for depth, (weights, biases) in enumerate(self.layers):
            enters, stays, proposed, leaves = np.split(
                np.hstack([values, states[:, 0, depth]]) @ weights + biases, 4, 1
            )
            states[:, 1, depth] = _sigmoid(stays) * states[:, 1, depth] + _sigmoid(enters) * np.tanh(proposed)
            states[:, 0, depth] = values = _sigmoid(leaves) * np.tanh(states[:, 1, depth])
        return self.head(values), states.reshape(memory.shape)

    def portable(self, obs_spec: ObservationSpec) -> LSTM:
        return self


def _sigmoid(values: Array) -> Array:
    return np.asarray((1 + np.tanh(values / 2)) / 2)


@dataclass(eq=False)
class LSTMPolicy(RecurrentPolicy):
    step: Any  # an `LSTM`, or what can become one

    most_memories = 0

    def to_record(self, keep: Keep) -> dict[str, Any]:
        layers, head, scaling = vars(self.step.portable(self.obs_spec)).values()
        cells = [[keep(weights), keep(biases)] for weights, biases in layers]
        own = {"cells": cells, "first_scaling": None if scaling is None else keep(scaling)}
        return {"kind": "lstm", "inputs": self.spec.inputs_digest, **own, **head.to_record(keep)}

    @classmethod
    def from_record(cls, record: Record, spec: GameSpec, seats: tuple[int, ...]) -> Policy:
        check_inputs(record, spec)
        layers = tuple((record.arrays[weights], record.arrays[biases]) for weights, biases in record.fields["cells"])
        units = len(layers[0][1]) // 4
        obs_spec = ObservationSpec(spec, seats, pad_to=len(layers[0][0]) - units)
        for (weights, biases), width in zip(layers, [obs_spec.width, *[units] * len(layers)]):
            if not units or weights.shape != (width + units, 4 * units) or biases.shape != (4 * units,):
                raise ValueError("its network's layers do not fit together")
        head = Network.from_record(record, units, (math.prod(obs_spec.action_counts),))
        step = LSTM(layers, head, _first_scaling(record, obs_spec))
        return cls(spec, seats, step, np.zeros(2 * units * len(layers)), obs_spec)


def _first_scaling(record: Record, obs_spec: ObservationSpec) -> Array | None:
    scaling = None if record.fields["first_scaling"] is None else record.array("first_scaling")
    if scaling is not None and scaling.shape != (3, obs_spec.width):
        raise ValueError("its normaliser does not fit its agents")
    return scaling


@dataclass(frozen=True, eq=False)
class Stack:
    """The memory is the frames before the present one, oldest first."""

    compute: Any  # a `Network`, or what can become one
    takes_masks: bool
    frames: int
    padding: Padding
    scaling: Callable[[], Array | None]  # that of each frame, as it is now

    def __call__(self, memory: Array, features: Array, masks: Array, previous: Array) -> tuple[Array, Array]:
        frame = scaled(features, self.scaling())
        frames = np.concatenate([memory, frame], axis=1, dtype=np.float32)
        if self.padding == "reset":
            frames[previous < 0] = np.tile(frame[previous < 0], self.frames)
        return self.compute(frames, *[masks] * self.takes_masks), frames[:, frame.shape[1] :]


@dataclass(eq=False)
class StackPolicy(RecurrentPolicy):
    step: Stack

    recalls_actions = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.most_memories = limits.states

    @property
    def needs_histories(self) -> bool:  # type: ignore[override]
        return self.spec.has_finite_observations and not tree_of(self.spec).obstacle

    @classmethod
    def of(cls, step: Stack, obs_spec: ObservationSpec) -> StackPolicy:
        return cls(obs_spec.spec, obs_spec.seats, step, np.zeros((step.frames - 1) * obs_spec.width), obs_spec)

    def to_record(self, keep: Keep) -> dict[str, Any]:
        step, scaling = self.step, self.step.scaling()
        whole = replace(self.obs_spec, pad_to=step.frames * self.obs_spec.width)
        network = step.compute if isinstance(step.compute, Network) else step.compute.as_network(whole)
        own = {
            "frames": step.frames,
            "padding": step.padding,
            "first_scaling": None if scaling is None else keep(scaling),
        }
        return {
            "kind": "stack",
            "inputs": self.spec.inputs_digest,
            "masked": step.takes_masks,
            **own,
            **network.to_record(keep),
        }

    @classmethod
    def from_record(cls, record: Record, spec: GameSpec, seats: tuple[int, ...]) -> Policy:
        check_inputs(record, spec)
        saved, inputs = record.fields, len(record.arrays[record.fields["layers"][0][0]])
        obs_spec = ObservationSpec(
            spec, seats, pad_to=inputs // (frames := check_integer("frames", saved["frames"], 1))
        )
        network = Network.from_record(record, frames * obs_spec.width, (math.prod(obs_spec.action_counts),))
        padding, scaling = check_choice("padding", saved["padding"], PADDINGS), _first_scaling(record, obs_spec)
        return cls.of(Stack(network, bool(saved["masked"]), frames, padding, partial(_itself, scaling)), obs_spec)


def _itself(scaling: Array | None) -> Array | None:
    return scaling
