"""The source of chance in compiled rules.

Rules call `roll` and `pick`. Given a stream (one uint64), these sample. Given a tape (float64), they replay
recorded choices, and `rewind` moves the tape on to the next combination. The simulator and the table builder
therefore run the same text.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from fasp_envs.model.compiled import OPTIONS, inline
from fasp_envs.model.options import whole
from fasp_envs.model.types import Array

# A tape holds these three cells, then (choice, number of options) for each call.
DEPTH, RECORDED, PROBABILITY = 0, 1, 2
TAPE_LENGTH = 256


def streams(seed: int | None, count: int) -> Array:
    """One stream a row. Row i does not depend on `count`, and neighbouring seeds share nothing."""
    checked = None if seed is None else whole("seed", seed, 0)
    return np.asarray(np.random.PCG64(checked).random_raw((count, 1)))


@inline
def bits(stream: Array) -> Any:
    """64 random bits, by SplitMix64."""
    mixed = stream[0] + np.uint64(0x9E3779B97F4A7C15)
    stream[0] = mixed
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


@inline
def fraction(stream: Array) -> Any:
    """Uniform strictly between 0 and 1."""
    return (np.int64(bits(stream) >> np.uint64(12)) + 0.5) * 2.0**-52


@inline
def below(word: Any, count: int) -> Any:
    """A number below `count`, from the upper half of a random word."""
    return np.int64(((word >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32))


def _ziggurat() -> tuple[Array, Array]:
    """Marsaglia and Tsang's 256 strips of equal area under exp(-x²/2): their right edges and lower heights."""
    area, edges = 0.00492867323399, [0.0, TAIL]
    edges[0] = area / math.exp(-TAIL * TAIL / 2)
    while len(edges) < 256:
        edges.append(math.sqrt(-2 * math.log(area / edges[-1] + math.exp(-(edges[-1] ** 2) / 2))))
    return np.array([*edges, 0.0]), np.exp(-(np.array([*edges, 0.0]) ** 2) / 2)


TAIL = 3.6541528853610088
EDGES, HEIGHTS = _ziggurat()


@inline
def normal(stream: Array) -> Any:
    """A standard normal number. numba's own would need a Generator object for each stream."""
    while True:
        word = bits(stream)
        strip = word & np.uint64(255)
        x = (np.int64(word) >> 11) * 2.0**-52 * EDGES[strip]
        if abs(x) < EDGES[strip + np.uint64(1)]:
            return x
        if strip == 0:
            while True:
                beyond = -math.log(fraction(stream)) / TAIL
                if -2 * math.log(fraction(stream)) > beyond * beyond:
                    return math.copysign(TAIL + beyond, x)
        low, high = HEIGHTS[strip], HEIGHTS[strip + np.uint64(1)]
        if low + fraction(stream) * (high - low) < math.exp(-x * x / 2):
            return x


def roll(dice: Array, count: int) -> int:
    """One of `count` equally likely numbers. Compiled code only."""
    raise TypeError("roll runs only in compiled rules")


def pick(dice: Array, weights: Array) -> int:
    """An index, in proportion to its weight. Compiled code only."""
    raise TypeError("pick runs only in compiled rules")


@inline
def _total(weights: Array) -> float:
    total = 0.0
    for weight in weights:
        total += weight
    return total


@inline
def _replay(tape: Array, count: int) -> int:
    cell = 3 + 2 * int(tape[DEPTH])
    if tape[DEPTH] == tape[RECORDED]:
        tape[cell], tape[cell + 1] = 0, count
        tape[RECORDED] += 1
    tape[DEPTH] += 1
    return int(tape[cell])


@inline
def rewind(tape: Array) -> bool:
    """Prepare the next combination of choices. False, with a blank tape, once all have been played."""
    tape[DEPTH], tape[PROBABILITY] = 0, 1.0
    while tape[RECORDED] > 0:
        cell = 1 + 2 * int(tape[RECORDED])
        tape[cell] += 1
        if tape[cell] < tape[cell + 1]:
            return True
        tape[RECORDED] -= 1
    return False


def blank_tape() -> Array:
    tape = np.zeros(TAPE_LENGTH)
    tape[PROBABILITY] = 1.0
    return tape


def _roll(dice: Any, count: Any) -> Callable[..., Any]:
    def sample(dice: Any, count: Any) -> Any:
        return below(bits(dice), count)

    def replay(dice: Any, count: Any) -> Any:
        dice[PROBABILITY] /= count
        return _replay(dice, count)

    return sample if dice.dtype == types.uint64 else replay


def _pick(dice: Any, weights: Any) -> Callable[..., Any]:
    def sample(dice: Any, weights: Any) -> Any:
        mark = fraction(dice) * _total(weights)
        choice, reached = 0, 0.0
        for index in range(len(weights) - 1):
            reached += weights[index]
            choice += reached <= mark
        return choice

    def replay(dice: Any, weights: Any) -> Any:
        choice = _replay(dice, len(weights))
        dice[PROBABILITY] *= weights[choice] / _total(weights)
        return choice

    return sample if dice.dtype == types.uint64 else replay


overload(roll, jit_options={"forceinline": True, **OPTIONS}, strict=False)(_roll)
overload(pick, jit_options={"forceinline": True, **OPTIONS}, strict=False)(_pick)
