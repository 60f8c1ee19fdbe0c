"""A sampler's proposal: whether it is symmetric, and its density.

With constant arguments, each coordinate of a law is affine in its own draw and in those before it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from certify.core import InputError
from certify.core.graph import ONE, ZERO, Node, affine_form, apply, total, variable
from certify.core.model import Axis, Law, Noise


def _centre(law: Law) -> Fraction | None:
    """The point about which a law is exactly symmetric, if there is one."""
    given: Any = law.parameters
    if law.name in ("normal", "laplace", "logistic", "cauchy", "student_t"):
        return Fraction(law.centre)
    if law.name == "truncated_normal" and law.low == -law.high and given[0] == 0:
        return Fraction(0)
    if law.high - law.low == float("inf"):
        return None
    middle = (Fraction(law.low) + Fraction(law.high)) / 2
    match law.name:
        case "uniform" | "integers":
            symmetric = True
        case "triangular" | "truncated_normal":
            symmetric = given[1 if law.name == "triangular" else 0] == middle
        case "beta":
            symmetric = given[0] == given[1]
        case "bernoulli" | "binomial":
            symmetric = given[-1] == 0.5
        case "choice":
            excess: dict[Fraction, Fraction] = defaultdict(Fraction)
            for value, weight in zip(*given, strict=True):
                excess[Fraction(value) - middle] += Fraction(weight)
                excess[middle - Fraction(value)] -= Fraction(weight)
            symmetric = not any(excess.values())
        case _:
            symmetric = False
    return middle if symmetric else None


def require_symmetric(increment: Sequence[Node], noise: Sequence[Noise]) -> None:
    centres = {variable("noise", i): _centre(z.law) for i, z in enumerate(noise)}
    centres[ONE] = Fraction(1)
    for node in increment:
        middle = Fraction(0)
        for atom, weight in affine_form(node).items():
            if (centre := centres[atom]) is None:
                raise InputError(
                    "the increment of random_walk must be symmetric about 0, and "
                    f"{noise[atom.data[1]].law!r:.80} is not symmetric"
                )
            middle += weight * centre
        if middle:
            raise InputError(
                "the increment of random_walk must be symmetric about 0, "
                f"but this is centred at {float(middle):g}"
            )


def _logarithm(density: Node) -> Node:
    """Up to a constant, and inside the support. It never forms a number that could underflow."""
    if not density.uses:
        return ZERO
    match density.op, density.args:
        case "exp", (exponent,):
            return exponent
        case "where", (_, inside, outside) if outside is ZERO:
            return _logarithm(inside)
        case "mul", (a, b) if not (a.uses and b.uses) or {a.op, b.op} <= {"exp", "sigmoid"}:
            return _logarithm(a) + _logarithm(b)
        case "div", (a, b):
            return _logarithm(a) - _logarithm(b)
        case "sigmoid", (a,):
            return -apply("softplus", -a)
    return apply("log", density)


def log_density(proposal: Sequence[Node], noise: Sequence[Noise], axes: Sequence[Axis]) -> Node:
    """The proposal's log density at the state, up to a constant. It must cover the domain."""
    solved, terms = {ONE: ONE}, []
    for i, (node, axis) in enumerate(zip(proposal, axes, strict=True)):
        form, own, law = affine_form(node), variable("noise", i), noise[i].law
        factor = float(form.pop(own))
        rest = total(float(weight) * solved[atom] for atom, weight in form.items())
        solved[own] = (variable("state", i) - rest) / factor
        terms.append(_logarithm(law.density(solved[own])))
        low, high = (float(form.get(ONE, 0)) + factor * end for end in (law.low, law.high))
        if low > axis.low or high < axis.high:
            raise InputError(
                f"this lies in [{low:g}, {high:g}], so the sampler could not reach the whole range "
                f"of {axis.name}, [{axis.low:g}, {axis.high:g}]"
            )
    return total(terms)
