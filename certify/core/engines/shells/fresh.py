"""The part of a step that is affine in the state, with coefficients that are polynomials in
independent draws. It is expanded in products of orthonormal polynomials of those draws."""

from __future__ import annotations

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from flint import arb

from certify.core import Floats, memory
from certify.core.engines.shells.refusal import NoShells
from certify.core.graph import ONE, ZERO, Node, apply, mask, unrolled, walk
from certify.core.interval import above, below
from certify.core.interval.balls import Ball
from certify.core.model import Law, Noise, precision
from certify.core.tape.nodes import enclosed

Monomial = tuple[int, ...]  # the numbers of its draws, in order, each as often as its power
Polynomial = dict[Monomial, Node]

_MOST_PRODUCTS = 100_000  # of terms, in one product of two polynomials
_TILT = 0.5  # in deviations, the exponential moment asked of an unbounded law; a gamma has it
_CUTS = (60.0, 1e3, 1e6)  # in a law's scales: where its tail may be cut off, to enclose a moment


def _product(p: Polynomial, q: Polynomial) -> Polynomial:
    if len(p) * len(q) > _MOST_PRODUCTS:
        raise NoShells("a polynomial in the noise has too many terms")
    result: Polynomial = defaultdict(lambda: ZERO)
    for (m, a), (n, b) in itertools.product(p.items(), q.items()):
        result[tuple(sorted(m + n))] += a * b
    return result


def _polynomials(roots: Sequence[Node]) -> list[Polynomial]:
    roots = unrolled(roots)
    found: dict[Node, Polynomial] = {}
    for node in walk(roots, lambda node: not node.uses):
        if not node.uses:
            found[node] = {(): node}
            continue
        args = [found[arg] for arg in node.args]
        match node.op:
            case "input":
                found[node] = {(node.data[1],): ONE}
            case "add" | "sub":
                p, q = args
                found[node] = p | {m: apply(node.op, p.get(m, ZERO), b) for m, b in q.items()}
            case "neg":
                found[node] = {m: -a for m, a in args[0].items()}
            case "mul" | "square":
                found[node] = _product(args[0], args[-1])
            case "div" if not node.args[1].uses:
                found[node] = {m: a / node.args[1] for m, a in args[0].items()}
            case _:
                raise NoShells(f"a draw that is not an index goes through `{node.op}`")
    return [found[root] for root in roots]


@functools.lru_cache(maxsize=256)
@precision()
def _moments(law: Law) -> tuple[arb, arb]:
    """The mean and the standard deviation."""
    if law.name == "normal":
        return arb(law.centre), arb(law.scale)
    if math.isfinite(law.high - law.low):
        _, first, second = law.moments(law.low, law.high)
    else:
        cut = min((k * law.scale for k in _CUTS), key=lambda cut: max(law.tail(cut, 2, 0), 1e-30))
        rest = law.tail(cut, 2, 0)
        if not rest < math.inf:
            raise NoShells(f"{law} has no finite variance")
        ends = below(arb(law.centre) - cut), above(arb(law.centre) + cut)
        _, first, second = (m + arb(0, rest) for m in law.moments(*ends))
    variance = second - first * first
    return first, arb(max(below(variance), 0.0)).sqrt().union(arb(above(variance)).sqrt())


@functools.lru_cache(maxsize=256)
@precision()
def _expansion(law: Law, power: int) -> list[Node]:
    """The coefficients of Z^power in the orthonormal polynomials p_0 = 1, p_1, ... of the law.

    Z = mean + sd p_1. For a symmetric law, p_1^2 = 1 + sqrt(kurtosis - 1) p_2.
    """
    mean, sd = _moments(law)
    kurtosis = {"normal": arb(3), "uniform": arb(9) / 5}.get(law.name)
    if power == 1:
        balls = [mean, sd]
    elif power == 2 and kurtosis is not None:
        balls = [mean * mean + sd * sd, 2 * mean * sd, sd * sd * (kurtosis - 1).sqrt()]
    else:
        raise NoShells(f"the step has the power {power} of a draw from {law}")
    return [
        ZERO if b.is_zero() else apply("hull", below(b), above(b), data=(law, power, k))
        for k, b in enumerate(balls)
    ]


@functools.lru_cache(maxsize=256)
@precision()
def _reach(law: Law) -> tuple[float, float]:
    """(B, most) such that E[p_1^2 exp(s |p_1|)] <= exp(s B) for 0 <= s <= most. A normal draw is a
    limit of sums of small ones, and gets B = 0."""
    if law.name == "normal":
        return 0.0, math.inf
    mean, sd = _moments(law)
    if math.isfinite(law.high - law.low):
        return max(above((law.high - mean) / sd), above((mean - law.low) / sd)), math.inf
    if not (rate := above(_TILT / sd)) < math.inf:
        return math.inf, math.inf
    # |Z - mean| <= (1 + |mean|) (1 + |Z|). The mean's logarithm is convex in s, and 0 at 0.
    moment = law.tail(0, 2, rate) * ((1 + abs(mean)) / sd) ** 2 * (abs(mean) * rate).exp()
    return above(moment.log() / _TILT), _TILT


@dataclass(frozen=True)
class Affine:
    """matrix x + constant + the sum over k of (matrices[k] x + vectors[k]) P_k, for orthonormal
    P_k of mean 0. `matrices` is None if they are all 0.

    If every `reach` is finite, then `matrices` is None and the P_k are independent, and each is
    normal or has E[P_k^2 exp(s |P_k|)] <= exp(s reach[k]) for s up to tilt[k].
    """

    matrix: Ball
    constant: Ball
    matrices: Ball | None
    vectors: Ball
    reach: Floats
    tilt: Floats


def affine(entries: Mapping[tuple[int, int], Node], d: int, noise: Sequence[Noise]) -> Affine:
    """Entry (i, j) multiplies x_j in coordinate i of the step, and (i, d) is its constant term."""
    terms: dict[tuple[Monomial, int, int], Node] = defaultdict(lambda: ZERO)
    for (i, j), polynomial in zip(entries, _polynomials(list(entries.values())), strict=True):
        for monomial, coefficient in polynomial.items():
            expanded: Polynomial = {(): coefficient}  # now a power stands for that of p_power
            for z in sorted(set(monomial)):
                series = enumerate(_expansion(noise[z].law, monomial.count(z)))
                expanded = _product(expanded, {(z,) * k: c for k, c in series if c is not ZERO})
            for product, value in expanded.items():
                terms[product, i, j] += value
    assert not mask(terms.values())
    numbers = {p: k for k, p in enumerate(sorted({p for p, _, _ in terms} | {()}))}
    varies = any(p and j < d for p, _, j in terms)
    values = Ball.of(enclosed([*terms.values(), ZERO]))
    layers = len(numbers) if varies else 1
    memory.require(4 * layers * d * d, "the moments of the step")
    linear, constant = (Ball.exact(np.zeros(s)) for s in ((layers, d, d), (len(numbers), d)))
    for (p, i, j), mid, radius in zip(terms, values.mid[:, 0], values.radius[:, 0], strict=False):
        ball, place = (linear, (numbers[p], i, j)) if j < d else (constant, (numbers[p], i))
        ball.mid[place], ball.radius[place] = mid, radius
    unbounded = math.inf, math.inf
    pairs = [unbounded if varies or len(p) > 1 else _reach(noise[p[0]].law) for p in numbers if p]
    reach, tilt = np.reshape(pairs, (-1, 2)).T
    matrices = linear[1:] if varies else None
    return Affine(linear[0], constant[0], matrices, constant[1:], reach, tilt)
