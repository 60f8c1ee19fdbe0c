"""A chain's random map as a random choice among moves, each of which changes few coordinates.

Only the move that is chosen need be evaluated. docs/boxes.md shows that the law is the chain's.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from certify.core import Ints, NotCertified
from certify.core.engines.draws import Source
from certify.core.graph import (
    ONE,
    ZERO,
    Node,
    apply,
    choose,
    conditions,
    constant,
    mask,
    reduced,
    substitute,
    walk,
)
from certify.core.interval import Box
from certify.core.limits import LARGEST_WHOLE
from certify.core.model import Chain, Support, enclosure, extent, integers, support_of
from certify.core.model.events import Event, events
from certify.core.tape import Program

Move = dict[int, Node]  # the next value of each coordinate that may change
UNDECIDED = -1  # in place of a move, where a draw lies too near a threshold to tell

# Any values of these are sound.
_MOST_MOVES, _MOST_NODE_VISITS = 1024, 1 << 22  # in taking a step apart
_FEWEST_COORDINATES = 3  # with fewer, a whole step costs no more than a move
_SLOT_BITS = 40  # the widest slot has this many bits of units
_EXTREME_RATE = 1e100

_DECISIVE = {"min": ZERO, "mul": ZERO, "max": ONE}  # among conditions, one such argument decides


def _changes(chain: Chain, after: Sequence[Node]) -> Move:
    return {i: y for i, (x, y) in enumerate(zip(chain.x, after, strict=True)) if y is not x}


def _selectors(chain: Chain) -> dict[Node, range]:
    """Whole-valued functions of the noise alone on which most coordinates depend, such as the site
    that is updated, each with the values that it can take."""
    support, state, order = support_of(chain), mask(chain.x), walk(chain.f)
    whole = {n for n in integers(chain.f, support) if n.uses and not n.uses & state}
    later: set[Node] = set()
    for node in order:
        if any(arg in whole or arg in later for arg in node.args):
            later.add(node)
    first = [n for n in order if n in whole and n not in later]
    shared = [n for n in first if 2 * sum(not n.uses & ~f.uses for f in chain.f) > len(chain.f)]
    if len(chain.axes) < _FEWEST_COORDINATES or not shared:
        return {}
    found, room = dict[Node, range](), min(_MOST_MOVES, _MOST_NODE_VISITS // len(order))
    ranges = zip(shared, *enclosure(shared, support), strict=True)
    for node, low, high in sorted(ranges, key=lambda entry: entry[1] - entry[2]):
        if high - low < room and (len(found) == 0 or high - low > 1) and abs(low) < LARGEST_WHOLE:
            found[node] = range(math.ceil(low), math.floor(high) + 1)
            room //= max(len(found[node]), 1)
    return found


def _given(chain: Chain, selectors: dict[Node, range]) -> Iterator[list[Node]]:
    """The step, for each combination of the selectors' values, the last varying fastest."""
    settled, rest, logical = set(selectors), [], conditions(walk(chain.f))
    for node in walk(chain.f, selectors.__contains__):
        if node.op == "const" or (node.args and settled.issuperset(node.args)):
            settled.add(node)
        elif node not in settled and node.uses & mask(selectors):
            rest.append(node)
    used = dict.fromkeys([*chain.f, *(arg for node in rest for arg in node.args)])
    known = [node for node in used if node in settled and node.uses]
    cases = np.array(list(itertools.product(*selectors.values())), dtype=np.float64).T
    values = Program(known, list(selectors)).bounds(Box.point(cases))
    for low, high in zip(values.low.T.tolist(), values.high.T.tolist(), strict=True):
        numbers = {value: constant(value) for value in set(low)}
        new = {node: numbers[a] for node, a, b in zip(known, low, high, strict=True) if a == b}
        for node in rest:
            args = tuple([new.get(arg, arg) for arg in node.args])
            if node.op == "where" and args[0] in (ZERO, ONE):
                new[node] = args[1] if args[0] is ONE else args[2]
            elif node in logical and _DECISIVE.get(node.op) in args:
                new[node] = _DECISIVE[node.op]
            elif args != node.args:
                new[node] = reduced(node.op, *args, data=node.data)
        yield [new.get(f, f) for f in chain.f]


def _flips(x: Node, y: Node) -> bool:
    return y is ONE - x or y is -x


