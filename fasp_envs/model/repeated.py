"""Matrix games that are played over and over."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fasp_envs.model.arrays import from_arrays
from fasp_envs.model.family import SMAFASP
from fasp_envs.model.game import Game
from fasp_envs.tabular.agents import player_names
from fasp_envs.util.checks import check_integer
from fasp_envs.util.errors import ModelError
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Label, lazy

MOST_ROUNDS = 1000


class MatrixGame(SMAFASP):
    """A state is every agent's action in each of the last `memory` rounds, in one flat tuple with the oldest first."""

    memory: int = 0

    initial = ()

    def paid(self, actions: tuple[Label, ...]) -> Sequence[float]:
        """Each agent's payoff."""
        raise NotImplementedError

    def check(self) -> None:
        rounds = check_integer("memory", self.memory, 0, MOST_ROUNDS)
        joint = int(np.prod([len(own) for own in self._choices], dtype=object))
        limits.check("rule_states", joint ** (rounds + 1), f"a memory of {rounds} rounds makes {{}} transitions")

    @cached_property
    def _choices(self) -> list[Sequence[Label]]:
        return [self.actions[agent] if isinstance(self.actions, dict) else self.actions for agent in self.agents]

    def transition(self, past: Label, actions: tuple[Label, ...]) -> Label:
        return (past + actions)[-self.memory * len(actions) :] if self.memory else past

    def transition_measures(self, past: Label, actions: tuple[Label, ...], following: Label) -> dict[str, float]:
        return dict(zip(self.agents, self.paid(actions)))

    def encode(self, past: Label, agent: str) -> list[float]:
        """Each remembered round from the latest back, as one-hot actions with the agent's own first; and its seat."""
        seat, count, widest = self.seat(agent), len(self.agents), max(map(len, self._choices))
        flags = np.zeros((self.memory, count, widest))
        for place, action in enumerate(past):
            age, actor = (len(past) - 1 - place) // count, place % count
            flags[age, actor - seat, self._choices[actor].index(action)] = 1
        return [*flags.ravel(), *(agent == one for one in self.agents)]


class RepeatedMatrix(MatrixGame):
    """What `repeated_game` makes of its arrays if agents have a memory."""

    payoffs: Any

    @cached_property
    def _by_action(self) -> Any:
        return np.moveaxis(np.array(self.payoffs), 0, -1)

    @lazy
    def agents(self) -> tuple[str, ...]:
        return player_names(len(self.payoffs))

    @cached_property
    def actions(self) -> dict[str, tuple[int, ...]]:
        return {agent: tuple(range(count)) for agent, count in zip(self.agents, self._by_action.shape)}

    def paid(self, actions: tuple[Label, ...]) -> Sequence[float]:
        return list(self._by_action[actions].tolist())


def repeated_game(*payoffs: ArrayLike, discount: float = 0.95, memory: int = 0) -> Game:
    """A matrix game that is played over and over.

    Args:
        *payoffs: arrays of shape (A1, ..., An), with an axis for each agent. Give one that all share, or one for each.
        discount: from 0 to 1. With 0 the game is played once.
        memory: how many of the last joint actions all agents see. A label is then their actions in one flat tuple,
            oldest first, which is empty at the start. With 0 there is one state.

    Returns:
        The game, whose agents are `player_0` and so on.

    Raises:
        ModelError: the shapes differ, or there is neither one array nor one for each axis.
        TooLargeError: the remembered rounds are past `fasp.limits`.

    Example:
        >>> pennies = np.array([[1, -1], [-1, 1]])
        >>> fasp.solve(fasp.repeated_game(pennies, -pennies)).policies["player_0"]
        array([[0.5, 0.5]])
        >>> list(fasp.repeated_game(pennies, -pennies, memory=1).labels("player_0"))
        [(), (0, 0), (0, 1), (1, 0), (1, 1)]
    """
    arrays = [np.asarray(payoff, float) for payoff in payoffs]
    shapes = {array.shape for array in arrays}
    if len(shapes) != 1 or not arrays[0].ndim or len(arrays) not in (1, arrays[0].ndim):
        raise ModelError(f"give one payoff array, or one of the same shape for each axis, not shapes {shapes}")
    if check_integer("memory", memory, 0):
        each = np.broadcast_to(arrays, (arrays[0].ndim, *arrays[0].shape))
        return RepeatedMatrix(payoffs=each.tolist(), memory=memory, discount=discount)
    names = ("reward",) if len(arrays) == 1 else player_names(len(arrays))
    measures = {name: array[None] for name, array in zip(names, arrays)}
    return from_arrays(np.ones((1, *arrays[0].shape, 1)), measures, discount=discount)
