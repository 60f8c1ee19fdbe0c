"""Moves the state out of a jump and into a likelihood ratio, where the noise is normal.

A jump at Z + g(x) = h moves across a cell, which costs a share of the cell's width. For any real m,

    E phi(x, Z) = E[phi(x, Z + m) exp(-m (2 (Z - mu) + m) / (2 sigma^2))].

With m = g(c) - g(x), for c the cell's anchor, the jump stands still, and x enters smoothly.
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from certify.core import Bools
from certify.core.graph import (
    Form,
    Node,
    affine_form,
    apply,
    clipped,
    combination,
    constant,
    is_linear,
    mask,
    substitute,
    total,
    variables,
    walk,
)
from certify.core.interval import Box
from certify.core.model import Support
from certify.core.tape import Program

# Any values of these are sound.
_LARGEST = 0.25  # shift, in standard deviations


def _sums(roots: Sequence[Node], z: Node) -> dict[Node, Form]:
    """The largest affine expressions that have z as a term."""
    nodes = walk(roots)
    used = {*roots, *(arg for node in nodes if not is_linear(node) for arg in node.args)}
    forms = {n: affine_form(n) for n in nodes if n in used and n.uses & z.uses}
    return {node: form for node, form in forms.items() if z in form}


def _shift(outputs: Sequence[Node], z: Node, x: Sequence[Node], anchor: Sequence[Node]) -> Form:
    """m, for the first sum of z and a function of the state that a comparison rests on."""
    tests = [n for n in walk(outputs) if n.is_inequality and n.uses & z.uses]
    for form in _sums(tests, z).values():
        moving = [atom for atom in form if atom.uses and not atom.uses & ~mask(x)]
        fixed = substitute(moving, dict(zip(x, anchor, strict=True)))
        m: Form = {}
        for atom, anchored in zip(moving, fixed, strict=True):
            m[atom], m[anchored] = -form[atom] / form[z], form[atom] / form[z]
        if m:
            return m
    return {}


def _shifted(outputs: Sequence[Node], z: Node, m: Form) -> list[Node]:
    """The outputs with z + m for z, and the terms that cancel removed."""
    new = {z: z + combination(m)}  # a sum in which z cancels reaches z by this entry
    for node, form in _sums(outputs, z).items():  # inner sums come first
        rest = {atom: w for atom, w in form.items() if atom is z or not atom.uses & z.uses}
        for atom, weight in m.items():
            rest[atom] = rest.get(atom, Fraction(0)) + form[z] * weight
        nested = combination({atom: weight for atom, weight in form.items() if atom not in rest})
        kept = combination({atom: weight for atom, weight in rest.items() if weight})
        new[node] = kept + substitute([nested], new)[0]
    return substitute(outputs, new)


class Shifts:
    """`outputs` have the same expectations as those given, on the cells that `applies` accepts."""

    def __init__(self, outputs: Sequence[Node], support: Support) -> None:
        anchor, exponents, sizes = variables("anchor", len(support.axes)), [], []
        self.outputs = list(outputs)
        compared = mask(node for node in walk(outputs) if node.is_inequality)
        for z, noise in zip(support.z, support.noise, strict=True):
            wanted = noise.law.name == "normal" and z.uses & compared
            if wanted and (form := _shift(self.outputs, z, support.x, anchor)):
                mu, sigma = (constant(np.asarray(p).item()) for p in noise.law.parameters)
                self.outputs = _shifted(self.outputs, z, form)
                sizes.append(combination(form) / sigma)
                # Equal to the size where the shift applies; the clip bounds the growth in z.
                size = clipped(sizes[-1], -_LARGEST, _LARGEST)
                exponents.append(size * ((z - mu) / sigma + size * 0.5))
        self.outputs = [node * apply("exp", -total(exponents)) for node in self.outputs]
        self._sizes = Program([abs(size) for size in sizes], support.x, anchor) if sizes else None

    def applies(self, cells: Box) -> Bools:
        if self._sizes is None:
            return np.zeros(cells.size, dtype=np.bool_)
        small = (self._sizes.bounds(cells, Box.point(cells.anchor)).high <= _LARGEST).all(axis=0)
        return np.asarray(small & np.isfinite(cells.high - cells.low).all(axis=0))
