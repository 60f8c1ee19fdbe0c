"""Each family's Jacobian against finite differences, and the shape of a network."""

import numpy as np
import pytest
import torch

from certify.case.case import Settings
from certify.core import TooLarge
from certify.core.model.chain import Axis
from certify.learn import tuning
from certify.learn.family import Model
from certify.learn.network import Network
from certify.learn.spline import Spline
from certify.learn.trainer import family_for
from certify.simulation.frame import Frame


def frame(d, integer=False):
    axes = (Axis("x", 0, np.inf, integer), *[Axis("y", 0, 4)] * (d - 1))
    return Frame.of(axes, np.zeros(d), np.full(d, 4.0))


FAMILIES = {
    "spline": lambda d, rng: Spline(frame(d), 25),
    "table": lambda d, rng: Spline(frame(d, integer=True), 25),
    **{f"depth {k}": lambda d, rng, k=k: Network(frame(d), 4, k, rng) for k in (1, 2, 3)},
}


@pytest.mark.parametrize("degree", [0, 2])
@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize("name", FAMILIES)
def test_the_jacobian_matches_finite_differences(name, d, degree, monkeypatch):
    monkeypatch.setattr(tuning, "NETWORK_AT_ONCE", 500)  # so that rows span several pieces
    rng = np.random.default_rng(0)
    model = Model.zero(FAMILIES[name](d, rng)).with_tail(degree)
    theta = model.theta + torch.from_numpy(rng.normal(size=len(model.theta)))
    sites = model.sites(rng.uniform(0, 6, (d, 60)))
    row, weight = torch.arange(60) // 20, torch.from_numpy(rng.normal(size=60))

    def sums(theta):
        return (weight * sites.values(theta)).view(3, 20).sum(dim=1)

    steps = 1e-6 * torch.eye(len(theta), dtype=torch.float64)
    expected = torch.stack([(sums(theta + h) - sums(theta - h)) / 2e-6 for h in steps], dim=1)
    assert sites.jacobian(theta, row, weight, 3).numpy() == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("name", FAMILIES)
def test_a_model_starts_at_zero_and_scales_linearly(name):
    rng = np.random.default_rng(0)
    family, x = FAMILIES[name](2, rng), rng.uniform(0, 4, (2, 10))
    assert not Model.zero(family)(x).any()
    assert Model.zero(family)(x[:, :0]).shape == (0,)
    model = Model(family, family.start() + 0.3)
    assert model.scaled(-2)(x) == pytest.approx(-2 * model(x))


def test_depth_applies_to_the_default_method():
    settings, rng = Settings(learner="network", width=5, depth=3), np.random.default_rng(0)
    assert len(family_for(frame(2), settings, rng).start()) == 3 * 5 + 2 * 6 * 5 + 6


def test_a_deep_network_is_narrow_by_default_and_refused_if_too_wide():
    rng = np.random.default_rng(0)
    assert len(Network(frame(2), None, 32, rng).start()) <= tuning.USUAL_WEIGHTS + 1
    Network(frame(2), 42, 2, rng)
    with pytest.raises(TooLarge) as refusal:
        Network(frame(2), 43, 2, rng)
    assert "`--width` to 42 " in refusal.value.advice
