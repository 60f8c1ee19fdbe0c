"""Fits u = g + E[h u(X')], as an equation on a box or as an inequality on the whole domain."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from certify.core import Bools, Floats
from certify.learn import tuning
from certify.learn.family import Family, Model
from certify.learn.noisy import refit
from certify.learn.trainer import Residuals, minimise, solve
from certify.learn.transitions import Transitions
from certify.simulation.tuning import TINY


@dataclass(frozen=True)
class Solution:
    """`residual` is g - mean + E[h u(X')] - u at the training states."""

    model: Model
    mean: float
    residual: Floats


class Equation:
    """`h` has a value for each transition. With `centred`, an unknown constant, the mean, is
    subtracted from g, as in Poisson's equation. `speed` has a value for each state, which
    multiplies E[h u(X')] - u: in continuous time that gives the generator."""

    def __init__(
        self, data: Transitions, h: Floats, centred: bool = False, speed: Floats | None = None
    ) -> None:
        speed = np.ones(data.x.shape[1]) if speed is None else speed
        self._speed = torch.from_numpy(speed)
        self.data, self._h, self._centred = data, h, centred
        self._last: tuple[Family, Floats, Solution] | None = None
        live = np.flatnonzero(h)
        self._y, self._row = data.y[:, live], torch.from_numpy(data.row[live])
        self._weight = torch.from_numpy((data.weight * h * speed[data.row])[live])

    def _fit(
        self,
        model: Model,
        mean: float,
        g: Floats,
        excess: Floats,
        slack: Floats,
        rough: bool = False,
    ) -> Solution:
        """Least squares from `model` and `mean`, with the weights that `Residuals` describes. A
        `rough` fit saves time by keeping fewer digits."""
        n, extra, linear = len(g), int(self._centred), not model.family.hidden
        here, there = model.sites(self.data.x), model.sites(self._y)
        size = float(np.sqrt(np.mean(g**2 * excess))) or 1.0
        b, weights = torch.from_numpy(g / size), (torch.from_numpy(excess), torch.from_numpy(slack))
        cached: dict[tuple[bool, ...], Tensor] = {}

        def jacobian(theta: Tensor) -> Tensor:
            key = tuple((theta[len(theta) - model.degree :] < 0).tolist())
            if linear and cached and key not in cached:  # only the signs of the tail differ
                other, A = next(iter(cached.items()))
                flips = A.new_tensor(
                    [1.0 if a == b else -1.0 for a, b in zip(key, other, strict=True)]
                )
                cached[key] = A * pad(flips, (len(theta) - model.degree, extra), value=1.0)
            elif key not in cached or not linear:
                A = there.jacobian(theta, self._row, self._weight, n)
                A -= here.jacobian(theta, torch.arange(n), self._speed, n)
                cached[key] = pad(A, (0, extra), value=-1.0)
            return cached[key]

        def residuals(whole: Tensor) -> Residuals:
            theta = whole[: len(whole) - extra]
            if linear:
                return Residuals(b + jacobian(theta) @ whole, lambda: jacobian(theta), *weights)
            ahead = b.index_add(0, self._row, self._weight * there.values(theta))
            values = ahead - self._speed * here.values(theta) - extra * whole[-1]
            return Residuals(values, lambda: jacobian(theta), *weights)

        whole = torch.cat([model.scaled(1 / size).theta, b.new_full((extra,), mean / size)])
        roughness = pad(model.roughness, (0, extra))
        if self._centred:  # any constant can be added to a solution, so pin its average
            level = here.jacobian(model.theta, torch.zeros(n, dtype=torch.int64), weights[1] / n, 1)
            roughness = torch.cat([roughness, pad(level, (0, extra)) * tuning.PINNING])
        if linear and not model.degree and (excess == slack).all() and not rough:
            root, roughness = weights[0].sqrt()[:, None], roughness * tuning.EXACT_SMOOTHING
            whole = solve(root * jacobian(model.theta), root * -b[:, None], roughness)[:, 0]
        else:
            roughness = roughness * tuning.SMOOTHING
            whole = minimise(residuals, whole, roughness, tuning.EQUATION_STEPS, linear)
        fitted = replace(model, theta=whole[: len(whole) - extra]).scaled(size)
        residual = size * residuals(whole).values.numpy()
        return Solution(fitted, extra * size * float(whole[-1]), residual)

    def solve(self, family: Family, g: Floats) -> Solution:
        """The least-squares solution, taken to be constant beyond the box."""
        ones = np.ones(len(g))
        found = self._fit(Model.zero(family), 0.0, g, ones, ones)
        if self.data.noisy:
            return Solution(*refit(found.model, self.data, self._h, g, self._centred))
        return found

    def _inside(self, zero: Model, g: Floats, inside: Bools, rough: bool) -> Solution:
        """The least-squares solution in the box. The one for -g is the opposite of that for g."""
        if self._last:
            family, before, found = self._last
            if family is zero.family and np.array_equal(g, -before):
                return Solution(found.model.scaled(-1), -found.mean, -found.residual)
        weights = inside.astype(np.float64)
        found = self._fit(zero, 0.0, g, weights, weights, rough)
        self._last = zero.family, g, found
        return found

    def _least_degree(self, model: Model, demand: Floats) -> int:
        """The lowest degree of a tail whose steps grow about as fast as the demand does."""
        frame, data = model.family.frame, self.data
        here, there = (frame.distances(x) / model.reach for x in (data.x, data.y))
        near, speed = here.sum(axis=0) <= tuning.NEAR_WIDTHS, self._speed.numpy()

        def growth(values: Floats) -> float:
            return float(values.max(initial=0) / (values[near].max(initial=0) + TINY))

        for degree in range(tuning.HIGHEST_DEGREE):
            steps = np.abs(self._h * there**degree - here[:, data.row] ** degree).sum(axis=0)
            supply = speed * data.mean(steps) if degree else speed
            if growth(demand) <= tuning.OUTGROWN * max(growth(supply), 1):
                return degree
        return tuning.HIGHEST_DEGREE

    def dominate(self, family: Family, g: Floats, tight: float, tolerance: float) -> Solution:
        """A supersolution: u >= g + E[h u(X')] to about `tolerance`, also far outside the box.
        Such a u dominates the solution, which means that it is at least as large.

        Negative residuals count `tight` times, and not at all beyond the box. The tail has the
        lowest degree that works, and is given a margin so that it still works at infinity.
        """
        frame, zero = family.frame, Model.zero(family)
        past = frame.distances(self.data.x).sum(axis=0) / zero.reach
        outside = past > 0
        scale = np.maximum(1, np.abs(g) / (np.abs(g[~outside]).max() + TINY))
        aim = g + tuning.TAIL_MARGIN * np.abs(g) * np.minimum(past / tuning.MARGIN_FROM, 1)
        costly = frame.d >= tuning.COSTLY_DIMENSION
        first = self._inside(zero, g, ~outside, costly)
        best, least = first, np.inf
        size = float(np.abs(first.model(self.data.x)).max()) * tuning.FIRST_TAIL
        lowest = self._least_degree(zero, g)
        for degree in range(lowest, tuning.HIGHEST_DEGREE + 1 if frame.open_sides else 1):
            excess = 1 / (scale * (1 + past) ** max(degree - 2, 0)) ** 2  # relative to the tail
            slack = excess * np.where(outside, tuning.FAR_SLACK / (1 + past) ** 2, tight)
            found = self._fit(first.model.with_tail(degree, size), first.mean, aim, excess, slack)
            violation = (found.residual - (aim - g)) / scale
            worst = float(violation.max())
            worst += max(found.mean - first.mean, 0.0)  # a higher mean can hide a poor tail
            if worst < tuning.DEGREE_GAIN * least:
                best, least = found, worst
            holds = (violation[past >= tuning.MARGIN_FROM] <= 0).all()
            idle = degree >= tuning.SURE_DEGREE and best is not found
            if least <= tolerance or (costly and (holds or idle)):
                break
        if frame.open_sides and not best.model.degree and np.ptp(self._speed.numpy()):
            best = replace(best, model=best.model.with_tail(1, size * tuning.LEAST_TAIL))
        return best
