"""One quantity: its estimate and its bracket. The two never share a field or a type."""

from __future__ import annotations

import math
from dataclasses import dataclass

from certify.core.interval import Bracket
from certify.core.model import State
from certify.results import numbers


@dataclass(frozen=True)
class Estimate:
    """Not certified. `error` is a standard error or a measured accuracy, and is no bound."""

    value: float
    error: float


@dataclass(frozen=True)
class Value:
    """One quantity, at the state `at` if it belongs to one.

    `error` is that of `estimate`. Where no estimate can be supported, `withheld` says why.
    """

    estimate: float | None = None
    bracket: Bracket | None = None
    at: State | None = None
    error: float | None = None
    withheld: str | None = None

    def data(self) -> dict[str, float | None]:
        lower, upper = (self.bracket.lower, self.bracket.upper) if self.bracket else (None, None)
        fields = {"estimate": self.estimate, "error": self.error, "lower": lower, "upper": upper}
        data = {key: numbers.plain(number) for key, number in fields.items()}
        return data | {"infinite": True} if lower is not None and math.isinf(lower) else data
