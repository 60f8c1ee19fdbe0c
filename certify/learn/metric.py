"""Fits the quadratic norm |Tv| in which the Jacobians of a chain contract best."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor

from certify.core import Floats
from certify.core.theorems.norms import Norm
from certify.learn import tuning
from certify.simulation.tuning import HUGE


class Metric:
    """Solves Q = I + E[J'QJ] / r^2, with Q = T'T, from a stack of sampled Jacobians.

    Where they vary and the dimension allows, the map from Q to E[J'QJ] is "lifted" to a matrix that
    acts on the entries of Q. Otherwise the mean Jacobian stands for them all. `decay` is -log r for
    the least r at which there is a solution.
    """

    def __init__(self, jacobians: Floats) -> None:
        J = torch.from_numpy(jacobians)
        self._d = J.shape[1]
        self._lifted = self._d <= tuning.LARGEST_LIFTED and bool((J[0] != J).any())
        self._operator, self._power = J.mean(dim=0), 2 if self._lifted else 1
        if self._lifted:
            self._operator = torch.einsum("nki,nlj->ijkl", J, J).flatten(2).flatten(0, 1) / len(J)
        radius = float(torch.linalg.eigvals(self._operator).abs().max()) ** (1 / self._power)
        self.decay = -math.log(max(radius, tuning.LEAST_RADIUS))

    def _factor(self, rate: float) -> Tensor:
        """T for this rate. Each pass doubles the number of terms in the sum for Q."""
        T = torch.eye(self._d, dtype=torch.float64)
        A, Q = self._operator / rate**self._power, T.ravel()
        for _ in range(tuning.DOUBLINGS):
            if self._lifted:
                Q = Q + A @ Q
            else:
                T = torch.linalg.qr(torch.cat([T, T @ A]), mode="r").R
            A = A @ A
            if not tuning.NEGLIGIBLE < A.abs().max() < HUGE:
                break
        return torch.linalg.cholesky_ex(Q.view(T.shape), upper=True).L if self._lifted else T

    def norm(self, share: float) -> Norm | None:
        """The norm that aims at a share of the best decay. A lower share is better conditioned."""
        return _norm(self._factor(math.exp(-share * self.decay)))


def _norm(T: Tensor) -> Norm | None:
    T = T / T.abs().max()
    S = torch.linalg.solve_triangular(T, torch.eye(len(T), dtype=T.dtype), upper=True)
    if not np.abs(S.numpy()).max() < HUGE:
        return None
    return Norm(kind="directional", basis=T.tolist(), inverse=S.tolist())


def statewise(jacobians: Floats) -> Norm | None:
    """For Jacobians indexed by state and draw, the norm that contracts best state by state. Pooling
    them would let the states' differences cancel. The loss also penalises T's condition number."""
    J = torch.from_numpy(jacobians)
    eye = torch.eye(J.shape[-1], dtype=J.dtype)
    raw = torch.zeros_like(eye, requires_grad=True)

    def basis() -> Tensor:
        return (eye + raw.triu(1)) * raw.diagonal().exp()

    optimiser = torch.optim.Adam([raw])
    for step in range(tuning.NORM_STEPS):
        optimiser.param_groups[0]["lr"] = tuning.NORM_RATE * (1 - step / tuning.NORM_STEPS)
        T = basis()
        S = torch.linalg.inv(T)
        A = T @ J @ S
        top = torch.linalg.eigvalsh((A.mT @ A).mean(dim=1) + tuning.NEGLIGIBLE * eye)[:, -1]
        growth = top.pow(tuning.WORST_POWER).mean().log()
        cost = tuning.CONDITION_COST * growth.detach().abs() * (T.norm() * S.norm()).log()
        optimiser.zero_grad()
        (growth + cost).backward()
        optimiser.step()
    return _norm(basis().detach())
