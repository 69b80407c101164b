"""How rewards over time become one number."""

from dataclasses import dataclass

import numpy as np

from fasp_envs.util.checks import check_annotation, check_integer, check_number
from fasp_envs.util.types import Array

PRECISION = 1e-13  # at which sweeps stop, relative to the largest value
TOLERANCE = 1e-9  # the error that a certificate must rule out, relative to the absolute rewards that play reaches


@dataclass(frozen=True)
class Criterion:
    """The sum of discount^t * reward_t over `horizon` steps or for ever; or, if `average`, a step's mean reward."""

    discount: float
    horizon: int | None = None
    average: bool = False
    precision: float = PRECISION

    @classmethod
    def of(cls, default: float, discount: float | None, horizon: int | None = None, average: bool = False) -> Criterion:
        """From a public call's arguments, checked. `default` is the game's own discount."""
        check_annotation("average", average, bool)
        if average and discount is not None:
            raise ValueError("a long-run average takes no discount")
        chosen = 1.0 if average else check_number("discount", default if discount is None else discount, 0, 1)
        return cls(chosen, None if horizon is None else check_integer("horizon", horizon, int(average)), average)

    @property
    def is_endless(self) -> bool:
        """Whether the sum may diverge."""
        return self.discount == 1 and self.horizon is None and not self.average

    @property
    def step_weight(self) -> float:
        return 1 / self.horizon if self.average and self.horizon else 1.0


def smallest_reward(rewards: Array) -> float:
    """The least absolute value that is not 0, or 0 if there is none."""
    return float(abs(rewards[rewards != 0]).min()) if rewards.any() else 0.0


def without_residue(sums: Array, sizes: Array) -> Array:
    """Sums, with 0 for those whose terms, of these total sizes, cancel but for rounding."""
    return np.where(abs(sums) > 1e-15 * sizes, sums, 0.0)


def checked_horizon(horizon: int | None) -> int | None:
    """For a call that optimises, and so needs a step to do it in."""
    return None if horizon is None else check_integer("horizon", horizon, 1)
