"""The answer to a question whose subject is a function of the state, and its wording."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from certify.case import arguments
from certify.core import Floats, InputError
from certify.core.evidence import Interval
from certify.core.interval import Bracket
from certify.core.model import Chain, Question
from certify.results import Answer, Trend, Value, numbers
from certify.simulation.estimates import bracketed

Labelled = list[tuple[str, Value]]
_NARROW = 1e-6  # below this relative width, a threshold such as 0.9999999 shows its rounding


def claimed(value: Value, claim: Interval | str) -> Value:
    """The value with the bracket of a claim, which may be "inf" or "-inf"."""
    if isinstance(claim, str):
        return replace(value, bracket=Bracket(float(claim), float(claim)))
    return bracketed(value, Bracket(claim.lower, claim.upper))


def value_rows(labelled: Labelled, status: dict[str, str]) -> list[dict[str, str]]:
    """A row for each value that has a figure. Only those with a bracket get the `status`."""
    rows = []
    for label, value in labelled:
        estimate = numbers.estimate(value.estimate, value.error, value.bracket)
        if bracket := value.bracket:
            ends = {"certified bracket": numbers.interval(bracket), "width": numbers.width(bracket)}
            rows.append({"quantity": label, **ends, "estimate": estimate, **status})
        elif value.estimate is not None:
            rows.append({"quantity": label, "estimate": estimate, "grade": "estimate"})
    return rows


def withheld_notes(labelled: Labelled) -> list[tuple[str, str]]:
    """Why values have no estimate. Those with the same reason share a note."""
    withheld: dict[str, list[str]] = {}
    for label, value in labelled:
        if value.withheld:
            withheld.setdefault(value.withheld, []).append(label)
    return [(f"No estimate of {'; '.join(labels)}", why) for why, labels in withheld.items()]


@dataclass(frozen=True, kw_only=True)
class FunctionResult(Answer):
    """Values at the states asked for. Call it to evaluate the learned function.

    `function` takes one column for each state. A bracket that holds 0 is judged wide or narrow
    beside `scale`, a typical size of the quantity.
    """

    SYMBOL: ClassVar[str] = "u"
    NOTATION: ClassVar[str | None] = None
    TIMED_NOTATION: ClassVar[str | None] = None  # in continuous time
    values: tuple[Value, ...] = ()
    scale: float = 0.0
    precision: float = 0.01
    function: Callable[[Floats], Floats] | None = field(default=None, repr=False)

    def __call__(self, /, **state: ArrayLike) -> Floats:
        """The learned function on arrays given by state name. It is an estimate, not a bound."""
        if self.function is None:
            why = f": {self.reason}" if self.grade == "none" else ""
            raise InputError(f"no function was learned that simulation bears out{why}")
        points, shape = arguments.columns(self.run.case.chain.axes, state)
        return np.reshape(self.function(points), shape)

    @classmethod
    def blank(cls, question: Question) -> Self:
        return cls(grade="none", values=tuple(Value(at=state) for state in question.at))

    def asked(self, question: Question) -> Self:
        return replace(self, precision=question.precision)

    @property
    def precision_met(self) -> bool:
        return self.certified and all(v.bracket and not self._is_wide(v.bracket) for v in self.main)

    @property
    def main(self) -> tuple[Value, ...]:
        """The values that the grade refers to."""
        return self.values

    @property
    def estimated(self) -> bool:
        return self.grade != "none" and all(value.estimate is not None for value in self.main)

    def labelled(self, chain: Chain) -> Labelled:
        """Every value with its label, the main one first."""
        return [(f"{self.SYMBOL} at {numbers.state(chain, v.at or ())}", v) for v in self.values]

    def claiming(self, section: Any) -> Self:
        return replace(self, values=tuple(map(claimed, self.values, section.values)))

    def claim(self, chain: Chain, question: Any) -> str:
        brackets = [(label, v.bracket) for label, v in self.labelled(chain) if v.bracket]
        if not brackets:
            return ": the inequalities listed in the report hold at every state."
        (label, bracket), *rest = brackets
        others = ", and the other brackets below hold too" * bool(rest)
        subject = label if len(self.SYMBOL) == 1 else f"the {label}"
        verb = "is" if math.isinf(bracket.lower) else "lies in"
        return f": {subject} {verb} {numbers.interval(bracket)}{others}."

    def _is_wide(self, bracket: Bracket) -> bool:
        size = abs(bracket.lower + bracket.upper) / 2
        if bracket.lower <= 0 <= bracket.upper:
            size = max(size, self.scale)
        return bracket.upper - bracket.lower > self.precision * size

    def caveats(self, chain: Chain, question: Any) -> list[str]:
        wide = [self._is_wide(value.bracket) for value in self.main if value.bracket]
        subject = f"{sum(wide)} of the {len(wide)} brackets" if len(wide) > 1 else "The bracket"
        verb = "are" if sum(wide) > 1 else "is"
        if any(wide):
            return [f"{subject} {verb} wider than the {100 * self.precision:g}% asked for."]
        ends = [value.bracket for value in self.main if value.bracket]
        narrow = any(0 < b.upper - b.lower < _NARROW * abs(b.lower) for b in ends)
        return ["The last digits rest on the model's constants being the nearest doubles."] * narrow

    def figures(self, chain: Chain) -> list[dict[str, str]]:
        return value_rows(self.labelled(chain), {})

    def notes(self, chain: Chain) -> list[tuple[str, str]]:
        notes = [] if self.grade == "none" else withheld_notes(self.labelled(chain))
        shown = any(value.bracket or value.estimate is not None for value in self.values)
        notation = self.NOTATION if chain.speed is None else self.TIMED_NOTATION
        return [*notes, ("Notation", notation)] if shown and notation else notes

    def data(self) -> dict[str, Any]:
        return {
            "values": [value.data() for value in self.values],
            "precision_met": self.precision_met,
        }

    def overview(self, chain: Chain) -> dict[str, str]:
        row = {}
        for label, value in self.labelled(chain)[:1]:
            if value.bracket:
                row[f"{label}, bracket"] = numbers.interval(value.bracket)
            row[f"{label}, estimate"] = numbers.estimate(value.estimate, value.error, value.bracket)
        return row

    def trend(self, chain: Chain) -> Trend | None:
        found = [(label, value.data()) for label, value in self.labelled(chain)]
        return next((Trend(k, v["estimate"], v["lower"], v["upper"]) for k, v in found), None)
