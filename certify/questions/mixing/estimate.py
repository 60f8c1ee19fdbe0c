"""The last route of `[mixing]`: why there is no certificate, and an estimate if possible."""

from __future__ import annotations

from dataclasses import replace

from certify.case.opaque import TRACE_IT, UNTRACED, Opaque
from certify.core import NotCertified
from certify.core.model import Chain, premises
from certify.core.theorems.distance import Mixing
from certify.questions.interface import Proposal
from certify.questions.mixing.copies import meeting_times
from certify.questions.mixing.outlook import DECLARE_IT, accepts_or_rejects
from certify.questions.mixing.result import MixingResult
from certify.questions.task import Task
from certify.results import Skipped

_CAPTION = "The share of simulated copies that had not met estimates a bound on the distance."
_MEANING = (
    "when simulated copies with the same noise had met, one from the start and one from a long "
    "run. Reals meet when they agree to rounding error. It cannot see states that no run reached"
)


def _obstacle(chain: Chain, task: Task) -> NotCertified:
    """Why the routes before this one found no evidence."""
    if isinstance(chain, Opaque):
        return NotCertified(UNTRACED, TRACE_IT)
    answers = list(reversed(task.earlier))
    reasons = dict.fromkeys(answer.reason.rstrip(".") for answer in answers if answer.reason)
    advice = next((answer.advice for answer in answers if answer.advice), None)
    if accepts_or_rejects(chain):
        advice = DECLARE_IT
    return NotCertified("; and ".join(reasons), advice)


def solve(chain: Chain, question: Mixing, task: Task) -> Proposal | None:
    if any(answer.estimated for answer in task.earlier):
        return None
    obstacle = Skipped() if task.settings.estimate else _obstacle(chain, task)
    found = MixingResult(grade="none", tolerance=question.tolerance)
    if chain.speed or chain.integer.all():  # moves would hide a step that leaves the domain
        task.on_closed_domain(chain, premises.closed)
    try:
        times = meeting_times(chain, question, task)
    except NotCertified as failure:
        advice = obstacle.advice if obstacle.advice == DECLARE_IT else failure.advice
        withheld = replace(found, reason=f"there is no estimate: {failure}", advice=advice)
        return Proposal(withheld.failing(obstacle), final=True)
    estimated = replace(
        found,
        grade="estimate",
        estimated_steps=times.exceeded_by(question.tolerance),
        facts=(("The estimate", _MEANING),),
        plots=(times.plot(question.tolerance, _CAPTION),),
    )
    return Proposal(estimated.failing(obstacle), final=True)
