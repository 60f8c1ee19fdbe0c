"""TODO"""

from __future__ import annotations

from certify.core import NotCertified
from certify.core.model import Chain
from certify.core.theorems.distance import Mixing
from certify.questions.interface import Proposal
from certify.questions.task import Task


def solve(chain: Chain, question: Mixing, task: Task) -> Proposal | None:
    raise NotCertified(
        "A mixing time is certified only where the states are integers that can be listed."
    )
