"""The evidence for a rate and nothing else, for a question that rests on one."""

from __future__ import annotations

from certify.core.model import Chain
from certify.core.theorems.convergence import Convergence
from certify.learn.on_demand import may_train
from certify.questions.convergence.conclusion import RateEvidence, remembered
from certify.questions.convergence.shells import seek_on_shells
from certify.questions.convergence.solve import prepare, ranked_norms
from certify.questions.convergence.witnesses import seek, why_not
from certify.questions.task import Task


@may_train()
def rate_evidence(chain: Chain, question: Convergence, task: Task) -> RateEvidence:
    """What `[convergence]` found in this run from the same start, or else what a search finds. The
    premises must hold on the chain's own domain."""
    if known := remembered(chain, question, task):
        return known
    search = prepare(chain, question, task)
    search.steps_only = True
    seek_on_shells(search)
    if not search.shells:
        norm, fit = seek(search, ranked_norms(search))
        if not search.verified:
            raise why_not(search, norm, fit)[0]
    return RateEvidence.of(search)
