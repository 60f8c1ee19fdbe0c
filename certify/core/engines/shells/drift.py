"""The mean of a radial function after one step: the lemma "Drift" of docs/shells.md."""

from __future__ import annotations

import math
from typing import NamedTuple

from flint import arb

from certify.core import runtime
from certify.core.engines.shells.profile import Profile, Shell
from certify.core.witnesses.radial import psi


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


def spread(theta: float, deviation: float, jump: float) -> tuple[arb, arb]:
    """(G, K) with E psi(|m + noise|) <= G psi(|m|) + K, for noise as a `Shell` describes it."""
    half = arb(deviation) * deviation / 2
    if not theta:
        return arb(1), half
    exponent = half * theta * theta * (arb(jump) * theta).exp()
    return exponent.exp(), exponent.expm1() / theta / theta


def _growth(theta: float, shell: Shell, inner: arb, deviation: float) -> Growth:
    """For a mean within inner + contraction * (R - low) of the centre."""
    G, K = spread(theta, deviation, shell.jump)
    bounded, low = shell.high < math.inf, psi(theta, shell.low)
    high = psi(theta, shell.high) if bounded else None
    outer = inner + (arb(shell.high) - shell.low) * shell.contraction
    if not shell.low:
        return Growth(arb(0), G * psi(theta, outer) + K, low, high)
    q = (inner / shell.low).max(outer / shell.high if bounded else arb(shell.contraction)).upper()
    if q <= 1 or not theta:  # psi(qR) / psi(R) does not rise with R
        ratio = psi(theta, q * shell.low) / low
    else:
        ratio = arb.pos_inf() if high is None else psi(theta, q * shell.high) / high
    return Growth(G * ratio, K, low, high)


def growths(profile: Profile, theta: float) -> list[Growth]:
    """One for each shell. Call it inside `precision()`."""
    runtime.checkpoint()
    found, pull = [], arb(0)  # the integral of the contraction, from the centre to the shell
    for shell in profile.shells:
        growth = _growth(theta, shell, pull + profile.offset, shell.deviation)
        if not theta:  # the contraction bounds the root mean square too, with no further noise
            other = _growth(0.0, shell, pull + profile.offset + profile.deviation, 0.0)
            first, second = (g.factor * g.low + g.constant for g in (growth, other))
            growth = growth if first.is_finite() and first < second else other
        found.append(growth)
        pull += (arb(shell.high) - shell.low) * shell.contraction
    return found
