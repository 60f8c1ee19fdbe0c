"""Interval arithmetic on whole arrays."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from certify.core import memory
from certify.core.graph import Node, variables
from certify.core.interval import Box
from certify.core.tape.program import Program


def calculate(formula: Callable[..., Node], *boxes: Box) -> Box:
    """Encloses a formula, entry by entry. The boxes are broadcast together."""
    terms = variables("term", len(boxes))
    ends = np.broadcast_arrays(*(end for box in boxes for end in box))
    program, flat = Program([formula(*terms)], terms), [end.reshape(-1) for end in ends]
    found = np.empty((2, len(flat[0])))
    for piece in memory.pieces(len(flat[0]), 32 * len(flat)):
        rows = np.array([end[piece.start : piece.stop] for end in flat])
        bounds = program.bounds(Box(rows[::2], rows[1::2]))
        found[:, piece.start : piece.stop] = bounds.rows(0)
    return Box(*found.reshape(2, *ends[0].shape))
