"""Numbering keys in the order in which they are met."""

import numpy as np

from fasp_envs.jit.decorators import kernel
from fasp_envs.util.types import Array


class Numbering:
    """A hash table from int64 keys to 0, 1, 2 and so on."""

    def __init__(self) -> None:
        self.count, self._keys, self._slots = 0, np.zeros(0, np.int64), np.full(2, -1, np.int32)

    def add(self, keys: Array) -> tuple[Array, Array]:
        """Each key's number, and the first place of each that is new."""
        keys, before, done = np.array(keys, np.int64), self.count, 0
        numbers = np.empty(len(keys), np.int64)
        while done < len(keys):
            if self.count == len(self._keys):
                known, self._keys = self._keys, np.empty(max(256, 4 * self.count), np.int64)
                self._slots = np.full(2 * len(self._keys), -1, np.int32)
                _number(known, self._slots, self._keys, 0, np.empty(len(known), np.int64))
            more, self.count = _number(keys[done:], self._slots, self._keys, self.count, numbers[done:])
            done += more
        return numbers, np.flatnonzero(np.diff(np.maximum.accumulate(numbers.clip(before - 1)), prepend=before - 1))


@kernel
def _number(keys: Array, slots: Array, known: Array, count: int, out: Array) -> tuple[int, int]:
    """Returns how many keys there was room for, and how many are now known."""
    for place in range(len(keys)):
        mixed = np.uint64(keys[place]) * np.uint64(0x9E3779B97F4A7C15)
        slot = np.int64((mixed ^ mixed >> np.uint64(32)) & np.uint64(len(slots) - 1))
        while slots[slot] >= 0 and known[slots[slot]] != keys[place]:
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            if count == len(known):
                return place, count
            slots[slot], known[count] = count, keys[place]
            count += 1
        out[place] = slots[slot]
    return len(keys), count
