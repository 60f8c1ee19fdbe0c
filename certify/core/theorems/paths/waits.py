"""Bounds on the mean stopping time from every state, with no learned function.

Each rests on one sampled statement, that a trial fails with probability at most q. docs/paths.md
has the proofs. A tick is a step or, in continuous time, a ring of a Poisson clock.
"""

from __future__ import annotations

import functools
import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Literal

import numpy as np
from flint import arb
from pydantic import Field

from certify.core import Bools, Floats, NotCertified, memory
from certify.core.engines import Inequality, mean
from certify.core.engines.draws import Source
from certify.core.engines.paths.boxes import MOST_PIECES, Cuts, Maps
from certify.core.engines.paths.counts import Failing, Failures
from certify.core.engines.paths.walker import near
from certify.core.evidence import Audit, Moderate, Proof, Record
from certify.core.graph import Node, apply, choose, constant, substitute
from certify.core.interval import Box, above, decimals
from certify.core.model import Chain, enclosure, on_box, support_of
from certify.core.tape import Program
from certify.core.theorems.paths import distances
from certify.core.theorems.paths.envelope import running_box

MOST_TICKS = 10**7
_BLOCK = 1024  # trials; fewer would not pay for the overhead of each step. Any value is sound.
Ticks = Annotated[int, Field(ge=1, le=MOST_TICKS)]
Length = Annotated[float, Field(gt=1e-150, lt=1e150)]
Excess = Callable[[Floats, float, arb], tuple[arb, arb]]  # from starts, t and p: see tails.py


class Sweep:
    """Sampled maps applied to a box of starts. It is picklable.

    With `narrowing`, a box holds only the copies that have not stopped, which lie in that box.
    With `among`, only the starts in that box are followed.
    """

    def __init__(
        self,
        chain: Chain,
        until: Node,
        starts: Box,
        cuts: Cuts,
        narrowing: bool = False,
        among: Box | None = None,
    ) -> None:
        self.maps = Maps(chain, on_box(chain, starts) if narrowing else None).cutting(cuts)
        self._until, self._starts = Program([until], chain.x), Box.column(*starts)
        self._narrowing = narrowing
        self._first = self._starts if among is None else Box.column(*starts.meet(among))

    def follow(
        self, count: int, quiet: int, rng: np.random.Generator
    ) -> Iterator[tuple[Bools, Box]]:
        """After each tick past the first `quiet`, which boxes are known to have stopped at all
        their points, and those that are still followed. With narrowing, those have not."""
        memory.require(8 * count * self.maps.dimension, "the boxes")
        stopped, left = np.zeros(count, dtype=np.bool_), np.arange(count)
        boxes = self.maps.holding(self._first.columns(np.zeros(count, dtype=np.int64)))
        boxes = self.maps.after(boxes, quiet, rng)
        while len(left):
            boxes = self.maps.after(boxes, 1, rng)
            low, high = states = self.maps.states(boxes)
            if self._narrowing:
                np.maximum(low, self._starts.low, out=low)
                np.minimum(high, self._starts.high, out=high)
            done = (low > high).any(axis=0) | (self._until.bounds(states).low[0] > 0)
            stopped[left[done]] = True
            if self._narrowing and done.any():
                boxes, left = boxes.columns(~done), left[~done]
            yield stopped, self.maps.states(boxes)

    def failures(
        self, quiet: int, ticks: int, far: Program | None, count: int, rng: np.random.Generator
    ) -> int:
        """How many boxes may not have stopped in time, or may end where `far` is positive."""
        for tick, (stopped, boxes) in enumerate(self.follow(count, quiet, rng), quiet + 1):
            if tick >= ticks:
                return int(np.sum(~stopped | (far.bounds(boxes).high[0] > 0) if far else ~stopped))
        return 0


