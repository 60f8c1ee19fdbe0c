"""A bound on the chance that a chain ever comes back from far away. docs/rare-events.md has the
proofs.

The level l is an affine function of the state, and phi(l) is exp(-max(l, 0)) or
(1 + max(l, 0))^-power. If E phi(l(X_1)) <= phi(l(x)) wherever l(x) >= 0 and the chain has not
stopped, then from any x it reaches l <= 0 with probability at most phi(l(x)).
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Annotated, Literal

from flint import arb
from pydantic import Field

from certify.core import NotCertified
from certify.core.engines import Inequality, mean
from certify.core.engines.cells.polynomial import collect
from certify.core.evidence import Audit, Moderate, Proof, Record
from certify.core.graph import (
    ZERO,
    Node,
    affine_form,
    apply,
    choose,
    combination,
    constant,
    mask,
    reduced,
    total,
    unguarded,
)
from certify.core.interval import below
from certify.core.model import Chain, flow, integers, precision, premises, support_of
from certify.core.tape import MOST_AXES
from certify.core.theorems.stopping import Passage

Coordinates = Annotated[list[Moderate], Field(max_length=MOST_AXES)]
Shape = Literal["exponential", "additive", "multiplicative"]


class Level(Record):
    """l(x) = slopes . (x - origin). The last two shapes have the `power`, and differ only in how
    the inequality is proved."""

    slopes: Coordinates
    origin: Coordinates
    shape: Shape = "exponential"
    log2_power: Annotated[int, Field(ge=-4, le=6)] = 0

    @property
    def power(self) -> float:
        return math.ldexp(1.0, self.log2_power)

    def at(self, y: Sequence[Node]) -> Node:
        if not len(y) == len(self.slopes) == len(self.origin):
            raise NotCertified("a level does not match the model's dimension")
        terms = zip(self.slopes, y, self.origin, strict=True)
        return total(reduced("mul", slope, a - b) for slope, a, b in terms)

    def chance(self, y: Sequence[Node]) -> Node:
        """phi(l(y))."""
        height = apply("max", self.at(y), 0)
        if self.shape == "exponential":
            return apply("exp", -height)
        return apply("pow", 1 + height, -self.power)


class Escape(Level):
    """The proof bounds the score of `inequality` by at most 0."""

    proof: Proof


def _without_counts(chain: Chain, rise: Node) -> Node:
    """A rise D for which E exp(-D) is no smaller. A term w N, with w > 0 and a Poisson or binomial
    count N that has a draw to itself, gives way to (1 - exp(-w)) times at most its mean."""
    laws = dict(zip(chain.z, (noise.law for noise in chain.noise), strict=True))
    form = affine_form(rise)
    for count, weight in form.items():
        if count.op not in ("poisson", "binomial") or weight <= 0:
            continue
        (u, *parameters), rest = count.args, {k: w for k, w in form.items() if k is not count}
        if u not in laws or u.uses & mask([*parameters, *rest]):
            continue
        if (laws[u].name, laws[u].low, laws[u].high) == ("uniform", 0, 1):
            with precision():
                share = below(1 - (-arb(weight.numerator) / weight.denominator).exp())
            least, *chance = parameters
            if chance:  # floor(n) trials
                whole = least in integers([least], support_of(chain))
                least = (least if whole else least - 1) * chance[0]
            return _without_counts(chain, combination(rest) + max(share, 0.0) * least)
    return combination(form)


def _line(chain: Chain, level: Level) -> tuple[Node, Node]:
    """(c, R) with l(X_1) = c + R l(x), for a level that depends on one coordinate."""
    used = [i for i, slope in enumerate(level.slopes) if slope]
    if len(used) == 1 and chain.speed is None:
        i, faces = used[0], list(map(constant, level.origin))
        slope = level.slopes[i]
        (p,) = collect(unguarded([level.at(chain.f)]), chain.x, faces, {i: 1 if slope > 0 else -1})
        if p.keys() <= {(), (i,)}:
            form = affine_form(p.get((i,), ZERO))
            return p.get((), ZERO), combination(
                {atom: weight / abs(Fraction(slope)) for atom, weight in form.items()}
            )
    raise NotCertified("a power needs a step that is affine in the level's one coordinate")


def inequality(chain: Chain, question: Passage, level: Level) -> Inequality:
    """If the score is at most 0 at a state, E phi(l(X_1)) <= phi(l(x)) there."""
    here, support, k = level.at(chain.x), support_of(chain), level.power
    far = choose(question.until, ZERO, apply("le", 0, here))

    def gain(y: Sequence[Node]) -> Node:
        return apply("exp", -_without_counts(chain, unguarded([level.at(y) - here])[0])) - 1

    if level.shape == "exponential":
        change = gain(chain.f) if chain.speed is None else flow(chain, gain)
    else:
        c, factor = _line(chain, level)
        up, down = apply("max", c, 0), apply("max", -c, 0)
        if level.shape == "additive":
            premises.nonnegative(factor - 1, support, "the interest on the level", far)
            change = apply("pow", 1 + down, k + 1) - down + apply("pow", 1 + up, -k) - 2
        else:
            premises.defined(chain, support, [apply("log", factor)], far)
            ratio = apply("max", 1 / factor, (1 + down / factor) / (1 + up))
            change = apply("pow", ratio, k) - 1
    return Inequality(support, (change,), (mean(0),), ("the drift of the escape",), active=far)


def prove_nothing_is_earned(chain: Chain, question: Passage, level: Level) -> None:
    """Where the chain stops above the level 0, `final` is 0."""
    above = choose(question.until, apply("lt", 0, level.at(chain.x)), ZERO)
    premises.nonnegative(-abs(question.final), support_of(chain), "-|final| far out", above)


def establish(chain: Chain, question: Passage, escape: Escape, audit: Audit) -> Node:
    """A node in the state that bounds the chance of stopping where `final` is not 0."""
    prove_nothing_is_earned(chain, question, escape)
    if not audit.everywhere(chain, inequality(chain, question, escape), escape.proof)[0] <= 0:
        raise NotCertified("the chance of a return is not shown to fall with the level")
    kind = "an exponential" if escape.shape == "exponential" else "a power"
    audit.premises.append(("A return from far out is unlikely", f"{kind} is superharmonic there"))
    return escape.chance(chain.x)
