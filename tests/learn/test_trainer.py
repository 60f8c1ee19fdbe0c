"""The trainer on least-squares problems with known solutions."""

import numpy as np
import pytest
import torch

from certify.learn.trainer import Residuals, minimise, solve


def test_both_solvers_agree_with_the_normal_equations():
    rng = np.random.default_rng(0)
    A, b, R = rng.normal(size=(30, 5)), rng.normal(size=30), rng.normal(size=(2, 5))
    expected = np.linalg.solve(A.T @ A + R.T @ R, A.T @ b)
    A, b, R = map(torch.from_numpy, (A, b, R))
    ones = torch.ones_like(b)

    def residuals(theta):
        return Residuals(A @ theta - b, lambda: A, ones, ones)

    assert solve(A, b[:, None], R)[:, 0].numpy() == pytest.approx(expected)
    assert minimise(residuals, A.new_zeros(5), R, 10, True).numpy() == pytest.approx(expected)


def test_it_finds_the_minimum_of_rosenbrocks_function():
    ones = torch.ones(2, dtype=torch.float64)

    def residuals(theta):
        x, y = theta.tolist()
        values = ones.new_tensor([10 * (y - x * x), 1 - x])
        return Residuals(values, lambda: ones.new_tensor([[-20 * x, 10], [-1, 0]]), ones, ones)

    found = minimise(residuals, ones.new_tensor([-1.2, 1]), ones.new_zeros(1, 2), 100, False)
    assert found.numpy() == pytest.approx([1, 1], abs=1e-6)


def test_unequal_weights_give_an_expectile():
    """The minimum of 9 (1 - t)^2 + t^2 is at 0.9."""
    data = torch.tensor([0.0, 1.0], dtype=torch.float64)
    ones = torch.ones_like(data)

    def residuals(theta):
        return Residuals(data - theta, lambda: -ones[:, None], 9 * ones, ones)

    found = minimise(residuals, data.new_full((1,), -3), data.new_zeros(1, 1), 20, True)
    assert found.item() == pytest.approx(0.9)
