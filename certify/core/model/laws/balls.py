"""Arb's working precision, and special functions that stay accurate at large parameters."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from flint import arb, ctx

BITS = 192
_MAX_TERMS = 100_000
_ERLANG = 6
_LARGE = 50  # past this shape, Arb's incomplete gamma and beta functions can be slow or wide
_lock = threading.RLock()


@contextmanager
def precision(bits: int = BITS) -> Iterator[None]:
    """Hold Arb's precision, which is global to the process, against other threads.

    Arithmetic outside such a block is still rigorous, but its bits may depend on timing.
    """
    with _lock:
        before, ctx.prec = ctx.prec, bits
        try:
            yield
        finally:
            ctx.prec = before


def series(ratio: Callable[[int], arb], limit: arb | int = 0) -> arb:
    """1 + r(0) + r(0) r(1) + ..., where 0 <= r(m) <= max(r(n), limit) whenever m >= n.

    A ratio of exactly 0 ends the series.
    """
    total, term, small = arb(0), arb(1), arb(2) ** -ctx.prec
    for n in range(_MAX_TERMS):
        total += term
        step = ratio(n)
        term *= step
        if term < small:
            break
    slack = 1 - step.max(arb(limit))
    if term.is_zero():
        return total
    return total + arb(0).union(term / slack) if slack > 0 else arb.nan()


def log_beta(a: arb, b: arb) -> arb:
    return a.lgamma() + b.lgamma() - (a + b).lgamma()


def gamma_mass(shape: arb, x: arb, upper: bool) -> arb:
    """P(G > x) if `upper`, else P(G <= x), for G gamma with rate 1."""
    if x.is_zero():
        return arb(int(upper))
    if shape.is_integer() and shape <= _ERLANG and x > 0.001:  # a short sum, far faster than Arb's
        powers = (x**k / math.factorial(k) for k in range(int(float(shape))))
        above = (-x).exp() * sum(powers, arb(0))
        return above if upper else 1 - above
    if not x < shape:
        above = x.gamma_upper(shape, regularized=1)
        return above if upper else 1 - above
    if shape > _LARGE:
        first = (shape * x.log() - x - (shape + 1).lgamma()).exp()
        below = first * series(lambda n: x / (shape + (n + 1)))
    else:
        below = x.gamma_lower(shape, regularized=1)
    return 1 - below if upper else below


def beta_mass(a: arb, b: arb, x: arb, y: arb) -> arb:
    """P(B <= x) for B beta(a, b). y is 1 - x, which the caller may know more accurately."""
    if x.is_zero() or y.is_zero():
        return arb(int(y.is_zero()))
    flip = x * (b + 1) > y * (a + 1)
    if flip:
        a, b, x, y = b, a, y, x
    first = (a * x.log() + b * y.log() - log_beta(a, b)).exp() / a
    if a + b > _LARGE and x < 0.9:
        below = first * series(lambda n: x * (a + b + n) / (a + (n + 1)), x)
    else:
        below = first * x.hypgeom_2f1(a + b, 1, a + 1)
    return 1 - below if flip else below


def normal_above(t: arb) -> arb:
    """P(N >= t) for N standard normal."""
    return (t / arb(2).sqrt()).erfc() / 2
