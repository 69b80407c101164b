"""Small games in which an agent needs memory."""

from fasp_envs.model.family import FASP, SMAFASP
from fasp_envs.stochastic.distributions import chance, uniform
from fasp_envs.util.checks import check_integer
from fasp_envs.util.types import Label

DOORS = ("left", "right")
TIGER_ACTIONS = ("listen", "open-left", "open-right")


def _sound(door: str, has_listened: bool | None) -> Label:
    """Nothing is heard before the first action, and only noise after a door has been opened."""
    if has_listened is None:
        return "silence"
    return chance(0.85 if has_listened else 0.5, f"hear-{door}", otherwise=f"hear-{DOORS[door == 'left']}")


class Tiger(FASP):
    """A tiger is behind one of two doors. Listen until you are sure enough, and open the other.

    Listening costs 1, and is right with probability 0.85. The door without the tiger pays 10, and the other costs 100.
    Opening either hides the tiger again. The optimum is 19.3714: open once one side has been heard twice more than the
    other. A state is the tiger's door, and whether the last action was to listen.
    """

    actions = TIGER_ACTIONS
    initial = uniform((door, None) for door in DOORS)

    def transition(self, state: Label, action: str) -> Label:
        return (state[0], True) if action == "listen" else uniform((door, False) for door in DOORS)

    def observation(self, state: Label, agent: str) -> Label:
        return _sound(*state)

    def transition_measures(self, state: Label, action: str, following: Label) -> float:
        return -1 if action == "listen" else -100 if action == f"open-{state[0]}" else 10


class DecTiger(SMAFASP):
    """Two agents face the tiger's doors together, and cannot tell each other what they hear.

    The game lasts `horizon` steps. If both listen, it costs 2, and each is right with probability 0.85. Any opening
    hides the tiger again. Opening the safe door pays 20 together and 9 beside a listener. Opening the tiger's costs 50
    together, 101 beside a listener, and 100 if the other opens the safe one. Four steps are worth 4.802755.
    """

    horizon: int = 4
    discount: float = 1.0

    agents = ("player_0", "player_1")
    actions = TIGER_ACTIONS
    initial = uniform((door, None, 0) for door in DOORS)

    def check(self) -> None:
        check_integer("horizon", self.horizon, 1)

    @property
    def max_cycles(self) -> int:  # type: ignore[override]
        return max(100, self.horizon + 1)

    def transition(self, state: Label, actions: tuple[str, str]) -> Label:
        door, _, time = state
        return (
            (door, True, time + 1) if set(actions) == {"listen"} else uniform((new, False, time + 1) for new in DOORS)
        )

    def observation(self, state: Label, agent: str) -> Label:
        return _sound(*state[:2])

    def transition_measures(self, state: Label, actions: tuple[str, str], following: Label) -> float:
        eaten, listening = actions.count(f"open-{state[0]}"), actions.count("listen")
        return {(0, 2): -2, (0, 1): 9, (0, 0): 20, (2, 0): -50, (1, 1): -101, (1, 0): -100}[eaten, listening]

    def terminal(self, state: Label) -> bool:
        return bool(state[2] == self.horizon)


class TMaze(FASP):
    """Bakker's maze: a cue at the start of a corridor says which way to turn at its end.

    The corridor has `length` squares, and then comes the junction. The arm that the cue named pays 4, and the other
    costs 0.1; either ends the game. Walking into a wall costs 0.1. The optimum is 4 × discount^length, and an agent
    that keeps no more than `length` observations can only guess. A state is the cue, the square, and the arm taken.
    """

    length: int = 5
    discount: float = 0.98

    actions = ("north", "south", "east", "west")
    initial = uniform((cue, 0, None) for cue in ("north", "south"))

    def check(self) -> None:
        check_integer("length", self.length, 1)

    @property
    def max_cycles(self) -> int:  # type: ignore[override]
        return max(100, 10 * self.length)

    def transition(self, state: Label, action: str) -> Label:
        cue, square, _ = state
        if square == self.length and action in ("north", "south"):
            return cue, square, action
        return cue, min(max(square + (action == "east") - (action == "west"), 0), self.length), None

    def observation(self, state: Label, agent: str) -> Label:
        cue, square, _ = state
        return f"go {cue}" if square == 0 else "junction" if square == self.length else "corridor"

    def transition_measures(self, state: Label, action: str, following: Label) -> float:
        cue, _, arm = following
        return 4 if arm == cue else -0.1 if arm or following == state else 0

    def terminal(self, state: Label) -> bool:
        return state[2] is not None
