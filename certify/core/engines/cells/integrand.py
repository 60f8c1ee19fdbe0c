"""Integrands compiled for one shape of cell, in the mean-value form.

Hold every node that can jump at its value for the point (x, z). What is left is locally Lipschitz,
so with c a point of the cell and m a point of the noise box,

    phi(x, z) = phi(c, m) + G_x (x - c) + G_z (z - m),

for some G in the enclosure of the gradient, where phi(c, m) keeps the jumps' enclosures over the
whole cell and box. This is the centred enclosure.
The plain one is phi in interval arithmetic.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from certify.core.engines.cells.batches import Batch
from certify.core.engines.cells.curvature import products, second_order
from certify.core.engines.cells.polynomial import collect
from certify.core.engines.cells.tails import Truncation
from certify.core.graph import (
    ONE,
    ZERO,
    Node,
    apply,
    by_cases,
    jacobian,
    jumps,
    mask,
    substitute,
    total,
    variables,
    walk,
)
from certify.core.interval import Box
from certify.core.model import Maximiser, Support, jump_slopes
from certify.core.tape import Program, hoist

# The shape of a cell along an axis. A FREE axis is the whole line, or one that nothing depends on.
FINITE, UPWARD, DOWNWARD, FREE = 0, 1, -1, 2

# Limits on work, and the cut of the tails. Any values are sound, since the tails are bounded too.
_MOST_REFINED_RANGES = 4  # outputs whose ranges branch and bound may narrow
_MOST_NODES = 8000  # built to take one coefficient case by case
_TAIL_PARTITIONED = 1e-11  # the part of an expectation that may lie beyond the cut
_TAIL_IN_UNITS = 1e-3  # and at most this share of the least unit of an error
_TAIL_SAMPLED = 1e-5  # a nearer cut keeps the range of the draws short


class Integrand:
    """Everything that a worker needs to bound the expectations on cells of one shape. Picklable.

    `pairs` gives, for a cell and a noise box, these rows for each output: the plain enclosure,
    phi(c, m), G_x along `centred`, and G_z along `split`. Last come the `jump_slopes`, for a guide.
    On an unbounded cell the outputs are the coefficients of the integrands' `monomials`.
    If it is `curved`, G_x goes on along the `products` of pairs of those axes: see curvature.py.
    """

    def __init__(
        self,
        outputs: Sequence[Node],
        weight: Node,
        support: Support,
        shape: Sequence[int],
        batch: Batch | None,
        sampled: bool,
        unit: float = 1.0,
        curved: bool = False,
    ) -> None:
        x, z, d = support.x, support.z, len(support.axes)
        anchor, count = variables("anchor", d), batch.count if batch else 0
        sums, means, spreads = (variables(k, count) for k in ("sum", "sum_mean", "sum_spread"))
        cell = (*x, *anchor, *sums, *means, *spreads)
        self.support, self.batch = support, batch
        signs = {i: s for i, s in enumerate(shape) if s in (UPWARD, DOWNWARD)}
        whole = [node / weight for node in outputs]
        outputs, weights = _coefficients(outputs, weight, x, anchor, signs)
        self.monomials, self.outputs = len(weights), len(outputs)
        self.weights = Program(weights, cell) if signs else None
        used = mask(outputs)
        self.far = any(s != FINITE and v.uses & used for s, v in zip(shape, x, strict=True))
        self.centred = [i for i, s in enumerate(shape) if s == FINITE]
        self.split = [j for j, v in enumerate(z) if v.uses & used]
        moving = [x[i] for i in self.centred] + ([] if sampled else [z[j] for j in self.split])
        noise = [z[j] for j in self.split]
        noise_means, noise_spreads, noise_variances = (
            variables(kind, len(noise)) for kind in ("noise_mean", "noise_spread", "noise_variance")
        )
        self.curved = curved and not (sampled or signs or batch)
        self.products = products(len(self.centred)) if self.curved else []

        centre = {x[i]: anchor[i] for i in self.centred} | dict(zip(sums, means, strict=True))
        centre |= {} if sampled else dict(zip(noise, noise_means, strict=True))
        centre |= {node: node for node in walk(outputs, jumps) if jumps(node)}
        rows = []
        gradients = jacobian(outputs, [*moving, *sums])
        for plain, middle, slopes in zip(
            outputs, substitute(outputs, centre), gradients, strict=True
        ):
            pairs = zip(slopes[len(moving) :], spreads, strict=True)
            scatter = total(apply("width", g) * s for g, s in pairs if g is not ZERO)
            if scatter is not ZERO:
                middle = middle + apply("hull", -0.5, 0.5) * scatter
            slopes = slopes[: len(moving)]
            if self.curved:
                rest, slopes = second_order(slopes, moving, centre, noise_spreads, noise_variances)
                middle = middle + rest
            rows += [plain, middle, *slopes]
        speeds, axes = jump_slopes(outputs, moving), len(self.centred)
        rows += [*speeds[:axes], *[ZERO] * len(self.products), *speeds[axes:]]
        hoisted = hoist(rows, mask(cell))
        self.cells = Program(hoisted, cell)
        moments = noise_means + (noise_spreads + noise_variances) * self.curved
        self.pairs = Program(rows, hoisted, noise, moments, rough=not signs)

        typical = Box.join([_near(support.domain)] * 2 + [_unit(3 * count)], axis=0)
        negligible = _TAIL_SAMPLED if sampled else min(_TAIL_PARTITIONED, _TAIL_IN_UNITS * unit)
        self.truncation = Truncation(outputs, support, cell, typical, negligible)
        expanded = bool(signs) and (weight is not ONE or self.monomials > 1)
        refine = sampled and not expanded and len(outputs) <= _MOST_REFINED_RANGES
        sides = [side for node in whole for side in (-node, node)] if refine else []
        self.ranges = [Maximiser(side, support) for side in sides]

    def coordinates(self, cells: Box) -> tuple[Box, Box]:
        """What the slopes multiply: the ranges of the coordinates, and the point c."""
        finite = cells.rows(self.centred)
        anchor = Box.point(finite.anchor)
        if not self.products:
            return finite, anchor
        x, c = (variables(kind, len(self.centred)) for kind in ("state", "anchor"))
        terms = [(x[i] - c[i]) * (x[k] - c[k]) for i, k in self.products]
        ranges = Program(terms, x, c).bounds(finite, anchor)
        zeros = Box.point(np.zeros(ranges.low.shape))
        return Box.join([finite, ranges], axis=0), Box.join([anchor, zeros], axis=0)

    def inputs(self, cells: Box) -> Box:
        """The cells, their anchors and the statistics of the batch: the inputs of `cells`."""
        statistics = [self.batch(cells)] if self.batch else []
        return Box.join([cells, Box.point(cells.anchor), *statistics], axis=0)


def _near(domain: Box) -> Box:
    return Box(
        *(
            np.where(np.isfinite(end), end, domain.anchor + k)
            for end, k in zip(domain, (-1, 1), strict=True)
        )
    )


def _unit(rows: int) -> Box:
    return Box(np.zeros((rows, 1)), np.ones((rows, 1)))


def _coefficients(
    outputs: Sequence[Node],
    weight: Node,
    x: Sequence[Node],
    anchor: Sequence[Node],
    signs: dict[int, int],
) -> tuple[list[Node], list[Node]]:
    """The coefficients of the outputs and of the weight, one monomial after another."""
    if not signs:
        return [node / weight for node in outputs], []
    *polynomials, divisor = collect([*outputs, weight], x, anchor, signs)
    monomials = sorted({m for p in (*polynomials, divisor) for m in p})
    far = mask(x[i] for i in signs)
    coefficients = [
        by_cases([p.get(m, ZERO)], lambda condition: bool(condition.uses & far), _MOST_NODES)[0]
        for m in monomials
        for p in polynomials
    ]
    return coefficients, [divisor.get(m, ZERO) for m in monomials]
