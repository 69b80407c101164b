"""The interface of rules that run as machine code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from fasp_envs.model.compiled import inline
from fasp_envs.model.types import Array, Label


class Verbs(NamedTuple):
    """Functions marked `@inline`. Each takes the game's constants and one state vector first."""

    start: Callable[..., None]  # (dice): write a first state
    turn: Callable[..., int]  # (dice): the mover, or 0 if all move
    advance: Callable[..., int]  # (mover, actions, dice): write the next state; return the outcome
    is_over: Callable[..., bool]
    look: Callable[..., None]  # (dice, out): write each agent's observation index
    describe: Callable[..., None]  # (seat, out): write an agent's features, where no table lists them


@dataclass(frozen=True)
class Rules:
    verbs: Verbs
    constants: Callable[[], Any]  # a fresh tuple for each thread, since it may hold scratch space
    bounds: Array  # a state vector's dtype and width; each part is at least 0 and below its bound
    measures: Array  # (outcomes, measures); outcome 0 measures nothing
    label: Callable[[Array], Label]  # a state vector as an ordinary value
    vector: Callable[[Label], Array]  # and back
    describes: bool = False  # whether features come from `describe`


@inline
def everyone_moves(constants: Any, state: Array, dice: Array) -> int:
    return 0


@inline
def nothing_to_describe(constants: Any, state: Array, seat: int, out: Array) -> None:
    pass
