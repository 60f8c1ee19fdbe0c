"""What an integrand can contribute from outside a bounded box of noise.

The box leaves out the far tails, and the last stretch before an end of the support at which the
integrand has a pole. `envelopes.py` bounds the integrand by a product, which the laws integrate.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from flint import arb

from certify.core import Bools, Floats
from certify.core.engines.cells.envelopes import UNDERFLOW, UNKNOWN, Envelope, Growth, reach
from certify.core.graph import Node, apply, mask, restriction, walk
from certify.core.interval import Box, above
from certify.core.model import Law, Support, precision
from certify.core.tape import Program

# A product over the noise's coordinates, or a sum of under a million nonnegative terms, takes under
# a million roundings of 2^-53, which is under 1e-9 in all.
_UP_MANY = 1 + 1e-9

# Limits on work, and the search for a cut. Any cut is sound, since what lies beyond it is bounded.
_FIRST_CUT = 2  # in units of the law's scale
_CUT_FACTORS = [1.3] * 20 + [2.0] * 40  # small steps suit light tails, and large ones heavy tails
_HIGHEST_DEGREE = 1000
# 1 + |u| overstates a draw on a smaller scale than this, so its cut is moved out to make up for it.
_SMALL_SCALE, _SMALLEST_UNITS = 1e-3, 1e-100
_MOST_HALVINGS = 150  # of the gap at a pole; the partition must be able to halve as often
_LEAST_ORDER = 2.0**-10  # leaves a gap where a pole cancels, since its enclosure stays infinite
_FEWEST_ULPS = 2.0**-50  # a gap stays above this share of its end, so that doubles can hold it
_SPARE_POWERS = [2.0**k for k in range(-6, 9)] + [0.375, 0.75, 0.9, 1.5, 1.9, 3.0]


@functools.lru_cache(maxsize=4096)
@precision()
def _near_end(law: Law, sign: int, order: float, gap: float) -> float:
    """At least E[(s / d)^order; d <= gap], where s is the law's reach and d the distance from an
    end. For any e >= 0, Markov's inequality bounds it by s^order gap^e E[d^-(order + e)]."""
    powers = (arb(order) + e for e in _SPARE_POWERS)
    bounds = (arb(gap) ** (p - order) * law.inverse_moment(p, sign) for p in powers)
    return min(above(arb(reach(law)) ** order * bound) for bound in bounds)


@functools.lru_cache(maxsize=4096)  # coordinates are often alike
def _outside(law: Law, cuts: tuple[float, ...], shape: tuple[float, ...]) -> float:
    """A draw's factor of an envelope, integrated beyond its cut and within the gaps at its ends.
    The cut 0 with the gaps s gives the whole integral.

    Farther than s from both ends, the factor is at most g = (1 + |u|)^k exp(t |u|). Within s of an
    end where m > 0, a gap is left, and the factor is at most (s / d)^m times the largest g there.
    """
    (cut, *gaps), (degree, rate, *orders) = cuts, shape
    if not (math.isfinite(rate) and degree <= _HIGHEST_DEGREE and max(orders) <= _HIGHEST_DEGREE):
        return math.inf
    origin, centred = law.about_origin()
    if math.isinf(cut) or not (cut or degree or rate):
        total = float(cut == 0)
    else:
        total = centred.tail(cut, int(degree), rate)
    for sign, end, gap, order in zip((-1, 1), (law.low, law.high), gaps, orders, strict=True):
        if order > 0 and not gap:
            return math.inf
        if gap and (cut or order > 0):
            with precision():
                u = abs(arb(end) - origin) + reach(law)
                most = (1 + u) ** int(degree) * (rate * u).exp()
                total = above(total + most * _near_end(law, sign, max(order, 0.0), gap))
    return total


def _beyond(laws: Sequence[Law], cuts: Floats, shape: Floats) -> Floats:
    """For each coordinate, the product's integral over the event that it is outside its range.
    The rows of `cuts` are the distance from the centre, and the gaps at the two ends."""
    whole, tails = [], []
    for law, cut, factor in zip(laws, cuts.T.tolist(), shape.T.tolist(), strict=True):
        whole.append(_outside(law, (0.0, reach(law), reach(law)), tuple(factor)))
        tails.append(_outside(law, tuple(cut), tuple(factor)))
    if not all(map(math.isfinite, whole)):
        return np.full(len(laws), np.inf)
    before, after = (list(accumulate(w, operator.mul, initial=1.0)) for w in (whole, whole[::-1]))
    others = [before[j] * after[len(laws) - 1 - j] for j in range(len(laws))]
    return np.array(
        [t * w * _UP_MANY + UNDERFLOW if t else 0.0 for t, w in zip(tails, others, strict=True)]
    )


