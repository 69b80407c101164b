"""Random streams for kernels. A stream is an array of one uint64, so that each environment can have its own."""

import math
from typing import Any

import numpy as np

from fasp_envs.jit.decorators import inline, kernel
from fasp_envs.util.checks import check_integer
from fasp_envs.util.types import Array


def streams(seed: int | None, count: int) -> Array:
    """(count, 1) uint64: a stream a row. Row i does not depend on `count`, and neighbouring seeds share nothing."""
    checked = None if seed is None else check_integer("seed", seed, 0)
    return np.asarray(np.random.PCG64(checked).random_raw((count, 1)))


@inline
def bits(rng: Array) -> Any:
    """64 random bits, by SplitMix64."""
    mixed = rng[0] + np.uint64(0x9E3779B97F4A7C15)
    rng[0] = mixed
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


@inline
def uniform(rng: Array) -> Any:
    """Uniform strictly between 0 and 1."""
    return (np.int64(bits(rng) >> np.uint64(12)) + 0.5) * 2.0**-52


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
def normal(rng: Array) -> Any:
    """A standard normal number. numba's own would need a Generator object for each stream."""
    while True:
        word = bits(rng)
        strip = word & np.uint64(255)
        x = (np.int64(word) >> 11) * 2.0**-52 * EDGES[strip]
        if abs(x) < EDGES[strip + np.uint64(1)]:
            return x
        if strip == 0:
            while True:
                beyond = -math.log(uniform(rng)) / TAIL
                if -2 * math.log(uniform(rng)) > beyond * beyond:
                    return math.copysign(TAIL + beyond, x)
        low, high = HEIGHTS[strip], HEIGHTS[strip + np.uint64(1)]
        if low + uniform(rng) * (high - low) < math.exp(-x * x / 2):
            return x


@kernel
def draw_uniforms(rng: Array, envs: Array, out: Array) -> None:
    """Write a uniform number from each listed row of `rng`."""
    for index in range(len(envs)):
        out[index] = uniform(rng[envs[index]])
