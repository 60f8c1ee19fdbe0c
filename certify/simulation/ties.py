"""Comparisons that rounding decides, as when ten steps of 0.1 are compared with 1.

A simulation in doubles then follows another chain than the one that was written.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from certify.case.opaque import Opaque
from certify.core import Floats
from certify.core.graph import ONE, Node, apply, jumps, mask, tested, walk
from certify.core.interval import Box
from certify.core.model import Chain, draw
from certify.simulation import tuning
from certify.simulation.estimates import Doubt
from certify.simulation.points import PointProgram


def _distance_to_tie(node: Node) -> Node:
    value = tested(node)
    return value - apply("floor", value + 0.5) if node.op == "floor" else value


def rounding_decides(
    chain: Chain, roots: Sequence[Node], x: Floats, rng: np.random.Generator, active: Node = ONE
) -> Doubt | None:
    """Follow some paths in doubles and in intervals, for as long as they are `active`.

    An exact tie in doubles, as in x - min(x, d) <= 0, is what the user meant. One that is missed
    by a rounding error is not.
    """
    real = mask(v for v, axis in zip(chain.x, chain.axes, strict=True) if not axis.integer)
    nodes = walk([*chain.f, *roots, active])
    switches = [n for n in nodes if jumps(n) and n.op != "lookup" and n.uses & real]
    if isinstance(chain, Opaque) or not switches:
        return None
    d = len(chain.axes)
    program = PointProgram([active, *chain.f, *map(_distance_to_tie, switches)], chain.x, chain.z)
    x = x[:, np.resize(np.arange(x.shape[1]), tuning.TIE_PATHS)]
    box = Box.point(x)
    for _ in range(min(tuning.TIE_STEPS, int(tuning.TIE_BUDGET / x.shape[1] / len(program)) + 1)):
        z = draw(chain.noise, rng, x.shape[1])
        values, bounds = program.values(x, z), program.bounds(box, Box.point(z))
        gaps = bounds.rows(slice(1 + d, None))
        thin = (box.high - box.low).max(axis=0) <= tuning.THIN * (1 + np.abs(x).max(axis=0))
        tied = (gaps.low <= 0) & (gaps.high >= 0) & (values[1 + d :] != 0) & thin
        if tied.any():
            place = chain.place(x[:, tied.any(axis=0).argmax()])
            return Doubt(
                f"near {place}, rounding decides a comparison, so a simulation in doubles does not "
                "follow the chain as it is written",
                "Count the steps in an integer variable, or move the threshold between two values.",
            )
        going = thin & (values[0] > 0)
        if not going.any():
            break
        x, box = values[1 : 1 + d, going], bounds.rows(slice(1, 1 + d)).columns(going)
    return None
