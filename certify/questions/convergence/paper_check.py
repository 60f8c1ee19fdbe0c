"""The convergence paper's own check of a learned V, and its Theorems 3 to 5. All are estimates."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from certify.case.opaque import Opaque
from certify.core import Floats, memory, runtime
from certify.core.graph import Node, jacobian, jumps, mask, walk
from certify.core.model import draw
from certify.learn.paper.samples import uniform
from certify.questions.convergence import tuning
from certify.questions.convergence.geometric import Search
from certify.questions.pictures import Function
from certify.simulation.stepper import Stepper, first_states

_ORDERS = {"l1": 1, "l2": 2, "linf": np.inf}
_EPSILON_SHARE = 0.01  # of the least U: the error that Theorem 5 is asked to allow


@dataclass(frozen=True)
class Check:
    """KV - V at the uniform states x, from `maps` common random maps, and the range of V."""

    x: Floats
    difference: Floats
    maps: int
    least: float
    most: float

    @property
    def drift(self) -> float:
        """The U that is achieved: the least V - KV."""
        return -float(self.difference.max())


def _images(
    stepper: Stepper, x: Floats, maps: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The next states and the extra values, under the same maps from each state, by state."""
    z = draw(stepper.chain.noise, rng, maps)
    parts = memory.pieces(x.shape[1], maps * (len(x) + len(z)))
    found = [
        stepper(x[:, p.start : p.stop].repeat(maps, axis=1), np.tile(z, len(p))) for p in parts
    ]
    y, values = map(np.hstack, zip(*found, strict=True))
    return y, values.reshape(len(values), x.shape[1], maps)


def check(search: Search, Df: Node, V: Function) -> Check:
    rng, stepper = search.task.rng, Stepper(search.chain, [Df])
    points = tuning.CHECK_ON_A_LINE if search.frame.d == 1 else tuning.CHECK_STATES
    wanted = tuning.CHECK_PAIRS * search.task.settings.effort / points
    x, total, maps = uniform(search.frame, points, rng), np.zeros(points), 0
    runtime.current().progress("checking KV - V at sampled states")
    while maps < wanted and not (maps and runtime.current().expired):
        y, (slopes,) = _images(stepper, x, tuning.MAPS_AT_ONCE, rng)
        total += (slopes * V(y).reshape(slopes.shape)).sum(axis=1)
        maps += tuning.MAPS_AT_ONCE
    values = V(np.hstack([x, search.frame.points(tuning.RANGE_STATES, rng)]))
    return Check(x, total / maps - V(x), maps, float(values.min()), float(values.max()))


def length(search: Search, kind: str, V: Function) -> float:
    """The numerator in Theorems 3 and 4, for the Euclidean distance: the first step's length,
    weighted by V. With no start, it is the largest from some states."""
    chain, rng, count = search.chain, search.task.rng, tuning.C_DRAWS
    if search.question.start is None:
        x = search.frame.points(tuning.C_STARTS, rng).repeat(count, axis=1)
    else:
        x = first_states(chain, search.question, count, rng)
    move = Stepper(chain)(x, draw(chain.noise, rng, x.shape[1]))[0] - x
    lengths = np.linalg.norm(move, _ORDERS[kind], axis=0) * V(x + rng.random(x.shape[1]) * move)
    stretch = math.sqrt(len(x)) if kind == "linf" else 1
    return float(lengths.reshape(-1, count).mean(axis=1).max() * stretch)


def theorem3(search: Search, kind: str, V: Function, found: Check) -> tuple[float, float]:
    """r and C."""
    C = length(search, kind, V) * found.most / (found.drift * found.least)
    return 1 - found.drift / found.most, C


def theorem5(search: Search, Df: Node, V: Function, found: Check, least_U: float) -> str:
    """M and N from the constants in the theorem's proof, each estimated by sampling."""
    chain, frame, x = search.chain, search.frame, found.x
    if isinstance(chain, Opaque):
        return "unknown: it needs the Lipschitz constant of Df, which a simulator does not give"
    if any(jumps(node) and node.uses & mask(chain.x) for node in walk([Df])):
        return "it does not apply: it needs a Lipschitz Df, and Df switches between branches"
    terms = [Df, *jacobian([Df], chain.x)[0]]
    values = _images(Stepper(chain, terms), x, tuning.LIPSCHITZ_MAPS, search.task.rng)[1]
    square = float((values[0].max(axis=0) ** 2).mean())
    curvature = float(np.nanmax(np.linalg.norm(values[1:], axis=0), axis=0).mean())
    sides = frame.high - frame.low
    rises = [(V(x + h[:, None]) - V(x - h[:, None])) / (2 * h.sum()) for h in np.diag(sides / 1e3)]
    slope = float(np.linalg.norm(rises, axis=0).max())
    lipschitz = slope * square + found.most * curvature + slope
    delta, epsilon = 1 - search.task.settings.confidence, _EPSILON_SHARE * least_U
    cubes = float(np.prod(np.floor(2 * lipschitz * math.sqrt(frame.d) * sides / epsilon) + 1))
    M = 2 * cubes * (1 + math.log(cubes)) / delta
    N = 8 * found.most**2 * square / (delta * epsilon**2)
    aim = f"epsilon = {epsilon:.2g} and delta = {delta:.2g}"
    return f"M = {M:.2g} points and N = {N:.2g} maps, for {aim}"
