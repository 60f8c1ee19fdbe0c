"""Chooses between cells and shells for each part of a target, and finds the shells' frame."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from certify.core import Floats, LimitReached, NotCertified
from certify.core.engines.pairs.cover import MOST_COORDINATES
from certify.core.engines.pairs.ellipsoids import Ellipsoids
from certify.core.engines.pairs.envelope import Rejection
from certify.core.engines.pairs.parts import Part
from certify.core.engines.pairs.ridges import Ridges
from certify.core.engines.pairs.target import Frame, Frames
from certify.questions.mixing.pairs import tuning


def _expansion(ridges: Ridges, x: Floats) -> tuple[float, Floats, Floats]:
    """The value, the gradient, and a positive definite stand-in for minus the Hessian."""
    found, rows = ridges.derivatives(ridges.arguments(x)), ridges.rows.mid
    value, slope, curvature = found.low / 2 + found.high / 2
    hessian = (rows.T * curvature) @ rows
    if not np.isfinite([value.sum(), slope.sum(), hessian.sum()]).all():
        return -np.inf, np.zeros(len(x)), np.eye(len(x))
    w, V = np.linalg.eigh(-hessian)
    w = np.maximum(np.abs(w), tuning.RIDGE * (np.abs(w).max() or 1 / tuning.RIDGE))
    return float(value.sum()), slope @ rows, (V * w) @ V.T


def _frame(part: Part, ridges: Ridges) -> Frame:
    """The mode, by Newton's method, and a root of the inverse of the curvature there."""
    low, high = part.inside.columns(0)
    x = np.clip(0.0, low, high)
    value, slope, curvature = _expansion(ridges, x)
    for _ in range(tuning.NEWTON_STEPS):
        step = np.linalg.solve(curvature, slope)
        tried = (np.clip(x + step / 2**k, low, high) for k in range(tuning.HALVINGS))
        better = next((y for y in tried if _expansion(ridges, y)[0] > value), None)
        if better is None or step @ slope < tuning.SETTLED:
            break
        x, (value, slope, curvature) = better, _expansion(ridges, better)
    try:
        return x, np.linalg.cholesky(np.linalg.inv(curvature))
    except np.linalg.LinAlgError:
        raise NotCertified("it is flat in some direction at its mode") from None


def acceptance(part: Rejection, rng: np.random.Generator) -> float:
    """About the share of candidates that are accepted. It looks longer if there are few."""
    accepted = tried = 0
    while accepted < tuning.FEWEST_ACCEPTED and tried < tuning.MOST_TRIAL_CANDIDATES:
        accepted += int(part.candidates(tuning.TRIAL_CANDIDATES, rng)[1].sum())
        tried += tuning.TRIAL_CANDIDATES
    return accepted / tried


def frames_for(parts: Sequence[Part], rng: np.random.Generator) -> Frames:
    frames = {}
    for part in parts:
        d = len(part.coordinates)
        if d == 1:
            continue
        try:
            ridges = Ridges(part)
            frame = _frame(part, ridges)
            if d <= MOST_COORDINATES:
                shells = Rejection(part, Ellipsoids(part, ridges, *frame))
                if acceptance(shells, rng) < tuning.GOOD_ACCEPTANCE:
                    continue
            frames[part.coordinates[0]] = frame
        except NotCertified as failure:
            if isinstance(failure, LimitReached):
                raise
            if d > MOST_COORDINATES:
                raise NotCertified(
                    f"the target has no proved envelope: {d} coordinates depend on one another, "
                    f"and with more than {MOST_COORDINATES} the log density must be a concave sum "
                    f"of functions of linear forms; but {failure}"
                ) from None
    return frames
