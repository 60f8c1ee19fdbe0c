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
from certify.core.theorems.stopping import LATEST, MOST_ENTRIES, LawKeys, Passage


def _constants(key: str, entries: list[Any], scope: Scope) -> tuple[float, ...]:
    if len(entries) > MOST_ENTRIES:
        raise InputError(f"{key}: this has {len(entries):,} entries; the most is {MOST_ENTRIES:,}")
    nodes = [formula(f"{key} entry {i + 1}", entry, scope) for i, entry in enumerate(entries)]
    if any(node.op != "const" for node in nodes):
        raise InputError(f"{key}: an entry may use the params, but not the state or the noise")
    return tuple(float(node.data) + 0.0 for node in nodes)


class PassageKeys(Keys):
    """The expected discounted reward until a condition holds; by default, the time taken.

    `sd`, `within` and `quantiles` ask for the law of that time T, which ignores the reward and the
    discount.
    """

    until: Any = 0
    reward: Any = 1
    final: Any = 0
    discount: Any = 1
    region: dict[str, Any] | None = None
    at: list[dict[str, Any]] = []
    precision: Positive = 0.01
    sd: bool = False
    within: list[Any] = []
    quantiles: list[Any] = []

    def _law(self, scope: Scope, chain: Chain) -> LawKeys | None:
        if not (asked := [key for key in ("sd", "within", "quantiles") if getattr(self, key)]):
            return None
        if "until" not in self.model_fields_set:
            raise InputError(f"{asked[0]}: this concerns the time until `until`, which is missing")
        if not self.at:
            raise InputError(f"{asked[0]}: name the starting states in `at`")
        times = _constants("within", self.within, scope)
        for t in times:
            if not 0 <= t <= LATEST:
                raise InputError(f"within: a time must lie between 0 and 2^53, but one is {t:g}")
            if chain.speed is None and t != int(t):
                raise InputError(f"within: a number of steps must be whole, but one is {t!r}")
        levels = _constants("quantiles", self.quantiles, scope)
        for q in levels:
            if not 0 < q < 1:
                raise InputError(
                    f"quantiles: a level must lie strictly between 0 and 1, but one is {q:g}"
                )
        return LawKeys(self.sd, times, levels)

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
            law=self._law(scope, chain),
            **places(self.region, self.at, scope),
        )
