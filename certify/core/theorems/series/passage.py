"""TODO"""

from __future__ import annotations

from typing import Literal

from certify.core.theorems.stopping import PassageTerms


class SeriesPassage(PassageTerms):
    engine: Literal["series"] = "series"
