"""Poisson's equation on the listed states.

With one closed class, u is the sum of the reward less its mean until the anchor is reached. The
terms reward - mean + u(X_1) - u(X_0) are martingale differences, so the CLT variance is the
stationary mean of their square. With several classes, a start's long-run average is the mean of the
classes' averages, weighted by the chance of ending in each.
"""

from __future__ import annotations

from typing import Literal, NamedTuple, Self

from pydantic import Field

from certify.core import InputError, NotCertified
from certify.core.engines import Cycles, Function, explore
from certify.core.evidence import (
    Audit,
    Derivation,
    Index,
    Interval,
    Reader,
    Section,
    intervals,
    require,
)
from certify.core.interval import Box
from certify.core.tape import calculate
from certify.core.theorems.poisson import Poisson, PoissonSection


class Solution(NamedTuple):
    """`g` is the mean reward at each state. `u` is None if there are several closed classes."""

    cycles: Cycles
    g: Box
    u: Box | None


def _minus(a: Box, b: Box) -> Box:
    return calculate(lambda a, b: a - b, a, b)


def _variance(cycles: Cycles, g: Box, mean: Box, u: Box) -> Box:
    """In continuous time the martingale jumps by the change in u alone."""
    listing, extra = cycles.listing, None
    if listing.chain.speed is None:
        extra = _minus(listing.earned or g.columns(listing.source), mean)
    return cycles.averages(listing.change(Function.of(u), extra, squared=True))


class ListedPoisson(Section):
    """The claims hold from every start if `everywhere`, and otherwise from the states of `at`.

    `mean` holds each long-run average. `unique` says that the starts lead to one closed class. Then
    `values` is u at `at`, with 0 at its first state. If not, `averages` has one entry for each.
    """

    STREAM = PoissonSection.STREAM
    engine: Literal["matrix"]
    reward: Index
    at: list[list[float]]
    everywhere: bool
    mean: Interval | None = None
    unique: bool = False
    values: list[Interval] = Field(default_factory=list)
    variance: Interval | None = None
    averages: list[Interval] = Field(default_factory=list)

    def question(self, model: Reader) -> Poisson:
        reward = model(self.reward, model.chain.x + model.chain.z)
        return Poisson(reward=reward, at=model.states(self.at))

    def derive(self, model: Reader, audit: Audit) -> Derivation:
        chain, question = model.on(self.domain), self.question(model)
        if not (self.everywhere or self.at):
            raise NotCertified("the section names no start")
        at = chain.columns(question.at)
        listing = explore(chain, None if self.everywhere else at, reward=question.reward)
        cycles, g = Cycles(listing, audit.solver), listing.mean_reward(question.reward)
        audit.premises += [listing.premise(), ("Closed classes and periods", cycles.describe())]
        means, asked = cycles.averages(g), listing.numbers(at)
        (mean,) = intervals(Box(means.low.min(keepdims=True), means.high.max(keepdims=True)))
        if cycles.classes.number > 1:
            ending = cycles.equations.solve(
                cycles.equations.zero, means.columns(cycles.classes.label)
            )
            claims = self.claiming(
                mean=mean,
                unique=False,
                values=[],
                variance=None,
                averages=intervals(ending.columns(asked)),
            )
            return Derivation(claims, details=Solution(cycles, g, None))
        u = cycles.equations.solve(_minus(g, means))
        (variance,) = intervals(_variance(cycles, g, means, u))
        origin = asked[:1] if self.at else [0]
        u = _minus(u, u.columns(origin))
        u.low[origin] = u.high[origin] = 0
        values = intervals(u.columns(asked))
        claims = self.claiming(
            mean=mean, unique=True, values=values, variance=variance, averages=[]
        )
        return Derivation(claims, details=Solution(cycles, g, u))

    def findings(self, derived: Self, model: Reader) -> list[str]:
        if self.mean is None or derived.mean is None:
            raise InputError("the section on Poisson's equation claims nothing")
        states = [model.exactly(state) for state in self.at]
        start = "any start" if self.everywhere else " or ".join(states)
        found = [self.mean.implied_by(derived.mean, f"the long-run average reward from {start}")]
        if self.unique or self.values or self.variance:
            found.append(require(derived.unique, f"one stationary law, reached from {start}"))
        if self.variance and derived.variance:
            found.append(self.variance.implied_by(derived.variance, "the CLT variance"))
        for stated, known, name in (
            (self.values, derived.values, "u({0}) - u({1})"),
            (self.averages, derived.averages, "the long-run average reward from {0}"),
        ):
            require(len(stated) in (0, len(known)), "one bracket for each state")
            names = (name.format(state, states[0]) for state in states)
            found += map(Interval.implied_by, stated, known, names)
        return found
