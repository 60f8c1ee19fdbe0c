"""TODO"""

from __future__ import annotations

from typing import Literal

from certify.core.theorems.stopping import PassageTerms


class SimulatedPassage(PassageTerms):
    engine: Literal["paths"] = "paths"
