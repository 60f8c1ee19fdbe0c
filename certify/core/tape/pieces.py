"""The operator `piecewise` inside the interpreter: a polynomial on each piece of a grid, in one or
two arguments, with interval coefficients.

`meta[at:]` is that of `range`, for the polynomials' ranges on their pieces. Then come the offset of
the coefficients, and for each axis the offset of its knots and the number of its powers. The
coefficients are (low, high) pairs, in the order: piece, power, piece, power.
"""

from certify.core import Floats, Ints
from certify.core.interval import Pair, larger, scalar, smaller
from certify.core.interval import arithmetic as iv
from certify.core.tape.tables import count_below, set_span, span_range

_MOST_PIECES = 4  # a box that meets more gets the hull of their ranges; any value is sound


@scalar
def _span(pool: Floats, knots: int, pieces: int, low: float, high: float) -> tuple[int, int]:
    """The first and last of some closed pieces that cover an interval, as far as the knots go."""
    first = min(max(count_below(pool, knots, pieces + 1, low, False) - 1, 0), pieces - 1)
    last = first
    if high > pool[knots + first + 1]:
        last = min(count_below(pool, knots, pieces + 1, high, True) - 1, pieces - 1)
    return first, last


@scalar
def _offsets(pool: Floats, knot: int, low: float, high: float) -> Pair:
    """The distances from a knot, of the part of an interval on the piece that starts there."""
    left, right = pool[knot], pool[knot + 1]
    low, high = smaller(larger(low, left), right), smaller(larger(high, left), right)
    return iv.rough_add(low, high, -left, -left)


@scalar
def piecewise(
    pool: Floats, meta: Ints, at: int, low: Floats, high: Floats, lane: int, scratch: Ints
) -> Pair:
    """By Horner's rule on each piece that the box in one lane meets."""
    d = meta[at]
    rest = at + 2 + 2 * d
    a, b = low[meta[at + 3] + lane], high[meta[at + 3] + lane]
    first, last = _span(pool, meta[rest + 1], meta[at + 2], a, b)
    c, e, start, end, pieces, powers = 0.0, 0.0, 0, 0, 1, 1
    if d == 2:
        c, e = low[meta[at + 5] + lane], high[meta[at + 5] + lane]
        pieces, powers = meta[at + 4], meta[rest + 4]
        start, end = _span(pool, meta[rest + 3], pieces, c, e)
    if (last - first + 1) * (end - start + 1) > _MOST_PIECES:
        set_span(scratch, 0, first, last)
        set_span(scratch, 1, start, end)
        return span_range(pool, meta, at, scratch)
    bottom, top = iv.INF, -iv.INF
    for i in range(first, last + 1):
        s = _offsets(pool, meta[rest + 1] + i, a, b)
        for j in range(start, end + 1):
            t = _offsets(pool, meta[rest + 3] + j, c, e) if d == 2 else (0.0, 0.0)
            outer = 0.0, 0.0
            for k in range(meta[rest + 2] - 1, -1, -1):
                row = meta[rest] + 2 * ((i * meta[rest + 2] + k) * pieces + j) * powers
                inner = pool[row + 2 * powers - 2], pool[row + 2 * powers - 1]
                for n in range(powers - 2, -1, -1):
                    p, q = iv.rough_mul(inner[0], inner[1], t[0], t[1])
                    inner = iv.rough_add(p, q, pool[row + 2 * n], pool[row + 2 * n + 1])
                p, q = iv.rough_mul(outer[0], outer[1], s[0], s[1])
                outer = iv.rough_add(p, q, inner[0], inner[1])
            bottom, top = smaller(bottom, outer[0]), larger(top, outer[1])
    return bottom, top
