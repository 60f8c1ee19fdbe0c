"""A sampler's proposal: whether it is symmetric, and its density.

With constant arguments, each coordinate of a law is affine in its own draw and in those before it.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from certify.core import InputError
from certify.core.graph import ONE, Form, Node, affine_form, total, variable, variables
from certify.core.model.chain import Axis
from certify.core.model.laws import logarithms
from certify.core.model.laws.base import Law
from certify.core.model.laws.noise import Noise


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


def _forms(proposal: Sequence[Node], noise: Sequence[Noise]) -> list[Form]:
    forms = list(map(affine_form, proposal))
    free = {
        z for z, n in zip(variables("noise", len(noise)), noise, strict=True) if n.subset is None
    }
    if any(atom is not ONE and atom not in free for form in forms for atom in form):
        raise InputError("a proposal must be an affine function of independent draws")
    return forms


def require_symmetric(increment: Sequence[Node], noise: Sequence[Noise]) -> None:
    centres = {variable("noise", i): _centre(z.law) for i, z in enumerate(noise)}
    centres[ONE] = Fraction(1)
    for form in _forms(increment, noise):
        middle = Fraction(0)
        for atom, weight in form.items():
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


def solved(proposal: Sequence[Node], noise: Sequence[Noise], values: Sequence[Node]) -> list[Node]:
    """The draws for which the proposal takes these values. They are exact."""
    draws = {ONE: ONE}
    for i, (form, value) in enumerate(zip(_forms(proposal, noise), values, strict=True)):
        own = variable("noise", i)
        factor, exact = form.pop(own, 0), all(float(w) == w for w in form.values())
        if not (factor and float(factor) == factor and exact and form.keys() <= draws.keys()):
            raise InputError("this law has no density: a coordinate has no draw of its own")
        rest = total(float(weight) * draws[atom] for atom, weight in form.items())
        draws[own] = (value - rest) / float(factor)
    return list(draws.values())[1:]


def log_density(proposal: Sequence[Node], noise: Sequence[Noise], axes: Sequence[Axis]) -> Node:
    """The proposal's log density at the state, up to a constant. It must cover the domain."""
    draws = solved(proposal, noise, variables("state", len(axes)))
    terms = [logarithms.log_density(n.law, z) for n, z in zip(noise, draws, strict=False)]
    for i, (form, axis) in enumerate(zip(_forms(proposal, noise), axes, strict=True)):
        factor, law = form.pop(variable("noise", i)), noise[i].law
        shift, ends = form.pop(ONE, 0), (law.low, law.high)
        if form and any(map(math.isfinite, ends)):
            raise InputError("a coordinate that uses another's draw must cover the whole line")
        low, high = sorted(
            shift + factor * Fraction(end) if math.isfinite(end) else factor * end for end in ends
        )
        if low > axis.low or high < axis.high:  # fractions are compared with doubles exactly
            raise InputError(
                f"this lies in [{float(low):g}, {float(high):g}], so the sampler could not reach "
                f"the whole range of {axis.name}, [{axis.low:g}, {axis.high:g}]"
            )
    return total(terms)