def _mirrored(chain: Chain, move: Move, taken: int) -> Move:
    """Copies that disagree in a spin, and flip it on the same draws, go on disagreeing. So where
    the spin is up, the uniform draw that decides is read from its other end. Given the state, the
    noise keeps its law. The selectors' draws, with the bits `taken`, are left alone."""
    laws = {z: noise.law for z, noise in zip(chain.z, chain.noise, strict=True)}
    x, mirrors, values = chain.x, {}, set(move.values())
    for i, y in move.items():
        if y.op == "where" and x[i] in y.args[1:] and any(_flips(x[i], a) for a in y.args[1:]):
            for z in walk(y.args[:1], values.__contains__):
                if z in laws and laws[z].name == "uniform" and not z.uses & taken:
                    other = (constant(laws[z].low) + laws[z].high) - z
                    mirrors[z] = choose(apply("lt", ZERO, x[i]), other, z)
    if not mirrors:
        return move
    return dict(zip(move, substitute(list(move.values()), mirrors), strict=True))


class Steps:
    """In discrete time a tick is a step, and there is a move for each value of the selectors."""

    rate = None

    def __init__(self, chain: Chain) -> None:
        selectors = _selectors(chain)
        steps = _given(chain, selectors) if selectors else [list(chain.f)]
        self.moves = [_mirrored(chain, _changes(chain, y), mask(selectors)) for y in steps]
        self._ranges, self._source = list(selectors.values()), Source(chain.noise)
        self._select = Program(list(selectors), chain.z)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"moves": []}  # nodes are not sent to other processes

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Ints, Box]:
        """The moves of some ticks, and enclosures of their noise."""
        z = self._source(count, rng)
        chosen, decided = np.zeros(count, dtype=np.int64), np.ones(count, dtype=np.bool_)
        if self._ranges:
            for values, low, high in zip(self._ranges, *self._select.bounds(z), strict=True):
                decided &= (low == high) & (values.start <= low) & (low < values.stop)
                place = np.where(decided, low - values.start, 0).astype(np.int64)
                chosen = chosen * len(values) + place
        return np.where(decided, chosen, UNDECIDED), z


def _one_way(chain: Chain, event: Event) -> list[Event]:
    """An event that flips a coordinate, as one that raises it and one that does not. Copies that
    disagree would otherwise flip together, and go on disagreeing."""
    for i, y in _changes(chain, event.after).items():
        if _flips(chain.x[i], y):
            rises = apply("lt", chain.x[i], y)
            rates = choose(rises, event.rate, ZERO), choose(rises, ZERO, event.rate)
            return [Event(rate, event.after) for rate in rates]
    return [event]


class Slots:
    """In continuous time, ticks come at the constant `rate`. Each event has a slot at least as wide
    as its rate ever is on `within`, and a tick falls on a uniform point of all the slots. The event
    happens if that point, measured from the start of its slot, is below its rate."""

    def __init__(self, chain: Chain, within: Support | None = None) -> None:
        listed = [part for event in events(chain) for part in _one_way(chain, event)]
        listed = [event for event in listed if _changes(chain, event.after)]
        support = within or support_of(chain)
        tops = enclosure([event.rate for event in listed], support).high
        for k in np.flatnonzero(~np.isfinite(tops)):
            tops[k] = extent(listed[k].rate, support)[1]
        if not tops.max(initial=0) < _EXTREME_RATE:
            raise NotCertified("boxes need bounded rates, and these are not proved to be")
        if tops.max(initial=0) < 1 / _EXTREME_RATE:
            raise NotCertified("no event that changes the state has a positive rate")
        unit = math.ldexp(1, math.frexp(tops.max())[1] - _SLOT_BITS)
        units = [max(math.floor(top / unit) + 1, 1) for top in tops.clip(0).tolist()]
        if sum(units) > 2**53:
            raise NotCertified("the chain has too many events")
        self._ends, self.rate = np.cumsum(units), sum(units) * unit  # exact
        self.moves: list[Move] = []
        for event, width in zip(listed, units, strict=True):
            happens = apply("lt", chain.z[0] * (width * unit), event.rate)
            changed = _changes(chain, event.after).items()
            self.moves.append({i: choose(happens, y, chain.x[i]) for i, y in changed})

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"moves": []}

    def draw(self, rng: np.random.Generator, count: int) -> tuple[Ints, Box]:
        """The slots of some ticks, and enclosures of the uniform points within them."""
        chosen = np.searchsorted(self._ends, rng.integers(self._ends[-1], size=count), "right")
        u = rng.random((1, count))  # a multiple of 2^-53, which stands for the reals up to the next
        return chosen, Box(u, u + 2.0**-53)
