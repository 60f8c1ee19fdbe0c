"""`[poisson]` on the matrix engine."""

from __future__ import annotations

from dataclasses import replace

from certify.core import Floats, InputError
from certify.core.evidence import Derivation, Writer, stored_domain
from certify.core.model import Chain
from certify.core.theorems.listed.poisson import ListedPoisson
from certify.core.theorems.poisson import Poisson
from certify.questions.listed import law_plot, middle, over_states, typical_size
from certify.questions.pictures import guarded
from certify.questions.poisson.result import PoissonResult
from certify.results import Value


def sections(chain: Chain, question: Poisson, write: Writer) -> list[ListedPoisson]:
    """From every start if the whole domain can be listed, and otherwise from those of `at`."""
    section = ListedPoisson(
        engine="matrix",
        grade="proved",
        domain=stored_domain(chain),
        reward=write(question.reward),
        at=list(map(list, question.at)),
        everywhere=True,
    )
    return [section, section.claiming(everywhere=False)][: 1 + bool(question.at)]


def answer(question: Poisson, derived: Derivation) -> PoissonResult:
    claims, (cycles, g, u) = derived.section, derived.details
    assert isinstance(claims, ListedPoisson) and claims.mean
    listing, plots = cycles.listing, guarded("probability", lambda: law_plot(cycles))
    found = PoissonResult(
        grade="estimate", classes=cycles.describe(), scale=typical_size(g), plots=plots
    )
    if claims.variance is None:
        differs = Value(withheld="it depends on the closed class in which the chain ends")
        pairs = zip(claims.averages, question.at, strict=True)
        return replace(
            found,
            mean=differs,
            variance=differs,
            values=tuple(replace(differs, at=state) for state in question.at),
            averages=tuple(middle(c.lower, c.upper, state) for c, state in pairs),
        )

    def function(x: Floats) -> Floats:
        if ((numbers := listing.numbers(x)) >= listing.size).any():
            raise InputError("u is known only at the states that can be reached from `at`")
        values: Floats = u.anchor[numbers]
        return values

    caption = "The solution of Poisson's equation, an estimate."
    return replace(
        found,
        mean=middle(claims.mean.lower, claims.mean.upper),
        variance=middle(claims.variance.lower, claims.variance.upper),
        values=tuple(
            middle(c.lower, c.upper, x) for c, x in zip(claims.values, question.at, strict=True)
        ),
        function=function,
        plots=plots + guarded("u", lambda: over_states("u", caption, listing, u.anchor, add=False)),
    )
