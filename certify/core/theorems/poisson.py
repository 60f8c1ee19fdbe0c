"""A bracket on the long-run average reward. docs/guarantees.md has the proofs.

If reward + Pv - v <= b everywhere with v bounded below, the long-run average of the expected reward
is at most b from every start; likewise from below. It is the mean under every stationary law that
integrates the reward. One exists if the step is continuous and the domain is compact, or else if
some z >= 0 has |reward| + Pz - z bounded, and negative outside a bounded box (Foster's criterion).
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import NamedTuple

from certify.core import InputError, LimitReached, NotCertified
from certify.core.engines import Inequality, mean
from certify.core.evidence import Audit, Drift, Index, Interval, Proof, Reader, Section
from certify.core.graph import ONE, ZERO, Node, apply, choose, mask, substitute
from certify.core.interval import Bracket
from certify.core.model import Chain, extent, premises
from certify.core.model.chain import Poisson
from certify.core.theorems import residuals
from certify.core.theorems.passage import residual
from certify.core.theorems.residuals import Residual
from certify.core.witnesses import Witness


class PoissonSection(Section):
    reward: Index
    ahead: bool = False
    residuals: list[Residual]
    foster: Drift | None
    mean: Interval | None = None
    stationary: bool = False

    def proofs(self) -> Iterator[Proof]:
        yield from (item.proof for item in [*self.residuals, self.foster] if item)

    def question(self, model: Reader) -> Poisson:
        if model.chain.step is None:
            raise InputError("Poisson's equation needs a step")
        return Poisson(model(self.reward, model.chain.x + model.chain.z))


def counted_reward(chain: Chain, question: Poisson, ahead: bool) -> Node:
    """The reward, or with `ahead` its value at the next state. Counting it one step early changes
    neither its long-run average nor its mean under a stationary law."""
    if not ahead:
        return question.reward
    if question.reward.uses & mask(chain.z):
        raise NotCertified("a reward that uses the noise cannot be counted a step ahead")
    return substitute([question.reward], dict(zip(chain.x, chain.f, strict=True)))[0]


def foster_inequality(chain: Chain, reward: Node, z: Witness) -> Inequality:
    """Scores |reward| + Pz - z beyond the witness's knots, and then everywhere."""
    past = [
        apply("max", apply("lt", x, float(k.values[0])), apply("lt", float(k.values[-1]), x))
        for x, k in zip(chain.x, z.knots, strict=False)
    ]
    outside = functools.reduce(lambda a, b: apply("max", a, b), past, ZERO if past else ONE)
    return Inequality(
        premises.support_of(chain),
        (residual(chain, abs(reward), ONE, z),),
        (choose(outside, mean(0), -ONE), mean(0)),
        ("Foster's drift outside a box", "Foster's drift inside the box"),
    )


class Derived(NamedTuple):
    mean: Bracket
    stationary: bool


def _feller(chain: Chain) -> str | None:
    if chain.integer.all():
        return "the states are integers"
    try:
        return premises.continuous(chain)
    except LimitReached:
        raise
    except NotCertified:
        return None


def derive(chain: Chain, question: Poisson, section: PoissonSection, audit: Audit) -> Derived:
    chain = audit.domain(chain, section, [question.reward])
    reward = counted_reward(chain, question, section.ahead)
    build = functools.partial(residual, chain, reward, ONE)
    sides = residuals.establish(chain, section.residuals, build, ONE, audit)
    if len(sides) < 2:
        raise NotCertified("the bracket lacks a side")
    least, most = extent(question.reward, premises.support_of(chain))  # an average lies between
    lower, upper = max(-sides["lower"].bound, least), min(sides["upper"].bound, most)
    if not lower <= upper:
        raise NotCertified("the bracket is empty")
    recurrent = "the domain is compact" if chain.bounded else None
    if section.foster is not None:
        z = audit.witness(section.foster.witness, chain)
        outside, _ = audit(chain, foster_inequality(chain, reward, z), section.foster.proof)
        if z.exponential or not (z.bounded_below and outside < 0):
            raise NotCertified("Foster's criterion does not hold")
        recurrent = f"Foster's drift is at most {outside!r} outside a bounded box"
    continuous = _feller(chain)
    if stationary := bool(recurrent and continuous):
        audit.premises.append(("A stationary law exists", f"{continuous}, and {recurrent}"))
    return Derived(Bracket(lower + 0.0, upper + 0.0), stationary)


def check(model: Reader, section: PoissonSection, audit: Audit) -> list[str]:
    """Derive the section's claims again, and put each into words."""
    if section.mean is None:
        raise InputError("the section on Poisson's equation claims nothing")
    derived = derive(model.chain, section.question(model), section, audit)
    if section.stationary and not derived.stationary:
        raise NotCertified("the evidence does not show that a stationary law exists")
    name = "the long-run average reward, from every start,"
    exists = ["a stationary law exists, and its mean reward lies in that bracket"]
    return [residuals.implied(name, section.mean, derived.mean), *exists * section.stationary]
