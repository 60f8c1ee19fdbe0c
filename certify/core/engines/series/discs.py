"""A graph on discs of the complex plane whose centres are real.

A finite result proves that the expression is analytic near the product of the input discs, and that
its values lie in the resulting disc. For real inputs that is an ordinary enclosure. `Ball`'s sums
and products hold for discs as they stand. Each rule below bounds a Taylor series term by term.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from certify.core import NotCertified
from certify.core.graph import Node, constant, walk
from certify.core.interval import EPSILON, LIBM_ERROR, Box
from certify.core.interval.balls import Ball, up

_UNIT, _TWO = Ball.exact(1.0), Ball.exact(2.0)
_NORMAL_PEAK = 0.4  # above 1 / sqrt(2 pi)


def _from_libm(mid: np.ndarray, moved: np.ndarray, size: np.ndarray | float) -> Ball:
    """`moved` took at most two calls of the C library, and `mid` errs relative to `size`."""
    return Ball(mid, up(moved * (1 + LIBM_ERROR) + LIBM_ERROR * size))


def _neg(a: Ball) -> Ball:
    return Ball(-a.mid, a.radius)


def _where(condition: np.ndarray, a: Ball, b: Ball) -> Ball:
    return Ball(np.where(condition, a.mid, b.mid), np.where(condition, a.radius, b.radius))


def reciprocal(a: Ball) -> Ball:
    size, mid = np.abs(a.mid), 1 / a.mid
    gap = np.where(size > a.radius, size - a.radius, np.nan)
    return Ball(mid, up(up(a.radius / size) / gap + EPSILON * np.abs(mid)))


def _exp(a: Ball) -> Ball:
    mid, top = np.exp(a.mid), np.exp(np.nextafter(a.mid + a.radius, np.inf))
    return _from_libm(mid, top * -np.expm1(-a.radius), mid)


def _log(a: Ball) -> Ball:
    mid = np.log(a.mid)
    return _from_libm(mid, -np.log1p(-up(a.radius / a.mid)), np.abs(mid))


def _pow(a: Ball, p: Ball) -> Ball:
    return a * a if (p.mid == 2).all() and not p.radius.any() else _exp(p * _log(a))


def _decayed(a: Ball) -> Ball:
    """exp(-a) or exp(a), whichever is at most 1 at the centre."""
    return _exp(Ball(-np.abs(a.mid), a.radius))


def _sigmoid(a: Ball) -> Ball:
    small = _decayed(a)
    return _where(a.mid > 0, _UNIT, small) * reciprocal(_UNIT + small)


def _softplus(a: Ball) -> Ball:
    return _where(a.mid > 0, a, Ball.exact(0.0)) + _log(_UNIT + _decayed(a))


def _normal_cdf(a: Ball) -> Ball:
    """Its derivative at s + it is at most its peak times exp(t^2 / 2) in size."""
    mid = np.vectorize(math.erfc, otypes=[float])(-a.mid / math.sqrt(2)) / 2
    return _from_libm(mid, _NORMAL_PEAK * a.radius * np.exp(up(a.radius * a.radius / 2)), 1.0)


RULES: dict[str, Callable[..., Ball]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": _neg,
    "square": lambda a: a * a,
    "div": lambda a, b: a * reciprocal(b),
    "exp": _exp,
    "log": _log,
    "pow": _pow,
    "sqrt": lambda a: _pow(a, Ball.exact(0.5)),
    "sin": lambda a: _from_libm(np.sin(a.mid), np.expm1(a.radius), 1.0),
    "cos": lambda a: _from_libm(np.cos(a.mid), np.expm1(a.radius), 1.0),
    "sigmoid": _sigmoid,
    "tanh": lambda a: _TWO * _sigmoid(_TWO * a) - _UNIT,
    "softplus": _softplus,
    "logaddexp": lambda a, b: b + _softplus(a - b),
    "normal_cdf": _normal_cdf,
}


def _is_constant(node: Node) -> bool:
    return node.op == "const" or (node.op == "hull" and all(a.op == "const" for a in node.args))


def require_analytic(roots: Sequence[Node]) -> None:
    for node in walk(roots):
        if node.args and node.op not in RULES and not _is_constant(node):
            raise NotCertified(f"`{node.op}` has no high-order enclosure")


def discs(roots: Sequence[Node], inputs: Mapping[Node, Ball]) -> list[Ball]:
    """The arrays broadcast. A rule that fails leaves a radius that is not finite, and so does
    every rule that is given one."""
    values = dict(inputs)
    for node in walk(roots, values.__contains__):
        if node in values:
            continue
        if node.op == "const":
            found = Ball.exact(node.data)
        elif _is_constant(node):
            ends = sorted(constant(arg).data for arg in node.args)
            found = Ball.of(Box(*map(np.asarray, ends)))
        else:
            args = [values[arg] for arg in node.args]
            found = RULES[node.op](*args)
            if node.op not in ("add", "sub", "mul", "neg", "square"):  # these keep a failure anyway
                failed = sum(0 * arg.mid + 0 * arg.radius for arg in args)
                found = Ball(found.mid, found.radius + failed)
        values[node] = found
    return [values[root] for root in roots]
