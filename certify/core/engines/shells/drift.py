"""The mean of a radial function after one step: the lemma "Drift" of docs/shells.md."""

from __future__ import annotations

import math
from typing import NamedTuple

from flint import arb

from certify.core import runtime
from certify.core.engines.shells.profile import Profile, Scatter, Shell
from certify.core.witnesses.radial import Psi


class Growth(NamedTuple):
    """On a shell, E psi(next R) <= factor * psi(R) + constant, and `low` <= psi(R) <= `high`.
    `high` is None on an unbounded shell. A ball that is not finite bounds nothing."""

    factor: arb
    constant: arb
    low: arb
    high: arb | None

    def most(self, slope: arb) -> arb:
        """At least slope * psi(R) on the shell."""
        if slope.is_finite() and slope.upper() <= 0:
            return slope.upper() * self.low
        return arb.pos_inf() if self.high is None else slope.upper() * self.high


def spread(psi: Psi, noise: Scatter) -> tuple[arb, arb]:
    """(G, K) with E psi(|m + noise|) <= G psi(|m|) + K."""
    theta, dimension = psi
    if not theta:
        return arb(1), psi(noise.total)
    if not theta <= noise.steepest:
        return arb.pos_inf(), arb.pos_inf()
    size = arb(noise.total if dimension == 1 else noise.along) * theta
    exponent = size * size / 2 * (arb(noise.jump) * theta).exp()
    return exponent.exp(), dimension * exponent.expm1() / theta / theta


def _growth(psi: Psi, shell: Shell, inner: arb, noise: Scatter) -> Growth:
    """For a mean within inner + contraction * (R - low) of the centre."""
    G, K = spread(psi, noise)
    bounded, low = shell.high < math.inf, psi(shell.low)
    high = psi(shell.high) if bounded else None
    outer = inner + (arb(shell.high) - shell.low) * shell.contraction
    if not shell.low:
        return Growth(arb(0), G * psi(outer) + K, low, high)
    q = (inner / shell.low).max(outer / shell.high if bounded else arb(shell.contraction)).upper()
    if q <= 1 or not psi.theta:  # psi(qR) / psi(R) does not rise with R
        ratio = psi(q * shell.low) / low
    else:
        ratio = arb.pos_inf() if high is None else psi(q * shell.high) / high
    return Growth(G * ratio, K, low, high)


def growths(profile: Profile, psi: Psi) -> list[Growth]:
    """One for each shell. Call it inside `precision()`."""
    runtime.checkpoint()
    found, pull = [], arb(0)  # the integral of the contraction, from the centre to the shell
    for shell in profile.shells:
        growth = _growth(psi, shell, pull + profile.offset, shell.scatter)
        if not psi.theta:  # the contraction bounds the root mean square too, noise included
            other = _growth(psi, shell, pull + profile.offset + profile.scatter.total, Scatter())
            first, second = (g.factor * g.low + g.constant for g in (growth, other))
            growth = growth if first.is_finite() and first < second else other
        found.append(growth)
        pull += (arb(shell.high) - shell.low) * shell.contraction
    return found
