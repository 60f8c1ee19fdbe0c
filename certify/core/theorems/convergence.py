"""From contractive drift to bounds on W(X_n, X_inf). docs/rates.md has the proofs.

With KV(x) = E[Df(x) V(f(x))] and L(V) = E[|X_1 - X_0| * the mean of V from X_0 to X_1]:

- geometric: KV <= rV and V - KV >= u > 0 give W <= r^n c L(V) / u, where c turns the norm into
  the Euclidean one. A curve to a stationary state (curves.py) may give a smaller pre-multiplier;
- polynomial: V_0 = 1 and V_k - KV_k >= u_k V_(k-1) give
  W <= c L(V_m) / (u_1 ... u_m) / product over k = 1..m-1 of (1 + n/k).

In continuous time, at a constant speed s, the geometric bound holds with exp(-s (1 - r)) for r and
the time for n: see docs/events.md.
"""

from __future__ import annotations

import bisect
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Literal, Self, TypeVar

from flint import arb
from pydantic import Field

from certify.core import NotCertified
from certify.core.engines import Inequality, mean
from certify.core.evidence import (
    Audit,
    Derivation,
    Drift,
    Index,
    Proof,
    Reader,
    Record,
    Section,
    StoredNoise,
    StoredWitness,
    require,
)
from certify.core.graph import ONE, Node, apply, by_cases, constant, substitute, unguarded
from certify.core.interval import above
from certify.core.model import (
    Chain,
    Noise,
    Premise,
    Question,
    Support,
    drift,
    enclosure,
    make_law,
    precision,
    premises,
)
from certify.core.model.far import far_form
from certify.core.model.slopes import step_jacobian
from certify.core.model.starts import require_start
from certify.core.theorems.curves import Curve, curve_lengths
from certify.core.theorems.norms import Norm, gram
from certify.core.theorems.shells import Shells, establish
from certify.core.witnesses import TableWitness, Witness, displacement

Order = Annotated[int, Field(ge=1, le=64)]
_MOST_STEPS = 2**62
T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Convergence(Question):
    """`orders` are those of the polynomial bounds that are wanted."""

    tolerance: float = 0.01
    orders: tuple[int, ...] = ()


class GeometricBound(Record):
    """The claim that W(X_n, X_inf) <= premultiplier * rate^n for all n."""

    rate: float
    premultiplier: float

    def finding(self, derived: Iterable[Self], n: str) -> tuple[bool, str]:
        """Whether a derived bound implies this one; and this one in words, at the time `n`."""
        holds = any(k.rate <= self.rate and k.premultiplier <= self.premultiplier for k in derived)
        return holds, f"{self.premultiplier!r} * {self.rate!r}^{n} for all {n}"


class PolynomialBound(Record):
    """The claim that W(X_n, X_inf) <= constant / binomial(n + order - 1, n) for all n."""

    order: Order
    constant: float


class Geometric(Record):
    """`drift` proves r and -u; `length` proves L. With `far`, the drift has the step in its far
    form."""

    norm: Norm
    drift: Drift
    length: Proof
    curve: Curve | None = None
    far: bool = False


class Link(Record):
    """`drift` proves -u_k; `length` proves L(V_k), for the orders that need it."""

    drift: Drift
    length: Proof | None


def lipschitz(chain: Chain, norm: Norm) -> Node:
    """Df, with each kink's branch chosen once."""
    return by_cases([norm.lipschitz(step_jacobian(chain))])[0]


def drift_inequality(
    chain: Chain, norm: Norm, V: Witness, short: bool, far: bool = False
) -> Inequality:
    """Scores KV / V and KV - V.

    Directionally, with p = V(f(x)) / V(x) and A the Jacobian in the norm's basis, Cauchy-Schwarz
    gives E[p |Au|] <= sqrt(E[p] * largest eigenvalue of E[p A'A]) |u| for every vector u.
    """
    axes, d = chain.axes, len(chain.axes)
    here = V.at(axes, chain.x)

    def form(nodes: Sequence[Node]) -> Sequence[Node]:
        return far_form(unguarded(nodes), axes) if far else nodes

    # Each mean is divided by V(x): by the weight, or else within the increment of log V.
    if V.exponential:
        there, weight = apply("exp", V.increment(axes, chain.x, form(chain.f), short)), ONE
    else:
        there, weight = V.at(axes, form(chain.f)), here
    if norm.kind == "directional":
        rows = gram(norm.transformed(step_jacobian(chain)))
        entries = form(by_cases([rows[i][j] for i in range(d) for j in range(i, d)]))
        integrands = (there, *(there * entry for entry in entries))
        rate = norm.stretch(d) * apply("sqrt", apply("max", mean(0), 0) * apply("max", mean(1), 0))
    else:
        integrands, rate = (form([lipschitz(chain, norm)])[0] * there,), mean(0)
    return Inequality(
        premises.support_of(chain),
        integrands,
        (rate, (rate - 1) * here),
        ("the rate r, in KV <= rV", "-u, in KV - V <= -u"),
        weight,
        matrix=d * (norm.kind == "directional"),
    )


