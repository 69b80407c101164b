"""Sizes past which a job is refused before it exhausts time or memory."""

from dataclasses import dataclass
from decimal import Decimal

from fasp_envs.model.errors import TooLargeError


@dataclass(slots=True)
class Limits:
    """Assign to a field of `fasp.limits` to change it for this process."""

    states: int = 5_000_000
    rule_states: int = 1_000_000
    entries: int = 100_000_000
    tree_nodes: int = 500_000
    file_bytes: int = 500_000_000

    def check(self, name: str, size: int, what: str) -> None:
        """Refuse `size` if it is past the named limit. `what` has a `{}` for the size."""
        limit = getattr(self, name)
        if size > limit:
            shown = f"{size:,}" if size < 10**15 else f"{Decimal(size):.2e}"
            raise TooLargeError(f"{what.format(shown)}, past the limit of {limit:,} (fasp.limits.{name})")


limits = Limits()
