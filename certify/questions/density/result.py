"""The answer to `[density]`, and its wording."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

from certify.core.model import Chain
from certify.core.theorems.density import Density
from certify.core.theorems.grid.density import GridDensity
from certify.questions.functions import FunctionResult


@dataclass(frozen=True, kw_only=True)
class DensityResult(FunctionResult):
    """With `of_step`, the claims are about the step itself, and not about a stored kernel."""

    TITLE = "Stationary density"
    SYMBOL = "density"
    of_step: bool = False

    def claiming(self, section: Any) -> Self:
        return replace(super().claiming(section), of_step=isinstance(section, GridDensity))

    def claim(self, chain: Chain, question: Density) -> str:
        subject = "" if self.of_step else " for the kernel as stored, divided by its mass"
        return subject + super().claim(chain, question)

    def caveats(self, chain: Chain, question: Density) -> list[str]:
        replaced = question.kernel is not None and chain.step is not None and self.grade != "none"
        note = "The given `kernel` was used in place of the step, and the two were not compared."
        return super().caveats(chain, question) + [note] * replaced
