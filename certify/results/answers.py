"""What a run returns. A certified number and an estimate never share a field or a type."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from certify.case.case import Case
from certify.core import Floats
from certify.core.evidence import Charge
from certify.core.theorems.convergence import GeometricBound, PolynomialBound
from certify.results.plots import Plot
from certify.results.values import Value

Grade = Literal["proved", "statistical", "estimate", "none"]


@dataclass(frozen=True, kw_only=True)
class Answer:
    """What all answers share.

    Below `statistical`, `reason` says why and `advice` what to try. `premises` pairs each premise
    with how it was established, and `facts` holds M, N, the witness and the like. `estimates` holds
    further uncertified figures, such as those of the papers' own methods.
    """

    grade: Grade
    confidence: float | None = None
    reason: str | None = None
    advice: str | None = None
    premises: tuple[tuple[str, str], ...] = ()
    facts: tuple[tuple[str, str], ...] = ()
    estimates: tuple[tuple[str, str], ...] = ()
    ledger: tuple[Charge, ...] = ()
    plots: tuple[Plot, ...] = field(default=(), repr=False)

    @property
    def certified(self) -> bool:
        return self.grade in ("proved", "statistical")

    @property
    def estimated(self) -> bool:
        """Whether what the question asks for has at least an estimate."""
        return self.grade != "none"


@dataclass(frozen=True, kw_only=True)
class ConvergenceAnswer(Answer):
    """`best` is the entry of `bounds` that reaches the tolerance soonest, after `steps` steps.

    `estimated_rate` is the rate at which nearby copies of the chain approach, and `estimated_steps`
    the steps after which a copy from the start is within the tolerance of a stationary one.
    """

    tolerance: float = 0.01
    best: GeometricBound | None = None
    steps: int | None = None
    bounds: tuple[GeometricBound, ...] = ()
    polynomial: tuple[PolynomialBound, ...] = ()
    estimated_rate: float | None = None
    estimated_rate_error: float | None = None
    estimated_steps: int | None = None
    estimated_steps_error: float | None = None

    @property
    def rate(self) -> float | None:
        return self.best.rate if self.best else None

    @property
    def premultiplier(self) -> float | None:
        return self.best.premultiplier if self.best else None


@dataclass(frozen=True, kw_only=True)
class FunctionAnswer(Answer):
    """The answer to `[passage]` or `[density]`: values at the states asked for.

    `function` is the learned function, an estimate; it takes one column for each state.
    A bracket that holds 0 is judged wide or narrow beside `scale`, a typical size of the quantity.
    """

    values: tuple[Value, ...] = ()
    scale: float = 0.0
    function: Callable[[Floats], Floats] | None = field(default=None, repr=False)

    @property
    def main(self) -> tuple[Value, ...]:
        """The values that the grade refers to."""
        return self.values

    @property
    def estimated(self) -> bool:
        return self.grade != "none" and all(value.estimate is not None for value in self.main)


@dataclass(frozen=True, kw_only=True)
class PoissonAnswer(FunctionAnswer):
    """`mean` is the long-run average reward, and its bracket holds from every start. `stationary`
    says that a stationary law is proved to exist, which need not be the only one."""

    mean: Value = field(default_factory=Value)
    variance: Value = field(default_factory=Value)
    stationary: bool = False

    @property
    def main(self) -> tuple[Value, ...]:
        return (self.mean,)


@dataclass(frozen=True)
class Run:
    """The answers to a case, and the certificate as plain data, or None if nothing is certified."""

    case: Case
    answers: dict[str, Answer]
    certificate: dict[str, Any] | None = field(default=None, repr=False)
    seconds: float = 0.0
