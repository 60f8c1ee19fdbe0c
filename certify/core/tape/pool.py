"""The constants and tables of a tape, joined into the one array that the interpreters read."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from certify.core import Floats, memory

_latest: WeakKeyDictionary[Pool, Floats] = WeakKeyDictionary()
_lock = threading.Lock()


class Pool:
    """Many programs read the same data. If each kept its own joined copy they could fill the
    memory, so of all the large pools only the latest two are kept joined, which
    lets a loop alternate between two programs."""

    def __init__(self, parts: Sequence[Floats]) -> None:
        large = sum(part.size for part in parts) > memory.PIECE
        self._parts = list(parts) if large else [np.concatenate(parts)]

    def joined(self) -> Floats:
        if len(self._parts) == 1:
            return self._parts[0]
        with _lock:
            if self not in _latest:
                for older in list(_latest)[:-1]:
                    del _latest[older]
                _latest[self] = np.concatenate(self._parts)
            return _latest[self]
