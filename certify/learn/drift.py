"""Learns log V for the contractive drift equation V = 1 + KV / r, for rates r up to the best."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from certify.case.opaque import Opaque
from certify.core import Floats, runtime
from certify.core.graph import Node, jacobian
from certify.core.model import Chain
from certify.core.theorems.norms import Norm, gram
from certify.learn.family import Family, Model
from certify.learn.trainer import Residuals, minimise
from certify.learn.transitions import Transitions


@dataclass(frozen=True)
class Fit:
    """`decay` is -log r at the worst state of a spot check, and `floor` the least V - KV there,
    with V scaled to have the minimum 1."""

    model: Model
    decay: float
    floor: float
    worst: Floats


def contraction_terms(chain: Chain, norm: Norm) -> list[Node]:
    """Df, or for the directional drift the entries of A'A."""
    if isinstance(chain, Opaque) and chain.Df:
        return [chain.Df]
    J = jacobian(chain.f, chain.x)
    if norm.kind == "directional":
        return [entry for row in gram(norm.transformed(J)) for entry in row]
    return [norm.lipschitz(J)]


class Ratio:
    """log(KV / V) at some states, as a function of the parameters of log V."""

    def __init__(self, data: Transitions, model: Model) -> None:
        live = np.flatnonzero(data.terms.any(axis=0))
        self.directional = len(data.terms) > 1
        live = np.arange(len(data.row)) if self.directional else live
        self.here, self.there = model.sites(data.x), model.sites(data.y[:, live])
        self.row, self.n = torch.from_numpy(data.row[live]), data.x.shape[1]
        self._weight = torch.from_numpy(data.weight[live])
        self._terms = torch.from_numpy(data.terms[:, live].T.copy())

    def _sum(self, values: Tensor) -> Tensor:
        return values.new_zeros(self.n, *values.shape[1:]).index_add_(0, self.row, values)

    def __call__(self, theta: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """log V, log(KV / V), and each transition's share of the latter's gradient."""
        psi, ahead = self.here.values(theta), self.there.values(theta)
        peak = torch.full_like(psi, -1e30).scatter_reduce_(0, self.row, ahead, "amax")
        mass = self._weight * (ahead - peak[self.row]).exp()
        if self.directional:
            d = math.isqrt(self._terms.shape[1])
            matrices = self._sum(mass[:, None] * self._terms).view(-1, d, d).nan_to_num()
            top = torch.linalg.eigh(matrices)[1][..., -1]
            pairs = (top[:, :, None] * top[:, None]).flatten(1)
            factors = [mass, mass * (pairs[self.row] * self._terms).sum(dim=1).clamp(min=0)]
        else:
            factors = [mass * self._terms[:, 0]]
        sums = [self._sum(factor) + 1e-300 for factor in factors]
        shares = [factor / s[self.row] for factor, s in zip(factors, sums, strict=True)]
        log_ratio = torch.stack(sums).log().mean(dim=0) + peak - psi
        return psi, log_ratio.clamp(min=-700), torch.stack(shares).mean(dim=0)


def spot_check(model: Model, data: Transitions, ratio: Ratio | None = None) -> Fit:
    psi, log_ratio, _ = (ratio or Ratio(data, model))(model.theta)
    floor = float(((psi - psi.min()).clamp(max=600).exp() * -log_ratio.clamp(max=50).expm1()).min())
    return Fit(model, -float(log_ratio.max()), floor, data.x[:, int(log_ratio.argmax())])


def _train(model: Model, ratio: Ratio, decay: float, margin: Floats, outside: Floats) -> Model:
    """Solve V = 1 + KV / r(x), with -log r = decay (1 + margin); past the box, V >= that."""
    wanted = torch.from_numpy(decay * (1 + margin))
    slack = torch.from_numpy(np.where(outside > 0, 1e-6 / (1 + outside) ** 2, 0.05))
    rows, room = torch.arange(ratio.n), min(decay, 1.0) * 0.05 + wanted - decay

    def residuals(theta: Tensor) -> Residuals:
        psi, log_ratio, shares = ratio(theta)
        values = torch.logaddexp(-psi, log_ratio + wanted)

        def derivative() -> Tensor:
            carried = (log_ratio + wanted - values).exp()
            A = ratio.there.gather(theta, ratio.row, shares * carried[ratio.row], ratio.n)
            return A.sub_(ratio.here.gather(theta, rows, torch.ones_like(psi), ratio.n))

        weight = (room.min() / (room + (-psi).exp().clamp(max=decay) / 4)).square()
        # Where V would have to dip sharply to meet the equation, the inequality is left slack.
        return Residuals(
            values, derivative, weight, weight * slack / (1 + (values / room).square())
        )

    linear = not model.family.hidden
    roughness = model.roughness * 0.003 * min(decay, 1.0)
    return replace(
        model, theta=minimise(residuals, model.theta, roughness, 12 if linear else 25, linear)
    )


def frontier(
    family: Family,
    data: Transitions,
    check: Transitions,
    expected_decay: float,
    margin: Floats,
    rounds: int,
) -> list[Fit]:
    """Fits for rising decays, up to the expected one. An aim that fails becomes the cap."""
    model = Model.zero(family)
    outside = family.frame.distances(data.x).sum(axis=0) / model.reach
    if (
        outside.any()
        and float(Ratio(data, model)(model.theta)[1][outside > 0].max()) > -expected_decay
    ):
        model = model.with_tail(1, 0.1)
    ratio, checked = Ratio(data, model), Ratio(check, model)
    fits: list[Fit] = []
    reached, helped, ceiling = 0.0, 0.0, 1.02 * expected_decay
    while len(fits) < (rounds + 3 if reached else 4):
        aim = helped + (0.2 if fits and not reached else 0.62) * (ceiling - helped)
        runtime.current().progress(f"training for the rate {math.exp(-aim):.6g}")
        fit = spot_check(_train(model, ratio, aim, margin, outside), check, checked)
        fits.append(fit)
        if fit.decay > reached + 0.1 * (aim - helped):
            model, helped = fit.model, max(aim, min(fit.decay, 0.999 * ceiling))
        else:
            ceiling = aim
        reached = max(reached, fit.decay)
        if ceiling - helped < 1.1 * 0.38**rounds * ceiling or runtime.current().expired:
            break
    return fits
