"""The answer to `[convergence]`, and its wording."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from certify.core.model import Chain
from certify.core.theorems.convergence import (
    Convergence,
    ConvergenceSection,
    GeometricBound,
    PolynomialBound,
    steps_to,
)
from certify.core.theorems.listed.convergence import ListedConvergence
from certify.results import Answer, Trend, numbers

_DISTANCE = "the Wasserstein-1 distance to the stationary law"
_LOOSE = 5  # the first screen gives the estimated steps if the certified are so many times more


def _polynomial(bound: PolynomialBound) -> str:
    factors = ["(1 + n)", *(f"(1 + n/{k})" for k in range(2, bound.order))][: bound.order - 1]
    product = f"({' '.join(factors)})" if len(factors) > 1 else "".join(factors)
    return numbers.up(bound.constant) + (f" / {product}" if factors else "")


def _geometric(bound: GeometricBound) -> dict[str, str]:
    return {
        "rate": numbers.rate(bound.rate),
        "gap": numbers.gap(bound.rate),
        "pre-multiplier": numbers.up(bound.premultiplier),
    }


@dataclass(frozen=True, kw_only=True)
class ConvergenceResult(Answer):
    """Bounds on the Wasserstein distance to the stationary law, the fastest rate first.

    `best` is the entry of `bounds` that reaches the tolerance soonest, after `steps` steps.
    `estimated_rate` is the rate at which nearby copies of the chain approach, and `estimated_steps`
    the steps after which a copy from the start is within the tolerance of a stationary one.
    """

    TITLE = "Convergence"
    INDEX: ClassVar[str] = "n"
    UNIT: ClassVar[str] = "steps"
    WHEN: ClassVar[str] = "after n steps"

    tolerance: float = 0.01
    best: GeometricBound | None = None
    steps: float | None = None
    bounds: tuple[GeometricBound, ...] = ()
    polynomial: tuple[PolynomialBound, ...] = ()
    estimated_rate: float | None = None
    estimated_rate_error: float | None = None
    estimated_steps: float | None = None
    estimated_steps_error: float | None = None

    @property
    def rate(self) -> float | None:
        return self.best.rate if self.best else None

    @property
    def premultiplier(self) -> float | None:
        return self.best.premultiplier if self.best else None

    def claiming(self, section: ConvergenceSection | ListedConvergence) -> Self:
        """The estimates are kept within the claims. With no geometric bound, as under heavy tails,
        copies may approach at no geometric rate, so none is estimated."""
        bounds, steps, rate = section.bounds, section.steps, self.estimated_rate
        if isinstance(section, ListedConvergence):  # its steps do not come from its bound
            best = next(iter(bounds), None)
            rate = min(rate, best.rate) if best and rate else rate
            return replace(self, best=best, steps=steps, bounds=tuple(bounds), estimated_rate=rate)
        missing = sorted(set(section.orders) - {bound.order for bound in section.polynomial})
        guesses = [n for n in (self.estimated_steps, steps) if n is not None]
        return replace(
            self,
            best=next((b for b in bounds if steps_to(b, section.tolerance) == steps), None),
            steps=steps,
            bounds=tuple(bounds),
            polynomial=tuple(section.polynomial),
            estimated_rate=min(rate, bounds[0].rate) if bounds and rate is not None else None,
            estimated_rate_error=self.estimated_rate_error if bounds else None,
            estimated_steps=None if self.estimated_steps is None else min(guesses),
            facts=self.facts
            + (("Orders asked for but not certified", str(missing)),) * any(missing),
        )

    def claim(self, chain: Chain, question: Convergence) -> str:
        start = numbers.start(chain, question)
        distance = _DISTANCE + " that it leads to" * bool(question.start and chain.integer.all())
        n = self.INDEX
        every = f"every {n}"
        if self.best:
            bound = f"{numbers.up(self.best.premultiplier)} * {numbers.rate(self.best.rate)}^{n}"
        elif self.polynomial:
            bound = _polynomial(max(self.polynomial, key=lambda entry: entry.order))
        else:
            bound, every = str(self.tolerance), f"{every} >= {numbers.duration(self.steps or 0)}"
        return f": from {start}, {distance} {self.WHEN} is at most {bound}, for {every}."

    def _duration(self, steps: float) -> str:
        return f"{steps:,}"

    def _estimated_duration(self, steps: float, error: float | None) -> str:
        return re.sub(r"\.0\b", "", numbers.estimate(steps, math.ceil(error or 0)))

    def _estimates(self) -> dict[str, str]:
        cells = {}
        if self.estimated_rate is not None:
            rate, error = self.estimated_rate, self.estimated_rate_error
            for name, value in (("rate", rate), ("gap", 1 - rate)):
                shown = numbers.near(value) if error is None else numbers.estimate(value, error)
                cells[f"estimated {name}"] = shown
        if self.estimated_steps is not None:
            shown = self._estimated_duration(self.estimated_steps, self.estimated_steps_error)
            cells[f"estimated {self.UNIT} to {self.tolerance}"] = shown
        return cells

    def figures(self, chain: Chain) -> list[dict[str, str]]:
        cells = _geometric(self.best) if self.best else {}
        if self.best and self.bounds[0].rate < self.best.rate:
            cells["largest gap of any bound"] = numbers.gap(self.bounds[0].rate)
        if self.steps is not None:
            cells[f"{self.UNIT} to {self.tolerance}"] = self._duration(self.steps)
        return [cells if self.certified else self._estimates()]

    def notes(self, chain: Chain) -> list[tuple[str, str]]:
        unit = "step" if chain.speed is None else "unit time"
        shown = self.best or (not self.certified and self.estimated_rate is not None)
        meaning = f"A rate is a factor per {unit}, and its gap is 1 - rate."
        notes = [("Notation", meaning)] if shown else []
        guess = self.estimated_steps
        if self.steps and guess and self.steps > _LOOSE * guess:
            seen = self._estimated_duration(guess, self.estimated_steps_error)
            loose = f"The bound may be loose: for the {self.UNIT}, simulation estimates {seen}."
            notes.insert(0, ("Note", loose))
        return notes

    def tables(self) -> list[tuple[str, list[dict[str, str]]]]:
        n = self.INDEX
        geometric = f"Geometric bounds: W(X_{n}, X_inf) <= pre-multiplier * rate^{n}"
        orders = [
            {"order": str(bound.order), "W(X_n, X_inf) is at most": _polynomial(bound)}
            for bound in self.polynomial
        ]
        simulated = [self._estimates()] * (self.certified and any(self._estimates()))
        return [
            (geometric, list(map(_geometric, self.bounds)) * (len(self.bounds) > 1)),
            ("Polynomial bounds", orders),
            ("Estimated convergence, with no guarantee", simulated),
        ]

    def data(self) -> dict[str, Any]:
        return {
            "rate": self.rate,
            "premultiplier": self.premultiplier,
            "steps": self.steps,
            "estimated_rate": numbers.plain(self.estimated_rate),
            "estimated_rate_error": numbers.plain(self.estimated_rate_error),
            "estimated_steps": self.estimated_steps,
            "estimated_steps_error": numbers.plain(self.estimated_steps_error),
            "bounds": [bound.model_dump() for bound in self.bounds],
            "polynomial": [bound.model_dump() for bound in self.polynomial],
        }

    def overview(self, chain: Chain) -> dict[str, str]:
        row = _geometric(self.best) if self.best else {}
        row |= {} if self.steps is None else {self.UNIT: self._duration(self.steps)}
        return row | {k: v for k, v in self._estimates().items() if k == "estimated rate"}

    def trend(self, chain: Chain) -> Trend:
        estimate = None if self.estimated_rate is None else 1 - self.estimated_rate
        return Trend(
            "gap (1 - rate)", estimate, 1 - self.bounds[0].rate if self.bounds else None, None
        )
