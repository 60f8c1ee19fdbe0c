"""The answer to `[poisson]`, and its wording."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Self

from certify.core.interval import Bracket
from certify.core.model import Chain
from certify.core.theorems.poisson import Poisson, PoissonSection
from certify.questions.functions import FunctionResult
from certify.results import Value
from certify.simulation.estimates import bracketed


@dataclass(frozen=True, kw_only=True)
class PoissonResult(FunctionResult):
    """The solution of Poisson's equation, the long-run average reward and the CLT variance.

    The bracket of `mean` holds from every start. `stationary` says that a stationary law is proved
    to exist, and `unique` that it is proved to be the only one.
    """

    TITLE = "Poisson's equation"
    NOTATION = "u solves u - Pu = reward - mean, and is 0 at the first state of `at`."
    TIMED_NOTATION = (
        "The mean is a time average, and the CLT variance is per unit time. With A the generator, "
        "u solves -Au = reward - mean, and is 0 at the first state of `at`."
    )
    mean: Value = field(default_factory=Value)
    variance: Value = field(default_factory=Value)
    stationary: bool = False
    unique: bool = False

    @property
    def main(self) -> tuple[Value, ...]:
        return (self.mean,)

    def labelled(self, chain: Chain) -> list[tuple[str, Value]]:
        mean = "stationary mean" if self.unique else "long-run average"
        return [(mean, self.mean), ("CLT variance", self.variance), *super().labelled(chain)]

    def claiming(self, section: PoissonSection) -> Self:
        assert section.mean is not None
        mean = bracketed(self.mean, Bracket(section.mean.lower, section.mean.upper))
        return replace(self, mean=mean, stationary=section.stationary, unique=section.unique)

    def claim(self, chain: Chain, question: Poisson) -> str:
        article = ": the " if self.unique else ": from every start, the "
        return article + super().claim(chain, question).removeprefix(": ")

    def data(self) -> dict[str, Any]:
        return super().data() | {"mean": self.mean.data(), "variance": self.variance.data()}
