"""From contractive drift to bounds on W(X_n, X_inf). docs/guarantees.md has the proofs.

With KV(x) = E[Df(x) V(f(x))] and L(V) = E[|X_1 - X_0| * the mean of V from X_0 to X_1]:

- geometric: KV <= rV and V - KV >= u > 0 give W <= r^n L(V) / u;
- polynomial: V_0 = 1 and V_k - KV_k >= u_k V_(k-1) give
  W <= L(V_m) / (u_1 ... u_m) / product over k = 1..m-1 of (1 + n/k).
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated

from flint import arb
from pydantic import Field

from certify.core import InputError, NotCertified
from certify.core.engines import Inequality, mean
from certify.core.evidence import (
    Audit,
    Drift,
    Index,
    Proof,
    Reader,
    Record,
    Section,
    StoredNoise,
    loaded_noise,
)
from certify.core.graph import ONE, Node, apply, by_cases, jacobian, substitute, variable
from certify.core.interval import above, below
from certify.core.model import (
    Chain,
    Convergence,
    Noise,
    Support,
    enclosure,
    make_law,
    precision,
    premises,
)
from certify.core.theorems.norms import Norm, gram
from certify.core.witnesses import Witness, displacement

Order = Annotated[int, Field(ge=1, le=64)]
_MOST_STEPS = 2**62


@dataclass(frozen=True)
class GeometricBound:
    """Certified: W(X_n, X_inf) <= premultiplier * rate^n for all n."""

    rate: float
    premultiplier: float


@dataclass(frozen=True)
class PolynomialBound:
    """Certified: W(X_n, X_inf) <= constant / product over k = 1..order-1 of (1 + n/k) for all n."""

    order: int
    constant: float


class Geometric(Record):
    """`drift` proves r and -u; `length` proves L."""

    norm: Norm
    drift: Drift
    length: Proof


class Link(Record):
    """`drift` proves -u_k; `length` proves L(V_k), for the orders that need it."""

    drift: Drift
    length: Proof | None


class StatedRate(Record):
    rate: float
    premultiplier: float


class StatedOrder(Record):
    order: Order
    constant: float


class ConvergenceSection(Section):
    start: list[Index] | None
    start_noise: list[StoredNoise]
    tolerance: Annotated[float, Field(gt=0)]
    orders: list[Order]
    geometric: list[Geometric]
    link_norm: Norm | None
    links: list[Link]
    bounds: list[StatedRate] = Field(default_factory=list)
    polynomial: list[StatedOrder] = Field(default_factory=list)
    steps: int | None = None

    def proofs(self) -> Iterator[Proof]:
        items: list[Geometric | Link] = [*self.geometric, *self.links]
        for item in items:
            yield from (proof for proof in (item.drift.proof, item.length) if proof)

    def question(self, model: Reader) -> Convergence:
        own = len(model.chain.noise)
        noise = loaded_noise([*model.stored.noise, *self.start_noise])[own:]
        if {n.subset for n in noise} & {n.subset for n in model.chain.noise} - {None}:
            raise InputError("a start cannot share a subset with the step")
        inputs = [variable("noise", own + k) for k in range(len(noise))]
        start = None if self.start is None else tuple(model(k, inputs) for k in self.start)
        if model.chain.step is None or (start is not None and len(start) != len(model.chain.axes)):
            raise InputError("convergence needs a step, and a start for each coordinate")
        return Convergence(start, noise, self.tolerance, tuple(self.orders))


def lipschitz(chain: Chain, norm: Norm) -> Node:
    """Df, with each kink's branch chosen once."""
    return by_cases([norm.lipschitz(jacobian(chain.f, chain.x))])[0]


