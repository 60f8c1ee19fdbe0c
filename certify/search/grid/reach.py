"""The growing part of a Lyapunov function, fitted to how the chain moves very far out.

A class is a stage, an open side and a mode. If the chain contracts there, the classes get slopes
under which l^k shrinks at every stage; where its rates grow, along the flow that it follows. If it
only drifts, they get equal slopes, and starts that share the drift evenly among them.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from certify.core import Floats, Ints, NotCertified
from certify.core.graph import ONE, Node, total
from certify.core.model import Chain, drift
from certify.core.theorems.grid.lyapunov import HIGHEST_DEGREE, StoredReach
from certify.core.witnesses.growing import Reach, mode_axes, open_sides
from certify.search.grid import tuning
from certify.search.grid.moves import at_states, moves
from certify.search.grid.survey import Site, Survey
from certify.simulation.frame import grid
from certify.simulation.tuning import TINY


class Extent(NamedTuple):
    """Where the reach starts and where the grid ends, as multiples of how far the pilot went."""

    start: float
    edge: float


class Shape(NamedTuple):
    """For each stage, a row for each open side and a column for each mode. A start is its origin
    plus a common depth over its slope. The weight is `spare` degrees above the reward.
    With `flows`, the chain contracts in a plane because its rates grow."""

    slopes: list[Floats]
    origins: list[Floats]
    degree: int
    weight: int
    spare: int
    contracts: bool
    flows: bool = False

    def starts(self, survey: Survey, stretch: float) -> list[Floats]:
        depth = 0.0
        for site, slopes, origins in zip(survey.sites, self.slopes, self.origins, strict=True):
            for k, (i, sign) in enumerate(open_sides(site.stage.axes)):
                seen = sign * (site.most if sign > 0 else site.least)[i] + site.stride[i]
                depth = max(depth, float(((seen - origins[k]) * slopes[k]).max()))
        return [o + stretch * depth / s for o, s in zip(self.origins, self.slopes, strict=True)]

    def placed(self, survey: Survey, extent: Extent) -> tuple[list[Floats], list[Floats]]:
        """The starts and the edges."""
        starts, edges = (self.starts(survey, stretch) for stretch in extent)
        if self.flows:
            site, slopes = survey.sites[0], self.slopes[0]
            starts = [_trapping(site, slopes, np.ceil(starts[0]))]
            flat = (self.degree - 1) * tuning.FLAT_STEPS * slopes.max() / slopes
            edges = [np.maximum(edges[0], _inward(site, slopes, starts[0]) + flat)]
        return starts, edges

    def extent(self) -> Extent:
        """With degrees to spare, a small multiple of l^k outweighs the reward at a distant edge, so
        the reach can start early. Otherwise it must start where the chain is hardly ever."""
        if self.flows:
            return Extent(*tuning.FLOW_EXTENT)
        if self.spare:
            return Extent(tuning.EARLY_START, tuning.DISTANT_EDGE ** min(2 / self.spare, 1) + 1)
        return Extent(tuning.LATE_START, tuning.LATE_START * tuning.EDGES[self.contracts])

    def widened(self, extent: Extent, excess: float) -> Extent:
        """So that the price of the reach may fall by the factor `excess`."""
        if self.flows:
            return Extent(extent.start * tuning.START_STRETCH, extent.edge * tuning.START_STRETCH)
        if not self.spare:
            factor = float(np.clip(excess**0.5, *tuning.STRETCHES))
            return Extent(extent.start * factor, extent.edge * factor)
        factor = float(np.clip(excess ** (1 / (self.spare + 1)), *tuning.STRETCHES))
        return Extent(extent.start * tuning.START_STRETCH, extent.edge * factor)

    def stored(self, starts: list[Floats]) -> list[StoredReach]:
        pairs = zip(self.slopes, starts, strict=True)
        return [StoredReach(slopes=a.tolist(), starts=b.tolist()) for a, b in pairs]


def mode_number(site: Site, y: Floats) -> Ints:
    number = np.zeros(y.shape[1], dtype=np.int64)
    for i in mode_axes(site.stage.axes):
        low, high = site.stage.low[i], site.stage.high[i]
        number = number * int(high - low + 1) + (y[i].clip(low, high) - low).astype(np.int64)
    return number


def mode_states(site: Site) -> Floats:
    """The centre, in each mode."""
    modes, (low, high) = mode_axes(site.stage.axes), (site.stage.low, site.stage.high)
    centre = np.where(site.stage.integer, np.round(site.centre), site.centre)
    return grid(
        [np.arange(low[i], high[i] + 1) if i in modes else centre[[i]] for i in range(len(low))]
    )


def _far_states(site: Site, factor: float = 1.0) -> Floats:
    found = [np.zeros((len(site.centre), 0))]
    for i, sign in open_sides(site.stage.axes):
        x = mode_states(site)
        x[i] += sign * np.ceil(factor * tuning.FAR * site.spread[i])
        found.append(x)
    return np.hstack(found)


def _corners(site: Site, factor: float) -> Floats:
    """The far states, and those that are far out on several axes at once."""
    return grid([np.unique(row) for row in _far_states(site, factor)])


def _growth(site: Site, node: Node, rng: np.random.Generator, corners: bool = False) -> int:
    """The power of the distance that bounds a node's mean size."""
    sizes = []
    for factor in (1.0, 2.0):
        x = _corners(site, factor) if corners else _far_states(site, factor)
        if site.stage.speed is None:
            own = moves(site.stage, [node], x, rng, coarse=True)
            sizes.append(own.mean(np.abs(own.terms[0])) + TINY)
        else:
            sizes.append(np.abs(at_states(site.stage, node, x)) + TINY)
    return max(math.ceil(float(np.log2(sizes[1] / sizes[0]).max()) - tuning.POWER_SLACK), 0)


