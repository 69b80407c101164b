"""Goofspiel, as an example of simultaneous moves with private information."""

from functools import cached_property

from fasp_envs.model.family import SMAFASP
from fasp_envs.util.checks import check_integer
from fasp_envs.util.types import Label


class Goofspiel(SMAFASP):
    """Both players bid a card for each prize, and learn only who won it.

    Each holds the cards from 1 to `cards`, which is at most 6. The prizes have the same values, and come in falling
    order. The higher bid takes a prize, and equal bids discard it. The last cards play themselves. Whoever has more
    points wins 1 from the other.

    A state is both players' bids so far. A player sees its own bids and whether each won (1), tied (0) or lost (−1).
    """

    cards: int = 5
    discount: float = 1.0

    agents = ("player_0", "player_1")
    initial = ((), ())

    def check(self) -> None:
        check_integer("cards", self.cards, 2, 6)

    @cached_property
    def actions(self) -> tuple[int, ...]:
        return tuple(range(1, self.cards + 1))

    def allowed(self, observation: Label, agent: str) -> list[int]:
        return [card for card in self.actions if card not in observation[0]]

    def transition(self, state: Label, bids: tuple[int, int]) -> Label:
        played = [(*own, bid) for own, bid in zip(state, bids)]
        is_last = len(played[0]) == self.cards - 1
        return tuple((*own, sum(self.actions) - sum(own)) if is_last else own for own in played)

    def observation(self, state: Label, agent: str) -> Label:
        own, theirs = state if agent == "player_0" else state[::-1]
        return own, tuple([(bid > other) - (bid < other) for bid, other in zip(own, theirs)])

    def encode(self, observation: Label, agent: str) -> list[float]:
        bids, results = ((*own, *[0] * (self.cards - len(own))) for own in observation)
        played = [bid == card for bid in bids for card in self.actions]
        return [*played, *results, *(agent == one for one in self.agents)]

    def lead(self, state: Label) -> int:
        """The first player's points, less the second's."""
        return int(sum((self.cards - turn) * won for turn, won in enumerate(self.observation(state, "player_0")[1])))

    def measures(self, state: Label) -> dict[str, float]:
        lead = self.lead(state) if self.terminal(state) else 0
        return {"player_0": (lead > 0) - (lead < 0), "player_1": (lead < 0) - (lead > 0)}

    def terminal(self, state: Label) -> bool:
        return len(state[0]) == self.cards
