"""How rewards over time become one number."""

from dataclasses import dataclass

from fasp_envs.util.checks import check_annotation, check_integer, check_number

PRECISION = 1e-13  # relative to the largest value that the rewards allow


@dataclass(frozen=True)
class Criterion:
    """The sum of discount^t * reward_t over `horizon` steps or for ever; or, if `average`, a step's mean reward."""

    discount: float
    horizon: int | None = None
    average: bool = False
    precision: float = PRECISION

    @classmethod
    def of(
        cls, default: float, discount: float | None, horizon: int | None = None, average: bool = False
    ) -> "Criterion":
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