def _distances(site: Site, y: Floats, origin: Floats) -> Floats:
    past = [sign * (y[i] - origin[i]) for i, sign in open_sides(site.stage.axes)]
    return np.reshape(past, (-1, y.shape[1])).clip(0)


class _FarMoves:
    """The moves from each class. `distances` has a row for each side of the next stage."""

    def __init__(self, site: Site, after: Site, origin: Floats, rng: np.random.Generator) -> None:
        self.x = _far_states(site)
        self.moves = moves(site.stage, [], self.x, rng)
        self.distances = _distances(after, self.moves.y, origin)
        self.mode = mode_number(after, self.moves.y)

    def reach(self, slopes: Floats) -> Floats:
        return np.asarray((slopes[:, self.mode] * self.distances).sum(axis=0))


def _by_side(site: Site, values: Floats) -> Floats:
    """A row for each open side, from a value for each axis."""
    rows = [values[i] for i, _ in open_sides(site.stage.axes)]
    return np.array(rows).reshape(-1, 1).repeat(mode_states(site).shape[1], axis=1)


def _origins(site: Site, centre: Floats) -> Floats:
    signs = np.array([sign for _, sign in open_sides(site.stage.axes)]).reshape(-1, 1)
    return np.asarray(signs * _by_side(site, centre))


def _contracting(sites: list[Site], k: int, rng: np.random.Generator) -> list[Floats] | None:
    """Slopes c with c^k = base + the mean of (the next reach over the distance)^k."""
    following = [*sites[1:], sites[0]]
    far = [_FarMoves(a, b, b.centre, rng) for a, b in zip(sites, following, strict=True)]
    lengths = [_by_side(site, np.ceil(tuning.FAR * site.spread)) for site in sites]
    bases = [_by_side(site, 1 / site.spread) ** k for site in sites]
    powers = list(bases)
    for _ in range(tuning.SLOPE_STEPS):
        change = 0.0
        for j in reversed(range(len(sites))):
            reach = far[j].reach(powers[(j + 1) % len(sites)] ** (1 / k))
            new = bases[j] + far[j].moves.mean(reach**k).reshape(bases[j].shape) / lengths[j] ** k
            change, powers[j] = max(change, ((new - powers[j]) / bases[j]).max(initial=0)), new
        if change < tuning.SLOPE_CHANGE:
            return [own ** (1 / k) for own in powers]
        if not change < tuning.DIVERGED:
            break
    return None


