"""A bracket on the long-run average reward. docs/linear-equations.md proves it.

If reward + Pv - v <= b everywhere with v bounded below, the long-run average of the expected reward
is at most b from every start; likewise from below. It is the mean under every stationary law that
integrates the reward. One exists if the step is continuous and the domain is compact, or else if
some z >= 0 has |reward| + Pz - z bounded, and negative outside a bounded box (Foster's criterion).

In continuous time the generator takes the place of P - I: see docs/events.md.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import Field

from certify.core import InputError, LimitReached, NotCertified
from certify.core.engines import Inequality, mean
from certify.core.evidence import (
    Audit,
    Derivation,
    Drift,
    Index,
    Interval,
    Reader,
    Section,
    intervals,
    require,
)
from certify.core.graph import ONE, ZERO, Node, apply, choose, fold, mask
from certify.core.interval import Box, decimals
from certify.core.model import Chain, Premise, Question, ahead, drift, ends, extent, premises
from certify.core.theorems import residuals
from certify.core.theorems.convergence import ConvergenceSection
from certify.core.theorems.residuals import Residual
from certify.core.witnesses import TableWitness


@dataclass(frozen=True, kw_only=True)
class Poisson(Question):
    reward: Node


def counted_reward(chain: Chain, question: Poisson, early: bool) -> Node:
    """The reward, or with `early` its value at the next state. Counting it one step early changes
    neither its long-run average nor its mean under a stationary law."""
    if not early:
        return question.reward
    premises.in_steps(chain, "in continuous time a reward cannot be counted a step ahead")
    if question.reward.uses & mask(chain.z):
        raise NotCertified("a reward that uses the noise cannot be counted a step ahead")
    return ahead(chain, [question.reward])[0]


def unbounded_speed(chain: Chain) -> Node:
    """The speed if no bound on it is known, so that the chain might explode; and otherwise 0."""
    if chain.speed is None or extent(chain.speed, premises.support_of(chain))[1] < math.inf:
        return ZERO
    return chain.speed


def foster_inequality(chain: Chain, reward: Node, z: TableWitness) -> Inequality:
    """Scores |reward| + Pz - z beyond the witness's knots, and then everywhere. An unbounded speed
    is added to |reward|."""
    past = [
        apply("max", apply("lt", x, float(k.values[0])), apply("lt", float(k.values[-1]), x))
        for x, k in zip(chain.x, z.knots, strict=False)
    ]
    outside = fold("max", [ZERO, *past]) if past else ONE
    return Inequality(
        premises.support_of(chain),
        (drift(chain, z.at, abs(reward) + unbounded_speed(chain)),),
        (choose(outside, mean(0), -ONE), mean(0)),
        ("Foster's drift outside a box", "Foster's drift inside the box"),
    )


def continuity(chain: Chain) -> str | None:
    """How the step is known to be continuous in the state, if it is."""
    if chain.integer.all():
        return "the states are integers"
    if chain.speed is not None and chain.speed.uses:
        return None
    try:
        real = [x for x, axis in zip(chain.x, chain.axes, strict=True) if not axis.integer]
        return premises.continuous(chain, real)
    except LimitReached:
        raise
    except NotCertified:
        return None


def prove_premises(chain: Chain, question: Poisson) -> tuple[list[Premise], list[str]]:
    """The premises, and the open ends that they leave out."""
    prove = functools.partial(premises.closed, chain, [question.reward])
    return ends.off_open_ends(chain, prove, question.at)


class MeanTerms(Section):
    """The claims are `mean`, that a stationary law exists, and that it is the only one."""

    STREAM = 2

    reward: Index
    mean: Interval | None = None
    stationary: bool = False
    unique: bool = False

    def mean_findings(self, derived: Self, but: str = "") -> list[str]:
        """`but` names the starts that are left out."""
        if self.mean is None or derived.mean is None:
            raise InputError("the section on Poisson's equation claims nothing")
        name = f"the long-run average reward from any start{but}"
        found = [self.mean.implied_by(derived.mean, name)]
        if self.stationary:
            law = "existence of a stationary law, with that mean"
            found.append(require(derived.stationary, law))
        if self.unique:
            found.append(require(derived.unique, "uniqueness of the stationary law"))
        return found


class PoissonTerms(MeanTerms):
    """The question and the claims of the sections of cells and of boxes."""

    open_ends: list[str] = Field(default_factory=list)

    def question(self, model: Reader) -> Poisson:
        return Poisson(reward=model(self.reward, model.chain.x + model.chain.z))

    def findings(self, derived: Self, model: Reader) -> list[str]:
        return self.mean_findings(derived, ends.excepted(self.open_ends, derived.open_ends))


class PoissonSection(PoissonTerms):
    engine: Literal["cells"] = "cells"
    ahead: bool = False
    residuals: list[Residual]
    foster: Drift | None

    def derive(self, model: Reader, audit: Audit) -> Derivation:
        chain, question = model.on(self.domain), self.question(model)
        proved, open_ends = prove_premises(chain, question)
        audit.premises += proved
        reward = counted_reward(chain, question, self.ahead)
        sides = residuals.establish(chain, self.residuals, reward, ONE, ONE, audit)
        if len(sides) < 2:
            raise NotCertified("the bracket lacks a side")
        least, most = extent(question.reward, premises.support_of(chain))  # it holds any average
        lower, upper = max(-sides["lower"].bound, least), min(sides["upper"].bound, most)
        (bracket,) = intervals(Box(np.array([lower]), np.array([upper])))
        recurrent = "the domain is compact" if chain.bounded else None
        if self.foster is not None:
            z = self.foster.witness.load(len(chain.axes))
            inequality = foster_inequality(chain, reward, z)
            outside, anywhere = audit.everywhere(chain, inequality, self.foster.proof)
            if z.exponential or not (z.least > -math.inf and outside < 0 and anywhere < math.inf):
                raise NotCertified("Foster's criterion does not hold")
            recurrent = f"Foster's drift is at most {decimals.up(outside)} outside a bounded box"
        if unbounded_speed(chain) is not ZERO:
            if self.foster is None:
                raise NotCertified(
                    "the rates are unbounded, and no Foster function was verified that would show "
                    "that the chain does not explode"
                )
            audit.premises.append(("No explosion", "Foster's drift bounds the mean jump count"))
        continuous = None if open_ends else continuity(chain)  # mass may drift to an open end
        if stationary := bool(recurrent and continuous):
            audit.premises.append(("A stationary law exists", f"{continuous}, and {recurrent}"))
        rate = audit.lemmas.get("convergence")
        if (
            unique := stationary
            and isinstance(rate, ConvergenceSection)
            and rate.domain == self.domain
        ):
            audit.premises.append(("It is the only one", "by the bound on convergence"))
        claimed = self.claiming(mean=bracket, stationary=stationary, unique=unique)
        return Derivation(claimed.claiming(open_ends=open_ends))
