"""Where to put the shells: their centre, their norm and their radii."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from certify.core import Floats, runtime
from certify.core.engines.shells import Decomposition
from certify.core.interval.balls import Ball
from certify.core.model import Chain
from certify.learn.metric import gramian_root, spectral_radius

_NEWTON_STEPS, _HALVINGS = 50, 20
_SETTLED = 1e-12  # a relative move of the centre that is not worth making
_NORMAL_ENOUGH = 0.99  # share of the best gap at the centre for which no norm is fitted
# The shares of that gap at which fitted norms aim. A lower share is better conditioned.
_SHARES = (0.99, 0.9, 0.7, 0.3)
_LEAST_RADIUS = 0.05  # a spectral radius below it is not worth an ill-conditioned norm
_RIDGE = 1e-12  # beside a trace of 1; it gives a singular matrix a Cholesky factor
_ROUND = 1e-3  # axes whose lengths differ by less than this share are as good as Euclidean
# Up to each multiple of the stationary spread, the ratio of one radius to the last. The rate is
# decided near the spread. Far out, the shells only have to reach where a weak penalty takes over.
_RATIOS = ((0.1, 2.0), (0.5, 1.2), (40.0, 1.06), (2e3, 1.2), (1e7, 2.0))
_INNERMOST = 0.05  # the first radius, in deviations of one step


class Linearised(NamedTuple):
    """The mean step at a state, and its Jacobian."""

    mean: Floats
    jacobian: Floats


def linearised(step: Decomposition, x: Floats) -> Linearised:
    runtime.checkpoint()
    J = step.affine.matrix.mid
    mean = J @ x + step.affine.constant.mid
    for ridges in step.ridges:
        a, b, share = ridges.a.mid, ridges.b.mid, ridges.count / ridges.rows
        values, slopes = ridges.phi.enclose(Ball.exact(a @ x + ridges.shift.mid).box)
        mean = mean + share * (values.anchor @ b + ridges.offset.mid.sum(axis=0))
        J = J + share * (b.T * slopes.anchor) @ a
    return Linearised(mean, J)


def centre(chain: Chain, step: Decomposition, x: Floats) -> Floats:
    """A fixed point of the mean step, by Newton's method from x."""
    low, high = np.fmax(chain.low, step.unclipped.low), np.fmin(chain.high, step.unclipped.high)
    here = linearised(step, x := np.clip(x, low, high))
    for _ in range(_NEWTON_STEPS):
        if not (np.isfinite(here.jacobian).all() and np.isfinite(here.mean).all()):
            break
        move = np.linalg.lstsq(np.eye(len(x)) - here.jacobian, here.mean - x)[0]
        if np.abs(move).max() <= _SETTLED * np.abs(x).max():
            break
        for k in range(_HALVINGS):
            trial = np.clip(x + move / 2**k, low, high)
            there = linearised(step, trial)
            if np.linalg.norm(there.mean - trial) < np.linalg.norm(here.mean - x):
                x, here = trial, there
                break
        else:
            break
    return x


def _balanced(step: Decomposition, J: Floats) -> Iterator[Floats]:
    """The axes of a balanced realisation, in which each mode of the affine part feeds the ridges
    as strongly as they feed it. That suits momentum, and undoes a preconditioner."""
    A = step.affine.matrix.mid
    radius, A = min(((spectral_radius(M), M) for M in (A, J)), key=lambda pair: pair[0] >= 1)
    seen, fed = np.zeros((2, *A.shape))
    for ridges in step.ridges:
        a, b, share = ridges.a.mid, ridges.b.mid, ridges.count / ridges.rows
        seen, fed = seen + share * a.T @ a, fed + share * b.T @ b
    rate, ridge = max(radius, _LEAST_RADIUS) ** _SHARES[1], _RIDGE * np.eye(len(A))
    Y, X = (
        gramian_root(M / rate, np.linalg.cholesky(Q / np.trace(Q) + ridge).T)
        for M, Q in ((A, seen), (A.T, fed))
    )
    _, values, right = np.linalg.svd(Y @ X.T)
    axes = X.T @ right.T / np.sqrt(values)
    if np.linalg.cond(axes) > 1 + _ROUND:
        yield axes


def norms(step: Decomposition, J: Floats) -> Iterator[Floats | None]:
    """The axes worth trying, for the Jacobian J at the centre. None is the Euclidean norm."""
    radius = spectral_radius(J)
    if not radius < 1:
        return
    size = float(np.linalg.norm(J, 2))
    if size < 1:
        yield None
    if 1 - size < _NORMAL_ENOUGH * (1 - radius):
        for share in _SHARES:
            T = gramian_root(J / max(radius, _LEAST_RADIUS) ** share, np.eye(len(J)))
            yield np.asarray(np.linalg.inv(T), dtype=np.float64)
    if any(ridges.terms for ridges in step.ridges):
        yield from _balanced(step, J)


def radii(deviation: float, spread: float, farthest: float) -> list[float]:
    """From the deviation of one step and that of the stationary law, out to `farthest`."""
    found = [_INNERMOST * deviation]
    for multiple, ratio in _RATIOS:
        while found[-1] < min(multiple * spread, farthest):
            found.append(found[-1] * ratio)
    while found[-1] < farthest < math.inf:
        found.append(found[-1] * ratio)
    return found
