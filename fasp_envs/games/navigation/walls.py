"""How far a robot can go along an axis. A wall is a closed rectangle (left, bottom, right, top)."""

from typing import Any, NamedTuple

import numpy as np

from fasp_envs.jit.decorators import inline
from fasp_envs.util.limits import limits
from fasp_envs.util.types import Array

CLEARANCE = 1e-6  # a robot stops this short of a wall, so it can slide along one but never between two


class Zones(NamedTuple):
    """The walls' edges cut the room into zones, in each of which the same walls are in the way."""

    cuts: Array  # (axes, most cuts), padded with infinity; each is where a zone begins
    stops: Array  # (axes, zones along, zones across, 2) how far down and up the axis a robot can go


def zones_of(walls: Array) -> Zones:
    edges = np.hstack([walls[:, :2].T, np.nextafter(walls[:, 2:].T, np.inf)])
    firsts = [np.unique([0.0, *own[(own > 0) & (own <= 1)]]) for own in edges]
    count = max(map(len, firsts))
    limits.check("entries", 4 * count**2, "these walls need {} entries")
    cuts, stops = np.full((2, count - 1), np.inf), np.tile([0.0, 1.0], (2, count, count, 1))
    for axis, (along, across) in enumerate([firsts, firsts[::-1]]):
        cuts[axis, : len(along) - 1] = along[1:]
        for near, bottom, far, top in walls[:, [axis, 1 - axis, 2 + axis, 3 - axis]]:
            in_line = stops[axis, :, across.searchsorted(bottom) : across.searchsorted(top, "right")]
            highs, lows = in_line[: along.searchsorted(near), :, 1], in_line[along.searchsorted(far, "right") :, :, 0]
            np.minimum(highs, near - CLEARANCE, out=highs)
            np.maximum(lows, far + CLEARANCE, out=lows)
    return Zones(cuts, stops)


@inline
def zone(zones: Zones, axis: int, place: float) -> Any:
    passed = 0
    for cut in range(zones.cuts.shape[1]):
        passed += zones.cuts[axis, cut] <= place
    return np.uint64(passed)


@inline
def slide(zones: Zones, axis: int, along: Any, across: Any, place: float, length: float) -> Any:
    """Where a move ends that begins at `place`, in these zones."""
    low, high = zones.stops[axis, along, across, 0], zones.stops[axis, along, across, 1]
    return min(max(place + length, min(low, place)), max(high, place))
