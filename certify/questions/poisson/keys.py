"""The keys of `[poisson]`."""

from __future__ import annotations

from typing import Any

from certify.case.keys import Keys, formula, places
from certify.case.schema import Positive
from certify.case.scope import Scope
from certify.core.model import Chain
from certify.core.theorems.poisson import Poisson


class PoissonKeys(Keys):
    """Solve u - Pu = reward - mean, and bracket the mean, the CLT variance and u."""

    reward: Any
    region: dict[str, Any] | None = None
    at: list[dict[str, Any]] = []
    precision: Positive = 0.01

    def build(self, scope: Scope, chain: Chain) -> Poisson:
        reward = formula("reward", self.reward, scope)
        return Poisson(
            reward=reward, precision=self.precision, **places(self.region, self.at, scope)
        )
