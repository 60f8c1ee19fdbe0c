"""A break is a state at which the model jumps whatever the noise is, as at a reorder level.

The solutions of the model's equations jump there too.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from certify.case.opaque import Opaque
from certify.core.graph import Node, jumps, mask, total, walk
from certify.core.model import Chain
from certify.learn import tuning
from certify.simulation.frame import Frame
from certify.simulation.points import PointProgram


def state_jumps(chain: Chain, roots: Sequence[Node]) -> list[Node]:
    """The discontinuous operations in the roots that depend on the state and on nothing else."""
    if isinstance(chain, Opaque):
        return []
    state = mask(chain.x)
    return [n for n in walk(roots) if jumps(n) and n.uses & state and not n.uses & ~state]


def signature(switches: Sequence[Node]) -> Node:
    """A number that changes wherever one of the switches does. Its irrational weights keep two
    changes from cancelling."""
    return total(math.sqrt(k + 2.5) * node for k, node in enumerate(switches))


def with_breaks(frame: Frame, chain: Chain, roots: Sequence[Node]) -> Frame:
    """In one real dimension, the frame with the first state past each jump of the roots."""
    switches = state_jumps(chain, roots)
    if frame.d > 1 or chain.integer.any() or not switches:
        return frame
    program, (line,) = PointProgram([signature(switches)], chain.x), frame.lines(tuning.BREAK_SCAN)
    marks = program.values(line[None])[0]
    changes = np.flatnonzero(marks[1:] != marks[:-1])
    low, high = line[changes], line[changes + 1]
    for _ in range(64):  # enough bisections to reach neighbouring doubles
        middle = (low + high) / 2
        same = program.values(middle[None])[0] == marks[changes]
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    inner = high[(high > line[1]) & (high < line[-2])]
    return frame if len(inner) > tuning.MOST_BREAKS else replace(frame, breaks=(*inner.tolist(),))
