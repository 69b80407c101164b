"""Small team games with several equilibria."""

from typing import ClassVar

from fasp_envs.model.family import SMAFASP
from fasp_envs.tabular.agents import player_names
from fasp_envs.util.checks import check_integer
from fasp_envs.util.types import lazy


class RepeatedGame(SMAFASP):
    agents = player_names(2)
    actions: ClassVar[tuple[int, ...]] = (0, 1, 2)
    initial = "start"

    def payoff(self, actions: tuple[int, ...]) -> float:
        raise NotImplementedError

    def transition(self, state: str, actions: tuple[int, ...]) -> str:
        return state

    def transition_measures(self, state: str, actions: tuple[int, ...], next_state: str) -> float:
        return self.payoff(actions)


class Coordination(RepeatedGame):
    """Two players are paid only when they match: 10 for the first action, and `second` for the other.

    This is Figure 1 of the ABAP paper, played over and over.
    """

    second: float = 10

    actions = (0, 1)

    def payoff(self, actions: tuple[int, ...]) -> float:
        return ((10, 0), (0, self.second))[actions[0]][actions[1]]


class Climbing(RepeatedGame):
    """Claus and Boutilier's climbing game, in which the best joint action, 11, lies between two of −30."""

    def payoff(self, actions: tuple[int, ...]) -> float:
        return ((11, -30, 0), (-30, 7, 6), (0, 0, 5))[actions[0]][actions[1]]


class Penalty(RepeatedGame):
    """Claus and Boutilier's penalty game: two ways to get 10, `k` for mixing them up, and a safe 2."""

    k: float = -100

    def payoff(self, actions: tuple[int, ...]) -> float:
        return ((10, 0, self.k), (0, 2, 0), (self.k, 0, 10))[actions[0]][actions[1]]


class Consensus(RepeatedGame):
    """Any number of players get 10 if all agree, 5 if all three actions are used, and otherwise −20."""

    players: int = 3

    def check(self) -> None:
        check_integer("players", self.players, 2, 12)

    @lazy
    def agents(self) -> tuple[str, ...]:
        return player_names(self.players)

    def payoff(self, actions: tuple[int, ...]) -> float:
        return {1: 10, 3: 5}.get(len(set(actions)), -20)


class Boutilier(SMAFASP):
    """Boutilier's choice between a safe 5 and a 10 that needs coordination.

    In s1 the first player picks s2 or s3. From s2, matching actions lead to s4 (+10) and others to s5 (−10).
    From s3, anything leads to s6 (+5). Then play returns to s1.
    """

    agents = player_names(2)
    actions = (0, 1)
    initial = "s1"

    def transition(self, state: str, actions: tuple[int, int]) -> str:
        if state == "s1":
            return ("s2", "s3")[actions[0]]
        if state == "s2":
            return "s4" if actions[0] == actions[1] else "s5"
        return "s6" if state == "s3" else "s1"

    def measures(self, state: str) -> float:
        return {"s4": 10, "s5": -10, "s6": 5}.get(state, 0)
