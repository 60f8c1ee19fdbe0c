"""The transition density p(x, y) of a chain: given, or derived from a step g(x) + s(x) Z.

If the step is an invertible affine function of independent continuous noise, then
p(x, y) = product of the noise's densities at z(x, y), over |det df/dz|.
"""

from __future__ import annotations

import math

import numpy as np

from certify.core import NotCertified
from certify.core.engines.grid.landing import affine_in
from certify.core.graph import (
    ONE,
    ZERO,
    Node,
    mask,
    reduced,
    substitute,
    total,
)
from certify.core.model import Chain
from certify.core.theorems.density import Density

Inverse = tuple[dict[Node, Node], Node]  # each noise input in terms of (x, y), and |det df/dz|


def _triangular(chain: Chain, noise: list[Node]) -> Inverse | None:
    """Solve one coordinate after another, each for the one noise input that is new in it."""
    solved: dict[Node, Node] = {}
    determinant, left = ONE, dict(zip(chain.next, chain.f, strict=True))
    while left:
        fresh = {y: [z for z in noise if z.uses & left[y].uses and z not in solved] for y in left}
        y = min(left, key=lambda y: len(fresh[y]))
        form = affine_in(left.pop(y), fresh[y]) if len(fresh[y]) == 1 else None
        if form is None or form[1][0] is ZERO:
            return None
        g, s = substitute([form[0], *form[1]], solved)
        solved[fresh[y][0]], determinant = (y - g) / s, determinant * abs(s)
    return solved, determinant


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
    return solved, ZERO + abs(float(np.linalg.det(matrix)))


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
            "the step is not of the form g(x) + s(x) Z, with one continuous noise for each "
            "coordinate, so its transition density cannot be derived: give `kernel`",
            "Set `kernel` in `[density]`. A step with an atom, as from `max` or a rejection, has "
            "no transition density; `[poisson]` still gives its long-run averages.",
        )
    solved, determinant = inverse
    return math.prod((law.density(solved[z]) for z, law in laws.items()), start=ONE) / determinant
