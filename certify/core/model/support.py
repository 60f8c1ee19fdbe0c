"""The set over which a list of inputs ranges, and how its boxes are halved."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from certify.core import Bools, Floats, Ints
from certify.core.graph import OPERATORS, Node, variables, walk
from certify.core.interval import Box
from certify.core.model.chain import Axis, Chain
from certify.core.model.laws.base import Law
from certify.core.model.laws.noise import Noise

_EVERY_INTEGER = 2.0**53  # from here on, there are integers between neighbouring doubles


@dataclass(frozen=True)
class Support:
    """The states and then the noise. A coordinate is real, or integer, or one of some `atoms`."""

    axes: tuple[Axis, ...]
    noise: tuple[Noise, ...] = ()

    @property
    def x(self) -> tuple[Node, ...]:
        return variables("state", len(self.axes))

    @property
    def z(self) -> tuple[Node, ...]:
        return variables("noise", len(self.noise))

    @property
    def inputs(self) -> tuple[Node, ...]:
        return self.x + self.z

    @property
    def domain(self) -> Box:
        return _box([(axis.low, axis.high) for axis in self.axes])

    @property
    def draws(self) -> Box:
        return _box([(noise.law.low, noise.law.high) for noise in self.noise])

    @property
    def whole(self) -> Box:
        return Box.join([self.domain, self.draws], axis=0)

    @property
    def continuous(self) -> dict[Node, Law]:
        """The draws that take any one value with probability 0, and their laws."""
        return {z: n.law for z, n in zip(self.z, self.noise, strict=True) if not n.law.discrete}

    @property
    def integer(self) -> Bools:
        flags = [axis.integer for axis in self.axes] + [n.law.integer for n in self.noise]
        return np.array(flags, dtype=np.bool_)

    def tighten(self, boxes: Box) -> Box:
        """Move each end inwards to the nearest value that its coordinate can take."""
        integer = self.integer[:, None]
        low = np.where(integer, np.ceil(boxes.low), boxes.low)
        high = np.where(integer, np.floor(boxes.high), boxes.high)
        for row, noise in enumerate(self.noise, len(self.axes)):
            if (atoms := noise.law.atoms) is not None:
                low[row] = atoms[np.minimum(np.searchsorted(atoms, low[row]), len(atoms) - 1)]
                high[row] = atoms[np.searchsorted(atoms, high[row], "right") - 1]
        return Box(low, high)

    def points(self, boxes: Box) -> Floats:
        """A point of the support in each box."""
        return self.tighten(Box(boxes.low, boxes.anchor)).high

    def halve(self, boxes: Box, axis: Ints) -> tuple[Box, Box]:
        """Two closed boxes that cover each box. The cut is at the middle, or at 0 on a whole line,
        or at distance max(1, |end|) from the only finite end."""
        columns = np.arange(boxes.size)
        side = Box(boxes.low[axis, columns], boxes.high[axis, columns])
        outward = np.isinf(side.high).astype(float) - np.isinf(side.low)
        cut = side.anchor + outward * np.clip(np.abs(side.anchor), 1, 1e300)
        gaps = np.array([False] * len(self.axes) + [n.law.discrete for n in self.noise], np.bool_)
        skip = (gaps | self.integer)[axis] & (np.abs(cut) < _EVERY_INTEGER)
        after = np.where(skip, np.nextafter(cut, np.inf), cut)
        high, low = boxes.high.copy(), boxes.low.copy()
        high[axis, columns], low[axis, columns] = cut, np.minimum(after, side.high)
        return self.tighten(Box(boxes.low, high)), self.tighten(Box(low, boxes.high))


def on_box(chain: Chain, box: Box) -> Support:
    """The states of a box with flat ends, and the chain's noise."""
    ends = zip(chain.axes, box.low.tolist(), box.high.tolist(), strict=True)
    return Support(tuple(replace(axis, low=a, high=b) for axis, a, b in ends), chain.noise)


def integers(roots: Sequence[Node], support: Support) -> set[Node]:
    """The nodes that take only integer values."""
    found = {node for node, flag in zip(support.inputs, support.integer, strict=True) if flag}
    for node in walk(roots):
        if node.op == "const":
            whole = node.data.is_integer()
        elif node.op == "lookup":
            whole = node.data.integer
        else:
            kind = OPERATORS[node.op].integer if node.args else "never"
            whole = kind == "always" or (kind == "closed" and found.issuperset(node.args))
        if whole:
            found.add(node)
    return found


def _box(ends: Sequence[tuple[float, float]]) -> Box:
    return Box.column([low for low, _ in ends], [high for _, high in ends])
