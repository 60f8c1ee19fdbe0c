"""What the engine of cells can certify, as far as that is known before any training."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from certify.core import NotCertified
from certify.core.engines import Inequality, Scores
from certify.core.graph import Node
from certify.core.model import Chain, Question, support_of
from certify.search.cover import affordable
from certify.search.domains import closed_domain
from certify.simulation.frame import LARGEST_WITNESS


def too_many_dimensions(chain: Chain) -> NotCertified | None:
    if len(chain.axes) <= LARGEST_WITNESS:
        return None
    return NotCertified(
        f"no cover of {len(chain.axes)} dimensions is affordable: a function is tabulated for the "
        f"verifier in at most {LARGEST_WITNESS}"
    )


def if_drift_is_found(grade: str) -> str:
    return f"The premises hold. If a drift inequality is found, the grade can be `{grade}`."


def outlook_on_cells(
    prove: Callable[[Chain, Any], object], chain: Chain, question: Question, unless: str = ""
) -> str:
    """`prove` proves the question's premises. `unless` says when the dimension is no obstacle."""
    try:
        chain = closed_domain(chain, lambda candidate: prove(candidate, question))
        if limit := too_many_dimensions(chain):
            return f"An estimate only{', unless ' * bool(unless)}{unless}: {limit}."
        terms = (*chain.f, *(term for term in vars(question).values() if isinstance(term, Node)))
        scores = Scores(Inequality(support_of(chain), terms, (), ()), sampled=False)
    except NotCertified as failure:
        return f"No certificate: {failure}."
    grade = "proved" if chain.speed is not None or affordable(scores) else "statistical"
    return if_drift_is_found(grade)
