"""The law of the stopping time T, where only the states of a box can be listed.

Let T' be the time at which the chain stops or leaves the box. Then T' <= T, and the two are equal
unless it leaves first. docs/stopping-times.md has the proofs.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from flint import arb
from pydantic import Field

from certify.core import Floats, NotCertified
from certify.core.engines import Solver, explore
from certify.core.evidence import Audit, Derivation, Reader
from certify.core.graph import apply
from certify.core.interval import above, below
from certify.core.model import Chain, precision
from certify.core.theorems.listed.stopping import HORIZON, ListedLaw
from certify.core.theorems.paths.stopping import STREAM, prove_premises
from certify.core.theorems.paths.tails import Tail
from certify.core.theorems.paths.waits import Excess
from certify.core.theorems.stopping import (
    LawAt,
    LawKeys,
    Passage,
    PassageWithLaw,
    Span,
    quantile_from_below,
)

_BUDGET = 2.0**31  # of each of the two laws, since paths can answer too; any value is sound


class Truncation:
    """`box` has the two ends of each coordinate. In `_kept` a path that leaves it never stops, and
    in `_cut` it stops at once."""

    def __init__(
        self,
        chain: Chain,
        question: Passage,
        box: Sequence[Sequence[float]],
        solver: Solver,
        issuing: bool,
    ) -> None:
        if len(box) != len(chain.axes):
            raise NotCertified("the box of listed states does not match the model")
        ends = question.until
        for x, (low, high) in zip(chain.x, box, strict=True):
            ends = apply("max", ends, apply("max", apply("lt", x, low), apply("lt", high, x)))
        self.listing = listing = explore(chain, chain.columns(question.at), 1 - ends)
        self._kept, self._cut = (
            ListedLaw(listing, until, solver, issuing) for until in (question.until, ends)
        )
        self._left = self._kept.going & ~self._cut.going
        self._kept.limit(_BUDGET)
        self._cut.limit(_BUDGET)

    @functools.cached_property
    def leaves(self) -> Floats:
        """From each start, at least the chance of leaving the box before the stop."""
        return self._cut.ending_in(self._left)

    def within(self, k: int, t: float) -> tuple[float, float]:
        return self._kept.within(k, t)[0], self._cut.within(k, t)[1]

    @precision()
    def _sd(self, k: int, excess: Excess) -> Span:
        """By Minkowski's inequality, the two deviations differ by at most the norm of T - T'."""
        low, high = self._cut.sd(k).ends
        if not self._left.any() or math.isinf(low):
            return Span.of(low, high)
        p, U = excess(self.listing.states[:, self._left], 0.0, arb(1))
        norm = U * (2 * p * arb(float(self.leaves[k]))).sqrt()
        return Span.of(below(low - norm), above(high + norm))

    def claims(self, keys: LawKeys, excess: Excess | None) -> list[LawAt]:
        whole, found = self.listing.chain.speed is None, []
        for k in range(len(self.listing.starts)):
            within = functools.cache(functools.partial(self.within, k))
            claim = LawAt(
                sd=self._sd(k, excess) if keys.sd and excess else None,
                within=[Span.of(*within(t)) for t in keys.within],
                quantiles=[quantile_from_below(within, q, whole, HORIZON) for q in keys.quantiles],
            )
            found.append(claim if self._kept.going[self.listing.starts[k]] else LawAt.stopped(keys))
        return found


class TruncatedLaw(PassageWithLaw):
    """The claims are `law`. `sd` needs a `tail`."""

    STREAM = STREAM
    engine: Literal["matrix"]
    box: list[Annotated[list[float], Field(min_length=2, max_length=2)]]
    tail: Tail | None = None

    def derive(self, model: Reader, audit: Audit) -> Derivation:
        chain, question = model.on(self.domain), self.question(model)
        if self.law is None or not self.at:
            raise NotCertified("the law of T needs its keys, and some states")
        excess = None
        if self.tail:
            audit.premises += prove_premises(chain, question)
            excess = self.tail.establish(chain, question.until, audit)
        found = Truncation(chain, question, self.box, audit.solver, audit.issuing)
        audit.premises.append(("A box of states is listed", found.listing.premise()[1]))
        claims = found.claims(self.law.keys, excess)
        return Derivation(self.claiming(law=self.law.claiming(claims)))

    def findings(self, derived: Self, model: Reader) -> list[str]:
        return self.law_findings(derived, model)
