"""Numbers as text. A certified number is rounded outwards, so that what is printed stays true."""

from __future__ import annotations

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal

from certify.core.interval import Bracket
from certify.core.interval.decimals import DIGITS, digits_for, rounded
from certify.core.interval.decimals import down as down
from certify.core.interval.decimals import rate as rate
from certify.core.interval.decimals import up as up
from certify.core.model import Chain, Question, State

TIME_DIGITS = 5
_LONGEST_START = 4  # coordinates that are spelled out
MISSING = "-"
_ESTIMATE_DIGITS = 6
_MOST_DIGITS = 12


def near(value: float | None, digits: int = _ESTIMATE_DIGITS) -> str:
    """An uncertified number."""
    return MISSING if value is None else rounded(value, digits, ROUND_HALF_EVEN)


def _difference(larger: float, smaller: float, rounding: str) -> Decimal:
    return Context(prec=DIGITS, rounding=rounding).subtract(Decimal(larger), Decimal(smaller))


def gap(rate: float) -> str:
    return down(_difference(1, rate, ROUND_FLOOR))


def _size(bracket: Bracket) -> float:
    return max(abs(bracket.lower), abs(bracket.upper))


def _end_digits(bracket: Bracket) -> int:
    return digits_for(_size(bracket), bracket.upper - bracket.lower, 3)


def estimate(value: float | None, error: float | None, bracket: Bracket | None = None) -> str:
    """An estimate and its error, down to the error's first digit, or second if the first is 1.

    It has more digits only if rounding would take it out of its printed bracket.
    """
    if value is None or not error:
        return near(
            value, _MOST_DIGITS if bracket is None else max(_end_digits(bracket), _MOST_DIGITS)
        )
    digits = _MOST_DIGITS if bracket is None else max(_end_digits(bracket) - 1, _MOST_DIGITS)
    error = max(error, abs(value) * 10.0 ** (1 - digits))
    rough = Context(prec=2, rounding=ROUND_CEILING).plus(Decimal(repr(float(error))))
    unit = Decimal(1).scaleb(rough.adjusted() - (rough.as_tuple().digits[0] == 1))
    shown = [
        Decimal(float(value)).quantize(unit, ROUND_HALF_EVEN),
        rough.quantize(unit, ROUND_CEILING),
    ]
    if bracket:
        lower, upper = map(Decimal, interval(bracket)[1:-1].split(", "))
        shown[0] = min(max(shown[0], lower), upper)
    style = "f" if -7 < unit.adjusted() < 7 or 1e-4 < abs(value) < 1e7 else "e"
    return " +/- ".join(format(number + 0, style if number else "f") for number in shown)


def interval(bracket: Bracket) -> str:
    if bracket.lower == bracket.upper and math.isinf(bracket.lower):
        return "infinite" if bracket.lower > 0 else "minus infinity"
    digits = _end_digits(bracket)
    return f"[{down(bracket.lower, digits)}, {up(bracket.upper, digits)}]"


def width(bracket: Bracket) -> str:
    """The width, and its share of the middle value where the bracket excludes 0."""
    if math.isnan(length := bracket.upper - bracket.lower):
        return MISSING
    if not 0 < length < math.inf or bracket.lower <= 0 <= bracket.upper:
        return up(length, 2)
    return f"{up(length, 2)} ({up(100 * length / abs(bracket.lower + length / 2), 2)}%)"


def state(chain: Chain, values: State) -> str:
    """A state as the user gave it, unrounded."""
    pairs = zip(chain.axes, values, strict=True)
    return ", ".join(f"{axis.name} = {str(float(x)).removesuffix('.0')}" for axis, x in pairs)


def start(chain: Chain, question: Question) -> str:
    if question.start is None:
        return "every start"
    if len(question.start) <= _LONGEST_START and all(n.op == "const" for n in question.start):
        return state(chain, tuple(node.data for node in question.start))
    return "the given random start" if question.start_noise else "the given start"


def duration(steps: float) -> str:
    """A number of steps, or a time rounded up."""
    return f"{steps:,}" if isinstance(steps, int) else up(steps, TIME_DIGITS)


def roughly(steps: float) -> str:
    """An estimated number of steps, or time, that has no error. It is rounded up to two digits."""
    rounding = Context(prec=2, rounding=ROUND_CEILING)
    return f"{rounding.normalize(Decimal(repr(float(steps)))):,f}"


def plain(x: float | None) -> float | None:
    """A number for JSON, which has no infinity and no NaN."""
    return float(x) if x is not None and math.isfinite(x) else None
