"""Checks on the parameters of a law, which may come from an untrusted file."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Callable, Sequence
from numbers import Real
from typing import NoReturn

import numpy as np

from certify.core import InputError

LIMIT = 2**20  # of counts, and of the shapes that set the length of a series


def reject(name: str, wanted: str, value: object) -> NoReturn:
    raise InputError(f"{name} must be {wanted}, got {reprlib.repr(value)}")


def real(name: str, value: object) -> float:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Real):
        reject(name, "a number", value)
    try:
        number = float(value) + 0.0
    except OverflowError:
        raise InputError(f"{name} is too large for a double") from None
    if not math.isfinite(number):
        reject(name, "finite", number)
    return number


def positive(name: str, value: object, most: float = math.inf) -> float:
    number = real(name, value)
    if number <= 0:
        reject(name, "positive", number)
    if number > most:
        reject(name, f"at most {most}", number)
    return number


def probability(name: str, value: object) -> float:
    number = real(name, value)
    if not 0 <= number <= 1:
        reject(name, "between 0 and 1", number)
    return number


def whole(name: str, value: object, least: int) -> int:
    number = real(name, value)
    if not number.is_integer() or not least <= number <= LIMIT:
        reject(name, f"a whole number from {least} to {LIMIT}", number)
    return int(number)


def listed(name: str, value: object) -> Sequence[object]:
    items = value.tolist() if isinstance(value, np.ndarray) else value
    if not isinstance(items, list | tuple):
        reject(name, "a list", items)
    return items


def vector(name: str, value: object, check: Callable[[str, object], float]) -> tuple[float, ...]:
    items = listed(name, value)
    if not 1 <= len(items) <= LIMIT:
        reject(f"the length of {name}", f"from 1 to {LIMIT}", len(items))
    return tuple(check(f"{name}[{index}]", item) for index, item in enumerate(items))
