"""Where to put the shells: their centre, their norm and their radii."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from certify.core import Floats, runtime
from certify.core.engines.shells import Ball, Decomposition
from certify.core.model import Chain

_NEWTON_STEPS, _HALVINGS = 50, 20
_SETTLED = 1e-12  # a relative move of the centre that is not worth making
_NORMAL_ENOUGH = 0.99  # share of the best gap at the centre for which no norm is fitted
_SHARES = (
    0.99,
    0.9,
    0.7,
    0.3,
)  # of that gap, at which fitted norms aim; lower is better conditioned
_LEAST_RADIUS = 0.05  # a spectral radius below it is not worth an ill-conditioned norm
_DOUBLINGS = 60  # each doubles the number of terms in the sum for a norm
_SYMMETRIC = 1e-6  # relative error within which b = Pa is taken to hold, with P symmetric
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


def _lyapunov(J: Floats, rate: float) -> Floats:
    """Axes S in which J has a norm below the rate: (SS')^-1 is the sum of J'^k J^k / rate^2k."""
    T, power = np.eye(len(J)), J / rate
    for _ in range(_DOUBLINGS):
        if not 1e-8 < np.abs(power).max() < 1e100:
            break
        T, power = np.linalg.qr(np.vstack([T, T @ power]), mode="r"), power @ power
    return np.asarray(np.linalg.inv(T))


def _preconditioned(step: Decomposition) -> Iterator[Floats]:
    """If every b is a multiple of Pa, each ridge's Jacobian is symmetric in the axes sqrt(P)."""
    a, b = (np.vstack([getattr(r, name).mid for r in step.ridges]) for name in "ab")
    P = np.linalg.lstsq(a, b)[0]
    P = P * np.sign(np.trace(P))
    if np.abs(P - P.T).max() < _SYMMETRIC * np.abs(P).max():
        values, vectors = np.linalg.eigh(P)
        if 0 < values[0] < (1 - _SYMMETRIC) * values[-1]:
            yield vectors * np.sqrt(values / values[-1])


def norms(step: Decomposition, J: Floats) -> Iterator[Floats | None]:
    """The axes worth trying, for the Jacobian J at the centre. None is the Euclidean norm."""
    radius = float(np.abs(np.linalg.eigvals(J)).max())
    if not radius < 1:
        return
    size = float(np.linalg.norm(J, 2))
    if size < 1:
        yield None
    if any(ridges.terms for ridges in step.ridges):
        yield from _preconditioned(step)
    if 1 - size < _NORMAL_ENOUGH * (1 - radius):
        yield from (_lyapunov(J, max(radius, _LEAST_RADIUS) ** share) for share in _SHARES)


def radii(deviation: float, spread: float, farthest: float) -> list[float]:
    """From the deviation of one step and that of the stationary law, out to `farthest`."""
    found = [_INNERMOST * deviation]
    for multiple, ratio in _RATIOS:
        while found[-1] < min(multiple * spread, farthest):
            found.append(found[-1] * ratio)
    while found[-1] < farthest < math.inf:
        found.append(found[-1] * ratio)
    return found
