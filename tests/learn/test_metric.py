"""Fitted norms against closed forms, and the gradient of their loss against torch."""

import numpy as np
import pytest
import torch

from certify.learn import tuning
from certify.learn.metric import Metric, _gradient, statewise


def norm_of(A, norm):
    return np.linalg.norm(np.array(norm.basis) @ A @ np.array(norm.inverse), 2)


SHEAR = np.array([[0.5, 10], [0, 0.5]])  # its spectral radius is 1/2, and its Euclidean norm 10


@pytest.mark.parametrize("share", [0.5, 0.95])
def test_the_fitted_norm_of_a_matrix_that_is_not_normal(share):
    metric = Metric(SHEAR[None])
    assert metric.decay == pytest.approx(np.log(2))
    assert 0.5 <= norm_of(SHEAR, metric.norm(share)) <= 0.5**share


def test_varying_jacobians_contract_in_mean_square():
    metric = Metric(np.array([0.2 * SHEAR, 1.4 * SHEAR]))  # the factors' mean square is 1
    assert metric.decay == pytest.approx(np.log(2), rel=1e-4)


def test_the_statewise_norm_contracts_at_every_state():
    norm = statewise(np.array([[SHEAR], [-SHEAR]]))  # their mean is 0
    assert 0.5 <= norm_of(SHEAR, norm) < 0.6


def test_the_gradient_of_a_norms_loss_is_torchs():
    rng = np.random.default_rng(0)
    J, raw = rng.normal(size=(5, 4, 3, 3)), torch.tensor(rng.normal(size=(3, 3)) / 3)
    raw.requires_grad_()
    T = (torch.eye(3) + raw.triu(1)) * raw.diagonal().exp()
    A = T @ torch.from_numpy(J) @ T.inverse()
    growth = (
        torch.linalg.eigvalsh((A.mT @ A).mean(dim=1))[:, -1].pow(tuning.WORST_POWER).mean().log()
    )
    cost = tuning.CONDITION_COST * growth.detach().abs() * (T.norm() * T.inverse().norm()).log()
    (growth + cost).backward()
    assert _gradient(J, raw.detach().numpy()) == pytest.approx(raw.grad.numpy(), abs=1e-7)
