"""How long a solver that gives bounds goes on."""

import math
import time
from typing import NamedTuple

from fasp_envs.util.checks import check_number


class Effort(NamedTuple):
    """With neither a gap nor a deadline, a solver does a fixed amount of work, so that its result repeats."""

    gap: float | None = None  # between the bounds, at which to stop
    began: float = 0.0
    seconds: float = math.inf
    scale: float = 1.0  # of the default amount of work

    @classmethod
    def of(cls, gap: float | None, seconds: float | None) -> Effort:
        """From a public call's arguments, checked. The clock starts now."""
        wanted = None if gap is None else check_number("gap", gap, 0)
        return cls(wanted) if seconds is None else cls(wanted, time.monotonic(), check_number("seconds", seconds, 0))

    @property
    def is_default(self) -> bool:
        return self.gap is None and self.seconds == math.inf

    def left(self) -> float:
        """The seconds until the deadline."""
        return max(self.began + self.seconds - time.monotonic(), 0.0)

    def share(self, part: float) -> Effort:
        """The same gap, in part of the time that is left."""
        return self if self.seconds == math.inf else self._replace(began=time.monotonic(), seconds=part * self.left())

    def progress(self, work: float, budget: float, first_gap: float, gap: float) -> float:
        """From 0 to 1, at which the solver stops. `budget` is the default amount of work."""
        if self.is_default:
            return work / (budget * self.scale)
        by_time = 0.0 if self.seconds == math.inf else 1 - self.left() / self.seconds if self.seconds else 1.0
        if self.gap is not None and gap <= self.gap:
            return 1.0
        return max(
            by_time,
            math.log(first_gap / gap) / math.log(first_gap / self.gap) if self.gap and first_gap < math.inf else 0.0,
        )


DEFAULT_EFFORT = Effort()
