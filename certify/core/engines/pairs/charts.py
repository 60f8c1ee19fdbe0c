"""How each coordinate is measured outside a box, in terms of a size s that is at least a radius.

An open end is *singular* if intervals give the part no bound next to it. The coordinate is then
measured by its distance from that end, which is at least s^-p, and leads when it equals that. A
range with two singular ends has a chart for each half.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from flint import arb

from certify.core.engines.pairs.growth import SIZE, Range, Term
from certify.core.engines.pairs.parts import Part
from certify.core.graph import Node, affine_form, apply, combination, is_linear, substitute, walk
from certify.core.interval import Box, above, below
from certify.core.tape.nodes import enclosed

_S = Term(1.0, SIZE)
_GRID = 1024  # p is a multiple of its inverse, as the exponents of `Growth` must be
_FEWEST_DOUBLES = 4  # between a singular end and the box. Any value is sound.


class Lead(NamedTuple):
    """The measure is `at`, and `speed` is s times the size of its derivative in s."""

    at: Term
    speed: Term
    direction: str
    at_an_end: bool = False


class Chart(NamedTuple):
    """The coordinate is `origin` + `sign` times a measure, which lies in `side`."""

    side: Range
    leads: list[Lead]
    origin: float = 0.0
    sign: int = 1


def _far(name: str, at: Term, sign: int) -> Lead:
    return Lead(at, _S, f"as {name} goes to {'+' if sign > 0 else '-'}inf")


def _plain(name: str, low: float, high: float) -> Chart:
    side = Range(*(Term(end) if end < math.inf else _S for end in (high, -low)))
    ways = ((high, _S, 1), (-low, -_S, -1))
    return Chart(side, [_far(name, at, sign) for end, at, sign in ways if end == math.inf])


def _exponent(part: Part, j: int, sign: int, radius: float, depth: int) -> float:
    """The p of an open end, or 0 to leave that end to the cells. Any p is sound."""
    slab = Box(*np.clip(part.domain, -radius, radius))
    end, width = slab[sign > 0][j].item(), (slab.high - slab.low)[j].item()
    gap = max(min(radius**-depth, width / 4), _FEWEST_DOUBLES * math.ulp(end))
    slab[sign < 0][j] = end - sign * gap
    if gap > width / 4 or enclosed([part.node], part.x, slab).high.item() < math.inf:
        return 0.0
    return max(round(-math.log(gap, radius) * _GRID) / _GRID, 0.0)


def _toward(value: Fraction, sign: int) -> float:
    return above(value) if sign > 0 else below(value)


def charts(
    part: Part, radius: float, depth: int
) -> Iterator[tuple[list[Chart], tuple[float, float]]]:
    """For each coordinate, charts that cover its range, and the side of a box. At a state outside
    the box, and on no singular end, some coordinate leads with an s of at least the radius."""
    for j, name in enumerate(part.names):
        low, high = (end[j].item() for end in part.domain)
        found = {s: _exponent(part, j, s, radius, depth) for k, s in part.open_ends if k == j}
        powers = {sign: p for sign, p in found.items() if p}
        own, box = [], [max(low, -radius), min(high, radius)]
        for sign, p in powers.items():
            end, other = (high, low) if sign > 0 else (low, high)
            near, gap = Term(1.0, (-p, 0.0)), below(arb(radius) ** -p)
            leads = [Lead(near, Term(p, near.order), f"as {name} goes to {end:g}", True)]
            box[sign > 0] = _toward(Fraction(end) - sign * Fraction(gap), sign)
            if math.isinf(other):
                farthest = _S
                leads.append(_far(name, _S, -sign))
                box[sign < 0] = _toward(Fraction(end) - sign * Fraction(radius), -sign)
            else:
                farthest = Term(above((Fraction(high) - Fraction(low)) / len(powers)))
            own.append(Chart(Range(farthest, -near), leads, end, -sign))
        yield own or [_plain(name, low, high)], (box[0], box[1])


def measured(part: Part, chosen: Sequence[Chart]) -> Node:
    """The part with each input standing for its measure. Sums are collected in exact arithmetic,
    so that 1 - x becomes the distance from 1 itself."""
    moved = {
        x: chart.origin + chart.sign * x
        for x, chart in zip(part.x, chosen, strict=True)
        if (chart.origin, chart.sign) != (0, 1)
    }
    if not moved:
        return part.node
    root, new = substitute([part.node], moved)[0], dict[Node, Node]()

    def collected(node: Node) -> Node:
        form = affine_form(node)
        return substitute([combination(form)], {atom: new.get(atom, atom) for atom in form})[0]

    for node in walk([root], lambda node: not node.uses):
        if node.uses and node.args and not is_linear(node):
            args = (collected(arg) if arg.uses else arg for arg in node.args)
            new[node] = apply(node.op, *args, data=node.data)
    return collected(root)
