"""Finds in a step's graph the form that the engine of shells needs: an affine part, fixed ridge
functions, and ridge functions of the rows of mini-batches."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from certify.core import memory
from certify.core.engines.shells.fresh import Affine, affine
from certify.core.engines.shells.refusal import NoShells
from certify.core.engines.shells.ridges import Batch, Ridges
from certify.core.graph import ONE, ZERO, Node, mask, substitute, unrolled, variable, variables
from certify.core.graph.forms import arguments, factored, linear_form
from certify.core.interval import Box
from certify.core.model import Noise

Terms = dict[Node, list[Node]]  # a vector of coefficients for each function of the state


@dataclass(frozen=True)
class Decomposition:
    """The step is the sum of these parts, which use independent draws, and then perhaps clipped.
    The clipping moves no state of the box `unclipped`."""

    affine: Affine
    ridges: tuple[Ridges, ...]
    unclipped: Box


def _unclipped(root: Node) -> tuple[Node, float, float]:
    """What lies under the outer minima and maxima with constants, and the range that they keep."""
    low, high = -math.inf, math.inf
    while root.op in ("min", "max") and any(arg.op == "const" for arg in root.args):
        end, inner = root.args if root.args[0].op == "const" else root.args[::-1]
        low, high = (low, min(high, end.data)) if root.op == "min" else (max(low, end.data), high)
        root = inner
    return root, low, high


def _batches(
    by_index: dict[Node, Terms], noise: Sequence[Noise]
) -> Iterator[tuple[Terms, Batch | None]]:
    """Indices of one law that enter the step in the same way form a batch."""
    alike: dict[object, list[Node]] = defaultdict(list)
    for index, terms in by_index.items():
        own = noise[index.data[1]]
        rows = (substitute([phi, *b], {index: variable("row", 0)}) for phi, b in terms.items())
        alike[own.law, own.subset, frozenset(map(tuple, rows))].append(index)
    firsts = [noise[indices[0].data[1]] for indices in alike.values()]
    subsets = [first.subset for first in firsts if first.subset is not None]
    if len(set(subsets)) < len(subsets):
        raise NoShells("the members of a subset enter the step in different ways")
    for first, indices in zip(firsts, alike.values(), strict=True):
        size = int(first.law.high) + 1
        memory.require(size, "the rows of a batch")
        yield by_index[indices[0]], Batch(indices[0], size, len(indices), first.subset is not None)


def decompose(step: Sequence[Node], noise: Sequence[Noise]) -> Decomposition:
    """Raises NoShells if the step has another form. An index is a draw from `integers`."""
    d, z = len(step), variables("noise", len(noise))
    x = variables("state", d)
    indices = {v.uses: v for v, n in zip(z, noise, strict=True) if n.law.name == "integers"}
    state, draws, indexed = mask(x), mask(z), mask(indices.values())
    step, lows, highs = zip(*map(_unclipped, step), strict=True)
    step = factored(step, state)
    inner = arguments(step, state)
    columns = {node: j for j, node in enumerate((*x, ONE))}
    entries: dict[tuple[int, int], Node] = defaultdict(lambda: ZERO)
    by_index: dict[Node, Terms] = defaultdict(lambda: defaultdict(lambda: [ZERO] * d))
    fixed: Terms = defaultdict(lambda: [ZERO] * d)

    def of_one_row(node: Node, weight: Node) -> bool:
        """A row's linear form, times more of that row, is a ridge whose function is linear."""
        return inner[node] is node and node.uses & draws == weight.uses in indices

    def unmixed(node: Node, weight: Node) -> bool:
        return not node.uses & indexed

    within = 0  # the draws that functions use, other than indices
    for i, root in enumerate(step):
        for phi, coefficient in linear_form(root, state, of_one_row).items():
            if phi is not ONE and inner[phi] is None:
                raise NoShells(f"`{phi.op}` is not a function of one linear form of the state")
            plain = unrolled([coefficient])[0] if coefficient.uses else coefficient
            for piece, factor in linear_form(plain, draws, unmixed).items():
                b, used = factor * piece, phi.uses & indexed | piece.uses
                within |= phi.uses & draws & ~indexed
                if used in indices:
                    by_index[indices[used]][phi][i] += b
                elif phi in columns and not used & indexed:
                    entries[i, columns[phi]] += b
                elif not used:
                    fixed[phi][i] += b
                else:
                    raise NoShells("a term of the step uses draws other than one index of a row")
    if within & mask(entries.values()):
        raise NoShells("a draw is used both inside a function of the state and outside it")
    inside = {v: n.law for v, n in zip(z, noise, strict=True) if v.uses & within}
    known = {node: t for node, t in inner.items() if t is not None}
    groups = [*_batches(by_index, noise), *([(fixed, None)] if fixed else [])]
    ridges = tuple(Ridges(terms, known, x, batch, inside) for terms, batch in groups)
    return Decomposition(affine(entries, d, noise), ridges, Box(np.array(lows), np.array(highs)))
