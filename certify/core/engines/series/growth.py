"""How fast a term's weight can grow with the draw, which bounds what lies past the reach."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from certify.core.engines.series.densities import Z
from certify.core.engines.series.inverse import X
from certify.core.engines.series.terms import Term
from certify.core.graph import Node, walk
from certify.core.interval import LIBM_ERROR, Box
from certify.core.interval.balls import up
from certify.core.tape import Program

_HIGHEST_DEGREE = 16  # a limit on work


class Growth(NamedTuple):
    """A size of at most size (1 + |Z|)^degree exp(rate |Z|)."""

    size: float
    degree: int = 0
    rate: float = 0.0


def _product(a: Growth, b: Growth) -> Growth:
    rate = a.rate + b.rate
    return Growth(up(a.size * b.size), a.degree + b.degree, rate and up(rate))


def _of(node: Node, parts: list[Growth], least: float) -> Growth:
    """From that of its arguments. `least` is at most the size of the last of them."""
    a, b = parts[0], parts[-1]
    match node.op:
        case "neg":
            return a
        case "add" | "sub":
            return Growth(up(a.size + b.size), max(a.degree, b.degree), max(a.rate, b.rate))
        case "mul" | "square":
            return _product(a, b)
        case "pow" if node.args[1].data == 2:
            return _product(a, a)
        case "div" if least > 0:
            return a._replace(size=up(a.size / least))
        case "exp" if a.degree == 1 and not a.rate:
            return Growth(up(float(np.exp(a.size)) * (1 + LIBM_ERROR)), 0, a.size)
    return Growth(math.inf)


def growth(term: Term, pieces: Box) -> Growth:
    """At every state of the pieces."""
    order, own = walk([term.weight]), term.carriers[0]
    box = Box.column([pieces.low.min(), *own.low.low], [pieces.high.max(), *own.high.high])
    if not box.low[1] < box.high[1]:
        return Growth(0.0)
    lows, highs = Program(order, [X, Z]).bounds(box).columns(0)
    sizes = dict(zip(order, np.maximum(-lows, highs).tolist(), strict=True))
    least = dict(zip(order, np.maximum(lows, -highs).tolist(), strict=True))
    found = {Z: Growth(1.0, 1)}
    for node in order:
        if sizes[node] < math.inf:
            found[node] = Growth(sizes[node])
        elif node is not Z:
            rule = _of(node, [found[arg] for arg in node.args], least[node.args[-1]])
            usable = rule.size < math.inf and rule.degree <= _HIGHEST_DEGREE
            found[node] = rule if usable else Growth(math.inf)
    return found[term.weight]
