"""What is printed stays true."""

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from certify.core.interval import Bracket
from certify.results import numbers

FINITE = st.floats(allow_nan=False, allow_infinity=False)


@given(FINITE)
def test_printed_numbers_are_rounded_outwards(x):
    assert Fraction(numbers.down(x)) <= Fraction(x) <= Fraction(numbers.up(x))


@given(st.floats(0, 1, exclude_max=True))
def test_printed_rate_and_gap_are_true_and_sharp(rate):
    gap = 1 - Fraction(rate)
    assert gap * Fraction(99, 100) <= Fraction(numbers.gap(rate)) <= gap
    assert Fraction(rate) <= Fraction(numbers.rate(rate)) < 1


@given(FINITE, FINITE)
def test_printed_bracket_contains_the_bracket(a, b):
    bracket = Bracket(min(a, b), max(a, b))
    lower, upper = map(Fraction, numbers.interval(bracket)[1:-1].split(", "))
    assert lower <= Fraction(bracket.lower)
    assert Fraction(bracket.upper) <= upper
    assert numbers.width(bracket)


@pytest.mark.parametrize(
    ("value", "error", "shown"),
    [
        (39996.333, 812.0, "40000 +/- 900"),
        (4.431812, 0.000143, "4.43181 +/- 0.00015"),
        (-0.00002, 0.03, "0.00 +/- 0.03"),
        (1.23456e-12, 3e-15, "1.235e-12 +/- 3e-15"),
        (7.0, 0.0, "7"),
    ],
)
def test_an_estimate_shows_only_the_digits_that_its_error_supports(value, error, shown):
    assert numbers.estimate(value, error) == shown


@given(st.floats(-1e6, 1e6), st.floats(0, 1), st.floats(0, 2))
def test_a_printed_estimate_stays_in_its_printed_bracket(x, radius, error):
    bracket = Bracket(x - radius, x + radius)
    lower, upper = map(Fraction, numbers.interval(bracket)[1:-1].split(", "))
    assert lower <= Fraction(numbers.estimate(x, error, bracket).split()[0]) <= upper


def test_an_estimate_with_no_error_is_rounded_up_to_two_digits():
    shown = [numbers.roughly(steps) for steps in (0, 7, 46.407, 0.01234, 1200, 12345)]
    assert shown == ["0", "7", "47", "0.013", "1,200", "13,000"]
