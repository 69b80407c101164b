"""Random choices that compiled rules can both sample and enumerate.

Rules call `roll` and `pick` on their `rng`. If that is a random stream (uint64), these sample. If it is a tape
(float64), they replay recorded choices, and `rewind` moves the tape on to the next combination. The simulator and
the table builder therefore run the same text.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types

from fasp_envs.jit.decorators import compiled_as, inline
from fasp_envs.jit.streams import below, bits, uniform
from fasp_envs.util.types import Array

# A tape holds these three cells, then (choice, number of options) for each call.
DEPTH, RECORDED, PROBABILITY = 0, 1, 2
TAPE_LENGTH = 256


def roll(rng: Array, count: int) -> int:
    """One of `count` equally likely numbers. Compiled code only."""
    raise TypeError("roll runs only in compiled rules")


def pick(rng: Array, weights: Array) -> int:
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


@compiled_as(roll)
def _roll(rng: Any, count: Any) -> Callable[..., Any]:
    def sample(rng: Any, count: Any) -> Any:
        return below(bits(rng), count)

    def replay(rng: Any, count: Any) -> Any:
        rng[PROBABILITY] /= count
        return _replay(rng, count)

    return sample if rng.dtype == types.uint64 else replay


@compiled_as(pick)
def _pick(rng: Any, weights: Any) -> Callable[..., Any]:
    def sample(rng: Any, weights: Any) -> Any:
        mark = uniform(rng) * _total(weights)
        choice, reached = 0, 0.0
        for index in range(len(weights) - 1):
            reached += weights[index]
            choice += reached <= mark
        return choice

    def replay(rng: Any, weights: Any) -> Any:
        choice = _replay(rng, len(weights))
        rng[PROBABILITY] *= weights[choice] / _total(weights)
        return choice

    return sample if rng.dtype == types.uint64 else replay