def link_inequality(
    chain: Chain, norm: Norm, V: Witness, previous: Witness, order: int
) -> Inequality:
    """Scores (KV_k - V_k) / V_(k-1)."""
    change = drift(chain, V.at, weight=lipschitz(chain, norm))
    name = f"link {order} of the sequence of drift inequalities"
    weight = previous.at(chain.axes, chain.x)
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


def _constant(
    norm: Norm, d: int, lengths: Sequence[float], margins: Sequence[float]
) -> Fraction | None:
    """A sum of lengths over the product of the margins, as a Euclidean distance, if finite."""
    factor = _upper_end(norm.to_euclidean(d))
    if not (math.isfinite(factor) and min(margins) > 0):
        return None
    length = sum(Fraction(max(part, 0.0)) for part in lengths)
    return Fraction(factor) * length / math.prod(map(Fraction, margins))


@precision()
def steps_to(bound: GeometricBound | PolynomialBound, tolerance: float) -> int | None:
    """The least n at which the bound is proved to be at most the tolerance."""

    def reached(n: int) -> bool:
        if isinstance(bound, GeometricBound):
            return bool(bound.premultiplier * arb(bound.rate) ** n <= tolerance)
        return bool(bound.constant <= arb(tolerance) * math.comb(n + bound.order - 1, n))

    steps = bisect.bisect_left(range(_MOST_STEPS), True, key=reached)
    return steps if steps < _MOST_STEPS else None


def _upper_end(node: Node) -> float:
    return float(enclosure([node], Support(())).high[0])


def in_time(bound: GeometricBound, speed: Node) -> GeometricBound:
    """E r^N = exp(-speed (1 - r) t), where N is the Poisson number of steps by the time t."""
    rate = _upper_end(apply("exp", speed * (constant(bound.rate) - 1)))
    return GeometricBound(rate=max(rate, sys.float_info.min), premultiplier=bound.premultiplier)


def time_to(bound: GeometricBound, tolerance: float) -> float:
    """A time from which the bound, whose rate is in (0, 1), is at most the tolerance."""
    if bound.premultiplier <= tolerance:
        return 0.0
    excess = apply("log", bound.premultiplier) - apply("log", tolerance)
    time = _upper_end(excess / -apply("log", bound.rate))
    return time if time >= 0 else math.inf


def fewest_steps(
    bounds: Iterable[GeometricBound | PolynomialBound], tolerance: float, timed: bool = False
) -> float | None:
    if timed:
        times = (time_to(b, tolerance) for b in bounds if isinstance(b, GeometricBound))
        return min(filter(math.isfinite, times), default=None)
    return min((n for b in bounds if (n := steps_to(b, tolerance)) is not None), default=None)


def undominated(items: Iterable[T], key: Callable[[T], tuple[float, float]]) -> list[T]:
    """By rising rate, the items with a lower pre-multiplier than every faster one."""
    ordered = sorted(items, key=key)
    return [a for k, a in enumerate(ordered) if all(key(a)[1] < key(b)[1] for b in ordered[:k])]


def prove_premises(chain: Chain, question: Convergence) -> list[Premise]:
    """The domain is convex and holds the start, and the step is continuous and keeps to it."""
    if chain.speed is not None and chain.speed.uses:
        raise NotCertified(
            "the rates of the events depend on the state, so two copies of the chain do not jump "
            "together, which the rate theorems need"
        )
    if chain.integer.any():
        raise NotCertified(
            "integer states do not form a convex domain, which the rate theorems need"
        )
    require_start(chain, question)
    return [("The step is continuous", premises.continuous(chain)), *premises.closed(chain)]


def _positive(stored: StoredWitness, chain: Chain) -> Witness:
    V = stored.load(len(chain.axes))
    if not V.least > (-math.inf if V.exponential else 0):
        raise NotCertified("a witness is not bounded away from 0")
    return V


