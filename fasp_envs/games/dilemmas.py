"""Social dilemmas: two agents whose rewards are neither shared nor opposed."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from itertools import product
from typing import Any

from fasp_envs.games.crossing import STEPS
from fasp_envs.model.family import SMAFASP
from fasp_envs.model.repeated import MatrixGame
from fasp_envs.stochastic.distributions import uniform
from fasp_envs.util.checks import check_integer
from fasp_envs.util.types import Label

AGENTS = ("player_0", "player_1")


class PrisonersDilemma(MatrixGame):
    """The repeated prisoner's dilemma, in which both players see the last joint action.

    Two who cooperate get −1 each, and two who defect −2. A lone defector gets 0, and the other −3. A label is both
    actions in each of the last `memory` rounds, and is empty at the start. "tit-for-tat" begins by cooperating and then
    copies the other, and "grim" cooperates only while both have. With `memory=0` neither is offered.
    """

    memory: int = 1
    discount: float = 0.96

    agents = AGENTS
    actions = ("cooperate", "defect")

    def paid(self, actions: tuple[Label, ...]) -> tuple[float, float]:
        first, second = map(self.actions.index, actions)
        return -1 + first - 2 * second, -1 + second - 2 * first

    def policies(self) -> Mapping[str, Callable[[str], Any]]:
        defects: dict[str, Callable[[Label, int], bool]] = {
            "cooperate": lambda past, seat: False,
            "defect": lambda past, seat: True,
        }
        if self.memory:
            defects["tit-for-tat"] = lambda past, seat: bool(past) and past[-1 - seat] == "defect"
            defects["grim"] = lambda past, seat: "defect" in past
        return {name: partial(self._table, rule) for name, rule in defects.items()}

    def _table(self, defects: Callable[[Label, int], bool], agent: str) -> list[list[int]]:
        return [[0, 1] if defects(past, self.seat(agent)) else [1, 0] for past in self.labels(agent)]


class StagHunt(MatrixGame):
    """A repeated choice between a stag, which pays 4 if both hunt it and else 0, and a hare, which pays 3.

    One round has three equilibria: both take the stag, both the hare, or each the stag with probability 3/4. With
    `memory`, the players see so many of the last joint actions.
    """

    agents = AGENTS
    actions = ("stag", "hare")

    def paid(self, actions: tuple[Label, ...]) -> list[float]:
        return [3 if own == "hare" else 4 * ("hare" not in actions) for own in actions]


class CoinGame(SMAFASP):
    """Two players on a torus pick up coins. Any coin pays 1, but one of the other's colour costs the other 2.

    They move at once, and may share a square; if both reach the coin, both take it. A new coin of a random colour then
    appears on a free square. A state is both players' squares, the coin's, and its owner's seat. "greedy" runs for
    every coin, and two such players get 0 on average. "polite" runs for its own, and keeps off the other's.
    """

    size: int = 3
    discount: float = 0.96

    agents = AGENTS
    actions = tuple(STEPS)

    def check(self) -> None:
        check_integer("size", self.size, 3, 5)

    @cached_property
    def _squares(self) -> list[Label]:
        return list(product(range(self.size), repeat=2))

    @cached_property
    def initial(self) -> Label:
        apart = [(first, second) for first, second in product(self._squares, repeat=2) if first != second]
        return uniform(apart).then(self._new_coin)

    def _new_coin(self, players: Label) -> Label:
        return uniform((*players, coin, owner) for coin in self._squares if coin not in players for owner in (0, 1))

    def _moved(self, square: Label, action: str) -> Label:
        return tuple((own + step) % self.size for own, step in zip(square, STEPS[action]))

    def transition(self, state: Label, actions: tuple[str, str]) -> Label:
        players = tuple(map(self._moved, state, actions))
        return self._new_coin(players) if state[2] in players else (*players, *state[2:])

    def transition_measures(self, state: Label, actions: tuple[str, str], following: Label) -> dict[str, float]:
        coin, owner = state[2:]
        takes = [square == coin for square in following[:2]]
        return {agent: takes[seat] - 2 * (seat == owner and takes[1 - seat]) for seat, agent in enumerate(self.agents)}

    def encode(self, state: Label, agent: str) -> list[float]:
        """One-hot, where the other and the coin are as seen from the agent's square; whose the coin is; the seat."""
        seat = self.seat(agent)
        offsets = [tuple((a - b) % self.size for a, b in zip(state[other], state[seat])) for other in (1 - seat, 2)]
        places = [square == one for square in (state[seat], *offsets) for one in self._squares]
        return [*places, state[3] == seat, state[3] != seat, *(agent == one for one in self.agents)]

    def policies(self) -> Mapping[str, Callable[[str], Any]]:
        return {"greedy": partial(self._runner, True), "polite": partial(self._runner, False)}

    def _runner(self, takes_any: bool, agent: str) -> Callable[[Label], list[float]]:
        return partial(self._run, takes_any, self.seat(agent))

    def _run(self, takes_any: bool, seat: int, state: Label) -> list[float]:
        """Equally likely among the moves that end nearest to the coin, or else among those that miss it."""
        gaps = [[abs(a - b) for a, b in zip(self._moved(state[seat], action), state[2])] for action in self.actions]
        distances = [sum(min(gap, self.size - gap) for gap in own) for own in gaps]
        chosen = [own == min(distances) if takes_any or state[3] == seat else own > 0 for own in distances]
        return [own / sum(chosen) for own in chosen]
