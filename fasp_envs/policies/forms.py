"""The policies that users construct."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.model.errors import PolicyError
from fasp_envs.model.types import Array, Label

ROW_TOLERANCE = 1e-4  # admits a float32 softmax


class Seating(NamedTuple):
    """Whom a model was made for: each of these agents, or all of them under one controller."""

    agents: tuple[str, ...]
    joint: bool = False


@dataclass(frozen=True)
class FeaturePolicy:
    source: Any
    normalizer: Any = None


def policy(source: Callable[[Array], Any] | Any, *, normalizer: Any = None) -> FeaturePolicy:
    """A function from a batch of features to action probabilities, or an SB3 model with its VecNormalize."""
    if not callable(source) and not hasattr(source, "predict"):
        raise PolicyError(f"fasp.policy takes a function or an SB3 model, not {type(source).__name__}")
    return FeaturePolicy(source, normalizer)


@dataclass(frozen=True, eq=False)
class Mixture:
    policies: tuple[Any, ...]
    weights: Array


def mixture(policies: Sequence[Any], weights: Sequence[float] | Array | None = None) -> Mixture:
    """One of several policies, drawn at the start of each episode, separately for each agent that uses it."""
    shares = np.ones(len(policies)) if weights is None else np.array(weights, float)
    if shares.shape != (len(policies),) or not (shares >= 0).all() or not 0 < shares.sum() < np.inf:
        raise PolicyError(f"a mixture of {len(policies)} policies needs as many weights, none negative and not all 0")
    used = np.flatnonzero(shares)
    return Mixture(tuple(policies[index] for index in used.tolist()), shares[used] / shares.sum())


@dataclass(frozen=True)
class Controller:
    act: Callable[[Label, Label], Any]
    update: Callable[[Label, Label, Label], Label]
    initial: Label


def controller(
    act: Callable[[Label, Label], Any], update: Callable[[Label, Label, Label], Label], initial: Label
) -> Controller:
    """A policy with finite memory, which is any hashable value.

    On each of the agent's own turns, `act(memory, observation)` gives action probabilities, and then
    `update(memory, observation, action)` gives the next memory, or a distribution of it.
    """
    return Controller(act, update, initial)


@dataclass(frozen=True, eq=False)
class TeamPolicy:
    """Probabilities of a team's flat joint actions, by its first agent's observation."""

    agents: tuple[str, ...]
    table: Array


def checked_rows(rows: Any, shape: tuple[int, int], what: str, label: Callable[[int], Any] = int) -> Array:
    """Action probabilities as float64 rows that sum to 1."""
    try:
        table = np.array(rows.detach().cpu().numpy() if hasattr(rows, "detach") else rows, float)
    except (TypeError, ValueError) as error:
        raise PolicyError(f"{what} must give {shape[1]} probabilities for each observation: {error}") from error
    if table.shape != shape:
        raise PolicyError(f"{what} must have shape {shape}, observations by actions, not {table.shape}")
    sums = table @ np.ones(shape[1])
    if not (table.min() >= 0 and abs(sums - 1).max() <= ROW_TOLERANCE):
        row = int(np.argmin((table >= 0).all(1) & (abs(sums - 1) <= ROW_TOLERANCE)))
        raise PolicyError(
            f"{what} must give probabilities, but for observation {label(row)!r} "
            f"it gives {table[row]}, which sums to {sums[row]:.6g}"
        )
    table /= sums[:, None]
    return table
