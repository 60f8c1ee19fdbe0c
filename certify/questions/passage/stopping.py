"""Where a passage problem has stopped, and what u is there."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from certify.core import Bools, Floats
from certify.core.graph import ZERO, choose
from certify.core.interval import Box
from certify.core.model import Chain
from certify.core.theorems.paths.envelope import running_box
from certify.core.theorems.stopping import Passage
from certify.questions.pictures import Function
from certify.simulation.points import PointProgram


@dataclass
class Stopping:
    chain: Chain
    question: Passage

    @cached_property
    def _terms(self) -> PointProgram:
        final = choose(self.question.until, self.question.final, ZERO)
        return PointProgram([self.question.until, final], self.chain.x)

    def running(self, x: Floats) -> Bools:
        return np.asarray(self._terms.values(x)[0] == 0)

    def solution(self, v: Function) -> Function:
        """u on the whole domain: `final` where the chain has stopped, and v elsewhere."""
        return lambda x: np.where(self.running(x), v(x), self._terms.values(x)[1])

    @cached_property
    def running_box(self) -> Box:
        return running_box(self.chain, self.question.until)
