"""The range of a function of the state and the noise, apart from the noise's far tails."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from flint import arb

from certify.core.engines.cells.tails import Truncation
from certify.core.graph import Node
from certify.core.interval import Box, above
from certify.core.model import Maximiser, Support
from certify.core.tape import Program

# Any values of these are sound.
_MOST_BOXES = 500  # of branch and bound, where a plain enclosure is infinite
_TAIL_SHARES = (1e-3, 1.0, 1e3)  # what the tails may add to a mean; the best result is kept


class Range(NamedTuple):
    """At each state, the function lies between `low` <= 0 and `high` >= 0 unless the noise is in a
    set of probability at most `outside`. Its absolute value has an integral of at most `rest`
    over that set."""

    low: float
    high: float
    outside: float = 0.0
    rest: float = 0.0


def range_of(node: Node, support: Support, negligible: float) -> Range:
    """The tails are left out only if they must be. `rest` is then about `negligible`."""
    program, states = Program([node], support.x, support.z), support.domain
    low, high = (float(end[0, 0]) for end in program.bounds(states, support.draws))
    if math.isfinite(high - low):
        return Range(min(low, 0.0), max(high, 0.0))
    tails = Truncation([abs(node)], support, support.x, states, negligible)
    low, high = (float(end[0, 0]) for end in program.bounds(states, tails.box))
    if not math.isfinite(high - low):
        box = Box.join([states, tails.box], axis=0)
        sides = (Maximiser(side, support)(box, most_boxes=_MOST_BOXES) for side in (-node, node))
        minus_low, high = (float(side.upper[0]) for side in sides)
        low = -minus_low
    rest = float(tails.remainder(states).high[0, 0])
    ends = np.nan_to_num([-low, high, tails.outside, rest], nan=np.inf, posinf=np.inf).clip(0)
    return Range(-float(ends[0]), *ends[1:].tolist())


def mean_range(node: Node, support: Support) -> tuple[float, float]:
    """Bounds on the mean over the noise at any state, with 0 between them."""
    plain = Program([node], support.inputs).bounds(support.whole)
    low, high = min(float(plain.low[0, 0]), 0.0), max(float(plain.high[0, 0]), 0.0)
    for negligible in () if math.isfinite(high - low) else _TAIL_SHARES:
        found = range_of(node, support, negligible)
        low = max(low, -above(arb(-found.low) + found.rest))
        high = min(high, above(arb(found.high) + found.rest))
    return low, high
