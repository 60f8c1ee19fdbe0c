"""The length of a curve from the start to a stationary state, for a better pre-multiplier.

The curve runs straight from X_0 to a centre c, and on to a stationary Y. Let g(x) be the length of
the segment from c to x, weighted by V. If v is bounded below and g + Pv - v <= b, then E g(Y) <= b.
"""

from __future__ import annotations

from collections.abc import Sequence

from certify.core import NotCertified
from certify.core.engines import Inequality, mean
from certify.core.evidence import Audit, Drift, Moderate, Proof, Record
from certify.core.graph import Node, apply, constant, substitute, total
from certify.core.model import Chain, Question, Support, support_of
from certify.core.theorems.norms import Norm
from certify.core.witnesses import Witness, displacement

_PIECES = 16  # of a segment. Any number is sound, but another would change what a cover proves.


class Curve(Record):
    """`approach` proves a bound on E g(X_0), and `settled` has v and proves b."""

    centre: list[Moderate]
    approach: Proof
    settled: Drift


def weighted_length(chain: Chain, norm: Norm, V: Witness, centre: Sequence[float]) -> Node:
    """g(x). On each piece of the segment, the mean of V is its value at some unknown point."""
    c = list(map(constant, centre))
    ray = [displacement(a, x) for a, x in zip(c, chain.x, strict=True)]
    shares = (apply("hull", k / _PIECES, (k + 1) / _PIECES) for k in range(_PIECES))
    values = (V.at(chain.axes, [a + t * v for a, v in zip(c, ray, strict=True)]) for t in shares)
    return norm.length(ray) * (total(values) / _PIECES)


def approach_inequality(chain: Chain, question: Question, g: Node) -> Inequality:
    """Scores E g(X_0), or g at each state."""
    if question.start is not None:
        (g,) = substitute([g], dict(zip(chain.x, question.start, strict=True)))
    support = Support(chain.axes, chain.noise + question.start_noise)
    return Inequality(support, (g,), (mean(0),), ("the start's distance from the centre",))


def settled_inequality(chain: Chain, g: Node, v: Witness) -> Inequality:
    """Scores g + Pv - v, for one step, in continuous time too."""
    change = v.at(chain.axes, chain.f) - v.at(chain.axes, chain.x)
    name = "the stationary distance from the centre"
    return Inequality(support_of(chain), (g + change,), (mean(0),), (name,))


def curve_lengths(
    chain: Chain, question: Question, norm: Norm, V: Witness, curve: Curve, audit: Audit
) -> list[float]:
    """Upper bounds on E g(X_0) and on E g(Y)."""
    if not chain.holds(curve.centre):
        raise NotCertified("the centre of the curve is not in the domain")
    v = curve.settled.witness.load(len(chain.axes))
    if not v.least > float("-inf"):
        raise NotCertified("a witness is not bounded below")
    g = weighted_length(chain, norm, V, curve.centre)
    return [
        *audit.everywhere(chain, approach_inequality(chain, question, g), curve.approach),
        *audit.everywhere(chain, settled_inequality(chain, g, v), curve.settled.proof),
    ]
