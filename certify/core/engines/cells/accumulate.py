"""Adds up the enclosures of an integrand over boxes of noise, as a guide advises."""

import math
from typing import NamedTuple, Protocol

from certify.core import Bools, Floats, Ints
from certify.core.interval import add_up, mul_up, scalar
from certify.core.interval import arithmetic as iv
from certify.core.tape import compiled


class NoiseBoxes(NamedTuple):
    """Boxes of noise, one to a column. Each belongs to the partition made for one `cell`."""

    low: Floats  # the two ends of the rows of `Integrand.pairs`
    high: Floats
    cell: Ints
    mass: Floats  # two rows, which enclose the box's probability
    spread: Floats  # for each coordinate, at least E|Z - mean| in the box; 0 only on a single value
    radius: Floats  # for each coordinate
    cell_radius: Floats  # this and the next have a column for each cell, not for each box
    tolerance: Floats  # the error that a box may add; where it is infinite, no box is split


# The fields of NoiseBoxes, as a tuple of read-only arrays for compiled code.
_ROWS, _ROW, _INDICES = (f"Array({kind}, 'C', True)" for kind in ("f8, 2", "f8, 1", "i8, 1"))
BOXES_TYPE = f"Tuple(({_ROWS}, {_ROWS}, {_INDICES}, {_ROWS}, {_ROWS}, {_ROWS}, {_ROWS}, {_ROW}))"


class Guide(Protocol):
    """Advice on how to partition the noise. It must be picklable. It is not trusted: whatever it
    answers, the sum is an enclosure, so it decides only the width and the cost."""

    def __call__(self, boxes: NoiseBoxes, /) -> tuple[Ints, Bools]:
        """For each box, the coordinate along which to split it, or -1; and for each output and
        box, whether to use the centred enclosure (the mean-value form) or the plain one."""


@scalar
def slack(low: Floats, high: Floats, first: int, spread: Floats, box: int) -> float:
    """A bound on |E[G_z (z - m)]|, where m is the box's mean and G_z starts at row `first`.

    As E[z - m] = 0, the middle of G_z adds nothing, and the rest at most its radius * E|z - m|.
    """
    twice = 0.0
    for j in range(len(spread)):
        width = add_up(high[first + j, box], -low[first + j, box])
        twice = add_up(twice, mul_up(width, spread[j, box]))
    return mul_up(twice, 0.5)


@scalar
def _add_to(sums: Floats, at: tuple[int, int, int], term: iv.Pair, mass: iv.Pair) -> None:
    low, high = iv.rough_mul(*term, *mass)
    # A mass is not negative, so a term keeps its sign, on which a far cell's top coefficient rests.
    low, high = (0.0 if term[0] == 0 else low), (0.0 if term[1] == 0 else high)
    c, k, v = at
    sums[c, k, v, 0], sums[c, k, v, 1] = iv.rough_add(sums[c, k, v, 0], sums[c, k, v, 1], low, high)


@compiled(f"void({BOXES_TYPE}, i8[::1], b1[:,::1], f8[:,:,:,::1])")
def accumulate(boxes: NoiseBoxes, split: Ints, centred: Bools, sums: Floats) -> None:
    """Each box is either left to be split, or added to `sums` and given -1 in `split`.

    `sums` is indexed by cell, output, term and end. The terms are a constant and then the slopes
    in x. A box adds its mass times phi(c, m) +- slack and times G_x, or times the plain enclosure.
    """
    low, high, cell, mass, spread, _, _, tolerance = boxes
    d, m = sums.shape[2] - 1, len(spread)
    for i in range(len(cell)):
        if 0 <= split[i] < m and spread[split[i], i] > 0 and tolerance[cell[i]] < math.inf:
            continue
        split[i], weight = -1, (mass[0, i], mass[1, i])
        for k in range(len(centred)):
            row = k * (2 + d + m)
            term = low[row, i], high[row, i]
            if centred[k, i]:
                error = slack(low, high, row + 2 + d, spread, i)
                term = iv.add(low[row + 1, i], high[row + 1, i], -error, error)
                for v in range(d):
                    slope = low[row + 2 + v, i], high[row + 2 + v, i]
                    _add_to(sums, (cell[i], k, 1 + v), slope, weight)
            _add_to(sums, (cell[i], k, 0), term, weight)
