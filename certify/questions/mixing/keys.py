"""The keys of `[mixing]`."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import Field

from certify.case import states
from certify.case.keys import Keys
from certify.case.messages import located
from certify.case.scope import Scope
from certify.core.model import Chain
from certify.core.theorems.distance import Mixing


class MixingKeys(Keys):
    """Bound the total-variation distance to the stationary law, from `start` or every state."""

    start: dict[str, Any] | None = None
    tolerance: Annotated[float, Field(gt=0, lt=1)] = 0.01

    def build(self, scope: Scope, chain: Chain) -> Mixing:
        with located("start"):
            start, noise = (None, ()) if self.start is None else states.start(self.start, scope)
        return Mixing(start=start, start_noise=noise, tolerance=self.tolerance)