def _choose_cuts(laws: Sequence[Law], unbounded: Bools, shape: Floats, wanted: float) -> Floats:
    """Cuts beyond which each coordinate adds about `wanted`. No gap exceeds the law's reach."""
    reaches = np.array([reach(law) for law in laws])
    ends = np.array([[law.low, law.high] for law in laws]).T
    first = np.where(unbounded, [_FIRST_CUT * law.scale for law in laws], np.inf)
    cuts = np.vstack([first, np.where(shape[2:] > 0, reaches, 0.0)])
    if not np.isfinite(_beyond(laws, cuts, shape)).all():
        shape, cuts[1:] = np.zeros_like(shape), 0.0
    smooth, far = np.vstack([shape[:2], np.zeros_like(shape[2:])]), cuts * [[1], [0], [0]]
    for factor in _CUT_FACTORS:
        short = _beyond(laws, far, smooth) > wanted
        if not short.any():
            break
        far[0, short] *= factor
    cuts[0] = np.inf
    for _ in range(_MOST_HALVINGS if cuts[1:].any() else 0):
        short = (_beyond(laws, cuts, shape) > wanted) & (cuts[1:] > _FEWEST_ULPS * np.abs(ends))
        if not short.any():
            break
        cuts[1:][short] /= 2
    return np.vstack([far[0], cuts[1:]])


def _kept(laws: Sequence[Law], cuts: Floats) -> Box:
    """A box that holds all the noise within the cuts."""
    low, centre, high = np.array([[law.low, law.centre, law.high] for law in laws]).T
    inner = np.nextafter(low + cuts[1], -np.inf), np.nextafter(high - cuts[2], np.inf)
    outer = np.nextafter(centre - cuts[0], -np.inf), np.nextafter(centre + cuts[0], np.inf)
    return Box.column(
        np.maximum(low, np.where(cuts[1] > 0, inner[0], outer[0])),
        np.minimum(high, np.where(cuts[2] > 0, inner[1], outer[1])),
    )


def _may_have_poles(outputs: Sequence[Node], support: Support) -> bool:
    """Whether a draw is in an argument that must not be 0."""
    limits = filter(None, map(restriction, walk(outputs)))
    restricted = mask(arg for arg, domain in limits if domain in ("nonzero", "positive"))
    return bool(restricted & mask(support.continuous))


class Truncation:
    """A bounded box of noise, and a bound on each output's integral outside it. It is picklable."""

    def __init__(
        self,
        outputs: Sequence[Node],
        support: Support,
        others: Sequence[Node],
        typical: Box,
        negligible: float,
    ) -> None:
        self._draws = self.box = support.draws
        inputs = mask(outputs)
        used = np.array([bool(z.uses & inputs) for z in support.z], dtype=np.bool_)
        unbounded = used & np.isinf(self.box.high - self.box.low)[:, 0]
        self._outputs = len(outputs)
        self._program: Program | None = None
        self.outside = 0.0  # bounds the probability of the noise outside the box
        poles = _may_have_poles(outputs, support)
        if not (unbounded.any() or poles):
            return
        laws = [noise.law for noise in support.noise]
        level = np.zeros((4, len(laws)))
        growths = [Growth(outputs, support, others, typical, p) for p in sorted({False, poles})]
        unknown = Envelope(UNKNOWN, level)
        envelopes = [growth.envelopes[node] or unknown for growth in growths for node in outputs]
        sizes = Program([e.size for e in envelopes], others, support.z).bounds(typical, self.box)
        widest = np.vstack([np.zeros(len(laws)), *[[reach(law) for law in laws]] * 2])
        shapes = [e.shape for e in envelopes if np.isfinite(_beyond(laws, widest, e.shape)).all()]
        shape = np.max([level, *shapes], axis=0)
        shape[2:] = np.maximum(shape[2:], _LEAST_ORDER * growths[-1].vanishing)
        if not (count := (unbounded | (shape[2:] > 0).any(axis=0)).sum()):
            return
        wanted = negligible / sizes.high[np.isfinite(sizes.high)].max(initial=1.0) / count
        units = np.minimum([law.scale / _SMALL_SCALE for law in laws], 1.0) ** shape[0]
        wanted *= max(units.min(), _SMALLEST_UNITS)
        cuts = _choose_cuts(laws, unbounded, shape, wanted)
        self.box = Support((), support.noise).tighten(_kept(laws, cuts))

        def integral(shape: Floats) -> float:
            return float(_beyond(laws, cuts, shape).sum() * _UP_MANY)

        self.outside = integral(level)
        crude = [node * apply("hull", 0, self.outside) for node in outputs]
        grown = [e.size * apply("hull", 0, integral(e.shape)) for e in envelopes]
        self._program = Program([*crude, *grown], others, support.z)

    def remainder(self, others: Box) -> Box:
        """Encloses E[output; noise outside the box] on each cell."""
        if self._program is None:
            return Box.point(np.zeros((self._outputs, others.size)))
        out = self._program.bounds(others, self._draws)
        crude = out.rows(slice(self._outputs))
        grown = out.high[self._outputs :].reshape(-1, *crude.high.shape).min(axis=0)
        return crude.meet(Box(-grown, grown))