class _Wait(Record):
    ticks: Ticks
    trials: Annotated[int, Field(ge=1, le=10**6)]
    proof: Proof

    def _chance(self, chain: Chain, audit: Audit, name: str, trials: Failing, box: Box) -> float:
        engine = Failures(name, trials, self.trials, _BLOCK, box.anchor)
        (q,) = audit.establish(chain, engine, self.proof)
        if not 0 <= q < 1:
            raise NotCertified(f"{name} is not shown to be below 1")
        return q

    @abstractmethod
    def derive(self, chain: Chain, until: Node, running: Box, audit: Audit) -> Node:
        """A node in the state that is at least the mean stopping time."""

    def establish(self, chain: Chain, until: Node, audit: Audit) -> Excess:
        """The tail of T, from the longest mean time of any state."""
        running = running_box(chain, until)
        time = self.derive(chain, until, running, audit)
        if not (longest := float(enclosure([time], on_box(chain, running)).high[0])) < math.inf:
            raise NotCertified("the mean stopping time has no bound that holds at every state")
        audit.premises.append(
            ("T has a geometric tail", f"E T <= {decimals.up(longest)} from every state")
        )
        return lambda starts, t, p: (p, arb(longest))


class _Boxed(_Wait):
    peeled: Annotated[int, Field(ge=0, le=MOST_PIECES)]
    pieces: Annotated[int, Field(ge=1, le=MOST_PIECES)]


class Absorbed(_Boxed):
    """A trial fails unless every start has stopped within `ticks`."""

    kind: Literal["absorbed"] = "absorbed"

    def time(self, q: float, rate: float | None) -> Node:
        return constant(above(self.ticks / (1 - arb(q)) / (rate or 1)))

    def derive(self, chain: Chain, until: Node, running: Box, audit: Audit) -> Node:
        sweep = Sweep(chain, until, running, Cuts(self.peeled, self.pieces), narrowing=True)
        trials = functools.partial(sweep.failures, 0, self.ticks, None)
        name = f"the chance that some start is not seen to stop in {self.ticks:,} ticks"
        q = self._chance(chain, audit, name, trials, running)
        return self.time(q, sweep.maps.rate)


def _centre(chain: Chain, centre: Sequence[float]) -> tuple[float, ...]:
    if not chain.holds(centre):
        raise NotCertified("the centre is not a state of the model")
    return tuple(centre)


def ball(chain: Chain, centre: Sequence[float], radius: float) -> Box:
    """A box that holds the states within the radius, in any of the norms."""
    return Box.point(centre).widened(radius).meet(Box(chain.low, chain.high))


class Drained(_Boxed):
    """For a chain whose steps lengthen no distance. A trial fails unless every start within
    `radius` of the centre has stopped within `ticks`, and is then within `inner` of it. The first
    `quiet` ticks are not watched."""

    kind: Literal["drained"] = "drained"
    norm: Literal["l1", "linf"]
    centre: list[Moderate]
    radius: Length
    inner: Length
    quiet: Annotated[int, Field(ge=0, le=MOST_TICKS)]

    def time(self, chain: Chain, q: float, rate: float | None) -> Node:
        moved, spread = distances.displacement(chain, self.norm, self.centre, rate)
        p, radius = arb(q), arb(self.radius)
        lost = p * self.ticks * moved + (p * self.ticks).sqrt() * spread
        gain, offset = (1 - p) * (radius - self.inner) - lost, radius / (1 - p)
        if not gain > 0:
            raise NotCertified("a ball of starts is not shown to shrink in the mean")
        slope = self.ticks / gain
        within = above(self.ticks + slope * (p * (radius + offset) + lost))
        size = distances.distance(self.norm, chain.x, self.centre)
        ticks = (size + above(offset)) * above(slope)
        return choose(apply("le", size, self.radius), apply("min", ticks, within), ticks) / (
            rate or 1
        )

    def derive(self, chain: Chain, until: Node, running: Box, audit: Audit) -> Node:
        centre = _centre(chain, self.centre)
        if self.quiet >= self.ticks or (chain.integer.any() and self.radius % 1):
            raise NotCertified("no tick is watched, or the radius on a lattice is not whole")
        how = distances.nonexpansive(chain, self.norm)
        audit.premises.append((f"No step lengthens a distance in the {self.norm} norm", how))
        size = distances.distance(self.norm, chain.x, centre)
        starts = ball(chain, centre, self.radius)
        sweep = Sweep(chain, until, starts, Cuts(self.peeled, self.pieces))
        far = Program([size - self.inner], chain.x)
        trials = functools.partial(sweep.failures, self.quiet, self.ticks, far)
        name = f"the chance that a ball of starts is not seen to drain in {self.ticks:,} ticks"
        return self.time(chain, self._chance(chain, audit, name, trials, starts), sweep.maps.rate)


