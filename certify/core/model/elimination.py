"""Linear inequalities with exact coefficients, refuted by Fourier-Motzkin elimination."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Container, Iterable
from fractions import Fraction
from typing import NamedTuple

from certify.core import runtime
from certify.core.graph import ONE, Form, Node

_MOST_PAIRS = 400  # of rows that one elimination combines; a limit on work, so any value is sound


class Row(NamedTuple):
    """The sum of the terms is at most `bound`, or below it if `strict`. The weights are coprime
    integers, so rows that differ by a positive factor have equal terms."""

    terms: Form
    bound: Fraction
    strict: bool


def primitive(form: Form) -> tuple[Form, Fraction, Fraction]:
    """(terms, factor, offset), where the form is factor * terms + offset and the factor is > 0."""
    terms = {atom: weight for atom, weight in form.items() if weight and atom is not ONE}
    top = math.gcd(*(weight.numerator for weight in terms.values())) or 1
    factor = Fraction(top, math.lcm(*(weight.denominator for weight in terms.values())))
    return {a: w / factor for a, w in terms.items()}, factor, form.get(ONE, Fraction(0))


def row(form: Form, strict: bool, whole: Container[Node]) -> Row:
    """Says that the form is at most 0, or below 0. A bound on integers is rounded inwards."""
    terms, factor, offset = primitive(form)
    bound = -offset / factor
    if all(atom in whole for atom in terms):
        return Row(terms, Fraction(math.ceil(bound) - 1 if strict else math.floor(bound)), False)
    return Row(terms, bound, strict)


def _without(atom: Node, upper: Row, lower: Row, whole: Container[Node]) -> Row:
    """The positive combination of two rows in which the atom cancels."""
    p, q = -lower.terms[atom], upper.terms[atom]
    form = {
        a: p * upper.terms.get(a, 0) + q * lower.terms.get(a, 0) for a in upper.terms | lower.terms
    }
    form[ONE] = -(p * upper.bound + q * lower.bound)
    return row(form, upper.strict or lower.strict, whole)


def contradictory(system: Iterable[Row], whole: Container[Node]) -> bool:
    """True only if no values of the atoms satisfy every row. Those in `whole` are integers."""
    rows = list(system)
    while True:
        runtime.checkpoint()
        if any(not r.terms and r.bound < 0 for r in rows):  # `row` leaves no such row strict
            return True
        weakest_first = sorted(rows, key=lambda r: (-r.bound, r.strict))
        rows = list({frozenset(r.terms.items()): r for r in weakest_first if r.terms}.values())
        signs = Counter((atom, weight > 0) for r in rows for atom, weight in r.terms.items())
        pairs = {atom: signs[atom, True] * signs[atom, False] for atom, _ in signs}
        if not pairs:
            return False
        # Integers go last, so that the rows which hold only them are rounded.
        atom = min(pairs, key=lambda a: (pairs[a] > 0 and a in whole, pairs[a]))
        if pairs[atom] > _MOST_PAIRS:
            return False
        upper, lower = ([r for r in rows if s * r.terms.get(atom, 0) > 0] for s in (1, -1))
        rows = [r for r in rows if atom not in r.terms]
        rows += [_without(atom, a, b, whole) for a in upper for b in lower]
