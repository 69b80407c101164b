"""Sizes past which a job is refused before it exhausts time or memory."""

from dataclasses import dataclass
from decimal import Decimal

from fasp_envs.util.errors import TooLargeError


@dataclass(slots=True)
class Limits:
    """The sizes past which a job raises `TooLargeError`. Assign to a field of `fasp.limits` to change it.

    Attributes:
        states: states or observations.
        rule_states: states that are found from Python rules.
        label_bytes: all those states' labels together.
        entries: transitions, or cells of any one table.
        tree_nodes: one agent's pairs of an information set and an action, in a game that ends.
        file_bytes: a model or policy file, unpacked.
        file_words: the words and numbers in a model file.
        batch_bytes: a batch of environments, or of sampled episodes.

    Example:
        >>> fasp.limits.rule_states
        1000000
    """

    states: int = 5_000_000
    rule_states: int = 1_000_000
    label_bytes: int = 300_000_000
    entries: int = 100_000_000
    tree_nodes: int = 50_000_000
    file_bytes: int = 500_000_000
    file_words: int = 20_000_000
    batch_bytes: int = 2_000_000_000

    def check(self, name: str, size: int, what: str) -> None:
        """Refuse `size` if it is past the named limit. `what` has a `{}` for the size."""
        limit = getattr(self, name)
        if size > limit:
            shown = f"{size:,}" if size < 10**15 else f"{Decimal(size):.2e}"
            raise TooLargeError(f"{what.format(shown)}, past the limit of {limit:,} (fasp.limits.{name})")


limits = Limits()
