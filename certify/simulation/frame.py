"""A frame is the box on which a function is learned, with a map of that box to the unit cube.

Knots and training states are spaced evenly in the cube, so the map sets their resolution.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from certify.core import Bools, Floats
from certify.core.graph import Table
from certify.core.model import Axis
from certify.core.witnesses import TableWitness
from certify.simulation import tuning

LARGEST_WITNESS = max(tuning.WITNESS_KNOTS)  # the highest dimension in which a table is affordable


@dataclass(frozen=True)
class Frame:
    """Resolution is even within `scale` of `centre`, and falls off in proportion to distance.

    In one dimension, functions may jump just before each of `breaks`.
    """

    axes: tuple[Axis, ...]
    low: Floats
    high: Floats
    centre: Floats
    scale: Floats
    breaks: tuple[float, ...] = ()
    graded: bool = False  # toward an open end

    @staticmethod
    def of(
        axes: tuple[Axis, ...],
        low: Floats,
        high: Floats,
        centre: Floats | None = None,
        scale: Floats | None = None,
    ) -> Frame:
        """Even resolution, unless a centre and a scale are given."""
        integer = np.array([axis.integer for axis in axes])
        low, high = np.where(integer, np.floor(low), low), np.where(integer, np.ceil(high), high)
        wide = high - low > tuning.RESOLUTION * np.abs(low)
        high = np.where(wide, high, low + np.maximum(1, np.abs(low)))
        if centre is None or scale is None:
            centre, scale = (low + high) / 2, tuning.EVEN_SCALE * (high - low)
        return Frame(axes, low, high, centre, scale)

    @property
    def d(self) -> int:
        return len(self.axes)

    @property
    def open_sides(self) -> list[tuple[int, int]]:
        """(axis, direction) for each side on which the domain is unbounded."""
        ends = [(i, ((-1, axis.low), (1, axis.high))) for i, axis in enumerate(self.axes)]
        return [(i, s) for i, sides in ends for s, end in sides if np.isinf(end)]

    def holds(self, x: Floats) -> Bools:
        return np.asarray(((x >= self.low[:, None]) & (x <= self.high[:, None])).all(axis=0))

    def widened(self) -> Frame:
        """With each open side twice as far from the centre."""
        ends = {-1: self.low.copy(), 1: self.high.copy()}
        for i, side in self.open_sides:
            ends[side][i] += ends[side][i] - self.snap(self.centre[:, None])[i, 0]
        return replace(self, low=ends[-1], high=ends[1])

    def _stretched(self, x: Floats) -> Floats:
        return np.arcsinh((x - self.centre[:, None]) / self.scale[:, None])

    def unit(self, x: Floats) -> Floats:
        """States to the unit cube; one outside the box goes to the nearest face."""
        low, high = self._stretched(self.low[:, None]), self._stretched(self.high[:, None])
        return np.clip((self._stretched(x) - low) / (high - low), 0, 1)

    def unit_with_gaps(self, x: Floats) -> Floats:
        """Like `unit`, with a gap at each break, across which a function is free to change."""
        gaps = np.searchsorted(self.breaks, x, "right") if self.breaks else 0
        return (self.unit(x) + tuning.BREAK_GAP * gaps) / (1 + tuning.BREAK_GAP * len(self.breaks))

    def beside_breaks(self, *offsets: float) -> Floats:
        """States at some tiny offsets from each break, one row for each offset."""
        step = tuning.BREAK_OFFSET * float(self.high[0] - self.low[0])
        return np.asarray(step * np.array(offsets)[:, None] + np.array(self.breaks))

    def states(self, u: Floats) -> Floats:
        """The inverse of `unit`. The faces of the cube go exactly to those of the box."""
        low, high = self._stretched(self.low[:, None]), self._stretched(self.high[:, None])
        x = self.centre[:, None] + self.scale[:, None] * np.sinh(low + u * (high - low))
        x = np.where(u <= 0, -np.inf, np.where(u >= 1, np.inf, x))
        return self.snap(x.clip(self.low[:, None], self.high[:, None]))

    def snap(self, x: Floats) -> Floats:
        """The nearest states of the domain."""
        low, high, integer = np.array([[a.low, a.high, a.integer] for a in self.axes]).T[..., None]
        return np.asarray(np.clip(np.where(integer, np.round(x), x), low, high), dtype=np.float64)

    def distances(self, x: Floats) -> Floats:
        """How far each state lies past each open side."""
        past = [s * (x[i] - (self.high if s > 0 else self.low)[i]) for i, s in self.open_sides]
        return np.maximum(np.reshape(past, (len(past), x.shape[1])), 0)

    def values_on(self, axis: int) -> int | None:
        """How many values an integer axis takes in the box."""
        return int(self.high[axis] - self.low[axis]) + 1 if self.axes[axis].integer else None

    def lines(self, count: int, most_integers: int = 0) -> list[Floats]:
        """About `count` states along each axis; every value, on a short enough integer axis."""
        lines = self.states(np.tile(np.linspace(0, 1, count), (self.d, 1)))
        return [
            np.arange(line[0], line[-1] + 1)
            if 0 < (self.values_on(i) or 0) <= most_integers
            else np.unique(line)
            for i, line in enumerate(lines)
        ]

    def points(self, count: int, rng: np.random.Generator, most_integers: int = 0) -> Floats:
        """About `count` states that fill the box: a grid, or past four dimensions a sample."""
        if self.d > LARGEST_WITNESS:
            return self.states(rng.random((self.d, count)))
        return grid(self.lines(max(3, round(count ** (1 / self.d))), most_integers))

    def near_faces(self, count: int, rng: np.random.Generator) -> Floats:
        """States near faces and corners, where clipping makes thin layers that a grid misses."""
        u = rng.random((self.d, count))
        close = rng.random(u.shape) < tuning.CORNER_CHANCE
        close[rng.integers(self.d, size=count), np.arange(count)] = True
        depth = 10 ** rng.uniform(*tuning.FACE_DEPTHS, u.shape)
        u = np.where(close, np.where(u < 0.5, depth, 1 - depth), u)
        on_face = close & (rng.random(u.shape) < tuning.FACE_CHANCE)
        return self.states(np.where(on_face, np.round(u), u))

    def beyond(self, count: int, rng: np.random.Generator) -> Floats:
        """States past the open sides, from just outside the box to far away."""
        sides = self.open_sides
        x = self.states(rng.uniform(-tuning.OVERHANG, 1 + tuning.OVERHANG, (self.d, count)))
        chosen = rng.integers(len(sides), size=count)
        for k, (i, s) in enumerate(sides):
            pushed = (chosen == k) | (rng.random(count) < tuning.FURTHER_SIDES / len(sides))
            reach = (self.high[i] - self.low[i]) * 10 ** rng.uniform(*tuning.PAST_DISTANCES, count)
            reach *= rng.choice(tuning.FAR_FACTORS, count, p=tuning.FAR_CHANCES)
            x[i] = np.where(pushed, (self.high if s > 0 else self.low)[i] + s * reach, x[i])
        return self.snap(x)

    def freeze(
        self,
        function: Callable[[Floats], Floats],
        tail: tuple[float, ...],
        exponential: bool,
        sign: float = 1.0,
    ) -> TableWitness:
        """A witness that tabulates the function on a fine grid. Large tables keep fewer digits.

        At a break the table takes the higher side's value, or with a negative `sign` the lower.
        """
        most_integers = int(tuning.MOST_INTEGER_KNOTS ** (1 / self.d))
        knots = self.lines(tuning.WITNESS_KNOTS[self.d], most_integers)
        knots = [line if len(line) > 1 else np.append(line, line + 1) for line in knots]
        if self.breaks:
            margin = np.ptp(self.beside_breaks(0, 3)[:, 0])
            clear = np.abs(knots[0][:, None] - self.breaks).min(axis=1) > margin
            knots = [np.union1d(knots[0][clear], self.beside_breaks(-2, -1, 1, 2))]
        values = np.nan_to_num(function(grid(knots))).clip(-tuning.HUGE, tuning.HUGE)
        beside = np.searchsorted(knots[0], self.beside_breaks(-1, 1))
        values[beside] = sign * (sign * values[beside]).max(axis=0)
        if self.d > 1 and not all(axis.integer for axis in self.axes):
            magnitude = int(np.log10(np.abs(values).max() + 1 / tuning.HUGE))
            values = np.round(values, tuning.WITNESS_DIGITS - magnitude)
        table = Table(values.reshape([len(line) for line in knots]))
        return TableWitness(tuple(map(Table, knots)), table, tail, exponential)


def grid(lines: list[Floats]) -> Floats:
    """A column for each choice of one value from every line. The last line varies fastest."""
    sizes = [len(line) for line in lines]
    counts = [(math.prod(sizes[:i]), math.prod(sizes[i + 1 :])) for i in range(len(lines))]
    return np.stack([np.tile(np.repeat(lines[i], n), m) for i, (m, n) in enumerate(counts)])
