"""One agent's sequences: from weights to a realisation plan, and from payoffs to a best response.

A *sequence* is an information set with one of its legal actions. Number 0 is the empty one. A *realisation plan* gives
each sequence the product of the agent's own probabilities along it.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fasp_envs.jit.decorators import inline, kernel
from fasp_envs.util.types import Array


class Treeplex(NamedTuple):
    """Information sets in runs, each after the runs that lead to it.

    A run is the row (parent, first, stride, width, length). Its information set j, which is below `length`, follows
    the sequence `parent + j`. That set's action a, which is below `width`, is the sequence `first + j + a * stride`.
    """

    runs: Array  # (runs, 5) uint32
    size: int  # the number of sequences

    def plan(self, weights: Array, out: Array | None = None) -> Array:
        """The realisation plan that acts in proportion to the positive ones of (size,) weights, or else uniformly."""
        plan = np.empty(self.size) if out is None else out
        normalise(self.runs, weights, plan, True)
        return plan

    def behaviour(self, weights: Array, otherwise: Array | None = None) -> Array:
        """The same policy as each sequence's probability within its information set.

        Where no weight is above rounding, it takes those of `otherwise`, if they are given.
        """
        probabilities = np.empty(self.size)
        if otherwise is not None:
            _, sets, sequences = self.information_sets()
            weights, is_unweighted = weights.copy(), np.bincount(sets, weights[sequences])[sets] < 1e-9
            weights[sequences[is_unweighted]] = otherwise[sequences[is_unweighted]]
        normalise(self.runs, weights, probabilities, False)
        return probabilities

    def losses(self, gradient: Array, plan: Array, better: Array) -> Array:
        """What a plan loses to another behaviour at each information set, written at its first sequence.

        They add up to the difference of the two values. This overwrites the (size,) payoffs.
        """
        _compare(self.runs, gradient, plan, better, losses := np.zeros(self.size))
        return losses

    def best_response(self, gradient: Array) -> tuple[float, Array]:
        """The most that a plan gets from (size,) payoffs, which this overwrites, and flags on the best actions."""
        chosen = np.zeros(self.size, np.uint8)
        _maximise(self.runs, gradient, chosen)
        return float(gradient[0]), chosen

    def information_sets(self) -> tuple[Array, Array, Array]:
        """Each one's parent sequence; and then each pair of an information set and one of its sequences."""
        parents, firsts, strides, widths, lengths = self.runs.T.astype(np.int64)
        runs, places = _spread(lengths)
        sets, actions = _spread(widths[runs])
        return parents[runs] + places, sets, (firsts[runs] + places)[sets] + actions * strides[runs][sets]


# (seat, every seat's plan, an array to reuse or None) -> what each of that seat's sequences pays it
type Gradient = Callable[[int, Sequence[Array], Array | None], Array]


def _spread(counts: Array) -> tuple[Array, Array]:
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]


@inline
def read_run(runs: Array, run: int) -> tuple[int, int, int, int, int]:
    """Unsigned, because numba otherwise checks each index for wrapping around."""
    return (
        np.uint64(runs[run, 0]),
        np.uint64(runs[run, 1]),
        np.uint64(runs[run, 2]),
        np.uint64(runs[run, 3]),
        np.uint64(runs[run, 4]),
    )  # type: ignore[return-value]


@kernel
def normalise(runs: Array, weights: Array, out: Array, accumulates: bool) -> None:
    out[0] = 1.0
    for run in range(len(runs)):
        parent, first, stride, width, length = read_run(runs, run)
        for place in range(length):
            reach, total = out[parent + place] if accumulates else 1.0, 0.0
            for action in range(width):
                total += max(weights[first + place + action * stride], 0.0)
            for action in range(width):
                sequence = first + place + action * stride
                out[sequence] = reach * (max(weights[sequence], 0.0) / total if total > 0 else 1 / width)


@kernel
def _maximise(runs: Array, values: Array, chosen: Array) -> None:
    for run in range(len(runs) - 1, -1, -1):
        parent, first, stride, width, length = read_run(runs, run)
        for place in range(length):
            best, top = first + place, values[first + place]
            for action in range(width):
                sequence = first + place + action * stride
                best, top = (sequence, values[sequence]) if values[sequence] > top else (best, top)
            chosen[best] = 1
            values[parent + place] += top


@kernel
def _compare(runs: Array, values: Array, plan: Array, better: Array, losses: Array) -> None:
    for run in range(len(runs) - 1, -1, -1):
        parent, first, stride, width, length = read_run(runs, run)
        for place in range(length):
            expected = taken = 0.0
            for action in range(width):
                sequence = first + place + action * stride
                expected, taken = (
                    expected + better[sequence] * values[sequence],
                    taken + plan[sequence] * values[sequence],
                )
            values[parent + place] += expected
            losses[first + place] = plan[parent + place] * expected - taken
