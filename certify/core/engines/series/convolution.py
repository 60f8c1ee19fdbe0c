"""The exact density of a sum of uniform, triangular, Laplace, exponential and Erlang draws.

Each has a transform E exp(-sZ) that is a sum of terms c exp(-as) / (s - r)^m, with rational c, a
and r. Partial fractions keep a product in that form. For small s > 0, such a term is the transform
of c (z - a)^(m - 1) exp(r (z - a)) / (m - 1)! on z > a if r <= 0, and otherwise of minus that
on z < a.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from certify.core import NotCertified, runtime
from certify.core.graph import Node, apply, power, rational, reduced, total
from certify.core.model import Law

Summands = tuple[tuple[Fraction, Law], ...]
Transform = dict[tuple[Fraction, Fraction, int], Fraction]  # c, by (a, r, m)
_HIGHEST_ORDER, _MOST_TERMS = 30, 60  # limits on work
_NOUGHT = Fraction(0)


def _transform(law: Law) -> Transform:
    given: Any = law.parameters
    named: Any = law.name, *(map(Fraction, given) if all(map(math.isfinite, given)) else ())
    match named:
        case "uniform", low, high:
            return {(low, _NOUGHT, 1): 1 / (high - low), (high, _NOUGHT, 1): -1 / (high - low)}
        case "triangular", low, mode, high:
            found: Transform = defaultdict(Fraction)
            for foot, sign in ((low, 1), (high, -1)):
                if foot == mode:
                    found[foot, _NOUGHT, 1] += sign * 2 / (high - low)
                else:
                    slope = 2 / ((high - low) * abs(mode - foot))
                    found[foot, _NOUGHT, 2] += slope
                    found[mode, _NOUGHT, 2] -= slope
            return found
        case "laplace", loc, scale:
            return {(loc, -1 / scale, 1): 1 / (2 * scale), (loc, 1 / scale, 1): -1 / (2 * scale)}
        case "exponential", rate:
            return {(_NOUGHT, -rate, 1): rate}
        case "gamma", shape, rate if shape.denominator == 1 and shape <= _HIGHEST_ORDER:
            return {(_NOUGHT, -rate, int(shape)): rate ** int(shape)}
    raise NotCertified(f"no formula is known for the density of a sum with a draw of {law}")


def _times(first: Transform, second: Transform) -> Transform:
    found: Transform = defaultdict(Fraction)
    for ((a, r, m), c), ((b, q, n), d) in itertools.product(first.items(), second.items()):
        runtime.checkpoint()
        if r == q:
            found[a + b, r, m + n] += c * d
            continue
        for pole, order, other, rest in ((r, m, q, n), (q, n, r, m)):
            for k in range(order):  # the Taylor series of (s - other)^-rest at the pole
                taylor = (-1) ** k * math.comb(rest + k - 1, k) / (pole - other) ** (rest + k)
                found[a + b, pole, order - k] += c * d * taylor
    if len(found) > _MOST_TERMS:
        raise NotCertified("the density of a sum of draws has too many terms")
    return found


def convolution(
    summands: Summands, z: Node
) -> Iterator[tuple[Fraction | float, Fraction | float, Node]]:
    """The ends of each piece of the density, and its formula in z."""
    scaled = (
        {(a * k, r / k, m): c / k**m for (a, r, m), c in _transform(law).items()}
        for k, law in summands
    )
    terms = functools.reduce(_times, scaled)
    ends: list[Fraction | float] = [-math.inf, *sorted({a for a, _, _ in terms}), math.inf]
    for low, high in itertools.pairwise(ends):
        parts = []
        for (a, r, m), c in terms.items():
            # Past the last break the polynomial terms cancel, since the density is integrable.
            if c and (a >= high if r > 0 else a <= low and (r < 0 or high < math.inf)):
                t, size = z - rational(a), (-c if r > 0 else c) / math.factorial(m - 1)
                decay = apply("exp", reduced("mul", rational(r), t))
                parts.append(rational(size) * power(t, m - 1) * decay)
        if parts:
            yield low, high, total(parts)
