"""Doubles as short decimals, rounded in a stated direction so that what is printed stays true."""

from __future__ import annotations

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

DIGITS = 4


def rounded(value: float | Decimal, digits: int, rounding: str) -> str:
    if not math.isfinite(value):
        return str(value)
    context = Context(prec=digits, rounding=rounding)
    number = context.plus(Decimal(value)).normalize(context)
    return format(number, "f" if -5 < number.adjusted() < 7 else "e") if number else "0"


def up(value: float, digits: int = DIGITS) -> str:
    return rounded(value, digits, ROUND_CEILING)


def down(value: float | Decimal, digits: int = DIGITS) -> str:
    return rounded(value, digits, ROUND_FLOOR)


def digits_for(size: float, difference: float, shown: int) -> int:
    """The digits that a number of this size needs to show `shown` digits of the difference."""
    if not (0 < difference < math.inf and 0 < size < math.inf):
        return 17 if difference == 0 else DIGITS
    hidden = Decimal(size).adjusted() - Decimal(difference).adjusted()
    return min(max(hidden + shown, DIGITS), 17)


def rate(value: float) -> str:
    return up(value, digits_for(value, 1 - value, DIGITS))
