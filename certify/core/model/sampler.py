"""The step of a sampler, built from its parts. docs/samplers.md proves that every method but `ula`
leaves exp(target) invariant, whatever the force.

Each method gives a proposal y and the logarithm of its Hastings factor. The step goes to y if y is
in the domain and log U < weight(y) - weight(x) + that logarithm, and otherwise stays.

The weight need not be defined on an open end. A proposal there is rejected, and a state there has
the weight of a point just inside. Every other state has its own weight.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from certify.core import InputError
from certify.core.graph import (
    ONE,
    ZERO,
    Node,
    apply,
    clipped,
    fold,
    mask,
    substitute,
    total,
    variables,
)
from certify.core.model import proposals
from certify.core.model.chain import Axis, Chain
from certify.core.model.laws.catalogue import make_law
from certify.core.model.laws.noise import Noise

Method = Literal["random_walk", "independence", "mala", "hmc", "ula"]
Move = tuple[list[Node], Node]  # a proposal, and the logarithm of its Hastings factor
UNIFORM, NORMAL = make_law("uniform", [0.0, 1.0]), make_law("normal", [0.0, 1.0])
OpenEnd = tuple[int, int]  # a coordinate, and -1 for the lower end of its range or 1 for the upper
_INSIDE_ZERO = 2.0**-340  # stands for an end at 0; its cube is still a normal double


class Ceiling(NamedTuple):
    """The weight is at most `height` at every state outside these `ranges`."""

    height: float
    ranges: tuple[tuple[float, float], ...]


def end_of(axis: Axis, sign: int) -> float:
    return axis.high if sign > 0 else axis.low


def just_inside(axis: Axis, sign: int) -> float:
    end, other = end_of(axis, sign), end_of(axis, -sign)
    return math.nextafter(end, other) if end else -sign * min(_INSIDE_ZERO, abs(other) / 2)


def _off(value: Node, axis: Axis, sign: int) -> Node:
    return apply("lt", value, axis.high) if sign > 0 else apply("lt", axis.low, value)


def _at(roots: Sequence[Node], y: Sequence[Node]) -> list[Node]:
    return substitute(roots, dict(zip(variables("state", len(y)), y, strict=True)))


def within(values: Sequence[Node], ranges: Sequence[tuple[float, float]]) -> list[Node]:
    """The conditions under which each value lies in its range."""
    tests = []
    for v, (low, high) in zip(values, ranges, strict=True):
        tests += [apply("le", low, v)] if math.isfinite(low) else []
        tests += [apply("le", v, high)] if math.isfinite(high) else []
    return tests


def all_of(conditions: Sequence[Node]) -> Node:
    return fold("min", conditions, ONE)


@dataclass(frozen=True)
class Sampler:
    """`target` and `force` are functions of the state. `proposal` is a function of the noise: the
    increment of a random walk, or the state that an independence sampler proposes. The last
    coordinate of the noise is U."""

    method: Method
    target: Node
    proposal: tuple[Node, ...] = ()
    force: tuple[Node, ...] = ()
    step_sizes: tuple[float, ...] = ()
    leapfrog: int = 1
    open_ends: tuple[OpenEnd, ...] = ()
    ceiling: Ceiling | None = None

    @property
    def spreads(self) -> list[float]:
        """The deviations of a Langevin proposal."""
        return [math.sqrt(2 * h) for h in self.step_sizes]

    def weight(self, axes: Sequence[Axis], noise: Sequence[Noise]) -> Node:
        """The target, less the log density of a proposal that does not depend on the state."""
        if self.method != "independence":
            return self.target
        return self.target - proposals.log_density(self.proposal, noise, axes)

    def read(self, node: Node, axes: Sequence[Axis]) -> Node:
        """The same function of the state, but that on an open end it is read just inside."""
        x = variables("state", len(axes))
        moved = list(x)
        for i, sign in self.open_ends:
            off = _off(x[i], axes[i], sign)
            moved[i] = apply("where", off, moved[i], just_inside(axes[i], sign))
        return _at([node], moved)[0]

    def allows(self, y: Sequence[Node], axes: Sequence[Axis]) -> list[Node]:
        """The conditions under which a proposal is in the domain, and on no open end."""
        ranges = [[a.low, a.high] for a in axes]
        for i, sign in self.open_ends:
            ranges[i][sign > 0] = sign * math.inf
        closed = within(y, [(low, high) for low, high in ranges])
        return closed + [_off(y[i], axes[i], sign) for i, sign in self.open_ends]

    def _under_ceiling(self, weight: Node, x: Sequence[Node]) -> Node:
        """Equal to the weight, if the ceiling is true. Intervals can bound this form from above
        next to an end, where they give -log(x) - 1 / x no bound."""
        if self.ceiling is None:
            return weight
        height, ranges = self.ceiling
        inner = _at([weight], [clipped(v, *ends) for v, ends in zip(x, ranges, strict=True)])[0]
        return apply("where", all_of(within(x, ranges)), inner, apply("min", weight, height))

    def _require_fit(self, axes: Sequence[Axis], noise: Sequence[Noise]) -> None:
        d, laws = len(axes), [n.law for n in noise]
        x, z = variables("state", d), variables("noise", d)
        fits = not any(a.integer for a in axes) and not mask([self.target, *self.force]) & ~mask(x)
        fits &= laws[d:] == [UNIFORM] * (self.method != "ula") and len(laws) >= d
        if self.method in ("random_walk", "independence"):
            fits &= len(self.proposal) == d and not mask(self.proposal) & ~mask(z)
            fits &= not (self.force or self.step_sizes)
        else:
            fits &= laws[:d] == [NORMAL] * d and len(self.force) == len(self.step_sizes) == d
            fits &= all(0 < 2 * h < math.inf for h in self.step_sizes) and self.leapfrog >= 1
            fits &= not self.proposal
            fits &= all(a.low == -math.inf and a.high == math.inf for a in axes)
        fits &= all(i < d and math.isfinite(end_of(axes[i], s)) for i, s in self.open_ends)
        fits &= self.ceiling is None or (bool(self.open_ends) and len(self.ceiling.ranges) == d)
        if not fits:
            raise InputError(f"the parts of {self.method} do not fit the state and the noise")

    def _langevin(self, x: Sequence[Node], z: Sequence[Node]) -> Move:
        """The move back from y takes the draw -(Z + w), where w = h (g(x) + g(y)) / sqrt(2h)."""
        sizes, spreads, force = self.step_sizes, self.spreads, self.force
        y = [a + h * g + s * v for a, h, g, s, v in zip(x, sizes, force, spreads, z, strict=True)]
        if self.method == "ula":
            return y, ZERO
        rows = zip(sizes, force, _at(force, y), spreads, strict=True)
        shifts = [h * (here + there) / s for h, here, there, s in rows]
        return y, -total(w * (v + 0.5 * w) for w, v in zip(shifts, z, strict=True))

    def _hamiltonian(self, x: Sequence[Node], z: Sequence[Node]) -> Move:
        def moved(start: Sequence[Node], share: float, speed: Sequence[Node]) -> list[Node]:
            rows = zip(start, self.step_sizes, speed, strict=True)
            return [a + share * h * v for a, h, v in rows]

        y, momentum = list(x), moved(z, 0.5, self.force)
        for k in range(1, self.leapfrog + 1):
            y = moved(y, 1, momentum)
            momentum = moved(momentum, 1 if k < self.leapfrog else 0.5, _at(self.force, y))
        return y, 0.5 * total(a * a - b * b for a, b in zip(z, momentum, strict=True))

    def _move(self, x: Sequence[Node], noise: Sequence[Noise]) -> Move:
        if self.method == "random_walk":
            proposals.require_symmetric(self.proposal, noise)
            return [a + z for a, z in zip(x, self.proposal, strict=True)], ZERO
        if self.method == "independence":
            return list(self.proposal), ZERO
        method = self._hamiltonian if self.method == "hmc" else self._langevin
        return method(x, variables("noise", len(x)))

    def step(self, axes: Sequence[Axis], noise: Sequence[Noise]) -> tuple[tuple[Node, ...], Node]:
        """The next state, and the condition under which the proposal is accepted."""
        self._require_fit(axes, noise)
        x, ranges = variables("state", len(axes)), [(a.low, a.high) for a in axes]
        y, hastings = self._move(x, noise)
        if self.method == "ula":
            return tuple(y), ONE
        kept = [clipped(v, *ends) for v, ends in zip(y, ranges, strict=True)]
        weight, u = self.weight(axes, noise), variables("noise", len(noise))[-1]
        here = self.read(self._under_ceiling(weight, x), axes)
        ratio = _at([self.read(weight, axes)], kept)[0] - here + hastings
        allowed = self.allows(y, axes)
        if self.open_ends:  # a rejection is then plain to intervals, however wide the ratio is
            ratio = all_of(allowed) * ratio
        accepted = all_of([apply("lt", apply("log", u), ratio), *allowed])
        return tuple(apply("where", accepted, b, a) for a, b in zip(x, kept, strict=True)), accepted


@dataclass(frozen=True)
class SamplerChain(Chain):
    """A chain that remembers the parts of its step. No claim rests on them unchecked."""

    sampler: Sampler = field(repr=False, compare=False)
