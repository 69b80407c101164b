"""Sutton and Barto's short corridor, as an example of a one-agent game."""

from fasp_envs.model.family import FASP


class ShortCorridor(FASP):
    """Three squares that all look alike, and in the second the actions are swapped.

    Each step costs 1 until the agent leaves on the right. No deterministic reactive policy ever gets there;
    the best one goes right with probability 2 − √2. This is Sutton and Barto's Example 13.1.
    """

    discount: float = 1.0

    actions = ("left", "right")
    initial = 0

    def transition(self, square: int, action: str) -> int:
        forwards = (action == "right") != (square == 1)
        return square + 1 if forwards else max(square - 1, 0)

    def observation(self, square: int, agent: str) -> str:
        return "corridor"

    def measures(self, square: int) -> float:
        return -1

    def terminal(self, square: int) -> bool:
        return square == 3
