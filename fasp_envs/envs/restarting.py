"""Resetting in the same step, for the batched views."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fasp_envs.model.types import Array
from fasp_envs.simulation.driver import SKIP, Output
from fasp_envs.simulation.simulator import Simulator


def restart_ended(simulator: Simulator, observe: Callable[[], Any]) -> tuple[Array, Any]:
    """Start the ended copies again, leaving the step's own output alone. Returns them, and new observations."""
    last = simulator.out
    ended = last.terminated | last.truncated
    simulator.out = Output(
        last.features.copy(), np.empty_like(last.rewards), *(np.zeros_like(flags) for flags in last[2:])
    )
    simulator.reset(ended, rest=SKIP)
    return ended, observe()