def _flowing(site: Site, rng: np.random.Generator) -> tuple[Floats, bool] | None:
    """Where rates grow, the chain far out follows a flow. These slopes make l shrink along it in
    every mode: c = base + the reach that a side passes on for each unit that it loses. They have
    few bits, so that the highest terms cancel exactly. With them, whether a side feeds another."""
    far, base = _FarMoves(site, site, site.centre, rng), _by_side(site, 1 / site.spread)
    here = _distances(site, far.x, site.centre)
    flows = np.array([far.moves.mean(own) for own in far.distances - here[:, far.moves.row]])
    flows = flows.reshape(len(base), *base.shape)  # to a side, from a side, in a mode
    losses = -np.einsum("iim->im", flows)
    if not (losses > 0).all():
        return None
    others = 1 - np.eye(len(base))
    passed, slopes = (flows / losses).clip(0) * others[..., None], base[:, 0]
    for _ in range(tuning.SLOPE_STEPS):
        before, slopes = slopes, (base + np.tensordot(slopes, passed, 1)).max(axis=1)
        change = ((slopes - before) / base[:, 0]).max()
        if change < tuning.SLOPE_CHANGE:
            unit = np.exp2(np.ceil(np.log2(slopes)) - tuning.SLOPE_BITS)
            rounded = np.ones_like(base) * (unit * np.round(slopes / unit))[:, None]
            return rounded, bool(passed.max() > tuning.LEAST_FEED)
        if not change < tuning.DIVERGED:
            break
    return None


def _pull(stage: Chain, slopes: Floats, starts: Floats) -> Node:
    """The drift of a reach that is the same in every mode."""
    reach = Reach(stage.axes, (), slopes, starts)
    return drift(stage, lambda _, y: total(reach.terms(y)))


def _inward(site: Site, slopes: Floats, starts: Floats) -> Floats:
    """For each side, a place from which l falls with a margin, even while another side is at its
    start. That side then loses none of its reach, but can gain some, and feeds the others."""
    sides, found = open_sides(site.stage.axes), starts.copy()
    for k, (i, sign) in enumerate(sides):
        x, modes = np.tile(mode_states(site), len(sides)), starts.shape[1]
        for n, (other, direction) in enumerate(sides):
            x[other, n * modes : (n + 1) * modes] = direction * starts[n]
        moved, centre = starts.copy(), sign * site.centre[i]
        moved[k] = centre - 1
        pull = _pull(site.stage, slopes, moved)
        places = (starts[k, 0] - centre) * tuning.INWARD_GROWTH ** np.arange(tuning.INWARD_TRIES)
        x = x.repeat(len(places), axis=1)
        x[i] = sign * np.ceil(centre + np.resize(places, x.shape[1]) / tuning.INWARD_MARGIN)
        falls = (at_states(site.stage, pull, x).reshape(-1, len(places)) < 0).all(axis=0)
        found[k] = np.round(centre + places[falls.argmax()])
    return found


def _trapping(site: Site, slopes: Floats, starts: Floats) -> Floats:
    """Later starts, past which l falls at once, so that a table need not pay for it on wide cells.
    Sides that feed each other may have none, and then keep those given."""
    found = starts
    for _ in range(len(starts) + 1):
        before, found = found, _inward(site, slopes, found)
        if (found == before).all():
            return found
    return starts