def overhang(y: Sequence[Node], centre: Sequence[float], running: Box) -> Node:
    """The l-infinity distance from the centre, in the coordinates where `running` is unbounded."""
    if not len(far := np.flatnonzero(np.isinf(running.high - running.low)).tolist()):
        raise NotCertified("the states that have not stopped have no unbounded coordinate")
    return distances.distance("linf", [y[i] for i in far], [centre[i] for i in far])


def pull_inequality(
    chain: Chain, until: Node, running: Box, centre: Sequence[float], factor: float
) -> Inequality:
    """Scores E N(X_1) - `factor` N(x), where N is the overhang."""
    if chain.speed is not None:
        raise NotCertified("a pull towards a centre needs steps")
    change = overhang(chain.f, centre, running) - factor * overhang(chain.x, centre, running)
    names = ("the pull on the unbounded coordinates",)
    return Inequality(support_of(chain), (change,), (mean(0),), names, active=1 - until)


def slab(centre: Sequence[float], radius: float, running: Box) -> Box:
    """A box that holds the states whose overhang is at most the radius."""
    far, (low, high) = np.isinf(running.high - running.low), Box.point(centre).widened(radius)
    return Box(np.where(far, low, -np.inf), np.where(far, high, np.inf))


class Recalled(_Boxed):
    """For a chain whose unbounded coordinates are pulled towards the centre, as `pull` proves. A
    trial fails unless every start whose overhang is at most `radius` has stopped within `ticks`."""

    kind: Literal["recalled"] = "recalled"
    centre: list[Moderate]
    factor: Annotated[float, Field(gt=0, lt=1)]
    radius: Length
    pull: Proof

    def time(self, chain: Chain, running: Box, q: float, s: float) -> Node:
        kept = (1 - arb(self.factor) ** self.ticks) * self.radius
        if not (gain := kept - max(s, 0.0) / (1 - arb(self.factor))) > 0:
            raise NotCertified("the starts past the radius are not shown to come closer")
        size = overhang(chain.x, self.centre, running)
        return (size + above(kept / (1 - arb(q)))) * above(self.ticks / gain)

    def derive(self, chain: Chain, until: Node, running: Box, audit: Audit) -> Node:
        centre = _centre(chain, self.centre)
        inequality = pull_inequality(chain, until, running, centre, self.factor)
        (s,) = audit.everywhere(chain, inequality, self.pull)
        how = f"E N(X_1) <= {decimals.rate(self.factor)} N(x) + {decimals.up(s)} for a distance N"
        audit.premises.append(("The unbounded coordinates are pulled back", how))
        cuts, among = Cuts(self.peeled, self.pieces), slab(centre, self.radius, running)
        sweep = Sweep(chain, until, running, cuts, narrowing=True, among=among)
        trials = functools.partial(sweep.failures, 0, self.ticks, None)
        name = f"the chance that some near start is not seen to stop in {self.ticks:,} steps"
        q = self._chance(chain, audit, name, trials, Box.point(centre))
        return self.time(chain, running, q, s)


