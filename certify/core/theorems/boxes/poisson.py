"""TODO"""

from __future__ import annotations

from typing import Literal

from certify.core.evidence import Section


class BoxedPoisson(Section):
    engine: Literal["boxes"] = "boxes"
