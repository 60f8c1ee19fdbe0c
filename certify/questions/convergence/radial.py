"""Seeks a rate on shells, and says whether cells are still worth trying."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from certify.core import Floats, NotCertified, runtime
from certify.core.engines.shells import Decomposition, Profile, decompose, profile
from certify.core.engines.shells.drift import growths, spread
from certify.core.model import Chain, precision
from certify.core.theorems import shells as theorem
from certify.core.theorems.convergence import Convergence, undominated
from certify.core.theorems.shells import Radial, RadialTerm, Shells
from certify.core.witnesses.radial import psi
from certify.learn.radial import Drifts, log_of
from certify.search import shells as layout

_THETAS = 4 * 2.0 ** -np.arange(11.5, -0.1, -0.5)  # over the stationary spread
_DOMINANT = 12.0  # from this theta R on, a term must give the rate alone
_FIRST_SHARE = 0.1  # of W, for each term at the start of a fit
_CARES = (1.0, 0.15)  # how much the pre-multiplier counts: for the fewest steps, and for the rate
_ROOM = 1e-4  # of the gap and the pre-multiplier, left for another computer's rounding
_LEAST_SPREAD = 1e-6  # of the start's distance, for a chain with little or no noise


def steps(witness: Radial, tolerance: float) -> float:
    distance = max(math.log(max(witness.premultiplier, tolerance) / tolerance), 1e-9)
    return distance / -math.log(max(witness.rate, 1e-300))


def _useful(drifts: Drifts, thetas: list[float], shells: Profile) -> int:
    """How many thetas to keep. The largest rules far out, where too large a one loses to noise."""
    radii = np.array([shell.low for shell in shells.shells])
    far = np.outer(thetas, radii) >= _DOMINANT
    far[:, -1] = True
    squares = np.where(far, drifts.kappa * drifts.factor, 0.0).max(axis=1)
    squares[~np.isfinite(drifts.factor + drifts.constant).all(axis=1)] = np.inf
    return int(np.flatnonzero(squares <= max(squares.min(), drifts.kappa[0]))[-1]) + 1


@precision()
def _witnesses(
    chain: Chain, question: Convergence, step: Decomposition, centre: Floats, axes: Floats | None
) -> Shells | None:
    evidence = Shells(
        centre=centre.tolist(),
        axes=None if axes is None else axes.tolist(),
        radii=[1e-100],
        witnesses=[],
    )
    frame = evidence.coordinates(chain)
    start, near = theorem.start_law(chain, question, frame), profile(step, frame, evidence.radii)
    unit = 1 - near.shells[0].contraction ** 2
    if not (unit > 0 and near.deviation + near.offset + start[0] < math.inf):
        return None
    least = _LEAST_SPREAD * (start[0] + start[1] + question.tolerance)
    width = max(near.deviation / math.sqrt(unit), near.offset / unit, least)
    radii = layout.radii(width * math.sqrt(unit), width, theorem.farthest(chain, frame))
    evidence = evidence.model_copy(update={"radii": radii})
    shells = profile(step, frame, evidence.ends(chain, frame))
    if not shells.shells[-1].contraction < math.inf:
        return None
    thetas = [0.0, *(_THETAS / width).tolist()]
    table = [growths(shells, theta) for theta in thetas]
    drifts = Drifts.of(shells, table)
    shrinks, means = drifts.stationary()
    settled = np.log(np.minimum.accumulate(means[::-1])[::-1])
    pairs = [(theta, *spread(theta, *start[1:])) for theta in thetas]
    first = np.array([log_of(G * psi(theta, start[0]) + K) for theta, G, K in pairs])
    if not settled[0] < math.inf:
        return None
    costs = np.array([first, settled])
    lengths = np.exp(costs[:, 0] / 2) * math.sqrt(2) * frame.to_euclidean
    prices = lengths / lengths.sum() / 2 / max(math.log(lengths.sum() / question.tolerance), 1.0)
    count = min(_useful(drifts, thetas, shells), int((costs < math.inf).all(axis=0).sum()))

    def fits() -> Iterator[tuple[Floats, float]]:
        yield np.zeros(0), float(drifts.kappa.max())
        if drifts.kappa.max() - drifts.kappa[0] < 10 * _ROOM * unit:
            return
        for size in sorted({1, count}):
            some, own = drifts.only(range(size)), costs[:, :size]
            logs = math.log(_FIRST_SHARE) - own.max(axis=0)
            for care in _CARES:
                logs = some.fit(logs, own - math.log(3), care * prices, unit)
                yield np.exp(logs), some.square_rate(logs)

    found = []
    for weights, square in fits():
        rate = math.sqrt(square) + _ROOM * (1 - math.sqrt(square))
        padded = np.pad(weights, (0, len(thetas) - len(weights))).tolist()
        rows = zip(thetas, padded, shrinks.tolist(), strict=True)
        terms = [RadialTerm(theta=t, weight=w, shrink=s) for t, w, s in rows]
        if rate < 1 and theorem.contracts(shells, terms, table, rate):
            size = theorem.premultiplier(terms, table, start, frame) * (1 + _ROOM)
            if size < math.inf:
                found.append(Radial(terms=terms, rate=rate, premultiplier=size))
    if not found:
        return None
    soonest = min(found, key=lambda witness: steps(witness, question.tolerance))
    fastest = min(found, key=lambda witness: witness.rate)
    kept = undominated([fastest, soonest], lambda w: (w.rate, w.premultiplier))
    return evidence.model_copy(update={"witnesses": kept})


def seek_shells(chain: Chain, question: Convergence, near: Floats) -> Shells | None:
    """The evidence in the norm that gives the fewest steps. `near` is a typical state."""
    found: list[Shells] = []
    with suppress(NotCertified, np.linalg.LinAlgError):
        step = decompose(chain.step or (), chain.noise)
        runtime.current().progress("fitting a radial function")
        centre = layout.centre(chain, step, np.clip(near, chain.low, chain.high))
        for axes in layout.norms(step, layout.linearised(step, centre).jacobian):
            with suppress(NotCertified):
                found += filter(None, [_witnesses(chain, question, step, centre, axes)])
    return min(
        found,
        key=lambda shells: min(steps(w, question.tolerance) for w in shells.witnesses),
        default=None,
    )
