"""Bounds a part of a log density by a constant on each cell of a box, and by `tails` outside it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from certify.core import Floats, Ints, NotCertified, runtime
from certify.core.engines.draws import Source
from certify.core.engines.pairs.formula import settled, switches
from certify.core.engines.pairs.parts import Part
from certify.core.engines.pairs.tails import Tails
from certify.core.graph import apply, jacobian, total, variables
from certify.core.interval import Box
from certify.core.model import HUGE, Noise, jump_slopes
from certify.core.model.sampler import UNIFORM
from certify.core.tape import Program

MOST_COORDINATES = 4

# Any values of these are sound: every bound is an enclosure, on cells that cover the box.
_RADII = (2.0**12, 2.0**30, 2.0**90)  # of the box, in units of the domain's largest finite end
_DEPTHS = (1, 2, 4)  # the box stops short of a singular end by the radius to minus this power
_MOST_CELLS, _MOST_WORK, _MOST_ROUNDS = 300_000, 2e9, 1000
_FEWEST_SPLIT, _SHARE_SPLIT = 64, 6  # a round halves this many cells, or one in this many
_CLOSE_HEIGHT = 0.01  # of a bound on the height to a value
_SMALL = 2.0**-8  # a side from 0 that is shorter is cut at its square


class MassAtAnEnd(NotCertified):
    """The mass is finite, but its bound next to an end is too large to be counted as lost."""


class _Cells(NamedTuple):
    """Each has bounds on the function, its value at the middle, and the axis to cut, or -1."""

    low: Floats
    high: Floats
    top: Floats
    bottom: Floats
    middle: Floats
    axis: Ints


def _cuts(low: Floats, high: Floats) -> Floats:
    """At 0, or at the middle of the side's octaves if it has many, or else at its middle."""
    near, far = np.minimum(abs(low), abs(high)), np.maximum(abs(low), abs(high))
    cut = np.where(far > 8 * near, np.sqrt(near) * np.sqrt(far), near / 2 + far / 2)
    from_zero = np.where(far > 4, np.sqrt(far), np.where(far < _SMALL, far * far, far / 2))
    cut = np.copysign(np.where(near == 0, from_zero, cut), low / 2 + high / 2)
    return np.where((low < 0) & (high > 0), 0.0, cut)


class _Examiner:
    """Takes the better of the plain enclosure and the mean value form."""

    def __init__(self, part: Part) -> None:
        node, x, d = part.node, part.x, len(part.x)
        slopes, (value, *middle) = jacobian([node], x)[0], variables("middle", d + 1)
        centred = value + total(s * (v - c) for s, v, c in zip(slopes, x, middle, strict=True))
        speeds = [abs(s) + t for s, t in zip(slopes, jump_slopes([node], x), strict=True)]
        self._program = Program([node, centred, *speeds, *switches([node])], x, [value], middle)
        self._value = Program([node], x)
        self.cost = len(self._program) + len(self._value)

    def __call__(self, cells: Box) -> _Cells:
        middle, d = Box.point(cells.anchor), len(cells.low)
        value = self._value.bounds(middle)
        found = self._program.bounds(cells, value, middle)
        smooth = settled(found.rows(slice(2 + d, None)))
        top = np.where(smooth, found.high[:2].min(axis=0), found.high[0])
        bottom = np.where(smooth, found.low[:2].max(axis=0), found.low[0])
        cut, speed = _cuts(*cells), np.clip(found.high[2 : 2 + d], 1 / HUGE, HUGE)
        gain = speed * (cells.high - cells.low) * ((cells.low < cut) & (cut < cells.high))
        axis = np.where(gain.max(axis=0) > 0, gain.argmax(axis=0), -1)
        return _Cells(*cells, top, bottom, value.low[0], axis)


