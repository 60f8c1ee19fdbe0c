"""An estimate needs no premise, so one that fails only costs the certificate."""

from __future__ import annotations

from dataclasses import replace

from certify.chain.model import Chain, Passage, Poisson
from certify.errors import NotCertified
from certify.questions.outlook import admit
from certify.questions.work import Draft, Work, uncertified


def admitted(
    chain: Chain, question: Passage | Poisson, work: Work
) -> tuple[Chain, Work, NotCertified | None]:
    """The chain on an invariant domain; or else work that skips verification, and the obstacle."""
    try:
        return admit(chain, question), work, None
    except NotCertified as obstacle:
        return chain, replace(work, settings=replace(work.settings, estimate=True)), obstacle


def blamed(draft: Draft, obstacle: NotCertified | None) -> Draft:
    """The obstacle becomes the reason."""
    if obstacle is None:
        return draft
    return replace(draft, answer=uncertified(draft.answer, obstacle))
