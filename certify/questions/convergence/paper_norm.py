"""The norm for the convergence paper's equation. Theorem 3's gap is U / sup V, so norms are
compared by the size of V, which Theorem 1 writes as a mean over paths."""

from __future__ import annotations

import numpy as np

from certify.case.opaque import Opaque
from certify.core import Floats, NotCertified, runtime
from certify.core.graph import variables
from certify.core.theorems.norms import Norm
from certify.learn.drift import contraction_terms
from certify.questions.convergence import tuning
from certify.questions.convergence.geometric import Search
from certify.simulation.contraction import Tangents
from certify.simulation.stepper import Stepper


def _solution(search: Search, norm: Norm, x: Floats) -> Floats:
    """Roughly V at each state, for U = 1: the mean sum of the products of Df along a path. It is
    infinite if they do not decay."""
    chain, rng = search.chain, search.task.rng
    (Df,), (product, total) = contraction_terms(chain, norm), variables("carried", 2)
    decay = Tangents.bounded_by(chain, Df).guess(search.pilot, rng)
    if decay < tuning.LEAST_DECAY:
        return np.full(x.shape[1], np.inf)
    stepper = Stepper(chain, carried={product: Df * product, total: total + product})
    paths = np.vstack([x, np.tile([[1.0], [0.0]], x.shape[1])]).repeat(tuning.SUM_PATHS, axis=1)
    for doubling in range(tuning.SUM_DOUBLINGS):
        paths = stepper.after(paths, 2**doubling, rng)
        if paths[-2].mean() < tuning.SUM_LEFT or runtime.current().expired:
            break
    sums = paths[-1] + paths[-2] / -np.expm1(-decay)  # the rest decays at the simulated rate
    means = sums.reshape(-1, tuning.SUM_PATHS).mean(axis=1)
    return np.where(np.isfinite(means), means, np.inf)


def choose_norm(search: Search) -> tuple[Norm, float]:
    """The norm, and about the mean of V / U in it. Unless one is asked for, it is the paper's
    Euclidean norm, or another in which V is much smaller."""
    asked = search.task.settings.norm
    assert asked != "quadratic"
    norms = [Norm(kind="l2" if asked == "auto" else asked)]
    if asked == "auto" and search.frame.d > 1 and not isinstance(search.chain, Opaque):
        norms += [Norm(kind="l1"), Norm(kind="linf")]
    x = search.frame.points(tuning.SUM_STATES, search.task.rng)
    V = np.array([_solution(search, norm, x) for norm in norms])
    tops = V.max(axis=1)
    best = int(tops.argmin()) if tops[0] > tuning.OTHER_NORM_GAIN * tops.min() else 0
    if np.isinf(tops[best]):
        tried = " or ".join(norm.describe() for norm in norms)
        raise NotCertified(
            f"in the {tried} norm, the mean product of Df did not decay in simulation",
            "Leave out `--method paper`.",
        )
    return norms[best], float(V[best].mean())
