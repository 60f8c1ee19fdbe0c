"""Numbers the states in the order in which they are met."""

from __future__ import annotations

import numpy as np

from certify.core import Floats, Ints
from certify.core.tape import compiled

_MIX = 0x1E3779B97F4A7C15  # odd, with scattered bits


@compiled("i8(i4[::1], f8[:,::1], i8, f8[:,::1], i8[::1])")
def _number(slots: Ints, rows: Floats, count: int, wanted: Floats, out: Ints) -> int:
    """A hash table with open addressing, where a slot holds a state's number plus 1. States that
    differ in the last coordinate alone start at neighbouring slots, which spares the cache."""
    last, d = len(slots) - 1, len(wanted)
    for j in range(wanted.shape[1]):
        code = 0
        for i in range(d):
            code = (code ^ (code >> 29)) * _MIX + int(wanted[i, j])
        slot, stride = code & last, ((code * _MIX) >> 32) | 1
        while slots[slot]:
            same = True
            for i in range(d):
                same &= rows[slots[slot] - 1, i] == wanted[i, j]
            if same:
                break
            slot = (slot + stride) & last
        if not slots[slot]:
            for i in range(d):
                rows[count, i] = wanted[i, j] + 0.0
            count += 1
            slots[slot] = count
        out[j] = slots[slot] - 1
    return count


class Index:
    def __init__(self, dimension: int) -> None:
        self._rows, self._slots = np.empty((0, dimension)), np.zeros(1, dtype=np.int32)
        self.count = 0

    @property
    def states(self) -> Floats:
        return self._rows[: self.count].T

    def __call__(self, states: Floats) -> Ints:
        """The number of each state. One that is new gets the next number."""
        if (most := self.count + states.shape[1]) > len(self._rows):
            known, room = self.states, 1 << most.bit_length()
            self._rows, self._slots = np.empty((room, len(states))), np.zeros(2 * room, np.int32)
            self.count = 0
            self(known)
        numbers = np.empty(states.shape[1], dtype=np.int64)
        wanted = np.array(states, dtype=np.float64, order="C")
        self.count = _number(self._slots, self._rows, self.count, wanted, numbers)
        return numbers
