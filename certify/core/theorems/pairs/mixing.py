"""TODO"""

from __future__ import annotations

from typing import Literal

from certify.core.theorems.distance import MixingTerms


class PairedMixing(MixingTerms):
    engine: Literal["pairs"] = "pairs"