def _refined(examine: _Examiner, box: Box, mass: bool) -> tuple[_Cells, float]:
    """Cells that cover the box, and roughly the logarithm of the least mass, or height, there."""
    cells, most = examine(box), min(_MOST_CELLS, _MOST_WORK / examine.cost)
    for _ in range(_MOST_ROUNDS):
        runtime.checkpoint()
        volume = np.log(cells.high - cells.low).sum(axis=0) * mass
        top, count = cells.top + volume, len(volume)
        least = np.logaddexp.reduce(cells.bottom + volume) if mass else cells.middle.max()
        if mass and np.logaddexp.reduce(top) <= least + len(box.low) * math.log(2):
            break
        excess = top + np.log(-np.expm1(np.minimum(cells.bottom - cells.top, 0))) if mass else top
        floor = least - math.log(2 * count) if mass else least + _CLOSE_HEIGHT
        wanted = np.flatnonzero((excess > floor) & (cells.axis >= 0))
        wanted = wanted[np.argsort(-excess[wanted])[: max(_FEWEST_SPLIT, count // _SHARE_SPLIT)]]
        if not len(wanted) or count > most:
            break
        low, high = cells.low[:, wanted], cells.high[:, wanted]
        along, cut = np.arange(len(low))[:, None] == cells.axis[wanted], _cuts(low, high)
        halves = [Box(low, np.where(along, cut, high)), Box(np.where(along, cut, low), high)]
        both = zip(cells, examine(Box.join(halves)), strict=True)
        cells = _Cells(*(np.concatenate([np.delete(a, wanted, -1), b], -1) for a, b in both))
    return cells, float(least)


def _bounded(part: Part, mass: bool, excess: float) -> tuple[_Cells, float]:
    """The cells, and a bound outside them that is at most `excess` above what they surely hold."""
    examine = _Examiner(part)
    for radius, depth in zip(_RADII, _DEPTHS, strict=True):
        tails = Tails(part, radius * part.unit, depth)
        tail = tails.bound(HUGE, mass)
        if tail.bound > HUGE:
            continue
        cells, least = _refined(examine, tails.box, mass)
        if not (cells.top < HUGE).all():
            state = Box(cells.low, cells.high).anchor[:, cells.top.argmax()]
            place = ", ".join(f"{n} = {v:.6g}" for n, v in zip(part.names, state, strict=True))
            raise NotCertified(f"it has no proved bound near {place}")
        if tail.bound > least + excess:
            tail = tails.bound(least + excess, mass)
        if tail.bound <= least + excess:
            return cells, tail.bound
    if not tail.at_an_end:
        raise NotCertified(f"it is not proved to fall fast enough {tail.direction}")
    if mass and tail.bound <= HUGE:
        raise MassAtAnEnd(
            f"the target may have too much mass where doubles cannot resolve it, {tail.direction}",
            "Transform the variable, as with a shift, a logarithm or a logit.",
        )
    raise NotCertified(f"it may grow {'too fast' if mass else 'without bound'} {tail.direction}")


def height(part: Part) -> float:
    """At least the part's value at every state."""
    cells, outside = _bounded(part, False, 2 * _CLOSE_HEIGHT)
    return max(float(cells.top.max()), outside)


class Cover:
    """The `Pieces` of an envelope. At most about `share` of the mass lies outside them."""

    def __init__(self, part: Part, share: float) -> None:
        cells, self.outside = _bounded(part, True, math.log(share))
        self.heights, self._cells, d = cells.top, Box(cells.low, cells.high), len(cells.low)
        low, high, u = (variables(kind, d) for kind in ("low", "high", "noise"))
        volume = total(apply("log", b - a) for a, b in zip(low, high, strict=True))
        self.volumes = Program([volume], low, high).bounds(*map(Box.point, self._cells)).rows(0)
        points = [a + v * (b - a) for a, b, v in zip(low, high, u, strict=True)]
        self._place, self._source = Program(points, low, high, u), Source([Noise("U", UNIFORM)] * d)
        self.description = f"{len(self.heights):,} cells"

    def points(self, pieces: Ints, rng: np.random.Generator) -> Box:
        cells = self._cells.columns(pieces)
        return self._place.bounds(*map(Box.point, cells), self._source(cells.size, rng))
