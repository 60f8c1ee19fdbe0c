"""Fits the weights of a radial witness W = 1 + the sum of weight * psi_theta.

On each shell the drift inequality is linear in the weights. They span hundreds of orders of
magnitude, so each linear program only chooses factors by which to multiply them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from flint import arb
from scipy.special import logsumexp, softmax

from certify.core import Floats, runtime
from certify.core.engines.shells import Profile
from certify.core.engines.shells.drift import Growth

_ROUNDS = 30  # linear programs in one fit
_WIDEST_MOVE, _NARROWEST_MOVE = 3.0, 0.03  # of a log weight, in one round
_LOG_WEIGHTS = (-650.0, 300.0)  # the range that a certificate holds
_LARGEST_LOG = 600.0  # larger logarithms are cut to it before exp
_LEAST_GAIN = 1e-4  # in units of the gap; after a round that gains less, the move is halved
_BISECTIONS = 48  # give a squared rate to about 1e-14
_SHRINKS = 2.0 ** -np.arange(0, 40, 0.125)  # those tried for a stationary mean
_ROOM = 1e-3  # of a shrink: an unbounded shell's slope must be negative by more than rounding
_LARGEST_ENTRY = 1e6  # of a linear program, in units of the gap


def _exp(logs: Floats) -> Floats:
    return np.asarray(np.exp(np.minimum(logs, _LARGEST_LOG)))


def log_of(value: arb) -> float:
    return -math.inf if value.is_zero() else float(value.log()) if value.is_finite() else math.inf


@dataclass(frozen=True)
class Drifts:
    """The fields of `Growth` in floating point, with a row for each theta and a column for each
    shell. `low` and `high` are logarithms; on an unbounded shell they are equal."""

    kappa: Floats
    factor: Floats
    constant: Floats
    low: Floats
    high: Floats
    unbounded: bool

    @staticmethod
    def of(profile: Profile, table: Sequence[Sequence[Growth]]) -> Drifts:
        def floats(g: Growth) -> tuple[float, ...]:
            high = g.low if g.high is None else g.high
            sizes = (float(b) if b.is_finite() else math.inf for b in (g.factor, g.constant))
            return *sizes, log_of(g.low), log_of(high)

        factor, constant, low, high = np.array([list(map(floats, row)) for row in table]).T
        kappa = np.array([shell.contraction for shell in profile.shells]) ** 2
        return Drifts(kappa, factor.T, constant.T, low.T, high.T, profile.shells[-1].high == np.inf)

    def only(self, rows: Sequence[int]) -> Drifts:
        fields = (field[list(rows)] for field in (self.factor, self.constant, self.low, self.high))
        factor, constant, low, high = fields
        return Drifts(self.kappa, factor, constant, low, high, self.unbounded)

    def stationary(self) -> tuple[Floats, Floats]:
        """For each theta, the best shrink and the bound that it gives on the stationary mean."""
        slope = self.factor[..., None] - 1 + _SHRINKS
        ends = np.where(slope > 0, _exp(self.high)[..., None], _exp(self.low)[..., None])
        means = (slope * ends + self.constant[..., None]).max(axis=1) / _SHRINKS
        means[np.isnan(means) | (self.unbounded & (slope[:, -1] > -_ROOM * _SHRINKS))] = np.inf
        best = means.min(axis=1)
        return np.where(best < np.inf, _SHRINKS[means.argmin(axis=1)], 0.0), best

    def _shares(self, logs: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """As shares of W at each shell's inner edge: 1, the terms' constants, and the terms at
        the two edges."""
        low = logs[:, None] + self.low
        total = np.logaddexp(0.0, logsumexp(low, axis=0))
        constants = _exp(logs[:, None] + np.log(self.constant) - total)
        return _exp(-total), constants, _exp(low - total), _exp(logs[:, None] + self.high - total)

    def _excess(self, shares: tuple[Floats, ...], square: float) -> tuple[Floats, Floats]:
        """What 1 and each term add to kappa * E W(next) - square * W."""
        one, constants, low, high = shares
        slope = self.kappa * self.factor - square
        terms = slope * np.where(slope > 0, high, low) + self.kappa * constants
        own = (self.kappa - square) * one
        if self.unbounded:
            own[-1], terms[:-1, -1] = max(own[-1], 0.0), np.maximum(terms[:-1, -1], 0.0)
        return own, terms

    def square_rate(self, logs: Floats) -> float:
        """The least r^2 that these log weights give, up to 2."""
        shares, low, high = self._shares(logs), 0.0, 2.0
        for _ in range(_BISECTIONS):
            own, terms = self._excess(shares, middle := (low + high) / 2)
            low, high = (low, middle) if (own + terms.sum(axis=0) <= 0).all() else (middle, high)
        return high

    def fit(self, logs: Floats, costs: Floats, prices: Floats, unit: float) -> Floats:
        """Log weights that maximise (1 - r^2) / unit, less the sum over the rows of `costs` of
        price * log(1 + the sum of exp(log weight + cost))."""
        from scipy.optimize import linprog  # slow to import, so only where it is used

        def padded(logs: Floats) -> Floats:
            return np.pad(logs + costs, ((0, 0), (1, 0)))

        def worth(logs: Floats) -> tuple[float, float]:
            square = self.square_rate(logs)
            return (1 - square) / unit - float(prices @ logsumexp(padded(logs), axis=1)), square

        logs = np.clip(logs, *_LOG_WEIGHTS)
        (best, square), move = worth(logs), _WIDEST_MOVE
        for _ in range(_ROUNDS):
            runtime.checkpoint()
            own, terms = self._excess(self._shares(logs), square)
            rows = np.clip(np.nan_to_num(terms.T / unit), -_LARGEST_ENTRY, _LARGEST_ENTRY)

            found = linprog(
                [*prices @ softmax(padded(logs), axis=1)[:, 1:], -1.0],
                A_ub=np.c_[rows, np.ones(len(own))],
                b_ub=-own / unit,
                bounds=[(math.exp(-move), math.exp(move))] * len(logs) + [(None, None)],
            )
            if found.x is None:
                break
            trial = np.clip(logs + np.log(found.x[:-1]), *_LOG_WEIGHTS)
            value, reached = worth(trial)
            if not value > best + _LEAST_GAIN:
                move /= 2
            if value >= best:
                logs, best, square = trial, value, reached
            if move < _NARROWEST_MOVE:
                break
        return logs
