"""A multilayer perceptron in numpy, which lets a trained policy be saved and run without torch or pickle."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fasp_envs.model.types import Array

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {"Tanh": np.tanh, "ReLU": lambda x: np.maximum(x, 0)}


@dataclass(frozen=True, eq=False)
class Network:
    layers: tuple[tuple[Array, Array], ...]  # (inputs, outputs) weights, and biases
    activation: str
    heads: tuple[int, ...]  # the outputs form one distribution of each of these sizes
    greedy: bool
    scaling: Array | None = None  # (3, inputs): mean, standard deviation and clip

    def __call__(self, features: Array, masks: Array | None = None) -> Array:
        values = features
        if self.scaling is not None:
            mean, deviation, clip = self.scaling
            values = ((features - mean) / deviation).clip(-clip, clip).astype(np.float32)
        for depth, (weights, biases) in enumerate(self.layers):
            values = (ACTIVATIONS[self.activation](values) if depth else values) @ weights + biases
        scores = values.astype(float) if masks is None else np.where(masks, values.astype(float), -np.inf)
        return np.hstack([self._head(part) for part in np.split(scores, np.cumsum(self.heads[:-1], dtype=int), axis=1)])

    def _head(self, scores: Array) -> Array:
        if self.greedy:
            return np.asarray(np.eye(scores.shape[1])[scores.argmax(1)])
        weights = np.exp(scores - scores.max(1, keepdims=True))
        return np.asarray(weights / weights.sum(1, keepdims=True))
