"""Leduc poker."""

from itertools import permutations

from fasp_envs.model.family import AMAFASP
from fasp_envs.stochastic.distributions import uniform
from fasp_envs.tabular.agents import NATURE
from fasp_envs.util.types import Label

DECK = ("Js", "Jh", "Qs", "Qh", "Ks", "Kh")
HIDDEN = "?"
RAISES = (2, 4)  # the size of a raise in each round


def _is_settled(bets: str) -> bool:
    return len(bets) > 1 and bets[-1] == "c"


def stakes(betting: str) -> list[int]:
    """What each player has put into the pot."""
    staked = [1, 1]
    for size, bets in zip(RAISES, betting.split("/")):
        for turn, bet in enumerate(bets.removesuffix("f")):
            staked[turn % 2] = max(staked) + size * (bet == "r")
    return staked


class LeducPoker(AMAFASP):
    """Poker with six cards and two rounds of betting, worth −0.0856 to the first player.

    Each player antes 1 and gets a card. A public card is dealt between the rounds. A raise is 2 in the first round and
    4 in the second, and a round has at most two. A pair wins, and otherwise the higher rank. To call is to check when
    there is no bet.

    A state is both cards, the public card and the betting, such as `("Ks", "Jh", "Qs", "rc/c")`. A player sees all
    but the other's card.
    """

    discount: float = 1.0

    agents = ("player_0", "player_1")
    actions = ("fold", "call", "raise")
    initial = (HIDDEN, HIDDEN, HIDDEN, "")

    def turn(self, state: Label) -> str:
        bets = state[-1].rpartition("/")[2]
        return NATURE if state[0] == HIDDEN or _is_settled(bets) else self.agents[len(bets) % 2]

    def transition(self, state: Label, agent: str, action: str) -> Label:
        first, second, public, betting = state
        if first == HIDDEN:
            return uniform((*cards, HIDDEN, "") for cards in permutations(DECK, 2))
        if agent == NATURE:
            return uniform((first, second, card, betting + "/") for card in DECK if card not in (first, second))
        return first, second, public, betting + action[0]

    def allowed(self, observation: Label, agent: str) -> list[str]:
        bets = observation[-1].rpartition("/")[2]
        return ["fold"] * bets.endswith("r") + ["call"] + ["raise"] * (bets.count("r") < 2)

    def observation(self, state: Label, agent: str) -> Label:
        return state[self.agents.index(agent)], *state[2:]

    def encode(self, observation: Label, agent: str) -> list[float]:
        own, public, betting = observation
        cards = [mark in card for card in (own, public) for mark in "JQKh"]
        rounds = (betting + "/").split("/")[:2]
        bets = [made == kind for bets in rounds for made in bets.ljust(5)[:4] for kind in "cr"]
        return [*cards, own[0] == public[0] != HIDDEN, *bets, "f" in betting, *(agent == one for one in self.agents)]

    def measures(self, state: Label) -> dict[str, float]:
        *cards, public, betting = state
        if not self.terminal(state):
            return {}
        if betting.endswith("f"):
            winner = 1 if len(betting.rpartition("/")[2]) % 2 == 0 else -1
        else:
            first, second = ((card[0] == public[0], "JQK".index(card[0])) for card in cards)
            winner = (first > second) - (first < second)
        won = winner * min(stakes(betting))
        return {"player_0": won, "player_1": -won}

    def terminal(self, state: Label) -> bool:
        return state[-1].endswith("f") or _is_settled(state[-1].partition("/")[2])
