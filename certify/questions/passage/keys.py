"""The keys of `[passage]`."""

from __future__ import annotations

from typing import Any

from certify.case.keys import Keys, formula, places
from certify.case.opaque import drawn
from certify.case.schema import Positive
from certify.case.scope import Scope
from certify.case.tracing import condition
from certify.core import InputError
from certify.core.model import Chain
from certify.core.theorems.stopping import Passage


class PassageKeys(Keys):
    """The expected discounted reward until a condition holds; by default, the time taken."""

    until: Any = 0
    reward: Any = 1
    final: Any = 0
    discount: Any = 1
    region: dict[str, Any] | None = None
    at: list[dict[str, Any]] = []
    precision: Positive = 0.01

    def build(self, scope: Scope, chain: Chain) -> Passage:
        until, final, discount = (
            formula(key, getattr(self, key), scope, drawn(chain))
            for key in ("until", "final", "discount")
        )
        if discount.op == "const" and discount.data < 0:
            raise InputError(f"discount: this cannot be negative, but is {discount.data:g}")
        if discount.op == "const" and discount.data == 0 and chain.speed is not None:
            raise InputError("discount: a factor per unit time must be positive, but this is 0")
        return Passage(
            until=condition(until),
            reward=formula("reward", self.reward, scope),
            final=final,
            discount=discount,
            precision=self.precision,
            **places(self.region, self.at, scope),
        )
