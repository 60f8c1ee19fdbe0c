"""`[passage]` on the matrix engine."""

from __future__ import annotations

from typing import Any

import numpy as np

from certify.core import Floats, InputError, NotCertified
from certify.core.evidence import Derivation, Writer, stored_domain
from certify.core.model import Chain
from certify.core.theorems.listed.passage import ListedPassage, Solution, solve
from certify.core.theorems.stopping import Passage, StoredLaw
from certify.questions.listed import middle, over_states, typical_size
from certify.questions.passage.law import listed as listed_law
from certify.questions.passage.result import PassageResult
from certify.questions.pictures import guarded
from certify.search import linear


def sections(chain: Chain, question: Passage, write: Writer) -> list[ListedPassage]:
    terms: dict[str, Any] = {
        key: write(getattr(question, key)) for key in ("until", "reward", "final", "discount")
    }
    terms["law"] = StoredLaw.asking(question.law)
    at, domain = list(map(list, question.at)), stored_domain(chain)
    return [ListedPassage(engine="matrix", grade="proved", domain=domain, at=at, **terms)]


def answer(question: Passage, derived: Derivation) -> PassageResult:
    listing, u, law = found = derived.details

    def function(x: Floats) -> Floats:
        """States that cannot be reached from `at` are solved for when they are asked for."""
        known: Solution = found
        if (listing.numbers(x) >= listing.size).any():
            try:
                with np.errstate(all="ignore"):
                    known = solve(listing.chain, question, x, linear)
            except NotCertified as failure:
                raise InputError(f"u cannot be computed from these states: {failure}") from None
        low, high = known.u.columns(known.listing.numbers(x))
        return np.asarray(low / 2 + high / 2)

    caption = "The solution u, an estimate."
    plots = guarded("u", lambda: over_states("u", caption, listing, u.low, add=False))
    if law:
        plots += guarded("stopping time", lambda: listed_law.plot(question, law))
    return PassageResult(
        grade="estimate",
        values=tuple(map(middle, *u.columns(listing.starts[: len(question.at)]), question.at)),
        scale=typical_size(u),
        function=function,
        plots=plots,
        law=law and listed_law.estimates(question, law, derived.section),
    )
