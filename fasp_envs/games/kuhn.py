"""Kuhn poker, as an example of a turn-taking game with nature's turns and private information."""

from itertools import permutations

from fasp_envs.model.family import AMAFASP
from fasp_envs.stochastic.distributions import uniform
from fasp_envs.tabular.agents import NATURE
from fasp_envs.util.types import Label

DECK = "JQK"
SHOWDOWNS = {"pp": 1, "bb": 2, "pbb": 2}  # what the higher card wins
FOLDS = {"bp": 1, "pbp": -1}  # what the first player wins


class KuhnPoker(AMAFASP):
    """Poker with three cards and one bet, worth −1/18 to the first player.

    Nature deals. A state is the two cards and the betting so far, such as `("KJ", "pb")`, and a player sees
    its own card and the betting. Facing a bet, pass folds and bet calls.
    """

    discount: float = 1.0

    agents = ("player_0", "player_1")
    actions = ("pass", "bet")
    initial = ("??", "")

    def turn(self, state: Label) -> str:
        cards, betting = state
        return NATURE if cards == "??" else self.agents[len(betting) % 2]

    def transition(self, state: Label, agent: str, action: str) -> Label:
        cards, betting = state
        if agent == NATURE:
            return uniform((first + second, "") for first, second in permutations(DECK, 2))
        return cards, betting + action[0]

    def observation(self, state: Label, agent: str) -> Label:
        cards, betting = state
        return cards[self.seat(agent)], betting

    def encode(self, observation: Label, agent: str) -> list[float]:
        card, betting = observation
        bets = [{"p": -1, "b": 1, " ": 0}[move] for move in betting.ljust(3)]
        return [*(card == rank for rank in DECK), *bets, 1 - 2 * self.seat(agent)]

    def measures(self, state: Label) -> dict[str, float]:
        (first, second), betting = state
        higher = 1 if DECK.find(first) > DECK.find(second) else -1
        won = FOLDS.get(betting, 0) + higher * SHOWDOWNS.get(betting, 0)
        return {"player_0": won, "player_1": -won}

    def terminal(self, state: Label) -> bool:
        return state[1] in SHOWDOWNS or state[1] in FOLDS
