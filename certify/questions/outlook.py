"""The premises that can be settled before any training, and what they leave possible."""

from __future__ import annotations

from collections.abc import Sequence

from certify.case.case import Case
from certify.case.opaque import TRACE_IT, UNTRACED, Opaque
from certify.core import NotCertified, TooLarge, runtime
from certify.core.engines import Inequality, Scores
from certify.core.graph import ONE, Node, capped
from certify.core.model import Chain, Convergence, Density, Passage, Question, premises
from certify.core.model.chain import Poisson
from certify.core.theorems.convergence import prove_start
from certify.core.theorems.density import Kernel
from certify.core.theorems.passage import prove_terms
from certify.questions.density.kernel import admit_kernel
from certify.simulation.frame import LARGEST_WITNESS

_PREMISES_SHARE = 0.4  # of the time, where an estimate can do without them
NO_COVER = (
    "no cover of {d} dimensions is affordable: a function is tabulated for the verifier in at most "
    f"{LARGEST_WITNESS}"
)


def _closed(chain: Chain, roots: Sequence[Node], active: Node = ONE) -> Chain:
    premises.defined(chain, premises.support_of(chain), [*chain.f, *roots], active)
    return premises.closed_domain(chain, active)


def admit(chain: Chain, question: Convergence | Passage | Poisson) -> Chain:
    """The chain on an invariant domain, if the question's premises hold."""
    if isinstance(chain, Opaque):
        raise NotCertified(UNTRACED, TRACE_IT)
    if isinstance(question, Convergence):
        prove_start(chain, question)
        premises.continuous(chain)
        return _closed(chain, ())
    with runtime.share_of_stop(_PREMISES_SHARE):
        if isinstance(question, Passage):
            prove_terms(chain, question)
            return _closed(chain, [question.reward, question.discount], 1 - question.until)
        return _closed(chain, [question.reward])


def admit_density(kernel: Kernel) -> float:
    """The Doeblin constant, if a density's premises hold."""
    kernel.prove_premises()
    if (d := len(kernel.chain.axes)) > LARGEST_WITNESS:
        raise NotCertified(NO_COVER.format(d=d))
    return kernel.doeblin()


def _density_prospect(chain: Chain, question: Density) -> str:
    try:
        kernel = admit_kernel(chain, question)
    except NotCertified as failure:
        return f"No answer: {failure}."
    try:
        e = admit_density(kernel)
    except NotCertified as failure:
        return f"An estimate only: {failure}."
    return f"The premises hold, with a Doeblin constant near {e:.3g}. The grade can be `proved`."


def _prospect(chain: Chain, question: Question) -> str:
    if isinstance(question, Density):
        return _density_prospect(chain, question)
    try:
        chain = admit(chain, question)
    except NotCertified as failure:
        return f"No certificate: {failure}."
    if len(chain.axes) > LARGEST_WITNESS:
        unless = ", unless the step contracts at every state" * isinstance(question, Convergence)
        return f"An estimate only{unless}: {NO_COVER.format(d=len(chain.axes))}."
    roots = chain.f if isinstance(question, Convergence) else (*chain.f, question.reward)
    try:
        scores = Scores(Inequality(premises.support_of(chain), roots, (), ()), sampled=False)
    except TooLarge as failure:
        return f"No certificate: {failure}."
    grade = "proved" if scores.affordable else "statistical"
    return f"The premises hold. If a drift inequality is found, the grade can be `{grade}`."


def outlook(case: Case) -> dict[str, str]:
    """For each question, a sentence on what can be certified."""
    with capped(len(case.chain.axes) + len(case.chain.noise)):
        return {name: _prospect(case.chain, question) for name, question in case.questions.items()}