def drift_inequality(chain: Chain, norm: Norm, V: Witness, short: bool) -> Inequality:
    """Scores KV / V and KV - V.

    Directionally, with p = V(f(x)) / V(x) and A the Jacobian in the norm's basis, Cauchy-Schwarz
    gives E[p |Au|] <= sqrt(E[p] * largest eigenvalue of E[p A'A]) |u| for every vector u.
    """
    axes, d = chain.axes, len(chain.axes)
    here = V.at(axes, chain.x)
    if V.exponential:
        there, weight = apply("exp", V.increment(axes, chain.x, chain.f, short)), ONE
    else:
        there, weight = V.at(axes, chain.f), here
    if norm.kind == "directional":
        rows = gram(norm.transformed(jacobian(chain.f, chain.x)))
        entries = by_cases([rows[i][j] for i in range(d) for j in range(i, d)])
        integrands = (there, *(there * entry for entry in entries))
        rate = norm.stretch(d) * apply("sqrt", apply("max", mean(0), 0) * apply("max", mean(1), 0))
    else:
        integrands, rate = (lipschitz(chain, norm) * there,), mean(0)
    return Inequality(
        premises.support_of(chain),
        integrands,
        (rate, (rate - 1) * here),
        ("the rate r, in KV <= rV", "inf (V - KV)"),
        weight,
        matrix=d * (norm.kind == "directional"),
    )


def link_inequality(
    chain: Chain, norm: Norm, V: Witness, previous: Witness, order: int
) -> Inequality:
    """Scores (KV_k - V_k) / V_(k-1)."""
    axes = chain.axes
    change = lipschitz(chain, norm) * V.at(axes, chain.f) - V.at(axes, chain.x)
    name = f"link {order} of the sequence of drift inequalities"
    weight = previous.at(axes, chain.x)
    return Inequality(premises.support_of(chain), (change,), (mean(0),), (name,), weight)


def length_inequality(chain: Chain, question: Convergence, norm: Norm, V: Witness) -> Inequality:
    """Scores L(V): from the start, or from each state."""
    noise = (*chain.noise, *question.start_noise, Noise("position", make_law("uniform", (0, 1))))
    support = Support(chain.axes, noise)
    step = [displacement(x, f) for x, f in zip(chain.x, chain.f, strict=True)]
    between = [x + support.z[-1] * move for x, move in zip(chain.x, step, strict=True)]
    integrand = norm.length(step) * V.at(chain.axes, between)
    if question.start is not None:
        (integrand,) = substitute([integrand], dict(zip(chain.x, question.start, strict=True)))
    return Inequality(support, (integrand,), (mean(0),), ("the first step's length L",))


def _constant(norm: Norm, d: int, length: float, floors: Sequence[float]) -> float:
    """L over the product of the floors, as a Euclidean distance."""
    factor = float(enclosure([norm.to_euclidean(d)], Support(())).high[0])
    if not (math.isfinite(factor) and min(floors) > 0):
        return math.inf
    return above(Fraction(factor) * Fraction(max(length, 0.0)) / math.prod(map(Fraction, floors)))


@precision()
def steps_to(bound: GeometricBound | PolynomialBound, tolerance: float) -> int | None:
    """The least n at which the bound is proved to be at most the tolerance."""

    def reached(n: int) -> bool:
        if isinstance(bound, GeometricBound):
            return bool(bound.premultiplier * arb(bound.rate) ** n <= tolerance)
        return bool(bound.constant <= arb(tolerance) * math.comb(n + bound.order - 1, n))

    steps = bisect.bisect_left(range(_MOST_STEPS), True, key=reached)
    return steps if steps < _MOST_STEPS else None


@dataclass(frozen=True)
class Derived:
    bounds: tuple[GeometricBound, ...]
    polynomial: tuple[PolynomialBound, ...]


def prove_start(chain: Chain, question: Convergence) -> None:
    if chain.integer.any():
        raise NotCertified(
            "integer states do not form a convex domain, which the rate theorems need"
        )
    if question.start is not None:
        support = Support(chain.axes, chain.noise + question.start_noise)
        premises.defined(chain, support, question.start)
        reach = enclosure(question.start, support)
        if (reach.low < chain.low).any() or (reach.high > chain.high).any():
            raise NotCertified("the start is not proved to lie in the domain")


