"""A cover of the domain, stored as the tree of halvings that made it, so that it has no gaps."""

from __future__ import annotations

import numpy as np

from certify.core import Ints, NotCertified, memory
from certify.core.interval import Box
from certify.core.model import Support

LEVEL_OFFSET = 200  # a leaf of level k is written -(k + LEVEL_OFFSET)
DEEPEST = 2000  # a limit on work: any value is sound


def decode(codes: Ints, states: Support) -> tuple[Box, Ints]:
    """The cells and their levels. `codes` lists the tree breadth first: for a split its axis, and
    for a leaf the negative code of its level."""
    memory.require(len(codes) * len(states.axes), "the cover")
    layer, read = states.domain, 0
    cells: list[Box] = []
    levels: list[Ints] = []
    while layer.size:
        here = codes[read : read + layer.size]
        read += layer.size
        if len(here) < layer.size or here.max() >= len(states.axes) or len(cells) > DEEPEST:
            raise NotCertified("the cover is not a complete tree of cells")
        cells.append(layer.columns(here < 0))
        levels.append(-here[here < 0] - LEVEL_OFFSET)
        halves = Box.join(list(states.halve(layer.columns(here >= 0), here[here >= 0])))
        layer = halves.columns(np.arange(halves.size).reshape(2, -1).T.ravel())
    if read != len(codes):
        raise NotCertified("the cover has entries beyond its tree")
    return Box.join(cells), np.concatenate(levels)
