"""`[convergence]` on the matrix engine."""

from __future__ import annotations

from certify.core.evidence import Derivation, Writer
from certify.core.model import Chain
from certify.core.theorems.convergence import Convergence
from certify.core.theorems.listed.convergence import ListedConvergence
from certify.core.theorems.listed.distances import Distances
from certify.questions.convergence.result import ConvergenceResult
from certify.questions.convergence.timed import TimedResult
from certify.questions.listed import distance_plot, law_plot
from certify.questions.pictures import guarded


def sections(chain: Chain, question: Convergence, write: Writer) -> list[ListedConvergence]:
    return [ListedConvergence.of(chain, question, question.tolerance, write)]


def _rate(found: Distances) -> float | None:
    """An estimate of the rate, from the later half of the curve."""
    clear = [(found.time(ticks), d.upper) for ticks, d in found.curve if 2 * d.lower > d.upper]
    later = [point for point in clear if 2 * point[0] >= clear[-1][0]]
    if len(later) < 2:
        return None
    return float((later[-1][1] / later[0][1]) ** (1 / (later[-1][0] - later[0][0])))


def answer(question: Convergence, derived: Derivation) -> ConvergenceResult:
    claims, found = derived.section, derived.details
    assert isinstance(claims, ListedConvergence)
    plots = guarded("distance", lambda: (distance_plot(found, claims), law_plot(found.cycles)))
    missing = (("Orders asked for but not certified", str(list(question.orders))),)
    return (TimedResult if found.flow.continuous else ConvergenceResult)(
        grade="estimate",
        tolerance=question.tolerance,
        estimated_rate=_rate(found),
        facts=missing * bool(question.orders),
        plots=plots,
    )
