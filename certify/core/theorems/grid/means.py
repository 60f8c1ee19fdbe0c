"""A long-run average, from a bounded v and a Lyapunov function w that pays for its residual.

If |g - m + Pv - v| <= a and a + Pw - w <= delta, the average of g is within delta of m.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from certify.core import Floats, NotCertified
from certify.core.engines import Guide
from certify.core.evidence import Interval, Record
from certify.core.evidence.records import Moderate
from certify.core.graph import ZERO, Node
from certify.core.interval import above, below
from certify.core.model import Chain, ahead, premises, support_of
from certify.core.theorems.grid.lyapunov import Layout, Lyapunov, Sheet, Staged, balance
from certify.core.theorems.poisson import Poisson, counted_reward, unbounded_speed

_COARSEST = -100  # the level of an enclosure that only has to be finite; any value is sound


class MeanProof(Record):
    """`centre` is m, and `solution` is v. With `ahead`, the reward is counted a step early."""

    layout: Layout
    ahead: bool
    centre: Moderate
    solution: list[Sheet]
    lyapunov: Lyapunov


class Mean(NamedTuple):
    """What a proof establishes. Every stationary law integrates the first stage's weight."""

    staged: Staged
    proof: MeanProof
    delta: float

    @property
    def bracket(self) -> Interval:
        m, delta = Fraction(self.proof.centre), Fraction(self.delta)
        return Interval(lower=below(m - delta), upper=above(m + delta))


def gains(staged: Staged, reward: Node, early: bool) -> list[Node]:
    """The reward at each stage: in the first or, if it is counted early, in the last."""
    rest = [ZERO] * (len(staged.stages) - 1)
    if not early:
        return [reward, *rest]
    counted_reward(staged.chain, Poisson(reward=reward), early)
    last = staged.stages[-1]
    (final,) = ahead(last, [reward])
    if rest:
        premises.defined(last, support_of(last), [final])
    return [*rest, final]


def residual(staged: Staged, j: int, gain: Node, centre: float, solution: list[Sheet]) -> Node:
    return staged.change(j, solution, gain=gain if j else gain - centre)


def dominated(staged: Staged, w: Lyapunov, size: Node, guide: Guide) -> bool:
    """Whether the mean of a size is at most some multiple of the weight."""
    grid = staged.grids[0]
    found = grid.enclose(size, [_COARSEST] * grid.cells.size, guide, staged.weight(w))
    return bool((found.high < math.inf).all())


def establish(
    chain: Chain, reward: Node, proof: MeanProof, guide: Guide, extra: Floats | float = 0.0
) -> Mean:
    """The premises of `closed` must be proved already. `extra` is a further cost on each cell of
    the first stage, whose average then counts towards delta too."""
    staged, w, costs = Staged(chain, proof.layout, reward), proof.lyapunov, []
    for j, gain in enumerate(gains(staged, reward, proof.ahead)):
        integrand = residual(staged, j, gain, proof.centre, proof.solution)
        levels = proof.solution[j].levels
        low, high = staged.grids[j].enclose(integrand, levels, guide, staged.weight(w, j))
        costs.append(np.maximum(-low, high))
    costs[0] = np.nextafter(costs[0] + extra, math.inf)
    delta, inward = balance(staged, w, costs, staged.drifts(w, guide))
    if not (inward and 0 <= delta < 1e150):
        raise NotCertified("Foster's criterion does not hold")
    if not dominated(staged, w, abs(reward) + unbounded_speed(chain), guide):
        raise NotCertified("the reward is not proved to be integrable")
    return Mean(staged, proof, delta)
