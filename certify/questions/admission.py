"""An estimate needs no premise, so one that fails only costs the certificate."""

from __future__ import annotations

from dataclasses import replace

from certify.core import NotCertified
from certify.core.model import Chain, Passage
from certify.core.model.chain import Poisson
from certify.questions.outlook import admit
from certify.questions.task import Draft, Task, uncertified


def admitted(
    chain: Chain, question: Passage | Poisson, task: Task
) -> tuple[Chain, Task, NotCertified | None]:
    """The chain on an invariant domain; or else work that skips verification, and the obstacle."""
    try:
        return admit(chain, question), task, None
    except NotCertified as obstacle:
        return chain, replace(task, settings=replace(task.settings, estimate=True)), obstacle


def blamed(draft: Draft, obstacle: NotCertified | None) -> Draft:
    """The obstacle becomes the reason."""
    if obstacle is None:
        return draft
    return replace(draft, answer=uncertified(draft.answer, obstacle))
