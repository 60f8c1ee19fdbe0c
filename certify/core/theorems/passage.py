"""Brackets on the solution of u = g + Hu. docs/linear-equations.md proves them.

Hv(x) = discount(x) E[v(X'); X' has not stopped]. Wherever the chain has not stopped:

- w >= 0 with w - Hw >= e > 0 makes u finite, provided that g is bounded or w - Hw >= e + E|g|;
- g + Hv - v <= b with v bounded below gives u <= v + max(b, 0) w / e, and likewise from below.

A section may instead start from the range of `final`, narrow that far out (escape.py), and narrow
either on a box, with residuals that are relative to a function of the state (relative.py).

In continuous time all this is applied to the chain of jumps: see docs/events.md.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import Field

from certify.core import Floats, NotCertified
from certify.core.engines import Inequality, Paths, mean
from certify.core.evidence import (
    Audit,
    Derivation,
    Drift,
    Index,
    Interval,
    Proof,
    Reader,
    Record,
    intervals,
)
from certify.core.graph import (
    ONE,
    ZERO,
    Node,
    apply,
    choose,
    constant,
    fold,
    reduced,
    substitute,
    unguarded,
)
from certify.core.interval import Box, decimals
from certify.core.model import (
    PLAIN,
    Chain,
    Clock,
    Premise,
    ahead,
    drift,
    ends,
    extent,
    flow,
    premises,
)
from certify.core.model.far import far_form
from certify.core.tape import Program
from certify.core.theorems import escape, relative, residuals
from certify.core.theorems.escape import Escape
from certify.core.theorems.relative import Ends, Relative
from certify.core.theorems.residuals import Residual, Side, SideName
from certify.core.theorems.stopping import Passage, PassageTerms
from certify.core.witnesses import Witness


class Simulation(Record):
    """The proof bounds u and -u at the state `at[index]`, from `blocks` blocks of paths."""

    index: Index
    steps: Annotated[int, Field(ge=1, le=10**5)]
    blocks: Annotated[int, Field(ge=1, le=10**5)]
    proof: Proof


def clock(chain: Chain, question: Passage) -> Clock:
    """A wait ends, or is discounted away, at the rate `pace`."""
    if chain.speed is None:
        return PLAIN
    decay = ZERO if question.discount is ONE else -apply("log", question.discount)
    return Clock(decay, chain.speed + decay)


def per_step(chain: Chain, question: Passage) -> Passage:
    """The question for the chain of jumps: a step earns and discounts what its wait does in the
    mean. Both are infinite unless the pace is positive."""
    if chain.speed is None:
        return question
    decay, pace = clock(chain, question)
    if decay is ZERO:
        return replace(question, reward=reduced("div", question.reward, pace))
    pace = apply("max", pace, 0)
    discount = 1 / apply("max", 1 + decay / chain.speed, 0)
    return replace(question, reward=reduced("div", question.reward, pace), discount=discount)


def transition(chain: Chain, question: Passage) -> tuple[Node, Node]:
    """(g, h) for one draw of the noise: u(x) = E[g + h u(f(x))]."""
    question = per_step(chain, question)
    stops, final = ahead(chain, [question.until, question.final])
    g = question.reward + reduced("mul", question.discount, choose(stops, final, ZERO))
    return g, choose(stops, ZERO, question.discount)


def drift_terms(chain: Chain, question: Passage, absolute: bool = False) -> tuple[Node, Node]:
    """The reward and the weight for which `drift`, over the pace, is g + Hv - v. With `absolute`,
    g is replaced by a bound on E|g|."""
    size = abs if absolute else lambda node: node
    if chain.speed is None:
        g, h = transition(chain, question)
        return size(g), h
    lump = choose(question.until, size(question.final), ZERO)
    stops = flow(chain, lambda y: substitute([lump], dict(zip(chain.x, y, strict=True)))[0])
    return size(question.reward) + stops, 1 - question.until


def reward_range(chain: Chain, question: Passage) -> tuple[float, float]:
    """Bounds on g, with 0 between them."""
    g = choose(question.until, ZERO, transition(chain, question)[0])
    low, high = extent(g, premises.support_of(chain))
    return min(low, 0.0), max(high, 0.0)


def demand(chain: Chain, question: Passage) -> Node:
    """What w - Hw must exceed: |g| if that is unbounded, and otherwise 0."""
    bounded = all(map(math.isfinite, reward_range(chain, question)))
    return ZERO if bounded else abs(transition(chain, question)[0])


def far_chain(chain: Chain) -> Chain:
    """The same chain wherever its step is defined, with that step in its far form."""
    return replace(chain, step=tuple(far_form(unguarded(chain.f), chain.axes, decay=True)))


def lyapunov_inequality(chain: Chain, question: Passage, w: Witness) -> Inequality:
    """Scores -e."""
    (decay, pace), (size, weight) = clock(chain, question), drift_terms(chain, question, True)
    change = drift(chain, w.at, ZERO if demand(chain, question) is ZERO else size, weight, decay)
    names = ("the Lyapunov function's drift",)
    return Inequality(
        premises.support_of(chain), (change,), (mean(0),), names, pace, 1 - question.until
    )


def plain_range(chain: Chain, question: Passage) -> tuple[float, float]:
    """Bounds on a finite u that need no witness. If `final` is all that is earned and no discount
    exceeds 1, a path earns between 0 and one value of it, as for the probability of an event."""
    support = premises.support_of(chain)
    discount = choose(question.until, ZERO, question.discount)
    if question.reward is not ZERO or not extent(discount, support)[1] <= 1:
        return -math.inf, math.inf
    low, high = extent(choose(question.until, question.final, ZERO), support)
    return min(low, 0.0), max(high, 0.0)


def plain_ends(chain: Chain, question: Passage, chances: Sequence[Node] = ()) -> Ends | None:
    """The range of u, if that is finite, times the least of some bounds on the chance of earning
    anything. A finite range also shows that u is finite."""
    least, most = plain_range(chain, question)
    if not (math.isfinite(least) and math.isfinite(most)):
        return None
    chance = fold("min", chances, ONE)
    return Ends(*(reduced("mul", constant(end), chance) for end in (least, most)))


def lyapunov_ends(
    chain: Chain, question: Passage, w: Witness, e: float, sides: dict[SideName, Side]
) -> Ends:
    """Nodes in the state that bracket u(x), where the chain has not stopped."""
    w_here = w.at(chain.axes, chain.x)
    low, high = reward_range(chain, question)
    if math.isfinite(low) and math.isfinite(high):
        lower, upper = (reduced("mul", end, w_here) / e for end in (low, high))
    else:
        lower, upper = ZERO if low == 0 else -w_here, ZERO if high == 0 else w_here
    for name, (v, bound) in sides.items():
        v_here, excess = v.at(chain.axes, chain.x), reduced("mul", max(bound, 0.0), w_here) / e
        if name == "upper":
            upper = apply("min", upper, v_here + excess)
        else:
            lower = apply("max", lower, v_here - excess)
    least, most = plain_range(chain, question)
    lower = apply("max", lower, least) if math.isfinite(least) else lower
    upper = apply("min", upper, most) if math.isfinite(most) else upper
    return Ends(lower, upper)


def brackets(chain: Chain, question: Passage, closing: Node, states: Floats) -> Box:
    value = choose(question.until, question.final, closing)
    return Program([value], chain.x).bounds(Box.point(states)).rows(0)


def paths_from(
    chain: Chain, question: Passage, closing: Node, steps: int, index: int, blocks: int = 1
) -> Paths:
    question = per_step(chain, question)
    terms = question.until, question.reward, question.final, question.discount
    return Paths(chain, *terms, closing, steps, question.at[index], blocks)


def prove_premises(chain: Chain, question: Passage) -> tuple[list[Premise], list[str]]:
    """The premises, and the open ends that they leave out."""
    prove = functools.partial(_premises_where, chain, question)
    return ends.off_open_ends(chain, prove, question.at, 1 - question.until)


def _premises_where(chain: Chain, question: Passage, inside: Node) -> list[Premise]:
    """`until` is defined everywhere and `final` where it holds. The rest is needed elsewhere."""
    support, active = premises.support_of(chain), choose(inside, 1 - question.until, ZERO)
    stop = [question.until, choose(question.until, question.final, ZERO)]
    premises.defined(chain, support, stop, inside)
    sign = premises.nonnegative(question.discount, support, "the discount", active)
    closed = premises.closed(chain, [question.reward, question.discount], active)
    if chain.speed is not None and question.discount is not ONE:
        try:
            premises.defined(chain, support, [apply("log", clock(chain, question).pace)], active)
        except NotCertified as failure:
            raise NotCertified(
                "the discount is not proved to lie strictly between 0 and exp(the total rate), "
                f"beyond which u is infinite; {failure}"
            ) from None
    return [*closed, *[("The discount is nonnegative", sign)] * (question.discount is not ONE)]


class PassageSection(PassageTerms):
    """The claims are `values`, and that u is finite at every state."""

    engine: Literal["cells"] = "cells"
    lyapunov: Drift | None
    residuals: list[Residual]
    far: bool = False
    escapes: Annotated[list[Escape], Field(max_length=16)] = Field(default_factory=list)
    relative: Relative | None = None
    simulations: list[Simulation]
    values: list[Interval] = Field(default_factory=list)
    open_ends: list[str] = Field(default_factory=list)

    def _by_lyapunov(self, chain: Chain, question: Passage, audit: Audit) -> Ends | None:
        if self.lyapunov is None:
            if self.residuals:
                raise NotCertified("a residual needs a Lyapunov function")
            return None
        w = self.lyapunov.witness.load(len(chain.axes))
        inequality = lyapunov_inequality(chain, question, w)
        e = -audit.everywhere(chain, inequality, self.lyapunov.proof)[0]
        if w.exponential or not (w.least >= 0 and e > 0):
            raise NotCertified(
                "the Lyapunov function is negative somewhere, or has no negative drift"
            )
        factor, fall = "discount(x) " * (question.discount is not ONE), decimals.down(e)
        lyapunov = f"w >= 0 and {factor}E[w(X_1); X_1 has not stopped] <= w(x) - {fall}"
        audit.premises.append(("Foster-Lyapunov inequality", f"{lyapunov} where `until` is false"))
        if chain.speed is not None and question.discount is ONE:
            audit.premises.append(("No explosion before the stop", "w bounds the mean jump count"))
        (g, h), active = drift_terms(chain, question), 1 - question.until
        timing = clock(chain, question)
        sides = residuals.establish(chain, self.residuals, g, h, active, audit, timing)
        return lyapunov_ends(chain, question, w, e, sides)

    def derive(self, model: Reader, audit: Audit) -> Derivation:
        chain, question = model.on(self.domain), self.question(model)
        proved, open_ends = prove_premises(chain, question)
        audit.premises += proved
        known = self._by_lyapunov(far_chain(chain) if self.far else chain, question, audit)
        chances = [escape.establish(chain, question, item, audit) for item in self.escapes]
        if (chances or not known) and (plain := plain_ends(chain, question, chances)):
            known = plain.meet(known)
        if self.relative:
            timing = clock(chain, question)
            known = relative.establish(chain, question, timing, self.relative, known, audit)
        if known is None:
            raise NotCertified("nothing shows that u is finite")
        closing = apply("hull", *known)
        low, high = brackets(chain, question, closing, chain.columns(question.at))
        for item in self.simulations:
            if (k := item.index) >= len(question.at):
                raise NotCertified("a simulation belongs to no state")
            paths = paths_from(chain, question, closing, item.steps, k, item.blocks)
            upper, minus_lower = audit.establish(chain, paths, item.proof)
            low[k], high[k] = max(low[k], -minus_lower), min(high[k], upper)
        claimed = self.claiming(values=intervals(Box(low, high)), open_ends=open_ends)
        return Derivation(claimed, functools.partial(brackets, chain, question, closing))

    def findings(self, derived: Self, model: Reader) -> list[str]:
        but = ends.excepted(self.open_ends, derived.open_ends)
        values = self.value_findings(self.values, derived.values, model)
        return [f"u is finite at every state{but}", *values]
