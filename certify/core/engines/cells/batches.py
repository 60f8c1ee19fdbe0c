"""Sums over a mini-batch, replaced by their range, mean and spread.

If the noise holds b exchangeable draws from a finite law and enters only through sums
S = g(x, Z_1) + ... + g(x, Z_b), then one pass over the law's atoms gives E S = b E g and
Var S <= b Var g, with or without replacement. No partition of the b draws is needed.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from certify.core import Floats
from certify.core.graph import (
    Form,
    Node,
    affine_form,
    combination,
    is_linear,
    mask,
    substitute,
    variable,
    walk,
)
from certify.core.interval import EPSILON, Box, average
from certify.core.model import Law, Support
from certify.core.tape import Program, hoist

# Any values of these are sound. Fewer draws, or fewer combinations of values, are partitioned.
_SMALLEST_BATCH, _MOST_COMBINATIONS = 4, 4096
_ROWS_AT_ONCE = 1 << 14


@functools.lru_cache(maxsize=8)
def _probabilities(law: Law) -> Floats:
    assert law.atoms is not None
    masses = [law.moments(atom, atom)[0] for atom in law.atoms.tolist()]
    # `average` needs each weight within 4 ulp. With 53 correct bits, and far from underflow, the
    # midpoint as a double is within 2. Infinite weights make every statistic infinite.
    if any(mass.rel_accuracy_bits() < 53 or not mass > 1e-290 for mass in masses):
        return np.full(len(masses), np.inf)
    return np.array([float(mass.mid()) for mass in masses])


class Batch:
    """The statistics of the sums of some terms g(x, member) over a batch. It is picklable."""

    def __init__(
        self, terms: Sequence[Node], x: Sequence[Node], member: Node, law: Law, size: int
    ) -> None:
        assert law.atoms is not None
        scaled = [size * term for term in terms]
        by_row = hoist(scaled, member.uses)
        self._rows = Program(by_row, [member]).bounds(Box.point(law.atoms[None]))
        self._program = Program(scaled, x, by_row, rough=True)
        self._weights = _probabilities(law)
        self._size = size
        self.count = len(terms)
        self.cost = len(self._program) * len(law.atoms)

    def __call__(self, cells: Box) -> Box:
        """For every state of each cell: the sums' ranges, then means, then bounds on E|S - E S|."""
        step = max(1, _ROWS_AT_ONCE // len(self._weights))
        return Box.join(
            [
                self._statistics(cells.columns(slice(k, k + step)))
                for k in range(0, cells.size, step)
            ]
        )

    def _statistics(self, cells: Box) -> Box:
        pairs = np.indices((cells.size, len(self._weights))).reshape(2, -1)
        flat = self._program.bounds(cells, self._rows, select=list(pairs))
        values = flat.reshape(self.count, cells.size, -1)
        mean = average(values, self._weights)
        middle = mean.anchor[..., None]
        with np.errstate(over="ignore"):
            squares = np.maximum(values.high - middle, middle - values.low) ** 2
        variance = average(Box.point(squares), self._weights).high / self._size
        # With u = EPSILON / 2, the difference, its square and the division lose 4 u of the
        # variance, so 2 u of its root, and the next line loses 3 u: less than the 16 u allowed.
        # Underflow loses under 1e-322 of the variance, so under 1e-150 of its root.
        spread = np.sqrt(variance) * (1 + 8 * EPSILON) + 1e-150
        ranges = Box(values.low.min(axis=-1), values.high.max(axis=-1))
        return Box.join([ranges, mean, Box.point(spread)], axis=0)


def _members(outputs: Sequence[Node], support: Support) -> list[int]:
    """The largest exchangeable group among the noise coordinates in use."""
    groups: dict[tuple[Law, int | None], list[int]] = defaultdict(list)
    used = mask(outputs)
    for j, (noise, z) in enumerate(zip(support.noise, support.z, strict=True)):
        if noise.law.atoms is not None and z.uses & used:
            groups[noise.law, noise.subset].append(j)
    fit = [
        group
        for (law, subset), group in groups.items()
        if len(group) >= (_SMALLEST_BATCH if subset is None else 2)
        and (
            subset is not None
            or law.atoms is None
            or len(law.atoms) ** len(group) > _MOST_COMBINATIONS
        )
    ]
    return max(fit, key=len, default=[])


def _common_term(form: Form, members: Sequence[Node], state: int) -> tuple[Node, Form] | None:
    """g(x, first member) and the rest, if the form is g summed over the members plus the rest."""
    shares: dict[int, Form] = {member.uses: {} for member in members}
    rest: Form = {}
    for atom, weight in form.items():
        shares.get(atom.uses & ~state, rest)[atom] = weight
    first = shares[members[0].uses]
    for member in members[1:]:
        moved: Form = defaultdict(Fraction)
        atoms = substitute(list(first), {members[0]: member})
        for atom, weight in zip(atoms, first.values(), strict=True):
            moved[atom] += weight
        if moved != shares[member.uses]:
            return None
    return (combination(first), rest) if first else None


def extract(outputs: Sequence[Node], support: Support) -> tuple[list[Node], Batch | None]:
    """The outputs in terms of the inputs ("sum", k), or unchanged if they are not of that form."""
    group = _members(outputs, support)
    members = [support.z[j] for j in group]
    bits, state = mask(members), mask(support.x)
    nodes = walk(outputs) if group else []
    maximal = {*outputs, *(arg for node in nodes if not is_linear(node) for arg in node.args)}
    terms: dict[Node, Node] = {}
    new: dict[Node, Node] = {}
    for node in nodes:
        if node in maximal and node.uses & bits == bits and is_linear(node):
            found = _common_term(affine_form(node), members, state)
            if found is not None:
                name = terms.setdefault(found[0], variable("sum", len(terms)))
                new[node] = substitute([combination(found[1])], new)[0] + name
    result = substitute(outputs, new)
    if not terms or mask(result) & bits:
        return list(outputs), None
    return result, Batch(
        list(terms), support.x, members[0], support.noise[group[0]].law, len(group)
    )
