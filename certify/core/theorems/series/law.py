"""The law of the stopping time, from a problem with no discount.

E T (T + 1) solves the passage problem with the reward 2 E T. P(T > n) is H^n 1. If s_0 = 1 and each
|H s_k - s_(k + 1)| is at most r <= w - Hw, then s_n is within w of H^n 1, and within n sup r. From
some step m on, s_k is a^(k - m) s_m with a <= 1, so that one more residual covers all later steps.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from certify.core import Floats, memory, runtime
from certify.core.interval import LIBM_ERROR, Box
from certify.core.interval.balls import Ball, up
from certify.core.theorems.series.brackets import Bracketed, Enclosed
from certify.core.theorems.stopping import LawAt, LawKeys, Span, quantile

# These choose the step m. Any values are sound.
_MOST_STEPS, _MOST_OPERATIONS = 1 << 17, 5e10
_STEPS_AT_ONCE = 128


class Survival:
    """P(T > n) at the states of `at` that have not stopped. `values` holds s_n there, for n <= m,
    and `residual` has r for each piece."""

    def __init__(self, enclosed: Enclosed, keys: LawKeys) -> None:
        mesh, equations = enclosed.mesh, enclosed.equations
        step, places = equations.matrix[:, : mesh.size].copy(), mesh.first[enclosed.asked]
        s, self.residual = mesh.constant(1), np.zeros(mesh.pieces.size)

        def residual(before: Floats, after: Floats) -> Floats:
            found = enclosed.operator.residuals(equations.columns(before), after)
            return np.asarray(Ball.of(found).size.max(axis=1))

        most = min(_MOST_STEPS, _MOST_OPERATIONS / enclosed.operator.values.size)
        most = min(most, memory.PIECE / max(len(places), 1))
        latest, rest = max(keys.within, default=0), 1 - max(keys.quantiles, default=0.0)
        values, steps, done = [s[None, places]], 0, False
        while not done:
            runtime.checkpoint()
            block = np.array([s, *(s := step @ s for _ in range(_STEPS_AT_ONCE))])
            self.residual = np.maximum(self.residual, residual(block[:-1].T, block[1:].T))
            values.append(block[1:, places])
            steps, after = steps + _STEPS_AT_ONCE, step @ s
            self.ratio = float(np.clip(np.nan_to_num(after @ s / (s @ s)), 0, 1))
            done = steps >= latest and bool((s[places] < rest / 2).all())
            done |= steps >= most or bool(
                np.abs(after - self.ratio * s).max() <= np.median(self.residual)
            )
        self.values, self._enters = np.concatenate(values), enclosed.enters[enclosed.asked]
        later = np.maximum(self.residual, residual(s[:, None], self.ratio * s[:, None]))
        self._errors = [(r.max(), equations.majorant(r)[places]) for r in (self.residual, later)]
        self.errors = self._errors[0][1]

    def estimate(self, state: int, n: float) -> float:
        last = len(self.values) - 1
        return float(self.values[min(int(n), last), state] * self.ratio ** max(n - last, 0))

    def bounds(self, state: int, room: float, mean: float, n: float) -> tuple[float, float]:
        """`mean` is at least E T, for Markov's inequality. A path that has entered the tail may or
        may not have stopped."""
        if n == 0:
            return 1.0, 1.0
        (each, w), value = self._errors[n >= len(self.values)], self.estimate(state, n)
        error = room * up(min(n * each, w[state]) + LIBM_ERROR * abs(value))
        low = math.nextafter(value - error, -math.inf)
        high = math.nextafter(value + up(error + room * self._enters[state]), math.inf)
        return max(0.0, low), min(1.0, up(mean / n), high)


class Law:
    """`mean` and `second` bracket E T and E T (T + 1)."""

    def __init__(self, enclosed: Enclosed, keys: LawKeys) -> None:
        self.enclosed, self._keys, mesh = enclosed, keys, enclosed.mesh
        self.mean = enclosed.bracketed(mesh.constant(1), 1.0)
        self.second: Bracketed | None = None
        if keys.sd:
            solution, errors, _, beyond = self.mean
            self.second = enclosed.bracketed(2 * solution.v, 2 * beyond, 2 * errors)
        self.survival = Survival(enclosed, keys) if keys.within or keys.quantiles else None

    def _deviations(self, room: float) -> Box | None:
        if self.second is None:
            return None
        mean, second = (self.enclosed.at(found, room) for found in (self.mean, self.second))
        low, high = (np.sqrt(np.maximum(end, 0)) for end in (second - mean - mean * mean).box)
        return Box(np.nextafter(low, 0), np.nextafter(high, np.inf))

    def claims(self, room: float) -> list[LawAt]:
        """For each state of `at`."""
        deviations, running = self._deviations(room), self.enclosed.problem.running
        means = self.enclosed.at(self.mean, room).size.tolist()
        found = [LawAt.stopped(self._keys)] * len(running)
        for state, place in enumerate(np.flatnonzero(running).tolist()):
            runtime.checkpoint()
            within: list[Span | None] = []
            quantiles: list[Span | None] = []
            if self.survival:
                bounds = partial(self.survival.bounds, state, room, means[state])
                within += [_complement(*bounds(n)) for n in self._keys.within]
                quantiles += [quantile(bounds, level, True) for level in self._keys.quantiles]
            sd = deviations and Span.of(deviations.low[state], deviations.high[state])
            found[place] = LawAt(sd=sd, within=within, quantiles=quantiles)
        return found


def _complement(low: float, high: float) -> Span:
    top = 0.0 if low == 1 else min(math.nextafter(1 - low, 2), 1.0)
    return Span.of(math.nextafter(1 - high, -1), top)
