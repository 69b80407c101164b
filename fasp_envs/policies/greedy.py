"""Policies that are greedy on joint-action values."""

from collections.abc import Callable

import numpy as np

from fasp_envs.util.types import Array


def first_best(q: Callable[..., Array], agent: str, seat: int, features: Array) -> Array:
    """(n, actions) probabilities of an agent's part of the first best joint action of `q(features, agent)`."""
    values = q(features, agent)
    best = np.unravel_index(values.reshape(len(values), -1).argmax(1), values.shape[1:])[seat]
    return np.asarray(np.eye(values.shape[1 + seat])[best])