class Wander:
    """Paths in doubles from the centre, each step within `rounding` of its exact image in l1.
    It is picklable."""

    def __init__(
        self, chain: Chain, until: Node, centre: Sequence[float], margin: float, rounding: float
    ) -> None:
        inside = substitute([until], dict(zip(chain.x, near(chain.x, margin), strict=True)))
        self._step, self._inside = Program(chain.f, chain.x, chain.z), Program(inside, chain.x)
        self._source, self._floor = Source(chain.noise), chain.low[:, None]
        self._centre, self._rounding = centre, rounding

    def follow(self, count: int, quiet: int, rng: np.random.Generator) -> Iterator[Bools]:
        """After each step past the first `quiet`, which paths have been over `margin` inside the
        stopped set since then, with no step too far off until that time."""
        x = Box.column(self._centre, self._centre).low
        stopped, exact = np.zeros(count, dtype=np.bool_), np.ones(count, dtype=np.bool_)
        for step in range(MOST_TICKS):
            low, high = self._step.bounds(Box.point(x), self._source(count, rng))
            x = np.maximum(low, self._floor)
            exact &= 2 * (high - low).sum(axis=0) <= self._rounding  # the 2 covers the roundings
            if step >= quiet:
                stopped |= exact & (self._inside.bounds(Box.point(x)).low[0] > 0)
                yield stopped

    def failures(self, quiet: int, ticks: int, count: int, rng: np.random.Generator) -> int:
        for step, stopped in enumerate(self.follow(count, quiet, rng), quiet + 1):
            if step >= ticks:
                return int(np.sum(~stopped))
        return count


class Attracted(_Wait):
    """For a chain that contracts. A trial fails unless a path from the centre is over `margin`
    inside the stopped set at some step that is past `quiet` and within `ticks`."""

    kind: Literal["attracted"] = "attracted"
    centre: list[Moderate]
    margin: Length
    rounding: Length
    quiet: Annotated[int, Field(ge=0, le=MOST_TICKS)]

    def derive(self, chain: Chain, until: Node, running: Box, audit: Audit) -> Node:
        centre = _centre(chain, self.centre)
        if self.quiet >= self.ticks:
            raise NotCertified("no step is watched")
        factor = distances.contraction(chain, centre)[0]
        how = f"by a factor of at most {decimals.rate(factor)}, in root mean square"
        audit.premises.append(("A step shrinks distances", how))
        wander = Wander(chain, until, centre, self.margin, self.rounding)
        trials = functools.partial(wander.failures, self.quiet, self.ticks)
        name = f"the chance that the centre's path is not seen to stop in {self.ticks:,} steps"
        return self.time(chain, self._chance(chain, audit, name, trials, Box.point(centre)))

    def _constants(self, chain: Chain, q: float) -> tuple[float, arb, arb]:
        """g, p and b of the proof."""
        factor, moved = distances.contraction(chain, tuple(self.centre))
        stops = 1 - arb(q) - arb(self.ticks) * self.rounding / self.margin
        return factor, stops, arb(above(arb(moved) / (1 - arb(factor)) + self.margin))

    def time(self, chain: Chain, q: float) -> Node:
        factor, stops, reach = self._constants(chain, q)
        left = arb(factor) ** self.quiet * (1 + 2 * reach / stops / self.margin)
        if not (stops > 0 and left <= 1):
            raise NotCertified("the starts are not shown to come close to the path in time")
        size = distances.distance("l2", chain.x, self.centre)
        return size * above(self.ticks * left / reach) + above(2 * self.ticks / stops)

    def establish(self, chain: Chain, until: Node, audit: Audit) -> Excess:
        """The tail of T, although the mean time grows with the distance N from the centre. Over
        `ticks` steps, V = 1 + `slope` N loses the share `gap` of its mean on the running paths."""
        self.derive(chain, until, running_box(chain, until), audit)
        factor, stops, reach = self._constants(chain, self.proof.bounds[0])
        slope = arb(factor) ** self.quiet / self.margin / (1 - stops)
        if not (slope > 0 and (gap := stops - slope * reach) > 0):
            raise NotCertified("the starts are not shown to come close to the path in time")
        audit.premises.append(("T has a geometric tail", "every start comes close to one path"))
        size = Program([distances.distance("l2", chain.x, self.centre)], chain.x)

        def excess(starts: Floats, t: float, p: arb) -> tuple[arb, arb]:
            far = arb(factor) ** math.floor(t) * float(size.bounds(Box.point(starts)).high.max())
            return p + slope * (far + reach), self.ticks / gap

        return excess


Wait = Annotated[Absorbed | Drained | Attracted | Recalled, Field(discriminator="kind")]
