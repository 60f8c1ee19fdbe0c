"""TODO"""

from __future__ import annotations

from typing import Literal

from certify.core.theorems.distance import MixingTerms


class BoxedMixing(MixingTerms):
    engine: Literal["boxes"] = "boxes"
