"""Board games in which a player sees only its own stones, and those of the other that it runs into.

A state is each player's stones, each player's tried cells (a bit for each cell), the mover, and then each player's
tries in order (a decimal digit for each). The order changes nothing, so the exact model merges states without it.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.jit.decorators import inline, kernel
from fasp_envs.jit.intrinsics import copy_items
from fasp_envs.jit.rules import CompiledRules, Dynamics
from fasp_envs.model.compiled_trees import WIN_OR_LOSS, CompiledTreeSpec, TwoPlayerTreeGame
from fasp_envs.util.errors import TooLargeError
from fasp_envs.util.types import Array, Label, lazy

CELLS, WIDTH, USUAL_TRIES = 9, 29, 5
STONES, TRIED, MOVER, ORDER = 0, 2, 4, 5
FULL = 2**CELLS - 1
MARKS = "xo"
BITS = np.arange(FULL + 1)[:, None] >> np.arange(CELLS) & 1
TERNARY = (BITS @ 3 ** np.arange(CELLS)).astype(np.int16)
# An observation has a ternary digit for each cell: untried, the player's own, or found to be the other's.
VIEWS = (np.arange(3**CELLS)[:, None] // 3 ** np.arange(CELLS) % 3).astype(np.int8)
OWN, FOUND = (((digit == VIEWS) @ 2 ** np.arange(CELLS)).astype(np.int16) for digit in (1, 2))
FLAGS = BITS.astype(np.float32).ravel()


class Board(NamedTuple):
    wins: Array  # (2, 512): whether a set of stones wins for each player
    abrupt: bool


@inline
def start(board: Board, state: Array, rng: Array) -> None:
    for part in range(len(state)):
        state[part] = 0


@inline
def turn(board: Board, state: Array, rng: Array) -> Any:
    return state[MOVER]


@inline
def advance(board: Board, state: Array, mover: int, actions: Array, rng: Array) -> Any:
    cell = 1 << actions[mover]
    is_free = not state[STONES + 1 - mover] & cell
    state[STONES + mover] |= cell * is_free
    state[TRIED + mover] |= cell
    state[ORDER + mover] = state[ORDER + mover] * (CELLS + 1) + actions[mover] + 1
    state[MOVER] = mover ^ (is_free | board.abrupt)
    return (1 + mover) * board.wins[mover, state[STONES + mover]]


@inline
def is_over(board: Board, state: Array) -> Any:
    first, second = state[STONES], state[STONES + 1]
    return board.wins[0, first] | board.wins[1, second] | (first | second == FULL)


@inline
def _view(state: Array, seat: int) -> Any:
    return 2 * TERNARY[state[TRIED + seat]] - TERNARY[state[STONES + seat]]


@inline
def observe(board: Board, state: Array, rng: Array, out: Array) -> None:
    out[0], out[1] = _view(state, 0), _view(state, 1)


@inline
def _write_features(own: Any, found: Any, order: Any, seat: int, out: Array) -> None:
    """A flag for each own stone and each found one, how recent each cell's try is, and the seat."""
    copy_items(out, 2 * CELLS, FLAGS, 0, CELLS)
    order, recency = np.uint32(order), np.float32(1)
    for done in range(CELLS):  # a digit of 0 writes before its part, which is filled afterwards
        if done == USUAL_TRIES and not order:  # an exit at any digit would be mispredicted
            break
        out[np.uint32(2 * CELLS - 1 + order % np.uint32(CELLS + 1))] = recency
        order, recency = np.uint32(order // np.uint32(CELLS + 1)), recency - np.float32(0.1)
    copy_items(out, 0, FLAGS, own * CELLS, CELLS)
    copy_items(out, CELLS, FLAGS, found * CELLS, CELLS)
    out[3 * CELLS], out[3 * CELLS + 1] = 1 - seat, seat


@inline
def encode(board: Board, state: Array, seat: int, out: Array) -> None:
    own, tried = state[np.uint64(STONES + seat)], state[np.uint64(TRIED + seat)]
    _write_features(own, tried ^ own, state[np.uint64(ORDER + seat)], seat, out)


@kernel
def _write_all_features(views: Array, orders: Array, seat: int, out: Array) -> None:
    for row in range(len(out)):
        _write_features(OWN[views[row]], FOUND[views[row]], orders[row], seat, out[row])


@inline
def mask_row(board: Board, state: Array, seat: int, observation: int) -> Any:
    """A table by tried cells stays in the cache, where one by observation would not."""
    return state[np.uint64(TRIED + seat)]


DYNAMICS = Dynamics(start, turn, advance, is_over, observe, encode, mask_row)


class PhantomSpec(CompiledTreeSpec):
    shaping_options = ("abrupt",)
    feature_widths = (WIDTH, WIDTH)
    observation_counts = (len(VIEWS), len(VIEWS))
    features_recall = True

    @lazy
    def compiled_rules(self) -> CompiledRules:
        wins = np.array([[self.game.wins(seat, set(np.flatnonzero(own))) for own in BITS] for seat in range(2)])
        bounds = np.array([FULL + 1] * 4 + [2] + [10**CELLS] * 2, np.uint32)
        board, masks = Board(wins, self.game.abrupt), np.array([_untried(BITS != 0)] * 2)
        return CompiledRules(
            DYNAMICS, lambda: board, bounds, WIN_OR_LOSS, self._label, self._vector, True, masks, recorded=2
        )

    def _label(self, state: Array) -> Label:
        """The board, each player's tries, and the mover."""
        board = "".join((".", *MARKS)[own] for own in BITS[state[STONES]] + 2 * BITS[state[STONES + 1]])
        tries = [tuple(int(digit) - 1 for digit in str(order).lstrip("0")) for order in state[ORDER:]]
        return board, *tries, self.agents[state[MOVER]]

    def _vector(self, label: Label) -> Array:
        _, *tries, _ = label
        left = [list(own) for own in tries]
        return self.replay(np.zeros(7, np.uint32), lambda seat: left[seat].pop(0) if left[seat] else None, label)

    def labels(self, agent: str) -> Sequence[Label]:
        return self._labels[self.seat(agent)]

    @cached_property
    def _labels(self) -> list[tuple[str, ...]]:
        return [tuple(map("".join, np.array([".", *marks])[VIEWS].tolist())) for marks in (MARKS, MARKS[::-1])]

    def features(self, agent: str) -> Array:
        raise TooLargeError(f"the features of {self.name} show the order of a player's tries, so no table lists them")

    def masks(self, agent: str) -> Array:
        self.seat(agent)
        return _untried(VIEWS != 0)

    def masks_from_features(self, seats: tuple[int, ...], features: Array) -> Array:
        return _untried(features[..., 2 * CELLS : 3 * CELLS] > 0)

    def recalled_features(self, seat: int, observations: Array, records: Array) -> Array:
        _write_all_features(observations, records, seat, features := np.empty((len(records), WIDTH), np.float32))
        return features


def _untried(is_tried: Array) -> Array:
    """A player who has tried every cell never moves again, and needs no mask."""
    return np.asarray(~is_tried | is_tried.all(-1, keepdims=True), np.int8)


class PhantomGame(TwoPlayerTreeGame):
    """The rules that both games share. A subclass says which stones win."""

    abrupt: bool = False

    action_labels = (tuple(range(CELLS)),) * 2
    _fasp_spec_class = PhantomSpec

    def wins(self, seat: int, stones: set[int]) -> bool:
        raise NotImplementedError


class PhantomTicTacToe(PhantomGame):
    """Tic-tac-toe in which neither player sees the other's marks.

    The cells are numbered by rows, and x starts. A player tries any cell that it has not tried. A free one takes its
    mark, and the turn passes. A taken one is shown to the mover alone, who tries again, or with `abrupt=True` loses the
    turn. Three in a line win 1 from the other player.

    A label is the board as the player knows it, such as `"x...o...."`. The features add the order of its tries, so they
    identify its information set.
    """

    def wins(self, seat: int, stones: set[int]) -> bool:
        lines = (0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)
        return any(map(stones.issuperset, lines))


class DarkHex(PhantomGame):
    """Hex on a 3×3 board, in which neither player sees the other's stones.

    Play, observations and `abrupt` are as in phantom tic-tac-toe. The first player wins 1 by joining the top row to the
    bottom, and the second by joining the left column to the right. The cell (r, c) touches its four neighbours, and
    also (r − 1, c + 1) and (r + 1, c − 1).
    """

    def wins(self, seat: int, stones: set[int]) -> bool:
        places = {divmod(cell, 3) for cell in stones}
        joined = [place for place in places if place[seat] == 0]
        for row, col in joined:  # the list grows as it is read
            steps = (0, 1), (0, -1), (1, 0), (-1, 0), (-1, 1), (1, -1)
            joined += places.intersection((row + down, col + right) for down, right in steps).difference(joined)
        return any(place[seat] == 2 for place in joined)
