"""A passage problem on the listed states, as a linear equation.

A closed class that earns nothing has u = 0. One that earns without discount has an infinite u, as
has every state that can reach it. On the rest u is the equation's one solution.
"""

from __future__ import annotations

import math
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from certify.core import Bools, Floats, InputError, LimitReached, NotCertified
from certify.core.engines import (
    Equations,
    Function,
    Listing,
    Solver,
    closed_classes,
    explore,
    reaching,
)
from certify.core.evidence import Audit, Derivation, Interval, Reader, intervals, require
from certify.core.graph import ONE, ZERO, apply, choose
from certify.core.interval import Box
from certify.core.model import Chain
from certify.core.tape import calculate
from certify.core.theorems.stopping import Passage, PassageTerms

_WIDE = 1e-7  # a relative width at which the second method is tried too; any value is sound


class Solution(NamedTuple):
    """`u` encloses the value at each listed state. Where it is infinite, both ends are."""

    listing: Listing
    u: Box


def _through_a_state(direct: Equations, g: Box, final: Box, solver: Solver) -> Box:
    """For a stop so rare that the equations are nearly singular. Fix a free state a as well. Then
    u = A + h u(a), where A is earned before a or the stop, and h is the discount on reaching a."""
    listing, zero = direct.listing, direct.zero
    (a,) = solver.often_visited(listing, np.where(direct.free, 0, -1))
    anchor = np.arange(listing.size) == a
    if not (anchor & direct.free).any():
        raise NotCertified("the solver did not choose a free state")
    inner = Equations(listing, direct.free & ~anchor, solver, direct.terms)
    kill = direct.terms[1] if direct.terms else zero
    earned = inner.solve(g, Box(*(np.where(anchor, 0, end) for end in final)))
    lost = inner.solve(kill, Box.point(~anchor))  # 1 - h, without the cancellation
    gain, loss = (
        inner.residual(b, Function.of(v)).columns(anchor) for b, v in ((g, earned), (kill, lost))
    )
    if not loss.low[0] > 0:
        raise NotCertified("the chance of stopping is not proved to be positive")
    h = inner.solve(zero, Box.point(anchor))
    return calculate(lambda A, h, gain, loss: A + h * gain / loss, earned, h, gain, loss)


def _finite(equations: Equations, g: Box, final: Box, solver: Solver) -> Box:
    try:
        u = equations.solve(g, final)
    except LimitReached:
        raise
    except NotCertified:
        return _through_a_state(equations, g, final, solver)
    if (u.high - u.low <= _WIDE * np.abs(u).max()).all():
        return u
    try:
        other = _through_a_state(equations, g, final, solver)
    except NotCertified:
        return u
    return Box(np.maximum(u.low, other.low), np.minimum(u.high, other.high))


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
    u = _finite(Equations(listing, going & ~idle & (sign == 0), solver, terms), g, final, solver)
    return Solution(listing, Box(*(np.where(sign, np.copysign(math.inf, sign), end) for end in u)))


class ListedPassage(PassageTerms):
    """The claims are `values`. With no `at`, the claim is that u is finite at every state."""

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
        return Derivation(self.claiming(values=values), details=found)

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
        return found or ["u is finite at every state"]
