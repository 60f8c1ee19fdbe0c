"""The range of the line on which the engine of series works."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from certify.core import Floats, NotCertified
from certify.core.interval import Box
from certify.core.model import Chain, draw, enclosure, support_of
from certify.core.tape import Program
from certify.core.theorems.series.problem import never_passes, stops_past
from certify.core.theorems.stopping import Passage
from certify.questions.passage.series import tuning
from certify.simulation.points import PointProgram

_FAR = 1e140  # within what a certificate can hold


def _stopping_end(chain: Chain, question: Passage, inside: float, side: int) -> float | None:
    """The nearest end past which the chain has stopped or cannot be."""
    limit = float((chain.low if side < 0 else chain.high)[0])
    program, near = Program([question.until], chain.x), inside
    far = limit if abs(limit) < _FAR else side * _FAR
    if not stops_past(chain, question.until, far, side):
        return None
    cuts = np.append(near + side * 2.0 ** np.arange(-400, 460), far)
    cuts = cuts[side * cuts <= side * far]
    for _ in range(12):  # each round gains 6 bits
        past = Box(*np.sort([cuts, np.full(len(cuts), limit)], axis=0)[:, None])
        stopped = (program.bounds(past).low[0] > 0) | (cuts == far)
        k = int(stopped.argmax())
        near, far = float(cuts[k - 1]) if k else near, float(cuts[k])
        cuts = np.linspace(near, far, 65)
    return far


def _closed_end(chain: Chain, question: Passage, inside: float, side: int) -> float | None:
    if (end := _stopping_end(chain, question, inside, side)) is not None:
        return end
    reach = float(enclosure(chain.f, support_of(chain))[side > 0][0])
    candidates = [side * max(side * inside, side * end) for end in (reach, 0.0, inside)]
    return next((e for e in candidates if abs(e) < _FAR and never_passes(chain, e, side)), None)


def ranges(
    chain: Chain, question: Passage, states: Floats, rng: np.random.Generator
) -> Iterator[tuple[float, float]]:
    """Ranges around some running states: one with closed sides, or else ever longer ones."""
    inner = float(states.min()), float(states.max())
    low, high = (_closed_end(chain, question, inner[side > 0], side) for side in (-1, 1))
    if low is not None and high is not None:
        yield low, high
        return
    start, side = (high, -1) if low is None else (low, 1)
    if start is None:
        raise NotCertified("the states that have not stopped are unbounded on both sides")
    program, z = PointProgram(chain.f, chain.x, chain.z), draw(chain.noise, rng, tuning.PILOT_DRAWS)
    nearest = inner[side > 0]
    deviation = float(program.values(np.array([[nearest]]), z).std())
    length = abs(nearest - start) + tuning.TAIL_STEPS * deviation
    for k in range(1, tuning.TAIL_DOUBLINGS + 1):
        if not 0 < (distance := length * 2**k) < _FAR:
            return
        end = start + side * distance
        depths = np.maximum(side * (program.values(np.array([[end]]), z)[0] - start), 0) ** 2
        if depths.mean() + 2 * depths.std() / math.sqrt(len(depths)) < distance**2:
            yield min(start, end), max(start, end)
