"""The law of the stopping time T as part of an answer: its values, its wording and its plot."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from certify.core import Floats
from certify.core.interval import Bracket
from certify.core.model import Chain, State
from certify.core.theorems.stopping import LawAt, LawKeys, Span
from certify.questions.functions import value_rows, withheld_notes
from certify.questions.listed import middle
from certify.results import Curve, Plot, Value, numbers
from certify.results.answers import Grade
from certify.results.labels import stopped_by, time
from certify.simulation.tuning import ACCURATE, AGREEMENT

Entries = tuple[Value, Sequence[Value], Sequence[Value]]  # of one state: sd, within and quantiles
MOST_CURVES = 6  # more cannot be told apart
_NEGLIGIBLE = 1e-12  # a bracket from 0 up to this gives the estimate 0
_INFINITE = "it is infinite"
_MAY_BE_INFINITE = "it may be infinite"


def from_span(span: Span | None, at: State, tie: bool = False) -> Value:
    """The estimate that a span gives by itself. A quantile that is in doubt by one step is most
    likely a `tie`, where P(T <= n) is exactly the level at the lower end."""
    if span is None:
        return Value(at=at)
    low, high = span.ends
    if math.isinf(high):
        return Value(at=at, withheld=_INFINITE if math.isinf(low) else _MAY_BE_INFINITE)
    if (tie and high == low + 1) or (low == 0 and high <= _NEGLIGIBLE):
        return Value(low, at=at, error=high - low)
    if high - low > ACCURATE * (high + low):
        return Value(at=at, withheld="its bracket is too wide to give one")
    return middle(low, high, at)


def from_spans(claim: LawAt, at: State, tie: bool = False) -> Entries:
    within = [from_span(span, at) for span in claim.within]
    return from_span(claim.sd, at), within, [from_span(s, at, tie) for s in claim.quantiles]


def _claimed(value: Value, span: Span | None, tie: bool = False) -> Value:
    """An entry has an estimate or a bracket with no upper end, but never both."""
    if span is None:
        return value
    low, high = span.ends
    own = from_span(span, value.at or (), tie)
    if value.estimate is None or value.error is None:
        known = own.estimate is not None or math.isinf(low)
        value = own if known else replace(own, withheld=value.withheld or own.withheld)
    else:
        inside = min(max(value.estimate, low), high)
        agrees = abs(inside - value.estimate) <= AGREEMENT * value.error
        if agrees and math.isinf(high):
            return value
        better = agrees and (own.error is None or value.error < own.error)
        value = Value(inside, at=value.at, error=min(value.error, high - low)) if better else own
    return replace(value, bracket=Bracket(low, high))


@dataclass(frozen=True, kw_only=True)
class LawResult:
    """`sd` has a value for each state, and `within` and `quantiles` a tuple of values. `grade` and
    `confidence` are those of the brackets, and `reason` says why some are missing or say little."""

    keys: LawKeys
    sd: tuple[Value, ...]
    within: tuple[tuple[Value, ...], ...]
    quantiles: tuple[tuple[Value, ...], ...]
    grade: Grade = "none"
    confidence: float | None = None
    reason: str | None = None

    @classmethod
    def of(cls, keys: LawKeys, states: Sequence[Entries], grade: Grade = "estimate") -> Self:
        return cls(
            keys=keys,
            sd=tuple(sd for sd, _, _ in states if keys.sd),
            within=tuple(tuple(row) for _, row, _ in states if keys.within),
            quantiles=tuple(tuple(row) for _, _, row in states if keys.quantiles),
            grade=grade,
        )

    @classmethod
    def blank(cls, keys: LawKeys, at: Sequence[State]) -> Self:
        values = (Value(at=state) for state in at)
        states = [(v, [v] * len(keys.within), [v] * len(keys.quantiles)) for v in values]
        return cls.of(keys, states, "none")

    def claiming(self, claims: Sequence[LawAt], grade: Grade, confidence: float | None) -> Self:
        """An entry that has no estimate yet gets the middle of its bracket, if that is narrow."""
        return replace(
            self,
            sd=tuple(_claimed(v, claim.sd) for v, claim in zip(self.sd, claims, strict=False)),
            within=tuple(
                tuple(map(_claimed, row, claim.within))
                for row, claim in zip(self.within, claims, strict=False)
            ),
            quantiles=tuple(
                tuple(_claimed(v, s, tie=True) for v, s in zip(row, claim.quantiles, strict=True))
                for row, claim in zip(self.quantiles, claims, strict=False)
            ),
            grade=grade,
            confidence=confidence,
        )

    def entries(self) -> Iterator[tuple[str, Value]]:
        """Every value with its name, state by state."""
        for k in range(max(len(self.sd), len(self.within), len(self.quantiles))):
            if self.sd:
                yield "sd of T", self.sd[k]
            for i, t in enumerate(self.keys.within):
                yield f"P(T <= {str(t).removesuffix('.0')})", self.within[k][i]
            for i, q in enumerate(self.keys.quantiles):
                yield f"{q}-quantile of T", self.quantiles[k][i]

    def labelled(self, chain: Chain) -> list[tuple[str, Value]]:
        return [(f"{name} at {numbers.state(chain, v.at or ())}", v) for name, v in self.entries()]

    def caveat(self, headline: bool) -> list[str]:
        """What must be said beside the `headline` of a certified answer, or of another."""
        bracketed = [value.bracket is not None for _, value in self.entries()]
        if not headline and any(bracketed):
            how = (
                "proved" if self.grade == "proved" else f"certified at confidence {self.confidence}"
            )
            return [f"But the brackets on the law of T are {how}."]
        if headline and not all(bracketed):
            return [f"{'Part of the' if any(bracketed) else 'The'} law of T is not certified."]
        return []

    def figures(self, chain: Chain) -> list[dict[str, str]]:
        status = {"grade": str(self.grade)}
        if self.confidence is not None:
            status["confidence"] = str(self.confidence).removesuffix(".0")
        return value_rows(self.labelled(chain), status)

    def notes(self, chain: Chain) -> list[tuple[str, str]]:
        notes = withheld_notes([(k, v) for k, v in self.labelled(chain) if v.withheld != _INFINITE])
        notes += [("Why some of the law of T has no bracket", self.reason or "")]
        what = "number of steps" if chain.speed is None else "time"
        meaning = f"T is the {what} until `until` holds, whatever the `reward` and the `discount`."
        return [*notes, ("The stopping time", meaning)]

    def data(self) -> dict[str, Any]:
        fields = {
            "sd": [value.data() for value in self.sd],
            "within": [[value.data() for value in row] for row in self.within],
            "quantiles": [[value.data() for value in row] for row in self.quantiles],
        }
        status = {"grade": self.grade, "confidence": self.confidence, "reason": self.reason}
        return {key: values for key, values in fields.items() if values} | {"law": status}

    def overview(self, chain: Chain) -> dict[str, str]:
        """The entries of the first state, each as its bracket or else as its estimate."""
        count = self.keys.sd + len(self.keys.within) + len(self.keys.quantiles)
        row = {}
        for label, value in self.labelled(chain)[:count]:
            if value.bracket:
                row[f"{label}, bracket"] = numbers.interval(value.bracket)
            else:
                row[f"{label}, estimate"] = numbers.estimate(value.estimate, value.error)
        return row


def law_plot(chain: Chain, at: Sequence[State], curves: Sequence[tuple[Floats, ...]]) -> Plot:
    """`curves` has, for each state, some times, estimates of P(T <= t) at them and, if they were
    simulated, their standard errors."""
    timed = chain.speed is not None
    shown = [
        Curve(f"from {numbers.state(chain, state)}", t, p, error=next(iter(errors), None))
        for state, (t, p, *errors) in zip(at[:MOST_CURVES], curves, strict=False)
    ]
    caption = "The distribution function of the stopping time T, an estimate."
    if len(at) > len(shown):
        caption += f" Only the first {len(shown)} states are shown."
    return Plot("stopping time", caption, time(timed), stopped_by(timed), tuple(shown))
