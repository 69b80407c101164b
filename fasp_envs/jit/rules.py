"""The interface of rules that run as machine code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from fasp_envs.jit.decorators import inline
from fasp_envs.util.types import Array, Label


class Dynamics(NamedTuple):
    """Functions marked `@inline`. Each takes the game's constants and one state vector, then what is listed here."""

    start: Callable[..., None]  # (rng): write an initial state
    turn: Callable[..., int]  # (rng): return the mover, or 0 if all move
    advance: Callable[..., int]  # (mover, actions, rng): write the next state, and return its reward id
    is_over: Callable[..., bool]  # (): return whether the state is terminal
    observe: Callable[..., None]  # (rng, out): write each agent's observation index
    encode: Callable[..., None]  # (seat, out): write an agent's features, where no table lists them
    mask_row: Callable[..., int] | None = None  # (seat, observation): return a row of the rules' own `masks`
    fits: Callable[..., bool] | None = None  # (agents): return True, by tests that teach the compiler the game's sizes
    script: Callable[..., int] | None = None  # (seat, number, uniform): return the action of a `StateScript`
    # (note, rng): finish a move. With this, `advance` draws nothing: if it must, it returns its uint32 note less 2³².
    finish: Callable[..., int] | None = None
    prefetch: Callable[..., None] | None = None  # (mover, actions): ask for the memory that `advance` will read
    is_plain: Callable[..., bool] | None = None  # given no state: whether `turn` and `observe` take None for `rng`


@dataclass(frozen=True)
class CompiledRules:
    """All that the simulator needs to step a game, and that the table builder needs to enumerate it."""

    dynamics: Dynamics
    constants: Callable[[], Any]  # a fresh tuple for each thread, since it may hold scratch space
    bounds: Array  # a state vector's dtype and width; each part is at least 0 and below its bound
    measures: Array  # (reward ids, measures); id 0 measures nothing
    label: Callable[[Array], Label]  # a state vector as an ordinary value
    vector: Callable[[Label], Array]  # and back
    encodes: bool = False  # whether features come from `dynamics.encode`
    masks: Array | None = None  # (agents, rows, actions), in place of a row for each observation
    has_nature: bool = False  # whether `turn` may name nature, as the number of agents
    recorded: int = 0  # how many of a state's last parts only record its past for `encode`, and change nothing else
    outgrows_cache: bool = False  # whether `dynamics.prefetch` pays
    dealt: Callable[[], Any] | None = None  # constants with which `start` also takes an opening turn of nature's
    dealt_id: int = 0  # if not 0, their `advance` takes any turn of nature's that follows, and then returns this id


@inline
def everyone_moves(constants: Any, state: Array, rng: Array) -> int:
    return 0


@inline
def no_encoding(constants: Any, state: Array, seat: int, out: Array) -> None:
    pass
