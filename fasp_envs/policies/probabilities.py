"""Checking the action probabilities that users give."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fasp_envs.jit.decorators import kernel
from fasp_envs.util.errors import PolicyError
from fasp_envs.util.types import Array

ROW_TOLERANCE = 1e-4  # admits a float32 softmax


def as_array(values: Any) -> Any:
    """A torch tensor's numbers. Anything else is left to numpy."""
    return values.numpy(force=True) if hasattr(values, "detach") else values


def checked_rows(rows: Any, shape: tuple[int, int], what: str, label: Callable[[int], Any] = int) -> Array:
    """Action probabilities as float64 rows that sum to 1. An error names `what` they are, and a row by its `label`."""
    try:
        table = np.array(as_array(rows), float, order="C")
    except (TypeError, ValueError) as error:
        raise PolicyError(f"{what} must give {shape[1]} probabilities for each observation: {error}") from error
    if table.shape != shape:
        raise PolicyError(f"{what} must have shape {shape}, observations by actions, not {table.shape}")
    if (row := _normalise(table)) < len(table):
        raise PolicyError(
            f"{what} must give probabilities, but for observation {label(row)!r} "
            f"it gives {table[row]}, which sums to {table[row].sum():.6g}"
        )
    return table


@kernel
def _normalise(table: Array) -> int:
    """Returns the first row that holds no probabilities, or else the number of rows."""
    for row in range(len(table)):
        total = least = 0.0
        for column in range(table.shape[1]):
            total, least = total + table[row, column], min(least, table[row, column])
        if not (least >= 0 and abs(total - 1) <= ROW_TOLERANCE):
            return row
        for column in range(table.shape[1] * (total != 1)):
            table[row, column] /= total
    return len(table)


@kernel
def drop_masked(rows: Array, masks: Array) -> bool:
    """Renormalise each row over its legal actions, uniformly if they have no weight. Returns whether any changed."""
    changed = False
    for row in range(len(rows)):
        kept = lost = legal = 0.0
        for action in range(rows.shape[1]):
            weight, mask = rows[row, action], masks[row, action]
            kept, lost, legal = kept + weight * mask, lost + weight * (1 - mask), legal + mask
        changed |= lost > 0
        for action in range(rows.shape[1] * (lost > 0)):
            rows[row, action] = masks[row, action] * (rows[row, action] / kept if kept else 1 / legal)
    return changed
