"""A passage problem, and what every engine's section stores about it.

T is the first step, or time, at which `until` holds. It ignores the reward and the discount. An
engine that brackets the law of T has a section that extends `PassageWithLaw`, and:

- stores `law=StoredLaw.asking(question.law)`;
- in `derive`, claims `law=self.law.claiming(...)`, with one `LawAt` for each state of `at`;
- in `findings`, adds `self.law_findings(derived, model)`.

docs/stopping-times.md has the proofs.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from certify.core import InputError, NotCertified
from certify.core.evidence import (
    Index,
    Interval,
    Reader,
    Record,
    Section,
    Writer,
    require,
    stored_domain,
)
from certify.core.graph import ONE, ZERO, Node
from certify.core.model import Chain, Question

MOST_ENTRIES = 1000  # of `within`, and of `quantiles`
LATEST = 2.0**53  # every whole number up to here is a double
_RESOLUTION = 2.0**-40  # the relative width at which a bisection that cannot be exact ends


@dataclass(frozen=True)
class LawKeys:
    """What is asked of T: its standard deviation, P(T <= t) at some times, and some quantiles."""

    sd: bool = False
    within: tuple[float, ...] = ()
    quantiles: tuple[float, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Passage(Question):
    """`until` is 0 or 1. Only `reward` may use the noise."""

    until: Node = ZERO
    reward: Node = ONE
    final: Node = ZERO
    discount: Node = ONE
    law: LawKeys | None = None


class Span(Record):
    """The claim that a quantity in [0, inf] lies between two ends. It is infinite if `lower` is,
    and may be if `upper` is."""

    lower: float | Literal["inf"]
    upper: float | Literal["inf"]

    @staticmethod
    def of(low: float, high: float) -> Span:
        low, high = max(float(low), 0.0) + 0.0, float(high) + 0.0
        if not low <= high:
            raise NotCertified("a bracket on the law of T is empty or undefined")
        return Span(
            lower="inf" if low == math.inf else low, upper="inf" if high == math.inf else high
        )

    @property
    def ends(self) -> tuple[float, float]:
        return float(self.lower), float(self.upper)

    def implied_by(self, derived: Span | None, name: str) -> str:
        low, high = self.ends
        holds = derived is not None and low <= derived.ends[0] and derived.ends[1] <= high
        return require(holds, f"{low!r} <= {name} <= {high!r}")


class LawAt(Record):
    """The claims at one state, in the order of the keys. None claims nothing."""

    sd: Span | None = None
    within: list[Span | None] = Field(default_factory=list)
    quantiles: list[Span | None] = Field(default_factory=list)

    @staticmethod
    def stopped(keys: LawKeys) -> LawAt:
        """Where `until` already holds, T = 0."""
        zero = Span.of(0, 0)
        return LawAt(
            sd=zero if keys.sd else None,
            within=[Span.of(1, 1)] * len(keys.within),
            quantiles=[zero] * len(keys.quantiles),
        )

    @staticmethod
    def nothing(keys: LawKeys) -> LawAt:
        return LawAt(within=[None] * len(keys.within), quantiles=[None] * len(keys.quantiles))

    @property
    def spans(self) -> list[Span | None]:
        return [self.sd, *self.within, *self.quantiles]


class StoredLaw(Record):
    """The keys that ask for the law of T, and the claims at each state of `at`."""

    sd: bool
    within: Annotated[
        list[Annotated[float, Field(ge=0, le=LATEST)]], Field(max_length=MOST_ENTRIES)
    ]
    quantiles: Annotated[list[Annotated[float, Field(gt=0, lt=1)]], Field(max_length=MOST_ENTRIES)]
    claims: list[LawAt] = Field(default_factory=list)

    @staticmethod
    def asking(keys: LawKeys | None) -> StoredLaw | None:
        if keys is None:
            return None
        return StoredLaw(sd=keys.sd, within=list(keys.within), quantiles=list(keys.quantiles))

    @property
    def keys(self) -> LawKeys:
        return LawKeys(self.sd, tuple(self.within), tuple(self.quantiles))

    def claiming(self, claims: Iterable[LawAt]) -> Self:
        return self.model_copy(update={"claims": list(claims)})

    def findings(self, derived: StoredLaw, places: list[str]) -> list[str]:
        shape = len(self.within), len(self.quantiles)
        if [(len(c.within), len(c.quantiles)) for c in self.claims] != [shape] * len(places):
            raise InputError("the law of T needs one entry for each state, time and quantile")
        names = [
            "the standard deviation of T",
            *(f"P(T <= {t!r})" for t in self.within),
            *(f"the {q!r}-quantile of T" for q in self.quantiles),
        ]
        return [
            span.implied_by(found, f"{name} from {place}")
            for place, stated, known in zip(places, self.claims, derived.claims, strict=True)
            for name, span, found in zip(names, stated.spans, known.spans, strict=True)
            if span is not None
        ]


def quantile(
    survival: Callable[[float], tuple[float, float]],
    level: float,
    whole: bool,
    horizon: float = LATEST,
) -> Span:
    """Brackets the least t with P(T <= t) >= level.

    `survival(t)` encloses P(T > t), for 0 <= t <= horizon. If `whole`, T counts steps and t is a
    whole number. Each end rests on one enclosure alone, so they need not be monotone, and one that
    is NaN only widens the bracket.
    """
    rest = 1 - Fraction(level)  # comparisons between a fraction and a double are exact
    return _between(
        lambda t: survival(t)[0] > rest, lambda t: survival(t)[1] <= rest, whole, horizon
    )


def quantile_from_below(
    within: Callable[[float], tuple[float, float]], level: float, whole: bool, horizon: float
) -> Span:
    """The same, where `within(t)` encloses P(T <= t). This resolves a tiny level too."""
    return _between(lambda t: within(t)[1] < level, lambda t: within(t)[0] >= level, whole, horizon)


def _between(
    short: Callable[[float], bool], reached: Callable[[float], bool], whole: bool, horizon: float
) -> Span:
    """P(T <= t) is known to be `short` of the level at some times, and to have `reached` it at
    others."""
    horizon = float(math.floor(horizon)) if whole else horizon
    early, _ = _switch(lambda t: not short(t), whole, horizon)
    _, late = _switch(reached, whole, horizon)
    return Span.of(0 if early is None else early + (whole and early < LATEST), late)


def _switch(
    holds: Callable[[float], bool], whole: bool, horizon: float
) -> tuple[float | None, float]:
    """A time at which `holds` is false, or None, and one soon after at which it is true, or inf."""
    if holds(0.0):
        return None, 0.0
    before, after = 0.0, min(1.0, horizon)
    while not holds(after):
        if after >= horizon:
            return after, math.inf
        before, after = after, min(2 * after, horizon)
    exact = whole and after <= LATEST
    while after - before > (1 if exact else _RESOLUTION * max(after, _RESOLUTION**2)):
        middle = before + ((after - before) // 2 if whole else (after - before) / 2)
        before, after = (before, middle) if holds(middle) else (middle, after)
    return before, after


class PassageTerms(Section):
    """The question, as every engine's section stores it."""

    STREAM = 1
    until: Index
    reward: Index
    final: Index
    discount: Index
    at: list[list[float]]

    @classmethod
    def of(cls, chain: Chain, question: Passage, write: Writer, **evidence: Any) -> Self:
        return cls(
            domain=stored_domain(chain),
            until=write(question.until),
            reward=write(question.reward),
            final=write(question.final),
            discount=write(question.discount),
            at=[list(map(float, state)) for state in question.at],
            **evidence,
        )

    def question(self, model: Reader) -> Passage:
        x, z = model.chain.x, model.chain.z
        return Passage(
            until=model.condition(self.until, x),
            reward=model(self.reward, x + z),
            final=model(self.final, x),
            discount=model(self.discount, x),
            at=model.states(self.at),
        )

    def value_findings(
        self, stated: Sequence[Interval], derived: Sequence[Interval], model: Reader
    ) -> list[str]:
        if len(stated) != len(self.at):
            raise InputError("there must be one bracket for each state")
        names = (f"u({model.exactly(state)})" for state in self.at)
        return list(map(Interval.implied_by, stated, derived, names))


class PassageWithLaw(PassageTerms):
    """For an engine that derives the law of T as well. No other section can store such claims."""

    law: StoredLaw | None = None

    def question(self, model: Reader) -> Passage:
        if self.law is None:
            return super().question(model)
        if model.chain.speed is None and any(t != int(t) for t in self.law.within):
            raise InputError("a number of steps in `within` is not whole")
        return replace(super().question(model), law=self.law.keys)

    def law_findings(self, derived: Self, model: Reader) -> list[str]:
        if self.law is None:
            return []
        if derived.law is None:
            raise NotCertified("the evidence does not give the law of T")
        return self.law.findings(derived.law, [model.exactly(state) for state in self.at])
