"""The Wasserstein distance of a listed chain, step by step.

It is at most the diameter times the total-variation distance d, which never grows. Before that
bound reaches the tolerance, a sharper one is tested at every step: on a line, the area between the
distribution functions; elsewhere, the cost of moving all excess through a centre.
"""

from __future__ import annotations

import numpy as np
from flint import arb

from certify.core import Floats
from certify.core.engines import ROUND_UP
from certify.core.interval import EPSILON, above, below
from certify.core.model import precision
from certify.core.theorems.listed.distances import Distances

_BUDGET, _STEP_COST = 2e9, 20_000  # operations for the sharper bound; any values are sound


@precision()
def diameter(states: Floats) -> float:
    """At least 1, and at least the diagonal of the states' box."""
    ends = zip(states.min(axis=1).tolist(), states.max(axis=1).tolist(), strict=True)
    return max(above(sum(((arb(high) - low) ** 2 for low, high in ends), arb(0)).sqrt()), 1.0)


def ticks_to(found: Distances, tolerance: float) -> int:
    """A tick from which the Wasserstein distance is at most the tolerance."""
    flow, x = found.flow, found.cycles.listing.states
    size, laws = diameter(x), found.start
    with precision():
        last = found.within(below(arb(tolerance) / size))[0]
    first = max((ticks for ticks, d in found.curve if d.upper > tolerance), default=0)
    cost = (last - first) * (len(laws.rows) * flow.jump.rows.nnz + _STEP_COST)
    if flow.continuous or first >= last or cost > _BUDGET:
        return last
    order, centre = np.argsort(x[0]), np.clip(np.round(x @ found.law), x.min(axis=1), x.max(axis=1))
    gaps, radii = np.diff(x[0, order]), np.sqrt(((x.T - centre) ** 2).sum(axis=1))
    for k in range(first.bit_length()):
        laws = flow.advance(laws, k) if first >> k & 1 else laws
    steps = first
    for n in range(first, last):
        excess = laws.rows - found.law
        if len(x) == 1:
            seen = np.abs(excess[:, order].cumsum(axis=1)[:, :-1]) @ gaps
        else:
            seen = np.abs(excess) @ radii
        # An error in a partial sum, or in the l1 norm, is multiplied by at most the diameter.
        error = laws.error + 2 * found.law_error + 4 * (flow.size + 1) * EPSILON
        if not (seen.max() + size * error) * ROUND_UP <= tolerance:
            steps = n + 1
        laws = flow.advance(laws, 0)
    return steps