def geometric_bounds(
    chain: Chain,
    question: Convergence,
    on_cells: Sequence[Geometric],
    on_shells: Sequence[Shells],
    audit: Audit,
) -> Iterator[tuple[float, Fraction]]:
    """Each (r, C) says that after n steps, curves that lead from X_n to the stationary law have a
    mean Euclidean length of at most C r^n. The premises must have been proved."""
    d = len(chain.axes)
    for item in on_cells:  # KV <= rV and V - KV >= u give C = c L / u
        V, norm = _positive(item.drift.witness, chain), item.norm
        inequality = drift_inequality(chain, norm, V, item.drift.short, item.far)
        r, minus_u = audit.everywhere(chain, inequality, item.drift.proof)
        L = audit.everywhere(chain, length_inequality(chain, question, norm, V), item.length)
        if not (0 <= r < 1 and minus_u < 0):
            raise NotCertified(f"the drift inequality gives r = {r:.6g}, which is no contraction")
        found = [_constant(norm, d, L, [-minus_u])]
        if item.curve:  # C = c (E g(X_0) + E g(Y)) / inf V
            least = -_upper_end(-apply("exp", V.least)) if V.exponential else V.least
            lengths = curve_lengths(chain, question, norm, V, item.curve, audit)
            found.append(_constant(norm, d, lengths, [least]))
        if finite := [C for C in found if C is not None]:
            yield r, min(finite)
    for evidence in on_shells:
        establish(chain, question, evidence)
        yield from ((w.rate, Fraction(w.premultiplier)) for w in evidence.witnesses)


class ConvergenceSection(Section):
    """The evidence is `geometric`, `links` and `shells`; the claims are `bounds`, `polynomial`
    and `steps`. Any of the claims also says that there is exactly one stationary law."""

    STREAM = 0
    engine: Literal["cells"] = "cells"
    start: list[Index] | None
    start_noise: list[StoredNoise]
    tolerance: Annotated[float, Field(gt=0)]
    orders: list[Order]
    geometric: list[Geometric]
    link_norm: Norm | None
    links: list[Link]
    shells: list[Shells] = Field(default_factory=list)
    bounds: list[GeometricBound] = Field(default_factory=list)
    polynomial: list[PolynomialBound] = Field(default_factory=list)
    steps: int | float | None = None

    def question(self, model: Reader) -> Convergence:
        start, noise = model.start(self.start, self.start_noise)
        return Convergence(
            start=start, start_noise=noise, tolerance=self.tolerance, orders=tuple(self.orders)
        )

    def derive(self, model: Reader, audit: Audit) -> Derivation:
        chain, question = model.on(self.domain), self.question(model)
        audit.premises += prove_premises(chain, question)
        if self.orders or self.links:
            premises.in_steps(chain, "polynomial bounds are not derived in continuous time")
        d, bounds, constants = len(chain.axes), [], dict.fromkeys(self.orders, math.inf)
        for r, C in geometric_bounds(chain, question, self.geometric, self.shells, audit):
            if math.isfinite(above(C)):
                bounds.append(GeometricBound(rate=r, premultiplier=above(C)))
            for m in constants:  # binomial(n + m - 1, n) r^n <= (1 - r)^(1 - m)
                constants[m] = min(constants[m], above(C / (1 - Fraction(r)) ** (m - 1)))
        previous: Witness = TableWitness.flat()
        margins, norm = list[float](), self.link_norm or Norm(kind="l2")
        for m, link in enumerate(self.links, 1):  # V_m - KV_m >= u_m V_(m-1)
            V = _positive(link.drift.witness, chain)
            inequality = link_inequality(chain, norm, V, previous, m)
            (minus_u,) = audit.everywhere(chain, inequality, link.drift.proof)
            if not minus_u < 0:
                raise NotCertified(f"link {m} of the sequence has no negative drift")
            previous, margins = V, [*margins, -minus_u]
            if link.length is not None and m in constants:
                inequality = length_inequality(chain, question, norm, V)
                L = audit.everywhere(chain, inequality, link.length)
                if (own := _constant(norm, d, L, margins)) is not None:
                    constants[m] = min(constants[m], above(own))
        if chain.speed is not None:
            bounds = [b for bound in bounds if (b := in_time(bound, chain.speed)).rate < 1]
        bounds = undominated(bounds, lambda bound: (bound.rate, bound.premultiplier))
        orders = [
            PolynomialBound(order=m, constant=c) for m, c in constants.items() if c < math.inf
        ]
        if not (bounds or orders):
            raise NotCertified("the evidence gives no bound with a finite constant")
        steps = fewest_steps(bounds or orders, self.tolerance, chain.speed is not None)
        return Derivation(self.claiming(bounds=bounds, polynomial=orders, steps=steps))

    def findings(self, derived: Self, model: Reader) -> list[str]:
        timed = model.chain.speed is not None
        n = "t" if timed else "n"
        found = [b.finding(derived.bounds, n) for b in self.bounds]
        for p in self.polynomial:
            holds = any(k.order == p.order and k.constant <= p.constant for k in derived.polynomial)
            found.append((holds, f"{p.constant!r} / binomial(n + {p.order - 1}, n) for all n"))
        if self.steps is not None:
            steps = fewest_steps([*derived.bounds, *derived.polynomial], self.tolerance, timed)
            holds = steps is not None and steps <= self.steps
            found.append((holds, f"{self.tolerance!r} from {n} = {self.steps} on"))
        return [require(holds, f"W(X_{n}, X_inf) <= {bound}") for holds, bound in found]
