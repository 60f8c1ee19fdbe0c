"""The answer to `[density]`, and its wording."""

from __future__ import annotations

from certify.core.model import Chain
from certify.core.theorems.density import Density
from certify.questions.functions import FunctionResult


class DensityResult(FunctionResult):
    TITLE = "Stationary density"
    SYMBOL = "density"

    def claim(self, chain: Chain, question: Density) -> str:
        return " for the kernel as stored, divided by its mass" + super().claim(chain, question)

    def caveats(self, chain: Chain, question: Density) -> list[str]:
        replaced = question.kernel is not None and chain.step is not None and self.grade != "none"
        note = "The given `kernel` was used in place of the step, and the two were not compared."
        return super().caveats(chain, question) + [note] * replaced
