"""A passage problem on the listed states, as a linear equation.

A closed class that earns nothing has u = 0. One that earns without discount has an infinite u, as
has every state that can reach it. On the rest u is the equation's one solution.
"""

from __future__ import annotations

import math
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from certify.core import Bools, Floats, InputError, NotCertified
from certify.core.engines import (
    Equations,
    Listing,
    Solver,
    closed_classes,
    explore,
    reaching,
)
from certify.core.engines.matrix.rare import enclosed
from certify.core.evidence import Audit, Derivation, Interval, Reader, intervals, require
from certify.core.graph import ONE, ZERO, apply, choose
from certify.core.interval import Box
from certify.core.model import Chain
from certify.core.theorems.listed.stopping import ListedLaw
from certify.core.theorems.stopping import Passage, PassageWithLaw


class Solution(NamedTuple):
    """`u` encloses the value at each listed state. Where it is infinite, both ends are."""

    listing: Listing
    u: Box
    law: ListedLaw | None = None


def _endless(listing: Listing, going: Bools, g: Box, discount: Box) -> tuple[Bools, Floats]:
    """The states of the closed classes that earn nothing, and the sign of an infinite u."""
    sure, sign = listing.weight.low > 0, np.zeros(listing.size)
    classes = closed_classes(listing, sure)
    idle = classes.each(going & (g.low == 0) & (g.high == 0))
    endless = classes.each(going & (discount.low >= 1)) & ~idle
    if not endless.any():
        return idle, sign
    rising = (g.low >= 0)[going].all()
    if not (rising or (g.high <= 0)[going].all()) or (discount.high > 1)[going].any():
        raise NotCertified(
            "the chain can stay for ever in a closed class where `until` is false, and with "
            "rewards of both signs or a discount above 1 its total reward is not defined"
        )
    earning = endless & (g.low > 0 if rising else g.high < 0)
    infinite = reaching(listing, earning, sure & (discount.low > 0)[listing.source])
    if (infinite[listing.target] & ~infinite[listing.source]).any():
        raise NotCertified("rounding leaves undecided whether u is infinite")
    return idle, np.where(infinite, 1.0 if rising else -1.0, 0.0)


def solve(chain: Chain, question: Passage, starts: Floats | None, solver: Solver) -> Solution:
    until, timed = question.until, chain.speed is not None
    listing = explore(chain, starts, 1 - until, question.reward)
    going = listing.values(until).high == 0
    final = listing.values(choose(until, question.final, ZERO))
    g = listing.mean_reward(choose(until, ZERO, question.reward))
    factor = choose(until, ONE, question.discount)
    if ((discount := listing.values(factor)).low < 0).any():
        raise NotCertified("the discount is not proved to be nonnegative")
    terms = None
    if factor is not ONE:
        scale, kill = (ONE, -apply("log", factor)) if timed else (factor, 1 - factor)
        terms = listing.values(scale), listing.values(kill)
    idle, sign = _endless(listing, going, g, discount)
    u = enclosed(Equations(listing, going & ~idle & (sign == 0), solver, terms), g, final)
    return Solution(listing, Box(*(np.where(sign, np.copysign(math.inf, sign), end) for end in u)))


class ListedPassage(PassageWithLaw):
    """The claims are `values` and `law`. With no `at`, they are that u is finite everywhere."""

    engine: Literal["matrix"]
    values: list[Interval | Literal["inf", "-inf"]] = Field(default_factory=list)

    def derive(self, model: Reader, audit: Audit) -> Derivation:
        chain, question = model.on(self.domain), self.question(model)
        found = solve(
            chain, question, chain.columns(question.at) if self.at else None, audit.solver
        )
        audit.premises.append(found.listing.premise())
        if not self.at and (infinite := np.isinf(found.u.low)).any():
            place = chain.place(found.listing.states[:, infinite.argmax()])
            raise NotCertified(f"u is infinite at {place}; name the states of interest in `at`")
        u = found.u.columns(found.listing.starts[: len(self.at)])
        values = [
            str(low)
            if math.isinf(low) and low == high
            else intervals(Box.column(low, high).rows(0))[0]
            for low, high in zip(u.low.tolist(), u.high.tolist(), strict=True)
        ]
        if self.law is None:
            return Derivation(self.claiming(values=values), details=found)
        law = ListedLaw(found.listing, question.until, audit.solver, audit.issuing)
        claims = self.law.claiming(law.claims(self.law.keys, len(self.at)))
        return Derivation(self.claiming(values=values, law=claims), details=found._replace(law=law))

    def findings(self, derived: Self, model: Reader) -> list[str]:
        if len(self.values) != len(self.at):
            raise InputError("there must be one bracket for each state")
        found = []
        for state, stated, known in zip(self.at, self.values, derived.values, strict=True):
            name = f"u({model.exactly(state)})"
            if isinstance(stated, Interval) and isinstance(known, Interval):
                found.append(stated.implied_by(known, name))
            else:
                found.append(require(stated == known, f"{name} = {stated}"))
        return (found or ["u is finite at every state"]) + self.law_findings(derived, model)
