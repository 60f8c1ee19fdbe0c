"""The transition density p(x, y) of a chain: given, or derived from its step.

If the step is an invertible function of independent continuous noise, then
p(x, y) = product of the noise's densities at z(x, y), over |det df/dz|.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from certify.core import NotCertified
from certify.core.engines.grid.landing import affine_in
from certify.core.graph import (
    ONE,
    ZERO,
    Node,
    apply,
    choose,
    jacobian,
    mask,
    rebuilt,
    reduced,
    substitute,
    total,
)
from certify.core.model import Chain
from certify.core.theorems.density import Density

# Each noise input in terms of (x, y); |det df/dz|; and whether the step can give y at all.
Inverse = tuple[dict[Node, Node], Node, Node]

# Strictly increasing operators: the ends of the range, a value within it, and the inverse.
_INCREASING: dict[str, tuple[float, float, float, Callable[[Node], Node]]] = {
    "exp": (0, math.inf, 1, lambda y: apply("log", y)),
    "log": (-math.inf, math.inf, 0, lambda y: apply("exp", y)),
    "sqrt": (0, math.inf, 1, lambda y: y * y),
    "sigmoid": (0, 1, 0.5, lambda y: apply("log", y / (1 - y))),
    "tanh": (-1, 1, 0, lambda y: apply("log", (1 + y) / (1 - y)) / 2),
}


def _inverted(f: Node, z: Node, y: Node) -> tuple[Node, Node, Node] | None:
    """The z at which f is y, |df/dz| there, and whether there is one. The operators around an
    affine function of z are undone from the outside in."""
    if form := affine_in(f, [z]):
        g, (s,) = form
        return None if s is ZERO else ((y - g) / s, abs(s), ONE)
    inner = [arg for arg in f.args if arg.uses & z.uses]
    if len(inner) != 1:
        return None
    outer = rebuilt(f, tuple(z if arg is inner[0] else arg for arg in f.args))
    if f.op in _INCREASING:
        low, high, inside, inverse = _INCREASING[f.op]
        possible = apply("lt", low, y) if low > -math.inf else ONE
        possible = possible * apply("lt", y, high) if high < math.inf else possible
        value = inverse(choose(possible, y, ZERO + inside))
    elif f.op == "div" and inner[0] is f.args[1]:
        possible = apply("lt", 0, abs(y))
        value = f.args[0] / choose(possible, y, ONE)
    elif affine_in(outer, [z]) and (undone := _inverted(outer, z, y)):
        value, _, possible = undone
    else:
        return None
    if (rest := _inverted(inner[0], z, value)) is None:
        return None
    (slope,) = substitute(jacobian([outer], [z])[0], {z: value})
    return rest[0], abs(slope) * rest[1], possible * rest[2]


def _triangular(chain: Chain, noise: list[Node]) -> Inverse | None:
    """Solve one coordinate after another, each for the one noise input that is new in it."""
    solved: dict[Node, Node] = {}
    determinant, possible, left = ONE, ONE, dict(zip(chain.next, chain.f, strict=True))
    while left:
        fresh = {y: [z for z in noise if z.uses & left[y].uses and z not in solved] for y in left}
        y = min(left, key=lambda y: len(fresh[y]))
        found = _inverted(left.pop(y), fresh[y][0], y) if len(fresh[y]) == 1 else None
        if found is None:
            return None
        solved[fresh[y][0]], slope, reached = substitute(found, solved)
        determinant, possible = determinant * slope, reduced("mul", possible, reached)
    return solved, determinant, possible


def _mixed(chain: Chain, noise: list[Node]) -> Inverse | None:
    """Invert a constant square matrix that mixes the noise."""
    forms = [form for f in chain.f if (form := affine_in(f, noise))]
    if len(forms) < len(chain.f) or any(s.op != "const" for _, row in forms for s in row):
        return None
    matrix = np.array([[s.data for s in row] for _, row in forms])
    if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix) < len(noise):
        return None
    shifts = [y - g for y, (g, _) in zip(chain.next, forms, strict=True)]
    solved = {
        z: total(reduced("mul", a, shift) for a, shift in zip(row, shifts, strict=True))
        for z, row in zip(noise, np.linalg.inv(matrix).tolist(), strict=True)
    }
    return solved, ZERO + abs(float(np.linalg.det(matrix))), ONE


def transition_density(chain: Chain, question: Density) -> Node:
    """A node in the state and the next state. A derived one has rounded constants."""
    for axis in chain.axes:
        if axis.integer or axis.low == axis.high:
            raise NotCertified(
                f"{axis.name} does not range over an interval, so there is no Lebesgue density",
                "For the probability of a set of states, ask `[poisson]` with its indicator.",
            )
    if question.kernel is not None:
        return question.kernel
    used = mask(chain.f)
    laws = {z: n.law for z, n in zip(chain.z, chain.noise, strict=True) if z.uses & used}
    inverse = None
    if len(laws) == len(chain.axes) and not any(law.discrete for law in laws.values()):
        inverse = _triangular(chain, list(laws)) or _mixed(chain, list(laws))
    if inverse is None:
        raise NotCertified(
            "the step cannot be solved for one continuous noise in each coordinate, so its "
            "transition density cannot be derived: give `kernel`",
            "Set `kernel` in `[density]`. A step with an atom, as from `max` or a rejection, has "
            "no transition density; `[poisson]` still gives its long-run averages.",
        )
    solved, determinant, possible = inverse
    joint = math.prod((law.density(solved[z]) for z, law in laws.items()), start=ONE)
    return choose(possible, joint / determinant, ZERO)
