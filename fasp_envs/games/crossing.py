"""Appendix A's grid, as an example of a simultaneous game."""

from fasp_envs.model.family import SMAFASP
from fasp_envs.stochastic.distributions import chance
from fasp_envs.util.checks import check_number
from fasp_envs.util.types import Label

STEPS = {"north": (-1, 0), "south": (1, 0), "east": (0, 1), "west": (0, -1)}


class Crossing(SMAFASP):
    """Two agents swap corners of a 3×3 grid without sharing a square.

    This is the BAP paper's Appendix A.
    Their moves fail with probabilities `p` and `q`, and the first agent moves first with probability `r`. The
    team gets 1 when they have swapped, and the next step starts again.
    """

    p: float = 0.1
    q: float = 0.1
    r: float = 0.5

    agents = ("player_0", "player_1")
    actions = tuple(STEPS)
    initial = ((0, 0), (2, 2))

    def check(self) -> None:
        for name in "pqr":
            check_number(name, getattr(self, name), 0, 1)

    def transition(self, squares: Label, actions: tuple[str, str]) -> Label:
        if squares == self.initial[::-1]:
            return self.initial

        def in_order(first: int, second: int) -> Label:
            halfway = self.attempt(squares, first, actions[first])
            return halfway.then(lambda squares: self.attempt(squares, second, actions[second]))

        return chance(self.r, in_order(0, 1), otherwise=in_order(1, 0))

    def attempt(self, squares: Label, mover: int, action: str) -> Label:
        (row, col), (down, across) = squares[mover], STEPS[action]
        target = (min(max(row + down, 0), 2), min(max(col + across, 0), 2))
        moved = (target, squares[1]) if mover == 0 else (squares[0], target)
        return chance((self.p, self.q)[mover], squares, otherwise=squares if target in squares else moved)

    def measures(self, squares: Label) -> dict[str, float]:
        return {"swaps": squares == self.initial[::-1]}
