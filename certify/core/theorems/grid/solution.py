"""Poisson's solution u, within a known distance of a witness; and the CLT variance from it."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from flint import arb

from certify.core import Floats, NotCertified
from certify.core.engines import Guide
from certify.core.evidence import Interval, Record, intervals
from certify.core.graph import (
    ONE,
    ZERO,
    Node,
    apply,
    choose,
    jacobian,
    mask,
    substitute,
    total,
    unguarded,
    variables,
)
from certify.core.interval import Box, above
from certify.core.model import Chain, ahead, precision, premises
from certify.core.tape import Program
from certify.core.theorems.grid import means
from certify.core.theorems.grid.lyapunov import Levels, Staged
from certify.core.theorems.grid.means import Mean, MeanProof
from certify.core.theorems.grid.regeneration import Contraction, Forgetting, steepest, whole_step

# Any values of these are sound.
_COARSE = -100  # the level of a bound that enters only through its logarithm
_REST = 0.01  # the steps are followed until what is left is this share of delta


class Solution(NamedTuple):
    """For some constant c, |u - near - c| <= error, which grows like the power `degree`. If the
    chain regenerates at a `point`, the left side is 0 there."""

    mean: Mean
    reward: Node
    near: Node
    error: Node
    degree: int
    point: list[float | None]


def _coupled(mean: Mean, reward: Node, pull: Contraction, passed: Node, guide: Guide) -> Node:
    """What the free coordinates add to the error: n delta + eta D (1 + `passed`)."""
    chain, proof, grid = mean.staged.chain, mean.proof, whole_step(mean.staged)
    (counted,) = unguarded(ahead(chain, [reward]) if proof.ahead else [reward])
    premises.continuous(replace(chain, step=(*chain.f, counted)), pull.free)
    v = [mean.staged.table(proof.solution, 0, y) for y in (unguarded(chain.f), chain.x)]
    slopes = list(map(abs, jacobian([counted + v[0] - v[1]], pull.free)[0]))
    lipschitz = steepest(grid, slopes, pull.weights, _COARSE, guide)
    length = total(c * abs(x) for c, x in zip(pull.weights, pull.free, strict=True))
    weight = 1 + mean.staged.height(proof.lyapunov)
    far = float(grid.enclose(length, [_COARSE] * grid.cells.size, guide, weight).high.max())
    if not 0 <= (size := lipschitz * far) < math.inf:
        raise NotCertified("the reward is not proved to have a bounded slope")
    wanted = _REST * max(mean.delta, 1e-100) * (1 - pull.rate) / max(size, 1e-100)
    n = max(math.ceil(math.log(max(wanted, 1e-300)) / math.log(max(pull.rate, 1e-300))), 1)
    with precision():
        rest = above(arb(lipschitz) * far * arb(pull.rate) ** n / (1 - arb(pull.rate)))
        steps = above(arb(n) * mean.delta)
    return steps + rest * (1 + passed)


def solution(mean: Mean, reward: Node, forgetting: Forgetting, guide: Guide) -> Solution:
    staged, proof = mean.staged, mean.proof
    lost = mean.delta * forgetting.time
    passed = staged.height(proof.lyapunov) + lost
    error = passed + lost
    if forgetting.contraction:
        error += _coupled(mean, reward, forgetting.contraction, passed, guide)
    near = staged.table(proof.solution, 0, staged.chain.x)
    near += reward - proof.centre if proof.ahead else ZERO
    degree = max(proof.lyapunov.degree, forgetting.degree)
    return Solution(mean, reward, near, error, degree, forgetting.target.point)


def differences(u: Solution, at: Floats) -> list[Interval]:
    """u at each state, less u at the first."""
    x = u.mean.staged.chain.x
    first = variables("anchor", len(x))
    pins = (ZERO if b is None else apply("eq", a, b) for a, b in zip(x, u.point, strict=True))
    error = choose(math.prod(pins, start=ONE), ZERO, u.error)
    near_first, error_first = substitute([u.near, error], dict(zip(x, first, strict=True)))
    gap, radius = u.near - near_first, error + error_first
    program = Program(unguarded([gap - radius, gap + radius]), x, first)
    low, high = program.bounds(Box.point(at), Box.point(at[:, :1]))
    same = (at == at[:, :1]).all(axis=0)
    return intervals(Box(np.where(same, 0.0, low[0]), np.where(same, 0.0, high[1])))


class VarianceProof(Record):
    """`levels` are those of the allowance, on the cells of the first stage."""

    mean: MeanProof
    levels: Levels


def variance_terms(u: Solution) -> tuple[Node, Node]:
    """A reward whose stationary mean is the CLT variance, to within that of an allowance."""
    chain, delta = u.mean.staged.chain, u.mean.delta
    r, near, error = u.reward - u.mean.proof.centre, u.near, u.error
    if chain.speed is not None:
        reward = 2 * r * near
    elif r.uses & mask(chain.z):
        near, error = ahead(chain, [near, error])
        reward = r * (r + 2 * near)
    else:
        reward = r * (2 * near - r)
    return reward, 2 * (abs(r) + delta) * error + delta * (2 * abs(near) + delta)


def variance(chain: Chain, u: Solution, proof: VarianceProof, guide: Guide) -> Interval:
    (reward, allowance), w = variance_terms(u), proof.mean.lyapunov
    staged = Staged(chain, proof.mean.layout, reward + allowance)
    if not (chain.bounded or w.weight >= 2 * u.degree):
        raise NotCertified("the square of u is not proved to be integrable")
    if not means.dominated(staged, w, u.reward * u.reward, guide):
        raise NotCertified("the square of the reward is not proved to be integrable")
    extra = staged.grids[0].enclose(allowance, proof.levels, guide, staged.weight(w)).high
    found = means.establish(chain, reward, proof.mean, guide, extra).bracket
    return Interval(lower=max(found.lower, 0.0), upper=found.upper)
