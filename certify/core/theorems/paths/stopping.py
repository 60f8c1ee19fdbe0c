"""The law of the stopping time T from paths in intervals. docs/stopping-times.md has the proofs.

This is a section of its own, so that it stands beside any section for u, or without one.
"""

from __future__ import annotations

import math
from typing import Annotated, Literal, Self

import numpy as np
from flint import arb
from pydantic import Field

from certify.core import NotCertified
from certify.core.engines.paths.times import UNBOUNDED, Questions, TimedPaths, Times
from certify.core.evidence import Audit, Derivation, Proof, Reader, Record
from certify.core.interval import Box, above, below
from certify.core.model import Chain, Premise, State, precision
from certify.core.theorems.passage import prove_premises as prove_passage_premises
from certify.core.theorems.paths.tails import Tail
from certify.core.theorems.paths.waits import Excess
from certify.core.theorems.stopping import LawAt, LawKeys, Passage, PassageWithLaw, Span

STREAM = 16  # of the section `stopping`, on any engine
MOST_STEPS, MOST_PATHS = 10**6, 1 << 21
_SURE_STEPS = 256  # for which every possible path is enclosed at once; any value is sound


class PathsFrom(Record):
    """So many paths, each for at most `steps` steps and until the time `horizon` is past. With a
    `centre`, which is at most `cut`, the proof also bounds what `sd` needs."""

    paths: Annotated[int, Field(ge=2, le=MOST_PATHS)]
    steps: Annotated[int, Field(ge=1, le=MOST_STEPS)]
    horizon: Annotated[float, Field(ge=0, le=1e40)]
    proof: Proof
    centre: Annotated[float, Field(ge=0, le=1e40)] | None = None
    cut: Annotated[float, Field(ge=0, le=1e40)] = 0.0

    def questions(self, keys: LawKeys) -> Questions:
        times = keys.within + (self.cut,) * (self.centre is not None)
        return Questions(times, keys.quantiles, self.centre, self.cut)


def prove_premises(chain: Chain, question: Passage) -> list[Premise]:
    """The reward and the discount play no part."""
    return prove_passage_premises(chain, Passage(until=question.until, at=question.at))[0]


@precision()
def _sd(item: PathsFrom, start: State, stopped: float, moments: Box, excess: Excess) -> Span:
    """With Y = min(T, cut) - c and R = T - min(T, cut), Var T is E (Y + R)^2 less
    (E Y + E R)^2, and Y = cut - c wherever R > 0. `stopped` is at most P(T <= cut)."""
    if item.centre is None or item.centre > item.cut:
        raise NotCertified(
            "the centre of the moments of T lies past the time at which they are cut"
        )
    p, U = excess(np.array(start)[:, None], item.cut, 1 - arb(stopped))
    (low, least), (high, most) = (map(float, end) for end in moments)
    high = above(high + p * U)
    most = above(most + 2 * p * U * (arb(item.cut) - item.centre + U))
    nearest, furthest = arb(max(low, -high, 0.0)), arb(max(-low, high))
    ends = below(least - furthest**2), above(most - nearest**2)
    smallest, largest = (arb(max(end, 0.0)).sqrt() for end in ends)
    return Span.of(below(smallest), above(largest))


def _claims(
    keys: LawKeys, item: PathsFrom, start: State, found: Box, sure: Box, excess: Excess | None
) -> LawAt:
    """`found` encloses the item's questions, and `sure` encloses T on every path."""
    first, last = sure.low.item(), sure.high.item()
    count = len(item.questions(keys).times)
    within = [
        Span.of(0, 0) if t < first else Span.of(1, 1) if t >= last else Span.of(low, min(high, 1))
        for t, low, high in zip(keys.within, *found, strict=False)
    ]
    quantiles = [
        Span.of(max(low, first), min(high if high < UNBOUNDED else math.inf, last))
        for low, high in zip(*found.columns(slice(count, count + len(keys.quantiles))), strict=True)
    ]
    sd = None
    if keys.sd and first == last:
        sd = Span.of(0, 0)
    elif keys.sd and excess and item.centre is not None:
        sd = _sd(item, start, found.low[count - 1], found.columns(slice(-2, None)), excess)
    return LawAt(sd=sd, within=[*within], quantiles=[*quantiles])


class SampledLaw(PassageWithLaw):
    """The claims are `law`. `starts` has an entry for each state of `at`; one that is null gives no
    claim, unless the state has stopped. `sd` needs a `tail`."""

    STREAM = STREAM
    engine: Literal["paths"]
    starts: list[PathsFrom | None]
    tail: Tail | None = None

    def derive(self, model: Reader, audit: Audit) -> Derivation:
        chain, question = model.on(self.domain), self.question(model)
        if self.law is None or len(self.starts) != len(self.at):
            raise NotCertified("the law of T needs its keys, and an entry for each state")
        audit.premises += prove_premises(chain, question)
        keys, until, claims = self.law.keys, question.until, []
        excess = self.tail.establish(chain, until, audit) if self.tail else None
        for start, item in zip(question.at, self.starts, strict=True):
            sure = Times(chain, until, start, _SURE_STEPS if item else 0, math.inf)
            if item is None:
                stopped = sure.follow(1, None).high.item() == 0
                claims.append(LawAt.stopped(keys) if stopped else LawAt.nothing(keys))
                continue
            times = Times(chain, until, start, item.steps, item.horizon)
            place, state = chain.place(start), np.array(start)
            engine = TimedPaths(times, item.questions(keys), item.paths, place, state)
            bounds = np.array(audit.establish(chain, engine, item.proof))
            found = Box(-bounds[1::2], bounds[::2])
            claims.append(_claims(keys, item, start, found, sure.follow(1, None), excess))
        return Derivation(self.claiming(law=self.law.claiming(claims)))

    def findings(self, derived: Self, model: Reader) -> list[str]:
        return self.law_findings(derived, model)
