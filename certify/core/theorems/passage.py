"""Brackets on the solution of u = g + Hu. docs/guarantees.md has the proofs.

Hv(x) = discount(x) E[v(X'); X' has not stopped]. Wherever the chain has not stopped:

- w >= 0 with w - Hw >= e > 0 makes u finite, provided that g is bounded or w - Hw >= e + E|g|;
- g + Hv - v <= b with v bounded below gives u <= v + max(b, 0) w / e, and likewise from below.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from certify.core import Floats, InputError, NotCertified
from certify.core.engines import Draws, Inequality, Outcome, Paths, mean
from certify.core.evidence import Audit, Drift, Index, Interval, Proof, Reader, Record, Section
from certify.core.graph import ZERO, Node, apply, choose, reduced, substitute
from certify.core.interval import Box, Bracket
from certify.core.model import Chain, Passage, State, extent, premises
from certify.core.tape import Program
from certify.core.theorems import residuals
from certify.core.theorems.residuals import Residual, Side, SideName
from certify.core.witnesses import Witness


class Simulation(Record):
    """The proof bounds u and -u at the state `at[index]`, from `blocks` blocks of paths."""

    index: Index
    steps: Annotated[int, Field(ge=1, le=10**5)]
    blocks: Annotated[int, Field(ge=1, le=10**5)]
    proof: Proof


class PassageSection(Section):
    until: Index
    reward: Index
    final: Index
    discount: Index
    at: list[list[float]]
    lyapunov: Drift
    residuals: list[Residual]
    simulations: list[Simulation]
    values: list[Interval] = Field(default_factory=list)

    def proofs(self) -> Iterator[Proof]:
        yield self.lyapunov.proof
        yield from (item.proof for item in self.residuals)
        yield from (item.proof for item in self.simulations)

    def question(self, model: Reader) -> Passage:
        chain = model.chain
        if chain.step is None:
            raise InputError("a passage problem needs a step")
        final, discount = (model(k, chain.x) for k in (self.final, self.discount))
        until, reward = model.condition(self.until, chain.x), model(self.reward, chain.x + chain.z)
        return Passage(until, reward, final, discount, at=model.states(self.at))


def transition(chain: Chain, question: Passage) -> tuple[Node, Node]:
    """(g, h) for one draw of the noise: u(x) = E[g + h u(f(x))]."""
    ahead = dict(zip(chain.x, chain.f, strict=True))
    stops, final = substitute([question.until, question.final], ahead)
    g = question.reward + reduced("mul", question.discount, choose(stops, final, ZERO))
    return g, choose(stops, ZERO, question.discount)


def residual(chain: Chain, g: Node, h: Node, v: Witness) -> Node:
    return g + h * v.at(chain.axes, chain.f) - v.at(chain.axes, chain.x)


def reward_range(chain: Chain, question: Passage) -> tuple[float, float]:
    """Bounds on g, with 0 between them."""
    g = choose(question.until, ZERO, transition(chain, question)[0])
    low, high = extent(g, premises.support_of(chain))
    return min(low, 0.0), max(high, 0.0)


def demand(chain: Chain, question: Passage) -> Node:
    """What w - Hw must exceed: |g| if that is unbounded, and otherwise 0."""
    bounded = all(map(math.isfinite, reward_range(chain, question)))
    return ZERO if bounded else abs(transition(chain, question)[0])


def lyapunov_inequality(chain: Chain, question: Passage, w: Witness) -> Inequality:
    """Scores -e."""
    change = residual(chain, demand(chain, question), transition(chain, question)[1], w)
    names = ("the Lyapunov function's drift",)
    return Inequality(
        premises.support_of(chain), (change,), (mean(0),), names, active=1 - question.until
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


def envelope(
    chain: Chain, question: Passage, w: Witness, e: float, sides: dict[SideName, Side]
) -> Node:
    """A node in the state whose enclosure contains u(x), where the chain has not stopped."""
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
    return apply("hull", lower, upper)


def brackets(chain: Chain, question: Passage, closing: Node, states: Floats) -> Box:
    value = choose(question.until, question.final, closing)
    return Program([value], chain.x).bounds(Box.point(states)).rows(0)


def prove_terms(chain: Chain, question: Passage) -> str:
    """`until` is defined everywhere, `final` where it holds, and the discount is nonnegative."""
    support = premises.support_of(chain)
    premises.defined(chain, support, [question.until, choose(question.until, question.final, ZERO)])
    return premises.nonnegative(question.discount, support, "the discount", 1 - question.until)


def _simulate(
    paths: Paths, chain: Chain, state: State, item: Simulation, audit: Audit
) -> Sequence[float]:
    def run(stated: Floats, draws: Draws | None) -> Outcome:
        assert draws is not None
        return paths.confirm(state, item.blocks, stated, draws, audit.issuing)

    if item.proof.method != "sampling":
        raise NotCertified("simulated paths are samples, and prove nothing")
    names = [f"the {side} end at {chain.place(state)}" for side in ("upper", "lower")]
    return audit.test(chain, names, item.proof, run)


def derive(chain: Chain, question: Passage, section: PassageSection, audit: Audit) -> list[Bracket]:
    active = 1 - question.until
    chain = audit.domain(chain, section, [question.reward, question.discount], active)
    audit.premises.append(("The discount is nonnegative", prove_terms(chain, question)))
    w = audit.witness(section.lyapunov.witness, chain)
    e = -audit(chain, lyapunov_inequality(chain, question, w), section.lyapunov.proof)[0]
    if w.exponential or not (w.least >= 0 and e > 0):
        raise NotCertified("the Lyapunov function is negative somewhere, or has no negative drift")
    g, h = transition(chain, question)
    sides = residuals.establish(
        chain, section.residuals, lambda v: residual(chain, g, h, v), active, audit
    )
    closing = envelope(chain, question, w, e, sides)
    states = np.array(question.at, dtype=np.float64).reshape(-1, len(chain.axes)).T
    low, high = brackets(chain, question, closing, states)
    for item in section.simulations:
        if item.index >= len(question.at):
            raise NotCertified("a simulation belongs to no state")
        paths = Paths(chain, question, closing, item.steps)
        upper, minus_lower = _simulate(paths, chain, question.at[item.index], item, audit)
        low[item.index], high[item.index] = (
            max(low[item.index], -minus_lower),
            min(high[item.index], upper),
        )
    if not (np.isfinite(high - low).all() and (low <= high).all()):
        raise NotCertified("the bracket is infinite or empty")
    return [
        Bracket(*ends) for ends in zip((low + 0.0).tolist(), (high + 0.0).tolist(), strict=True)
    ]


def check(model: Reader, section: PassageSection, audit: Audit) -> list[str]:
    """Derive the section's claims again, and put each into words."""
    question = section.question(model)
    if len(section.values) != len(question.at):
        raise InputError("there must be one bracket for each state")
    derived = derive(model.chain, question, section, audit)
    names = [f"u({model.exactly(state)})" for state in question.at]
    return ["u is finite at every state", *map(residuals.implied, names, section.values, derived)]
