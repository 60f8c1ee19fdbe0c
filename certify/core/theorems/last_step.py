"""From a Wasserstein bound to total variation. docs/last-step.md has the proofs.

If the law of m steps moves by at most K in total variation, for each unit that their first state
moves, then W(X_n, X_inf) <= C r^n gives TV(X_(n+m), X_inf) <= K C r^n. The first bound is needed
only for the statistics of the state that the step uses, which form a chain of their own.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Annotated, Literal

import numpy as np
from flint import arb
from pydantic import Field

from certify.core import NotCertified, memory
from certify.core.engines import Inequality, mean
from certify.core.evidence import Audit, Derivation, Index, Proof, Reader, Record
from certify.core.graph import ONE, ZERO, Node, mask, unguarded
from certify.core.graph.forms import linear_form
from certify.core.interval import above, decimals
from certify.core.interval.balls import Ball
from certify.core.limits import STATE_SIZE
from certify.core.model import Chain, Support, precision
from certify.core.model.far import far_form
from certify.core.model.information import Moved, speed
from certify.core.tape.nodes import enclosed
from certify.core.theorems.convergence import (
    Geometric,
    GeometricBound,
    geometric_bounds,
    steps_to,
    undominated,
)
from certify.core.theorems.distance import MixingTerms
from certify.core.theorems.reduced import Reduced
from certify.core.theorems.shells import Shells

MOST_STEPS = 16  # that are taken together; a limit on work
_LEAST_RATE = 2.0**-20  # a smaller rate is raised to this, so that its powers can divide


def normal_covariance(chain: Chain) -> Ball:
    """That of the normal draws which the step only adds, with constant coefficients."""
    normal = {z: n.law for z, n in zip(chain.z, chain.noise, strict=True) if n.law.name == "normal"}
    bits = mask(normal)
    forms = [linear_form(f, bits) for f in unguarded(chain.step or ())]
    otherwise = mask(
        term for form in forms for term, weight in form.items() if term not in normal or weight.uses
    )
    added = [z for z in normal if not z.uses & otherwise]
    memory.require(4 * len(forms) * max(len(added), len(forms)), "the covariance of the noise")
    entries = [form[z] * normal[z].scale if z in form else ZERO for form in forms for z in added]
    B = Ball.of(enclosed([*entries, ZERO]))[:-1].reshape(len(forms), len(added))
    return B @ B.T


@precision()
def normal_speed(covariance: Ball) -> float:
    """1 / sqrt(2 pi lambda), for the least eigenvalue lambda: the speed at which a normal law moves
    with its mean. It is inf if the covariance may be singular."""
    least = -Ball(-covariance.mid, covariance.radius).top()
    finite = np.isfinite(covariance.size).all() and 0 < least < math.inf
    return above((2 * arb.pi() * least).rsqrt()) if finite else math.inf


def moved_draw(node: Node, z: Node) -> Moved:
    quotient = node.op == "div" and not node.args[0].uses & z.uses
    if quotient and (form := linear_form(node.args[1], z.uses)).keys() == {z}:
        return Moved(node, z, ZERO, node.args[0] / form[z], inverse=True)
    form = linear_form(node, z.uses)
    if form.keys() - {ONE} != {z}:
        raise NotCertified("a moved draw is not of the form a + b Z or b / Z")
    return Moved(node, z, form.get(ONE, ZERO), form[z])


def speed_inequality(support: Support, integrand: Node, far: bool) -> Inequality:
    """Scores K."""
    if far:
        (integrand,) = far_form([integrand], support.axes)
    return Inequality(support, (integrand,), (mean(0),), ("the speed K of the last step's law",))


class MovedDraw(Record):
    """`node` is a + b Z or b / Z, for the coordinate `draw` of the noise of the last steps."""

    node: Index
    draw: Index


class Smoothing(Record):
    """`proof` bounds K for so many `steps`, with the integrand in its `far` form or not."""

    steps: Annotated[int, Field(ge=1, le=MOST_STEPS)]
    moved: Annotated[list[MovedDraw], Field(max_length=4096)]
    far: bool
    proof: Proof

    def speed(self, live: Reduced, model: Reader, audit: Audit) -> float:
        support, last = live.after(self.steps)
        if any(m.draw >= len(support.noise) for m in self.moved):
            raise NotCertified("a moved draw is not in the noise")
        inputs, z = support.inputs, support.z
        moved = [moved_draw(model(m.node, inputs), z[m.draw]) for m in self.moved]
        inequality = speed_inequality(support, speed(support, last, moved), self.far)
        return max(audit.everywhere(live.chain, inequality, self.proof)[0], 0.0)


class LastStepMixing(MixingTerms):
    """`geometric` and `shells` are evidence for a rate of the `statistics`. With no
    `smoothing`, the step must add nonsingular normal noise to them."""

    engine: Literal["last step"] = "last step"
    statistics: Annotated[list[Index], Field(min_length=1, max_length=STATE_SIZE)]
    geometric: Annotated[list[Geometric], Field(max_length=64)]
    shells: Annotated[list[Shells], Field(max_length=64)]
    smoothing: Smoothing | None

    def derive(self, model: Reader, audit: Audit) -> Derivation:
        whole = model.on(self.domain)
        live = Reduced.of(whole, [model(k, whole.x) for k in self.statistics])
        asked = live.question(self.question(model))
        audit.premises += live.prove_premises(asked)
        if self.smoothing:
            K, m = self.smoothing.speed(live, model, audit), self.smoothing.steps
            how = "it is a function of draws whose densities move smoothly on fixed supports"
        else:
            K, m = normal_speed(normal_covariance(live.chain)), live.lag
            how = "the step adds normal noise, whose covariance is enclosed away from singular"
        if not math.isfinite(K):
            raise NotCertified("the step is not proved to add nonsingular normal noise")
        how += f"; the constant is at most {decimals.up(K)}"
        audit.premises.append((f"The law after {m} step{'s' * (m > 1)} is Lipschitz", how))
        bounds, times = [], []
        rates = geometric_bounds(live.chain, asked, self.geometric, self.shells, audit)
        for rate, C in rates:  # TV(X_(n+m), X_inf) <= size * r^n
            r = max(rate, _LEAST_RATE)
            size = Fraction(K) * C * Fraction(1 if self.smoothing else r)
            if math.isfinite(premultiplier := above(max(size, Fraction(1)) / Fraction(r) ** m)):
                bounds.append(GeometricBound(rate=r, premultiplier=premultiplier))
                n = steps_to(GeometricBound(rate=r, premultiplier=above(size)), self.tolerance)
                times += [] if n is None else [n + m]
        if not times:
            raise NotCertified("the evidence gives no bound with a finite constant")
        bounds = undominated(bounds, lambda bound: (bound.rate, bound.premultiplier))
        return Derivation(self.claiming(bounds=bounds, steps=min(times), longer_than=None))
