"""Learns log V for the contractive drift equation V = 1 + KV / r, for rates r up to the best.

Here KV(x) = E[Df(x) V(f(x))], and the decay of a rate r is -log r.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from certify.core import Floats, runtime
from certify.learn import tuning
from certify.learn.family import Family, Model
from certify.learn.trainer import Residuals, minimise
from certify.learn.transitions import Transitions
from certify.simulation.tuning import HUGE, TINY

_LARGEST_LOG = math.log(HUGE)


@dataclass(frozen=True)
class Fit:
    """A model of log V, judged at states that it was not trained on. `decay` is the least
    -log(KV / V) among them, which is taken at `worst`. `floor` is the least V - KV, with V scaled
    to have the minimum 1."""

    model: Model
    decay: float
    floor: float
    worst: Floats


class Ratio:
    """log(KV / V) at some states, as a function of the parameters of log V."""

    def __init__(self, data: Transitions, model: Model) -> None:
        self.directional = len(data.terms) > 1
        live = np.flatnonzero(data.terms.any(axis=0) | self.directional)
        self.here, self.there = model.sites(data.x), model.sites(data.y[:, live])
        self.row, self.n = torch.from_numpy(data.row[live]), data.x.shape[1]
        self._weight = torch.from_numpy(data.weight[live])
        self._terms = torch.from_numpy(data.terms[:, live].T.copy())

    def _sum(self, values: Tensor) -> Tensor:
        return values.new_zeros(self.n, *values.shape[1:]).index_add_(0, self.row, values)

    def __call__(self, theta: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """log V, log(KV / V), and each transition's share of the latter's gradient."""
        psi, ahead = self.here.values(theta), self.there.values(theta)
        peak = torch.full_like(psi, -HUGE).scatter_reduce_(0, self.row, ahead, "amax")
        mass = self._weight * (ahead - peak[self.row]).exp()
        if self.directional:  # KV is the geometric mean of E[V] and the top eigenvalue of E[V A'A]
            d = math.isqrt(self._terms.shape[1])
            matrices = self._sum(mass[:, None] * self._terms).view(-1, d, d).nan_to_num()
            top = torch.linalg.eigh(matrices)[1][..., -1]
            pairs = (top[:, :, None] * top[:, None]).flatten(1)
            factors = [mass, mass * (pairs[self.row] * self._terms).sum(dim=1).clamp(min=0)]
        else:
            factors = [mass * self._terms[:, 0]]
        sums = [self._sum(factor) + TINY for factor in factors]
        shares = [factor / s[self.row] for factor, s in zip(factors, sums, strict=True)]
        log_ratio = torch.stack(sums).log().mean(dim=0) + peak - psi
        return psi, log_ratio.clamp(min=-_LARGEST_LOG), torch.stack(shares).mean(dim=0)


def _judged(model: Model, ratio: Ratio, x: Floats) -> Fit:
    psi, log_ratio, _ = ratio(model.theta)
    V = (psi - psi.min()).clamp(max=_LARGEST_LOG).exp()
    floor = float((V * -log_ratio.clamp(max=_LARGEST_LOG).expm1()).min())
    return Fit(model, -float(log_ratio.max()), floor, x[:, int(log_ratio.argmax())])


def _train(model: Model, ratio: Ratio, decay: float, margin: Floats, outside: Floats) -> Model:
    """Solve V = 1 + KV / r(x), with -log r = decay (1 + margin); past the box, V >= that.

    The residual is the logarithm of the right side over the left.
    """
    wanted, rows = torch.from_numpy(decay * (1 + margin)), torch.arange(ratio.n)
    tolerance = min(decay, 1.0) * tuning.DRIFT_TOLERANCE + wanted - decay
    far = tuning.FAR_DRIFT_SLACK / (1 + outside) ** 2
    slack = torch.from_numpy(np.where(outside > 0, far, tuning.DRIFT_SLACK))

    def residuals(theta: Tensor) -> Residuals:
        psi, log_ratio, shares = ratio(theta)
        values = torch.logaddexp(-psi, log_ratio + wanted)

        def derivative() -> Tensor:
            carried = (log_ratio + wanted - values).exp()
            A = ratio.there.jacobian(theta, ratio.row, shares * carried[ratio.row], ratio.n)
            return A.sub_(ratio.here.jacobian(theta, rows, torch.ones_like(psi), ratio.n))

        # The term 1 / V leaves room for error, so states where V is small weigh less.
        room = tolerance + (-psi).exp().clamp(max=decay) * tuning.ROOM_SHARE
        weight = (tolerance.min() / room).square()
        # Where V would have to dip sharply to meet the equation, the inequality is left slack.
        fading = 1 + (values / tolerance).square()
        return Residuals(values, derivative, weight, weight * slack / fading)

    linear = not model.family.hidden
    roughness = model.roughness * tuning.DRIFT_SMOOTHING * min(decay, 1.0)
    steps = tuning.SPLINE_DRIFT_STEPS if linear else tuning.NETWORK_DRIFT_STEPS
    return replace(model, theta=minimise(residuals, model.theta, roughness, steps, linear))


def frontier(
    family: Family, data: Transitions, check: Transitions, most: float, margin: Floats, rounds: int
) -> list[Fit]:
    """Fits along the frontier: the trade-off between a fast rate and a small pre-multiplier.

    They are trained on `data` and judged on `check`. Their target decays come from a bisection
    between 0 and about `most`. A target whose fit improves on the best so far becomes the lower
    end, and any other the upper end. It stops when the range is as narrow as `rounds` successes
    would make it.
    """
    model = Model.zero(family)
    outside = family.frame.distances(data.x).sum(axis=0) / model.reach
    # If a constant V does not contract fast enough past the box, V must grow there.
    if outside.any() and Ratio(data, model)(model.theta)[1][outside > 0].max() > -most:
        model = model.with_tail(1, tuning.FIRST_SLOPE)
    ratio, checked, fits = Ratio(data, model), Ratio(check, model), list[Fit]()
    best, low, high = 0.0, 0.0, tuning.OVERSHOOT * most
    while len(fits) < (rounds + tuning.SPARE_FITS if best else tuning.FIRST_TRIES):
        target = low + (tuning.RETREAT if fits and not best else tuning.ADVANCE) * (high - low)
        runtime.current().progress(f"training for the rate {math.exp(-target):.6g}")
        fits.append(fit := _judged(_train(model, ratio, target, margin, outside), checked, check.x))
        if fit.decay > best + tuning.LEAST_GAIN * (target - low):
            model, low = fit.model, max(target, min(fit.decay, tuning.BELOW_THE_TOP * high))
        else:
            high = target
        best = max(best, fit.decay)
        narrow = high - low < tuning.ALLOWANCE * (1 - tuning.ADVANCE) ** rounds * high
        if narrow or runtime.current().expired:
            break
    return fits
