"""Seeks radial witnesses: in each promising norm, the shells, and weights fitted on them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from certify.core import Floats, NotCertified, runtime
from certify.core.engines.shells import (
    Coordinates,
    Decomposition,
    Profile,
    Scatter,
    profile,
)
from certify.core.engines.shells.drift import growths
from certify.core.model import Chain, precision
from certify.core.theorems import shells as theorem
from certify.core.theorems.convergence import Convergence
from certify.core.theorems.shells import Radial, RadialTerm, Shells
from certify.core.witnesses.radial import Psi
from certify.learn.radial import Drifts, log_of
from certify.search import shells as layout

_THETAS = 4 * 2.0 ** -np.arange(11.5, -0.1, -0.5)  # over the stationary spread
_DOMINANT = 12.0  # from this theta R on, a term must give the rate alone
_FIRST_SHARE = 0.1  # of W, for each term at the start of a fit
# How much the start and the stationary law count in a fit: for the fewest steps, and for the rate.
_CARES = ((1.0, 1.0), (0.15, 0.15), (0.0, 0.15))
_AS_FAST = 0.99  # share of the largest gap within which the fewest steps decide
_ROOM = 1e-4  # of the gap and the pre-multiplier, left for another computer's rounding
_ISOTROPIC = 0.8  # spherical terms can gain if no direction has this share of the noise
_NEAR_ENOUGH = 0.97  # share of the gap at the centre, past which they are not tried
_AT_THE_CENTRE, _WIDEST = 1e-100, 1e100  # the radii that a certificate can hold, with room
# The knee is the radius at which half the gap is lost. If it is over so many spreads away, the
# shells are laid out once more, for a spread that puts it at the usual distance.
_FARTHEST_KNEE, _KNEE, _LAYOUTS = 40.0, 10.0, 2
_LEAST_SPREAD = 1e-6  # of the start's distance, for a chain with little or no noise


def steps(witness: Radial, tolerance: float) -> float:
    distance = max(math.log(max(witness.premultiplier, tolerance) / tolerance), 1e-9)
    return distance / -math.log(max(witness.rate, 1e-300))


def _useful(drifts: Drifts, family: list[Psi], shells: Profile) -> int:
    """How many terms to keep. The last rules far out, where too steep a one loses to the noise."""
    radii = [shell.low for shell in shells.shells]
    far = np.outer([psi.theta / math.sqrt(psi.dimension) for psi in family], radii) >= _DOMINANT
    far[:, -1] = True
    squares = np.where(far, drifts.kappa * drifts.factor, 0.0).max(axis=1)
    squares[~np.isfinite(drifts.factor + drifts.constant).all(axis=1)] = np.inf
    return int(np.flatnonzero(squares <= max(squares.min(), drifts.kappa[0]))[-1]) + 1


def _witnesses(
    shells: Profile,
    family: list[Psi],
    start: tuple[float, Scatter],
    frame: Coordinates,
    tolerance: float,
) -> Iterator[Radial]:
    """A constant, a quadratic and a full witness, each with the bound that the core derives."""
    table = [growths(shells, psi) for psi in family]
    first = [theorem.at_start(psi, start) for psi in family]
    drifts = Drifts.of(shells, table)
    shrinks, means = drifts.stationary()
    costs = np.array([list(map(log_of, first)), np.log(np.minimum.accumulate(means[::-1])[::-1])])
    finite, unit = int((costs < math.inf).all(axis=0).sum()), 1 - drifts.kappa[0]
    if not (finite and unit > 0):
        return
    lengths = np.exp(costs[:, 0] / 2) * math.sqrt(2) * frame.to_euclidean
    prices = lengths / lengths.sum() / 2 / max(math.log(lengths.sum() / tolerance), 1.0)
    fits = [(np.zeros(0), float(drifts.kappa.max()))]
    if fits[0][1] - drifts.kappa[0] > _ROOM * unit:
        for size in sorted({1, min(_useful(drifts, family, shells), finite)}):
            some, own = drifts.only(range(size)), costs[:, :size]
            for cares in _CARES:
                first_logs = math.log(_FIRST_SHARE) - own[np.array(cares) > 0].max(axis=0)
                logs = some.fit(first_logs, own - math.log(3), cares * prices, unit)
                fits.append((np.exp(logs), some.square_rate(logs)))
    for weights, square in fits:
        rate = math.sqrt(square) + _ROOM * (1 - math.sqrt(square))
        padded = np.pad(weights, (0, len(family) - len(weights))).tolist()
        rows = zip(family, padded, shrinks.tolist(), strict=True)
        terms = [RadialTerm(theta=psi.theta, weight=w, shrink=s) for psi, w, s in rows]
        if rate < 1 and theorem.contracts(shells, terms, table, rate):
            bound = theorem.premultiplier(terms, table, first, frame) * (1 + _ROOM)
            if bound < math.inf:
                spherical = family[0].dimension > 1
                yield Radial(terms=terms, spherical=spherical, rate=rate, premultiplier=bound)


@precision()
def _in_norm(
    chain: Chain, question: Convergence, step: Decomposition, centre: Floats, axes: Floats | None
) -> Shells | None:
    stored = None if axes is None else axes.tolist()
    evidence = Shells(centre=centre.tolist(), axes=stored, radii=[_AT_THE_CENTRE], witnesses=[])
    frame, d = evidence.coordinates(chain), len(centre)
    start, near = theorem.start_law(chain, question, frame), profile(step, frame, evidence.radii)
    unit, noise = 1 - near.shells[0].contraction ** 2, near.scatter
    if not unit > 0:
        return None
    least = _LEAST_SPREAD * (start[0] + start[1].total + question.tolerance)
    width = max(noise.total / math.sqrt(unit), near.offset / unit, least)
    if not width < _WIDEST:
        return None
    deviation = width * math.sqrt(unit)
    for _ in range(_LAYOUTS):  # with little noise, it is the nonlinearity that sets the scale
        radii = layout.radii(deviation, width, theorem.farthest(chain, frame))
        evidence = evidence.model_copy(update={"radii": radii})
        shells = profile(step, frame, evidence.ends(chain, frame))
        knee = next((s.low for s in shells.shells if 1 - s.contraction**2 < unit / 2), 0.0)
        if knee < _FARTHEST_KNEE * width:
            break
        width = knee / _KNEE
    if not shells.shells[-1].contraction < math.inf:
        return None
    found: list[Radial] = []
    for dimension in (1, d) if noise.along < _ISOTROPIC * noise.total else (1,):
        if not any(1 - w.rate**2 > _NEAR_ENOUGH * unit for w in found):
            thetas = _THETAS * math.sqrt(dimension) / width
            family = [Psi(theta, dimension) for theta in (0.0, *thetas.tolist())]
            found += _witnesses(shells, family, start, frame, question.tolerance)
    return evidence.model_copy(update={"witnesses": found})


def seek_shells(
    chain: Chain, question: Convergence, step: Decomposition, near: Floats, fitted: bool = True
) -> list[Shells]:
    """The witnesses with the fastest rate and with the fewest steps, if there are any. `near` is a
    typical state. Unless the norm may be `fitted`, it is Euclidean."""
    found: list[Shells] = []
    with suppress(NotCertified, np.linalg.LinAlgError):
        runtime.current().progress("fitting a radial function")
        centre = layout.centre(chain, step, near)
        J = layout.linearised(step, centre).jacobian
        for axes in layout.norms(step, J) if fitted else [None]:
            with suppress(NotCertified):
                found += filter(None, [_in_norm(chain, question, step, centre, axes)])
    every = [witness for evidence in found for witness in evidence.witnesses]
    if not every:
        return []
    every.sort(key=lambda witness: (steps(witness, question.tolerance), witness.premultiplier))
    gap = max(1 - witness.rate for witness in every)
    kept = every[0], next(witness for witness in every if 1 - witness.rate >= _AS_FAST * gap)
    return [
        evidence.model_copy(update={"witnesses": own})
        for evidence in found
        if (own := [w for w in evidence.witnesses if any(w is k for k in kept)])
    ]