def _drifting(sites: list[Site], rng: np.random.Generator) -> tuple[list[Floats], list[Floats]]:
    """Slopes, which are powers of 2 so that the highest terms cancel exactly, and origins."""
    centre, unit = sites[0].centre, np.exp2(-np.round(np.log2(sites[0].spread)))
    slopes = [_by_side(site, unit) for site in sites]
    firsts = np.cumsum([0, *(own.size for own in slopes)])
    Q, b = np.zeros((firsts[-1], firsts[-1])), np.zeros(firsts[-1])
    for j, site in enumerate(sites):
        k = (j + 1) % len(sites)
        if not (slopes[j].size and slopes[k].size):
            continue
        gains = []
        for others in (site.least, site.most, site.centre):  # the worst must still drift inwards
            far = _FarMoves(site._replace(centre=others), sites[k], centre, rng)
            sides = open_sides(site.stage.axes)
            here = np.array([unit[i] * sign * (far.x[i] - centre[i]) for i, sign in sides])
            there = slopes[k][:, far.mode] * far.distances
            there = (there * (there > np.sqrt(tuning.FAR))).sum(axis=0)
            gains.append(far.moves.mean(there) - here.max(axis=0))
        gain = np.max(gains, axis=0)
        level = np.abs(gain) < np.sqrt(tuning.FAR)
        b[firsts[j] : firsts[j + 1]] = gain * level
        to = far.distances.argmax(axis=0) * slopes[k].shape[1] + far.mode
        row = far.moves.row
        np.add.at(Q, (firsts[j] + row, firsts[k] + to), far.moves.weight * level[row])
    resolvent = np.linalg.inv(np.eye(len(b)) - tuning.DISCOUNT * Q)
    shifts = np.split(resolvent @ (b - (1 - tuning.DISCOUNT) * resolvent @ b), firsts[1:-1])
    parts = zip(sites, slopes, shifts, strict=True)
    return slopes, [_origins(site, centre) - h.reshape(c.shape) / c for site, c, h in parts]


def _light_tailed(stage: Chain) -> bool:
    return all(noise.law.tail(0, HIGHEST_DEGREE, 0) < math.inf for noise in stage.noise)


def shape(survey: Survey, reward: Node, least_weight: int, rng: np.random.Generator) -> Shape:
    """A weight that outgrows the reward, and has at least the given degree. Degrees are added only
    while the moments that a variance would need still exist."""
    sites, first = survey.sites, survey.sites[0]
    if not any(open_sides(site.stage.axes) for site in sites):
        none = [np.zeros((0, mode_states(site).shape[1])) for site in sites]
        return Shape(none, none, 1, 0, 0, True)
    growth = pace = 0
    if open_sides(first.stage.axes):
        pace = 0 if first.stage.speed is None else _growth(first, first.stage.speed, rng)
        growth = max(_growth(first, reward, rng), pace)
    least = max(growth, least_weight)
    if least >= HIGHEST_DEGREE:
        raise NotCertified("the reward grows too fast")
    most = min(growth + tuning.SPARE_DEGREES * _light_tailed(first.stage), tuning.MOST_WEIGHT)
    drawn = any(site.draws for site in sites)
    if plane := len({i for i, _ in open_sides(first.stage.axes)}) > 1:
        highest = tuning.PLANE_WEIGHTS[drawn]
        if least > highest:
            raise NotCertified("in a plane, a Lyapunov function of that degree costs too much")
        most = min(most, highest // 2 if growth < highest // 2 else highest)
    most = max(most, least)
    for k in range(max(most, 1), max(least, 1) - 1, -1) if not pace else ():
        ample = k == max(least, 1) or _contracting(sites, 2 * k + 2, rng)
        if ample and (slopes := _contracting(sites, k, rng)):
            origins = [_origins(site, site.centre) for site in sites]
            return Shape(slopes, origins, k, k, k - growth, True)
    if plane and pace and (flow := _flowing(first, rng)):
        products = (reward, first.stage.speed or ONE)
        weight = max(least, *(_growth(first, node, rng, corners=True) for node in products))
        slope, fed = flow
        if weight <= highest and (fed or weight > least):  # otherwise a separate function serves
            origins = [_origins(first, first.centre)]
            return Shape([slope], origins, weight + 1 - pace, weight, 0, True, flows=True)
    if plane and drawn:
        raise NotCertified("the chain only drifts, and no grid of a plane is fine enough for that")
    weight = max(least, min(most, tuning.MOST_WEIGHT - 1 + pace))
    return Shape(*_drifting(sites, rng), weight + 1 - pace, weight, weight - growth, False)