def derive(
    chain: Chain, question: Convergence, section: ConvergenceSection, audit: Audit
) -> Derived:
    chain, d = audit.domain(chain, section, ()), len(chain.axes)
    prove_start(chain, question)
    audit.premises.append(("The step is continuous", premises.continuous(chain)))

    def positive(drift: Drift) -> Witness:
        V = audit.witness(drift.witness, chain)
        if not (V.bounded_below and (V.exponential or V.least > 0)):
            raise NotCertified("a witness is not bounded away from 0")
        return V

    def length(norm: Norm, V: Witness, proof: Proof) -> float:
        return audit(chain, length_inequality(chain, question, norm, V), proof)[0]

    bounds, constants = [], dict.fromkeys(question.orders, math.inf)
    for item in section.geometric:
        V = positive(item.drift)
        inequality = drift_inequality(chain, item.norm, V, item.drift.short)
        r, minus_u = audit(chain, inequality, item.drift.proof)
        L = length(item.norm, V, item.length)
        if not (0 <= r < 1 and minus_u < 0):
            raise NotCertified(f"the drift inequality gives r = {r:.6g}, which is no contraction")
        bounds.append(GeometricBound(r, _constant(item.norm, d, L, [-minus_u])))
        for m in constants:  # V_k = V / (u (1 - r)^(k - 1)) is a sequence of drift functions
            floors = [-minus_u] + [below(1 - Fraction(r))] * (m - 1)
            constants[m] = min(constants[m], _constant(item.norm, d, L, floors))
    previous, floors = Witness.flat(), []
    for m, link in enumerate(section.links, 1):
        V, norm = positive(link.drift), section.link_norm or Norm(kind="l2")
        (minus_u,) = audit(chain, link_inequality(chain, norm, V, previous, m), link.drift.proof)
        if not minus_u < 0:
            raise NotCertified(f"link {m} of the sequence has no negative drift")
        previous, floors = V, [*floors, -minus_u]
        if link.length is not None and m in constants:
            constants[m] = min(
                constants[m], _constant(norm, d, length(norm, V, link.length), floors)
            )
    return Derived(
        tuple(bound for bound in bounds if math.isfinite(bound.premultiplier)),
        tuple(PolynomialBound(m, c) for m, c in constants.items() if math.isfinite(c)),
    )


def check(model: Reader, section: ConvergenceSection, audit: Audit) -> list[str]:
    """Derive the section's claims again, and put each into words."""
    derived = derive(model.chain, section.question(model), section, audit)
    geometric = [GeometricBound(b.rate, b.premultiplier) for b in section.bounds]
    polynomial = [PolynomialBound(b.order, b.constant) for b in section.polynomial]
    findings = []
    for b in geometric:
        findings.append(f"W(X_n, X_inf) <= {b.premultiplier!r} * {b.rate!r}^n for all n")
        if not any(k.rate <= b.rate and k.premultiplier <= b.premultiplier for k in derived.bounds):
            raise NotCertified(f"the evidence does not give {findings[-1]}")
    for p in polynomial:
        findings.append(
            f"W(X_n, X_inf) <= {p.constant!r} / binomial(n + {p.order - 1}, n) for all n"
        )
        if not any(k.order == p.order and k.constant <= p.constant for k in derived.polynomial):
            raise NotCertified(f"the evidence does not give {findings[-1]}")
    if section.steps is not None:
        findings.append(f"W(X_n, X_inf) <= {section.tolerance!r} from n = {section.steps} on")
        known: list[GeometricBound | PolynomialBound] = [*derived.bounds, *derived.polynomial]
        counts = [n for bound in known if (n := steps_to(bound, section.tolerance)) is not None]
        if not any(n <= section.steps for n in counts):
            raise NotCertified(f"the evidence does not give {findings[-1]}")
    return findings
