"""`[mixing]` on the matrix engine."""

from __future__ import annotations

from certify.core.evidence import Derivation, Writer
from certify.core.model import Chain
from certify.core.theorems.distance import Mixing
from certify.core.theorems.listed.convergence import ListedMixing
from certify.questions.listed import distance_plot, law_plot
from certify.questions.mixing.result import MixingResult
from certify.questions.pictures import guarded


def sections(chain: Chain, question: Mixing, write: Writer) -> list[ListedMixing]:
    return [ListedMixing.of(chain, question, question.tolerance, write)]


def answer(question: Mixing, derived: Derivation) -> MixingResult:
    claims, found = derived.section, derived.details
    assert isinstance(claims, ListedMixing)
    plots = guarded("distance", lambda: (distance_plot(found, claims), law_plot(found.cycles)))
    return MixingResult(
        grade="estimate", tolerance=question.tolerance, estimated_steps=claims.steps, plots=plots
    )
