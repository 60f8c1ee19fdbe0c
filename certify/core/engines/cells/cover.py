"""A cover of the domain, stored as the tree of halvings that made it, so that it has no gaps."""

from __future__ import annotations

import numpy as np

from certify.core import Ints, NotCertified, memory
from certify.core.interval import Box
from certify.core.model import Support

LEVEL_OFFSET = 200  # a leaf of level k is written -(k + LEVEL_OFFSET)
DEEPEST = 2000


def encode(axis: Ints, children: Ints, levels: Ints) -> Ints:
    """The tree breadth first: for a split its axis, for a leaf a negative code of its level.

    `children` holds, for each node, its two children, or -1 for a leaf. Node 0 is the root.
    """
    codes, layer = [], np.zeros(1, dtype=np.int64)
    while len(layer):
        inner = children[0, layer] >= 0
        codes.append(np.where(inner, axis[layer], -(levels[layer] + LEVEL_OFFSET)))
        layer = children[:, layer[inner]].T.ravel()
    return np.concatenate(codes)


def decode(codes: Ints, states: Support) -> tuple[Box, Ints]:
    """The cells and their levels."""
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
