"""Table operators and witnesses, against exact rational arithmetic."""

import bisect
import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from certify.core.graph.calculus import jacobian
from certify.core.graph.nodes import Table, apply, variables
from certify.core.interval.box import Box
from certify.core.model.chain import Axis
from certify.core.tape.program import Program
from certify.core.witnesses.table import TableWitness

SHAPES = [(2,), (7,), (33,), (2, 5), (6, 3), (3, 4, 2), (2, 2, 3, 2)]


def random_table(rng, shape, scale=1.0):
    knots = tuple(Table(np.sort(rng.uniform(-1, 1, n))) for n in shape)
    return knots, Table(scale * rng.normal(size=shape))


def random_boxes(rng, knots, count):
    """Of every width from 0 up, and often with an end on a knot."""
    low = rng.uniform(-1.2, 1.2, (len(knots), count))
    on_knots = np.array([rng.choice(axis.values, count) for axis in knots])
    low = np.where(rng.random(low.shape) < 0.3, on_knots, low)
    other = low + rng.choice([0, 1e-13, -1e-13, 1e-3, 0.1, -0.1, 1], low.shape)
    return Box(np.minimum(low, other), np.maximum(low, other))


def interpolant(knots, values, point):
    if not knots:
        return Fraction(float(values))
    grid = list(map(Fraction, knots[0].values.tolist()))
    y = min(max(Fraction(point[0]), grid[0]), grid[-1])
    k = min(bisect.bisect_right(grid, y), len(grid) - 1)
    t = (y - grid[k - 1]) / (grid[k] - grid[k - 1])
    left, right = (interpolant(knots[1:], values[j], point[1:]) for j in (k - 1, k))
    return (1 - t) * left + t * right


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("scale", [1e-310, 1, 1e90])
def test_an_interpolant_is_enclosed_at_its_extremes(shape, scale):
    rng = np.random.default_rng(len(shape))
    (knots, values), x = random_table(rng, shape, scale), variables("state", len(shape))
    boxes = random_boxes(rng, knots, 48 // len(shape) ** 2)
    found = Program([apply("interpolate", *x, data=(knots, values))], x).bounds(boxes)
    for k in range(boxes.size):
        sides = [
            {a, b, *(y for y in axis.values.tolist() if a < y < b)}
            for axis, a, b in zip(knots, *boxes.columns(k), strict=True)
        ]
        exact = [interpolant(knots, values.values, p) for p in itertools.product(*sides)]
        low, high = found.low[0, k].item(), found.high[0, k].item()
        assert low <= min(exact) and max(exact) <= high
        if max(map(len, sides)) <= 3:
            assert high - low <= max(exact) - min(exact) + 1e-9 * scale + 1e-300


@pytest.mark.parametrize("shape", [(1,), *SHAPES])
def test_a_range_is_the_least_and_greatest_entry(shape):
    rng = np.random.default_rng(1)
    low, x = rng.normal(size=shape), variables("state", len(shape))
    high = low + rng.random(shape)
    first, last = np.sort([rng.integers(n, size=(2, 200)) for n in shape], axis=1).swapaxes(0, 1)
    program = Program([apply("range", *x, data=(Table(low), Table(high)))], x)
    found = program.bounds(Box(first.astype(float), last.astype(float)))
    for k in range(200):
        span = tuple(map(slice, first[:, k], last[:, k] + 1))
        assert (found.low[0, k], found.high[0, k]) == (low[span].min(), high[span].max())


@pytest.mark.parametrize(
    ("entries", "ends", "expected"),
    [
        ([4, 1, 9], (-math.inf, math.inf), (1, 9)),
        ([4, 1, 9], (0.5, 1.5), (1, 1)),
        ([4, 1, 9], (7, 1e300), (9, 9)),
    ],
)
def test_a_lookup_stays_inside_its_table(entries, ends, expected):
    x = variables("state", 1)
    found = Program([apply("lookup", *x, data=Table(entries))], x).bounds(Box.column(*ends))
    assert (found.low.item(), found.high.item()) == expected


@pytest.mark.parametrize("n", [1, 2, 3, 8, 13])
def test_locate_names_the_pieces_that_a_box_overlaps(n):
    x, ends = variables("state", 1), [-math.inf, *np.arange(-1, n + 1, 0.5).tolist(), math.inf]
    program = Program([apply("locate", *x, data=Table(range(n)))], x)
    pieces = list(enumerate(itertools.pairwise([-math.inf, *range(n), math.inf])))
    for a, b in [*itertools.combinations(ends, 2), *((y, y) for y in ends[1:-1])]:
        met = [k for k, (p, q) in pieces if (p < b and a < q) or p <= a == b <= q]
        found = program.bounds(Box.column(a, b))
        assert (found.low.item(), found.high.item()) == (met[0], met[-1])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("short", [False, True])
def test_a_witness_increment_contains_the_exact_one(shape, short):
    rng, d = np.random.default_rng(2), len(shape)
    knots, values = random_table(rng, shape)
    x, y, axes = variables("state", d), variables("next", d), [Axis("x", -2, math.inf)] * d

    def exact(point):
        ends = [Fraction(axis.values[-1]) for axis in knots]
        past = [max(Fraction(p) - end, Fraction(0)) for p, end in zip(point, ends, strict=True)]
        return interpolant(knots, values.values, point) + sum(t / 2 + 3 * t * t for t in past)

    steps = random_boxes(rng, knots, 30)
    increment = TableWitness(knots, values, (0.5, 3.0)).increment(axes, x, y, short)
    found = Program([increment], x, y).bounds(*map(Box.point, steps))
    for k in range(steps.size):
        change = exact(steps.high[:, k]) - exact(steps.low[:, k])
        assert found.low[0, k].item() <= change <= found.high[0, k].item()


def test_a_slope_that_overflows_is_unbounded():
    x, table = variables("state", 1), ((Table([-1, 0, 5e-324, 1, 2]),), Table([0, 0, -1, -1, -1]))
    slope = jacobian([apply("interpolate", *x, data=table)], x)[0]
    boxes = Box(np.array([[-2, -0.5, 0, -0.5]]), np.array([[3, 0.5, 1.5, 5e-324]]))
    found = Program(slope, x).bounds(boxes)
    assert (found.low == -math.inf).all() and (found.high >= 0).all()


@pytest.mark.parametrize(("lengths", "shape"), [([2] * 7, [2] * 7), ([1], [1]), ([2], [3])])
def test_a_table_that_the_interpreter_would_overrun_is_refused(lengths, shape):
    x, knots = variables("state", len(shape)), tuple(Table(range(n)) for n in lengths)
    with pytest.raises(ValueError, match="shape"):
        Program([apply("interpolate", *x, data=(knots, Table(np.zeros(shape))))], x)
