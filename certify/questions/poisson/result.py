"""The answer to `[poisson]`, and its wording."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Self

from certify.core.model import Chain
from certify.core.model.ends import excepted
from certify.core.theorems.poisson import Poisson
from certify.questions.functions import FunctionResult, claimed
from certify.results import Value, numbers


@dataclass(frozen=True, kw_only=True)
class PoissonResult(FunctionResult):
    """The solution of Poisson's equation, the long-run average reward and the CLT variance.

    The bracket of `mean` holds from every start if `everywhere`, and otherwise from those of `at`.
    `stationary` says that a stationary law is proved to exist, and `unique` that it is the only
    one. If the states are listed, `classes` describes the closed classes. If there are several,
    `averages` holds the long-run average from each state of `at`.
    """

    TITLE = "Poisson's equation"
    NOTATION = (
        "u(x) is the expected total reward from x, less that from the first state of `at`. It "
        "solves u - Pu = reward - mean. The CLT variance is that from a stationary start."
    )
    TIMED_NOTATION = (
        "The mean is a time average, and the CLT variance is per unit time, from a stationary "
        "start. u(x) is the expected total reward from x, less that from the first state of `at`. "
        "With A the generator, it solves -Au = reward - mean."
    )
    mean: Value = field(default_factory=Value)
    variance: Value = field(default_factory=Value)
    stationary: bool = False
    unique: bool = False
    classes: str | None = None
    averages: tuple[Value, ...] = ()
    everywhere: bool = True
    open_ends: tuple[str, ...] = ()  # starts that are left out, such as "x = 0.0"
    absorbing: tuple[str, ...] = ()  # starts that only the estimates leave out

    @property
    def main(self) -> tuple[Value, ...]:
        return self.averages or (self.mean,)

    def labelled(self, chain: Chain) -> list[tuple[str, Value]]:
        mean = "stationary mean" if self.unique else "long-run average"
        starts = [(f"{mean} from {numbers.state(chain, v.at or ())}", v) for v in self.averages]
        variance = "CLT variance", self.variance
        return [(mean, self.mean), *starts, variance, *super().labelled(chain)]

    def claiming(self, section: Any) -> Self:
        """Every engine's section names its claims alike, and leaves out those it cannot make. All
        the claims of a section have its grade."""
        everywhere = getattr(section, "everywhere", True)
        variance = getattr(section, "variance", None)
        values, averages = (getattr(section, key, ()) for key in ("values", "averages"))
        return replace(
            self,
            mean=claimed(self.mean, section.mean),
            stationary=getattr(section, "stationary", True),  # a finite chain has a stationary law
            unique=section.unique and everywhere,
            everywhere=everywhere,
            open_ends=tuple(getattr(section, "open_ends", ())),
            values=tuple(map(claimed, self.values, values)) or self.values,
            variance=claimed(self.variance, variance) if variance else self.variance,
            averages=tuple(map(claimed, self.averages, averages)),
        )

    def claim(self, chain: Chain, question: Poisson) -> str:
        start = "every start" if self.everywhere else "each state of `at`"
        start += excepted(self.open_ends, self.open_ends)
        article = ": the " if self.unique else f": from {start}, the "
        return article + super().claim(chain, question).removeprefix(": ")

    def caveats(self, chain: Chain, question: Poisson) -> list[str]:
        note = (
            f"The estimates are for every start but those with {' or '.join(self.absorbing)}. "
            "The chain never gets there from another state, and stays there at another average."
        )
        return super().caveats(chain, question) + [note] * bool(self.absorbing)

    def notes(self, chain: Chain) -> list[tuple[str, str]]:
        structure = [("The chain has", self.classes)] if self.classes else []
        return structure + super().notes(chain)

    def data(self) -> dict[str, Any]:
        averages = [value.data() for value in self.averages]
        means = {"mean": self.mean.data(), "variance": self.variance.data(), "averages": averages}
        return super().data() | means
