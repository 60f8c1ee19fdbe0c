"""TODO"""

from __future__ import annotations

from typing import Literal

from certify.core.theorems.distance import MixingTerms


class LastStepMixing(MixingTerms):
    engine: Literal["last step"] = "last step"
