"""Interval arithmetic keeps exact results exact, and its reductions hold the true value."""

import math
import sys
from fractions import Fraction

import numpy as np
import pytest
from doubles import numbers
from flint import arb
from hypothesis import given
from hypothesis import strategies as st

from certify.core.graph.nodes import apply, constant, variables
from certify.core.interval.box import Box, above, below
from certify.core.interval.sums import average, top_eigenvalue
from certify.core.model.laws.balls import precision
from certify.simulation.points import PointProgram

INF, LARGEST = math.inf, sys.float_info.max
A, B = variables("state", 2)


def bounds(node, a, b=(0, 0), rough=False):
    found = PointProgram([node], [A, B], rough=rough).bounds(Box.column(*zip(a, b, strict=True)))
    return found.low.item(), found.high.item()


@given(st.integers(-(10**11), 10**11), st.sampled_from(["sin", "cos"]))
def test_a_wave_reaches_its_crest_between_neighbouring_doubles(turn, op):
    with precision():
        crest = (turn + (0.5 if op == "sin" else 0)) * arb.pi()
        low, high = bounds(apply(op, A), (below(crest), above(crest)))
    assert low == -1 if turn % 2 else high == 1


@pytest.mark.parametrize(
    ("node", "a", "b", "expected"),
    [
        (A + B, (0, 1), (0, 0.5), (0, 1.5)),
        (A - B, (1, INF), (0, 1), (0, INF)),
        (A * B, (0, INF), (0, 3), (0, INF)),
        (A * B, (0, 0), (-INF, INF), (0, 0)),
        (A * B, (1e-300, 1), (1e-300, 1), (0, 1)),
        (A / B, (0, 3), (4, INF), (0, 0.75)),
        (A / B, (1, 2), (0, 4), (0.25, INF)),
        (A / B, (1, 2), (-4, 0), (-INF, -0.25)),
        (A / B, (1, 2), (-1, 1), (-INF, INF)),
        (A * A, (-2, 3), (0, 0), (0, 9)),
        (apply("sqrt", A), (0, 4), (0, 0), (0, 2)),
        (apply("exp", A), (-INF, 0), (0, 0), (0, 1)),
        (apply("log", A), (1, INF), (0, 0), (0, INF)),
        (apply("pow", A, 1.5), (0, 1), (0, 0), (0, 1)),
        (apply("tanh", A), (0, INF), (0, 0), (0, 1)),
        (apply("lt", A, B), (1, 2), (0, 1), (0, 0)),
        (apply("le", A, B), (1, 2), (0, 1), (0, 1)),
        (apply("le", A, B), (0, 1), (1, 2), (1, 1)),
    ],
)
def test_exact_faces_are_kept(node, a, b, expected):
    assert bounds(node, a, b) == expected


def test_rough_arithmetic_keeps_zeros_and_whatever_decides_a_jump():
    assert bounds(A + B, (1, 1), (2, 2), rough=True) == pytest.approx((3, 3), rel=1e-15)
    assert bounds(A + B, (1, 1), (2, 2), rough=True) != (3, 3)
    assert bounds(A * B, (0, 0), (-INF, INF), rough=True) == (0, 0)
    assert bounds(apply("floor", A * B + 1), (1, 1), (2, 2), rough=True) == (3, 3)
    assert bounds(apply("eq", A + B, 3), (1, 1), (2, 2), rough=True) == (1, 1)
    assert bounds(apply("where", 1 - apply("lt", B, A), A, B), (1, 1), (2, 2), rough=True) == (1, 1)


def test_a_program_reads_the_right_columns_whatever_it_read_before():
    program, row = PointProgram([A - B], [A], [B]), np.array([[1.0, 2.0, 4.0]])
    for _ in range(2):
        assert program.values(row, row[:, :1]).tolist() == [[0, 1, 3]]
        assert program.values(row[:, :1], row).tolist() == [[0, -1, -3]]
        assert program.values(row, row).tolist() == [[0, 0, 0]]
        assert program.values(row, row, select=[None, np.array([2, 0, 1])]).tolist() == [[-3, 1, 2]]


def test_nan_is_an_unknown_number():
    assert bounds(A + 1, (math.nan, math.nan)) == (-INF, INF)
    assert bounds(A + constant(math.nan), (0, 1)) == (-INF, INF)


@given(st.fractions(), st.integers(-1200, 1200))
def test_exact_numbers_round_to_the_neighbouring_doubles(value, exponent):
    value *= Fraction(2) ** exponent
    low, high = below(value), above(value)
    assert low <= value <= high <= math.nextafter(low, INF)


@pytest.mark.parametrize("end", [0.0, -5e-324, 1.5e-323, 0.1, LARGEST])
def test_the_anchor_of_a_half_line_is_its_end(end):
    assert Box.column([end, -INF], [INF, -end]).anchor.ravel().tolist() == [end, -end]


@given(st.lists(numbers, min_size=1, max_size=9))
def test_an_average_contains_the_exact_one(values):
    found = average(Box.point(values), np.full(len(values), 1 / len(values)))
    assert float(found.low) <= sum(map(Fraction, values)) / len(values) <= float(found.high)


def test_an_average_that_underflows_is_not_zero():
    assert average(Box.point([5e-324, 0, 0, 0]), np.full(4, 0.25)).high > 0


def exceeds_every_eigenvalue(bound, matrix):
    """Whether bound * I - matrix is positive definite, by exact elimination."""
    rows = [
        [Fraction(bound) * (i == j) - Fraction(entry) for j, entry in enumerate(row)]
        for i, row in enumerate(matrix.tolist())
    ]
    while rows and rows[0][0] > 0:
        (pivot, *top), *rest = rows
        rows = [[e - row[0] * t / pivot for e, t in zip(row[1:], top, strict=True)] for row in rest]
    return not rows


@pytest.mark.parametrize("d", [1, 2, 3, 6])
@pytest.mark.parametrize("scale", [1e-310, 1e-150, 1, 1e90])
@pytest.mark.parametrize("radius", [0, 0.01])
def test_the_top_eigenvalue_is_enclosed(d, scale, radius):
    rng = np.random.default_rng(d)
    middle, signs = rng.normal(size=(2, 4, d, d))
    middle[0], signs[0] = 1, 1
    middle, signs = scale * (middle + middle.mT), np.sign(signs + signs.mT)
    found = top_eigenvalue(Box(middle - radius * scale, middle + radius * scale))
    for matrix, low, high in zip(middle + radius * scale * signs, *found, strict=True):
        assert exceeds_every_eigenvalue(high, matrix)
        assert not exceeds_every_eigenvalue(low, matrix)
        assert high - low <= scale * (2 * d * radius + 1e-10) + 1e-300


@pytest.mark.parametrize("entry", [INF, math.nan, 1e200])
def test_a_matrix_out_of_range_has_no_finite_eigenvalue_bound(entry):
    found = top_eigenvalue(Box.point([[[1, entry], [entry, 1]]]))
    assert (found.low.item(), found.high.item()) == (-INF, INF)
