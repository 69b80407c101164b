"""A multilayer perceptron in numpy, which lets a trained policy be saved and run without torch or pickle."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from fasp_envs.model.spec import GameSpec
from fasp_envs.policies.base import Keep, Policy
from fasp_envs.policies.function import FunctionPolicy
from fasp_envs.policies.observations import ObservationSpec
from fasp_envs.policies.records import Record
from fasp_envs.util.checks import check_choice, check_integer
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.types import Array

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {"Tanh": np.tanh, "ReLU": lambda x: np.maximum(x, 0)}


def scaled(features: Array, scaling: Array | None) -> Array:
    """By a (3, inputs) mean, standard deviation and clip, as VecNormalize does it."""
    if scaling is None:
        return features
    mean, deviation, clip = scaling
    return np.asarray(((features - mean) / deviation).clip(-clip, clip), np.float32)


@dataclass(frozen=True, eq=False)
class Network:
    layers: tuple[tuple[Array, Array], ...]  # (inputs, outputs) weights, and biases
    activation: str
    heads: tuple[int, ...]  # the outputs form one distribution of each of these sizes
    greedy: bool
    scaling: Array | None = None

    def __call__(self, features: Array, masks: Array | None = None) -> Array:
        values = scaled(features, self.scaling)
        for depth, (weights, biases) in enumerate(self.layers):
            values = (ACTIVATIONS[self.activation](values) if depth else values) @ weights + biases
        scores = values.astype(float) if masks is None else np.where(masks, values.astype(float), -np.inf)
        return np.hstack([self._head(part) for part in np.split(scores, np.cumsum(self.heads[:-1], dtype=int), axis=1)])

    def _head(self, scores: Array) -> Array:
        if self.greedy:
            return np.asarray(np.eye(scores.shape[1])[scores.argmax(1)])
        weights = np.exp(scores - scores.max(1, keepdims=True))
        return np.asarray(weights / weights.sum(1, keepdims=True))

    def to_record(self, keep: Keep) -> dict[str, Any]:
        return {
            "layers": [[keep(weights), keep(biases)] for weights, biases in self.layers],
            "activation": self.activation,
            "greedy": self.greedy,
            "scaling": None if self.scaling is None else keep(self.scaling),
        }

    @classmethod
    def from_record(cls, record: Record, inputs: int, heads: tuple[int, ...]) -> Network:
        saved, width = record.fields, inputs
        layers = tuple((record.arrays[weights], record.arrays[biases]) for weights, biases in saved["layers"])
        for weights, biases in layers:
            if weights.shape != (width, *biases.shape) or biases.ndim != 1:
                raise ValueError("its network's layers do not fit together")
            width = len(biases)
        scaling = None if saved["scaling"] is None else record.array("scaling")
        if width != sum(heads) or (scaling is not None and scaling.shape != (3, inputs)):
            raise ValueError("its network does not fit its agents")
        return cls(
            layers, check_choice("activation", saved["activation"], ACTIVATIONS), heads, bool(saved["greedy"]), scaling
        )


@dataclass(eq=False)
class NetworkPolicy(FunctionPolicy):
    """A policy whose `compute` is a `Network`, or can become one."""

    def as_network(self) -> Network:
        return cast(Network, self.compute)

    def to_record(self, keep: Keep) -> dict[str, Any]:
        spec = self.spec
        table = self.tabulated_if_small() if self.obs_spec.mode == "features" else self.tabulated()
        if table is not self:
            return table.to_record(keep)
        network = self.as_network()
        return {
            "kind": "network",
            "sees": spec.names(self.obs_spec.seats),
            "inputs": spec.inputs_digest,
            "head": self.head,
            "masked": self.takes_masks,
            **network.to_record(keep),
        }

    @classmethod
    def from_record(cls, record: Record, spec: GameSpec, seats: tuple[int, ...]) -> Policy:
        check_inputs(record, spec)
        saved = record.fields
        observed, head = tuple(map(spec.seat, saved["sees"])), saved["head"]
        obs_spec = ObservationSpec(spec, observed, pad_to=len(record.arrays[saved["layers"][0][0]]))
        heads = (math.prod(obs_spec.action_counts),) if obs_spec.is_flat else obs_spec.action_counts
        if seats != (observed if head is None and obs_spec.is_flat else (observed[check_integer("head", head, 0)],)):
            raise ValueError("its network does not fit its agents")
        return cls(
            spec, seats, Network.from_record(record, obs_spec.width, heads), obs_spec, bool(saved["masked"]), head
        )


def check_inputs(record: Record, spec: GameSpec) -> None:
    if record.fields.get("inputs", spec.inputs_digest) != spec.inputs_digest:
        raise PolicyError(f"its network was saved for other features than {spec.name} has now")
