"""Whether shells apply, and what can be certified, as far as that is known before any training."""

from __future__ import annotations

from contextlib import suppress

from certify.case.case import Settings
from certify.core import NotCertified
from certify.core.engines.shells import Decomposition, decompose
from certify.core.model import Chain
from certify.core.theorems.convergence import Convergence, prove_premises
from certify.questions.outlook import if_drift_is_found, outlook_on_cells
from certify.search.domains import closed_domain


def decomposed(chain: Chain, settings: Settings) -> Decomposition | None:
    """The step as shells need it, if they are to be tried. On a line cells are nearly exact, and
    some settings ask for what only cells have."""
    by_cells = settings.learner != "auto" or settings.grade == "statistical"
    plain = settings.method == "default" and settings.norm not in ("l1", "linf")
    if plain and not (by_cells or settings.estimate) and len(chain.axes) > 1:
        with suppress(NotCertified):
            return decompose(chain.step or (), chain.noise)
    return None


def outlook(chain: Chain, question: Convergence) -> str:
    with suppress(NotCertified):
        closed = closed_domain(chain, lambda candidate: prove_premises(candidate, question))
        if decomposed(closed, Settings()):
            return if_drift_is_found("proved")
    return outlook_on_cells(prove_premises, chain, question, "the step contracts at every state")
