"""Every question answered by dense linear algebra, for a listed chain or a quadrature of one."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy import linalg, optimize
from scipy.sparse import csgraph

from benchmarks import nystrom
from benchmarks.truths import Between, Decay, exactly, near
from certify.core import Floats

_ROUNDING = 2e-14  # the error of a solution, for each unit of its size and the condition number
_DISTANCE_ERROR = 1e-11  # absolute, beside a relative error that the caller may state
_SAFETY = 10  # a quadrature's error is taken as this many times its change on refinement
_LONGEST = 2.0**60  # a later quantile is left open

Values = dict[str, Between]


def refined(values: Callable[[int], Mapping[str, Between]], nodes: int) -> Values:
    """The values of a quadrature, with an error from their change on half as many nodes more."""
    coarse, fine = values(nodes), values(nodes * 3 // 2)
    change = {path: abs(fine[path].middle - coarse[path].middle) for path in fine}
    return {path: fine[path].widened(_SAFETY * np.nan_to_num(change[path])) for path in fine}


def _solved(M: Floats, b: Floats) -> tuple[Floats, float]:
    """The solution, and its error relative to its largest entry."""
    inverse = np.linalg.inv(M) if len(M) else M
    sizes = [np.abs(A).sum(axis=1).max(initial=1) for A in (M, inverse)]
    return inverse @ b, _ROUNDING * math.prod(sizes)


class _Evolution:
    """Rows times M^t in steps, or times exp(M t) in continuous time."""

    def __init__(self, M: Floats, timed: bool) -> None:
        self.squares, self.timed = [M], timed

    def __call__(self, rows: Floats, t: float) -> Floats:
        if self.timed:
            return np.asarray(rows @ linalg.expm(self.squares[0] * t))
        for k in range(int(t).bit_length()):
            if k == len(self.squares):
                square = self.squares[-1] @ self.squares[-1]
                self.squares.append(square * (np.abs(square) > 1e-150))  # subnormals are slow
            rows = rows @ self.squares[k] if int(t) >> k & 1 else rows
        return rows


class Dense:
    """`M` holds the transition probabilities or, if `timed`, the rates. States are its indices."""

    def __init__(self, M: Floats, timed: bool = False) -> None:
        self.timed, self.eye = timed, np.eye(len(M))
        self.A = M - np.diag(M.sum(axis=1)) if timed else M - self.eye
        self.M = self.A if timed else M

    @cached_property
    def law(self) -> Floats:
        """The stationary law, which must be unique."""
        return nystrom.stationary(self.A + self.eye)

    def _reaches(self, goal: Any, stop: Any) -> Any:
        paths = csgraph.shortest_path(1.0 * ((self.A > 0) & ~stop[:, None]), unweighted=True)
        return np.isfinite(paths[:, goal]).any(axis=1)

    def _fates(self, stop: Any) -> tuple[Any, Any]:
        """The states that may stop, and those that surely do."""
        if (self.A[np.ix_(~stop, stop)] > 0).any(axis=1).all():
            return (np.ones_like(stop),) * 2
        may = self._reaches(stop, stop)
        return may, ~self._reaches(~may, stop)

    def passage(
        self, stop: Any, at: Sequence[int], reward: Any = 1, final: Any = 0, discount: float = 1
    ) -> Values:
        """The reward is either 0 or positive everywhere."""
        (may, sure), earns = self._fates(stop), discount == 1 and np.any(reward)
        live = ~stop & (sure if earns else may | (discount < 1))
        M = -self.A - math.log(discount) * self.eye if self.timed else self.eye - discount * self.M
        u = np.where(stop, final, 0.0)
        u[live], error = _solved(M[np.ix_(live, live)], (reward - M @ u)[live])
        error *= np.abs(u).max()
        u[~sure & earns] = math.inf
        return {f"passage.values.{k}": near(u[i], error) for k, i in enumerate(at)}

    def _deviations(self, stop: Any) -> list[Between]:
        sure = self._fates(stop)[1]
        live, variance = sure & ~stop, np.where(sure, 0.0, math.inf)
        M = -self.A[np.ix_(live, live)]
        mean, error = _solved(M, np.ones(len(M)))
        square = _solved(M, 2 * mean - (not self.timed))[0]
        variance[live], error = square - mean**2, 4 * error * square.max(initial=0)
        return [Between(math.sqrt(max(v - error, 0)), math.sqrt(v + error)) for v in variance]

    def stopping(
        self, stop: Any, at: Sequence[int], within: Sequence[float], quantiles: Sequence[float]
    ) -> Values:
        """The law of the stopping time."""
        evolve = _Evolution(self.M[np.ix_(~stop, ~stop)], self.timed)
        speed, deviations = np.abs(self.A).max(), self._deviations(stop)

        def stopped(i: int, t: float) -> Between:
            left = evolve(self.eye[i, ~stop], t).sum()
            return near(1 - left, _ROUNDING * (10 + speed * t))

        def first(excess: Callable[[float], Any]) -> float:
            """The least time at which an increasing function is at least 0."""
            early, late = -1.0, 0.0
            while excess(late) < 0:
                early, late = late, max(2 * late, 1)
                if late > _LONGEST:
                    return math.inf
            if self.timed and late:
                return float(optimize.brentq(excess, early, late, xtol=1e-300, rtol=1e-15))
            while late - early > max(1, late / 2**50):
                middle = (early + late) // 2
                early, late = (middle, late) if excess(middle) < 0 else (early, middle)
            return late

        def quantile(i: int, q: float) -> Between:
            return Between(
                first(lambda t: stopped(i, t).high - q), first(lambda t: stopped(i, t).low - q)
            )

        found = {}
        for k, i in enumerate(at):
            found[f"passage.sd.{k}"] = deviations[i]
            found |= {f"passage.within.{k}.{j}": stopped(i, t) for j, t in enumerate(within)}
            found |= {f"passage.quantiles.{k}.{j}": quantile(i, q) for j, q in enumerate(quantiles)}
        return found

    def poisson(self, reward: Any, at: Sequence[int]) -> Values:
        r = reward - (mean := float(self.law @ reward))
        u, error = _solved(self.law - self.A, r)
        size, spread = np.abs(reward).max(), np.abs(u).max()
        variance = float(self.law @ (2 * u * r - r * r * (not self.timed)))
        return {
            "poisson.mean": near(mean, error * size),
            "poisson.variance": near(variance, 4 * error * size * (size + spread)),
            "poisson.values.0": exactly(0),
            **{
                f"poisson.values.{k}": near(u[i] - u[at[0]], 2 * error * (size + spread))
                for k, i in enumerate(at[1:], 1)
            },
        }

    def decay(
        self, start: int | None, size: Callable[[Floats], Any] | None = None, error: float = 1e-9
    ) -> Decay:
        """The distance from a start, or from the worst one, with a relative `error`. `size` gives
        a lower bound on it from each row of differences in mass. With none, it is the total
        variation."""
        moving = self.M - self.law  # so that the stationary part dies out, and not the rest
        evolve, rows = _Evolution(moving, self.timed), self.eye - self.law
        rows = rows if start is None else rows[[start]]

        @cache
        def distance(t: float) -> float:
            left = evolve(rows, t)
            return float((size(left) if size else np.abs(left).sum(axis=1) / 2).max())

        rate = 0.0
        if start is None:
            second = np.sort(np.linalg.eigvals(self.A).real)[-2]
            rate = math.exp(second) if self.timed else nystrom.spectral_radius(moving)
        return Decay(
            lambda t: distance(t) * (1 - error) - _DISTANCE_ERROR,
            rate * (rate > 0.1),  # small eigenvalues of a defective matrix are mostly rounding
            lambda t: math.inf if size else distance(t) * (1 + error) + _DISTANCE_ERROR,
        )


def between_means(states: Floats) -> Callable[[Floats], Any]:
    """A lower bound on the Wasserstein distance."""
    return lambda rows: np.linalg.norm(rows @ states.reshape(len(states), -1), axis=1)


def on_integers(rows: Floats) -> Any:
    """The Wasserstein distance between laws on 0, 1, 2, ..."""
    return np.abs(rows.cumsum(axis=1)).sum(axis=1)
