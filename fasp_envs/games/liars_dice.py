"""Liar's Dice.

A state is each player's hand (a row of `hands`), the bids so far (a bit for each), the last bid plus 1, the mover, and
whether liar was called. An observation is `hand * 2^bids + the bids so far`.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from fasp_envs.jit.choices import pick
from fasp_envs.jit.decorators import inline
from fasp_envs.jit.rules import CompiledRules, Dynamics
from fasp_envs.model.compiled_trees import WIN_OR_LOSS, CompiledTreeSpec, TwoPlayerTreeGame
from fasp_envs.tabular.from_compiled import survey
from fasp_envs.tabular.legal import LegalTables
from fasp_envs.tabular.tables import Labels
from fasp_envs.util.checks import check_integer
from fasp_envs.util.errors import TooLargeError
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array, Label, lazy

BIDS, LAST, MOVER, CALLED = range(2, 6)
MOST_BIDS = 62  # bits of a state
MOST_LISTED = 1 << 20  # observations


class Cups(NamedTuple):
    hands: Array  # (hands, faces) how many dice show each face
    chances: Array  # (hands,)
    liar: int  # the action, and the number of bids
    is_listed: bool


@inline
def start(cups: Cups, state: Array, rng: Array) -> None:
    state[0], state[1] = pick(rng, cups.chances), pick(rng, cups.chances)
    state[BIDS] = state[LAST] = state[MOVER] = state[CALLED] = 0


@inline
def turn(cups: Cups, state: Array, rng: Array) -> Any:
    return state[MOVER]


@inline
def advance(cups: Cups, state: Array, mover: int, actions: Array, rng: Array) -> Any:
    if actions[mover] != cups.liar:
        state[BIDS] |= 1 << actions[mover]
        state[LAST], state[MOVER] = actions[mover] + 1, 1 - mover
        return 0
    state[CALLED], wild, shown = 1, cups.hands.shape[1] - 1, 0
    fewer, face = divmod(np.uint32(state[LAST] - 1), np.uint32(wild + 1))
    for seat in range(2):
        shown += cups.hands[state[seat], face] + cups.hands[state[seat], wild] * (face != wild)
    return 1 + (mover ^ (shown > fewer))


@inline
def is_over(cups: Cups, state: Array) -> Any:
    return state[CALLED] != 0


@inline
def observe(cups: Cups, state: Array, rng: Array, out: Array) -> None:
    for seat in range(2):
        out[seat] = (state[seat] << cups.liar | state[BIDS]) * cups.is_listed


@inline
def encode(cups: Cups, state: Array, seat: int, out: Array) -> None:
    """Each bid so far, the share of the hand that shows each face, and the seat."""
    faces = cups.hands.shape[1]
    for bid in range(np.uint64(cups.liar)):
        out[bid] = state[BIDS] >> np.int64(bid) & 1
    for face in range(np.uint64(faces)):
        out[np.uint64(cups.liar) + face] = cups.hands[np.uint64(state[seat]), face] * np.float32(2 * faces / cups.liar)
    out[-2], out[-1] = 1 - seat, seat


@inline
def mask_row(cups: Cups, state: Array, seat: int, observation: int) -> Any:
    return state[LAST]


DYNAMICS = Dynamics(start, turn, advance, is_over, observe, encode, mask_row)


class LiarsDiceSpec(CompiledTreeSpec):
    shaping_options = ("dice", "faces")

    @cached_property
    def _hands(self) -> list[tuple[int, ...]]:
        return list(combinations_with_replacement(range(1, self.game.faces + 1), self.game.dice))

    @cached_property
    def _liar(self) -> int:
        return self.action_counts[0] - 1

    @cached_property
    def _masks_after(self) -> Array:
        """(last bid + 1, actions)."""
        masks = np.triu(np.ones((self._liar + 1,) * 2, np.int8))
        masks[0, -1] = 0
        return masks

    @lazy
    def has_finite_observations(self) -> bool:
        return len(self._hands) << self._liar <= MOST_LISTED

    @lazy
    def feature_widths(self) -> tuple[int, ...]:
        return (self._liar + self.game.faces + 2,) * 2

    @lazy
    def compiled_rules(self) -> CompiledRules:
        hands = np.array([np.bincount(hand, minlength=self.game.faces + 1)[1:] for hand in self._hands], np.int8)
        chances = np.array([1 / math.prod(map(math.factorial, own)) for own in hands])
        cups = Cups(hands, chances, self._liar, self.has_finite_observations)
        bounds = np.array([len(hands), len(hands), 1 << self._liar, self._liar + 1, 2, 2])
        masks = np.array([self._masks_after] * 2)
        return CompiledRules(DYNAMICS, lambda: cups, bounds, WIN_OR_LOSS, self._label, self._vector, True, masks)

    def legal_tables(self) -> LegalTables:
        limits.check("states", len(self._hands) ** 2 << self._liar + 1, f"{self.game!r} has {{}} states")
        return super().legal_tables()

    def _bids(self, bits: int) -> tuple[str, ...]:
        return tuple(bid for place, bid in enumerate(self.action_labels[0]) if bits >> place & 1)

    def _label(self, state: Array) -> Label:
        """Both hands, and the actions so far."""
        return self._hands[state[0]], self._hands[state[1]], self._bids(state[BIDS] | state[CALLED] << self._liar)

    def _vector(self, label: Label) -> Array:
        *hands, bids = label
        left = [*map(self.action_labels[0].index, bids), None]
        return self.replay(np.array([*map(self._hands.index, hands), 0, 0, 0, 0]), lambda seat: left.pop(0), label)

    def labels(self, agent: str) -> Sequence[Label]:
        self.seat(agent)
        count, size = len(self._hands) << self._liar, 1 << self._liar
        if not self.has_finite_observations:
            raise TooLargeError(f"{self.game!r} has {count:,} observations, and at most {MOST_LISTED:,} can be listed")
        return Labels(range(count), lambda index: (self._hands[index // size], self._bids(index % size)))

    def features(self, agent: str) -> Array:
        return np.asarray(self._features[self.seat(agent)])

    @cached_property
    def _features(self) -> Array:
        states = np.zeros((self.observation_counts[0], 6), np.int64)
        hands, states[:, BIDS] = np.divmod(np.arange(len(states)), 1 << self._liar)
        states[:, :2] = hands[:, None]
        features = survey(self.compiled_rules, states, 2, self.feature_widths[0])[-1].transpose(1, 0, 2).copy()
        features.flags.writeable = False
        return features

    def masks_from_features(self, seats: tuple[int, ...], features: Array) -> Array:
        bids = features[..., : self._liar]
        last = (bids * np.arange(1, self._liar + 1, dtype=np.float32)).max(-1)
        return np.asarray(self._masks_after[last.astype(int)])


class LiarsDice(TwoPlayerTreeGame):
    """Players bid on what all the hidden dice show, until one calls the other a liar.

    Each rolls `dice` dice with `faces` faces. The bid `"2-5"` says that at least two of all the dice show a 5, where
    the highest face counts as any. Each bid must be higher than the last, in quantity or else in face. If the bid that
    is called is true, its bidder wins 1 from the caller, and otherwise loses 1.

    A player sees its own dice and the bids, such as `((4,), ("1-2", "2-4"))`. Exact grades fit up to one die of seven
    faces or two of three. Larger games, up to five dice of six faces, can be played and sampled.
    """

    dice: int = 1
    faces: int = 6

    _fasp_spec_class = LiarsDiceSpec

    def check(self) -> None:
        if 2 * check_integer("dice", self.dice, 1) * check_integer("faces", self.faces, 2) > MOST_BIDS:
            raise ValueError(f"dice × faces must be at most {MOST_BIDS // 2}, not {self.dice * self.faces}")

    def observation(self, state: Label, agent: str) -> Label:
        """An agent's label in a state, even where there are too many to list."""
        return state[self.seat(agent)], tuple(bid for bid in state[2] if bid != "liar")

    @lazy
    def action_labels(self) -> tuple[tuple[str, ...], ...]:
        bids = (f"{count}-{face}" for count in range(1, 2 * self.dice + 1) for face in range(1, self.faces + 1))
        return ((*bids, "liar"),) * 2
