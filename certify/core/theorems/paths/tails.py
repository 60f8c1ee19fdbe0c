"""How long a chain that has not yet stopped can still take. docs/stopping-times.md has the proofs.

Given p >= P(T > t), a wait or a drift gives (p', U) for which the excess R = max(T - t, 0) has
E R <= p' U and E R^2 <= 2 p' U^2.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Annotated, Literal

from flint import arb
from pydantic import Field

from certify.core import Floats, NotCertified
from certify.core.engines import Inequality, mean
from certify.core.evidence import Audit, Drift
from certify.core.graph import ONE, ZERO, Node, apply, choose
from certify.core.interval import Box, above, decimals
from certify.core.model import Axis, Chain, ahead, drift, extent, support_of
from certify.core.tape import Program
from certify.core.theorems.paths.waits import Absorbed, Attracted, Drained, Excess
from certify.core.witnesses import TableWitness


def geometric_inequality(chain: Chain, until: Node, V: TableWitness, short: bool) -> Inequality:
    """Scores HV / V - 1, for a step or a jump."""

    def ratio(axes: Sequence[Axis], y: Sequence[Node]) -> Node:
        return ONE if y == chain.x else apply("exp", V.increment(axes, chain.x, y, short))

    timed, going = chain.speed is not None, 1 - until
    kept = going if timed else choose(ahead(chain, [until])[0], ZERO, ONE)
    change = drift(chain, ratio if V.exponential else V.at, ZERO, kept)
    weight = (chain.speed or ONE) * (ONE if V.exponential else V.at(chain.axes, chain.x))
    names = ("the geometric drift",)
    return Inequality(support_of(chain), (change,), (mean(0),), names, weight, going)


class DriftTail(Drift):
    """A function V >= 1 with HV <= (1 - e) V gives P(T > t) <= 3 V(x) exp(-a t), where a is e times
    the least speed."""

    kind: Literal["drift"] = "drift"

    def establish(self, chain: Chain, until: Node, audit: Audit) -> Excess:
        V = self.witness.load(len(chain.axes))
        if not V.least >= (0 if V.exponential else 1):
            raise NotCertified("the function that bounds the tail of T is below 1 somewhere")
        inequality = geometric_inequality(chain, until, V, self.short)
        e, slowest = min(-audit.everywhere(chain, inequality, self.proof)[0], 1.0), 1.0
        if chain.speed is not None:
            waits = choose(until, ZERO, 1 / chain.speed)
            slowest = math.nextafter(1 / max(extent(waits, support_of(chain))[1], 1e-300), 0)
        if not (e > 0 and slowest > 0):
            raise NotCertified("no geometric drift is proved, so the tail of T is not bounded")
        drift = f"E[V(X_1); X_1 has not stopped] <= (1 - {decimals.down(e)}) V(x)"
        how = f"V >= 1 and {drift} where `until` is false"
        audit.premises.append(("T has a geometric tail", how))
        size = Program([V.at(chain.axes, chain.x)], chain.x)

        def excess(starts: Floats, t: float, p: arb) -> tuple[arb, arb]:
            a = arb(e) * slowest
            bound = 3 * arb(size.bounds(Box.point(starts)).high.max()) * (-a * t).exp()
            least = arb(max(min(above(p), above(bound)), 1e-300))
            return least, (1 + max(above((bound / least).log()), 0.0)) / a

        return excess


Tail = Annotated[Absorbed | Drained | Attracted | DriftTail, Field(discriminator="kind")]
