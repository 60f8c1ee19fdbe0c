"""Where a model switches on the state alone, as a reorder level does. Its solutions jump there."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from certify.case.opaque import Opaque
from certify.core.graph import Node, jumps, mask, total, walk
from certify.core.model import Chain
from certify.simulation.frame import Frame
from certify.simulation.points import PointProgram

_MOST_BREAKS = 16


def state_jumps(chain: Chain, roots: Sequence[Node]) -> list[Node]:
    if isinstance(chain, Opaque):
        return []
    state = mask(chain.x)
    return [n for n in walk(roots) if jumps(n) and n.uses & state and not n.uses & ~state]


def signature(switches: Sequence[Node]) -> Node:
    """A number that changes wherever one of the switches does."""
    return total(math.sqrt(k + 2.5) * node for k, node in enumerate(switches))


def with_breaks(frame: Frame, chain: Chain, roots: Sequence[Node]) -> Frame:
    """In one real dimension, the frame with the first state past each jump of the roots."""
    switches = state_jumps(chain, roots)
    if frame.d > 1 or chain.integer.any() or not switches:
        return frame
    program, (line,) = PointProgram([signature(switches)], chain.x), frame.lines(4097)
    marks = program.values(line[None])[0]
    changes = np.flatnonzero(marks[1:] != marks[:-1])
    low, high = line[changes], line[changes + 1]
    for _ in range(64):
        middle = (low + high) / 2
        same = program.values(middle[None])[0] == marks[changes]
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    inner = high[(high > line[1]) & (high < line[-2])]
    return replace(frame, breaks=tuple(inner.tolist())) if len(inner) <= _MOST_BREAKS else frame
