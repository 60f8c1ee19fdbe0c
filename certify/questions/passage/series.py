"""TODO"""

from __future__ import annotations

from certify.core.model import Chain
from certify.core.theorems.stopping import Passage
from certify.questions.interface import Proposal
from certify.questions.task import Task


def solve(chain: Chain, question: Passage, task: Task) -> Proposal | None:
    return None
