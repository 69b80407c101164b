"""Checking the action probabilities that users give."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fasp_envs.util.errors import PolicyError
from fasp_envs.util.types import Array

ROW_TOLERANCE = 1e-4  # admits a float32 softmax


def checked_rows(rows: Any, shape: tuple[int, int], what: str, label: Callable[[int], Any] = int) -> Array:
    """Action probabilities as float64 rows that sum to 1. An error names `what` they are, and a row by its `label`."""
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
