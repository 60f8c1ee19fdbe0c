"""Fits the quadratic norm |Tv| in which the Jacobians of a chain contract best."""

from __future__ import annotations

import math

import numpy as np
import torch
from torch import Tensor

from certify.core import Floats
from certify.core.theorems.norms import Norm

_LARGEST_LIFTED = 16  # dimension up to which the spread of the Jacobians is taken into account
_DOUBLINGS = 40
_DESCENT_STEPS = 150


class Metric:
    """Solves Q = I + E[J'QJ] / r^2, with Q = T'T, from a stack of sampled Jacobians."""

    def __init__(self, jacobians: Floats) -> None:
        J = torch.from_numpy(jacobians)
        self._d = J.shape[1]
        self._lifted = self._d <= _LARGEST_LIFTED and bool((J[0] != J).any())
        lifted = (
            torch.einsum("nki,nlj->ijkl", J, J).flatten(2).flatten(0, 1) / len(J)
            if self._lifted
            else None
        )
        self._operator = J.mean(dim=0) if lifted is None else lifted
        radius = float(torch.linalg.eigvals(self._operator).abs().max()) ** (
            0.5 if self._lifted else 1
        )
        self.decay = -math.log(max(radius, 0.01))

    def _factor(self, rate: float) -> Tensor:
        """Each pass doubles the number of terms in the sum for Q."""
        T = torch.eye(self._d, dtype=torch.float64)
        A, Q = self._operator / rate ** (2 if self._lifted else 1), T.ravel()
        for _ in range(_DOUBLINGS):
            if self._lifted:
                Q = Q + A @ Q
            else:
                T = torch.linalg.qr(torch.cat([T, T @ A]), mode="r").R
            A = A @ A
            if not 1e-12 < A.abs().max() < 1e100:
                break
        return torch.linalg.cholesky_ex(Q.view(T.shape), upper=True).L if self._lifted else T

    def norm(self, share: float) -> Norm | None:
        """The norm that aims at a share of the best decay. A lower share is better conditioned."""
        return _norm(self._factor(math.exp(-share * self.decay)))


def _norm(T: Tensor) -> Norm | None:
    T = T / T.abs().max()
    S = torch.linalg.solve_triangular(T, torch.eye(len(T), dtype=T.dtype), upper=True)
    if not np.abs(S.numpy()).max() < 1e100:
        return None
    return Norm(kind="directional", basis=T.tolist(), inverse=S.tolist())


def statewise(jacobians: Floats) -> Norm | None:
    """For Jacobians indexed by state and draw, the norm that contracts best state by state. Pooling
    them would let the states' differences cancel. A poor condition number costs a little."""
    J = torch.from_numpy(jacobians)
    eye = torch.eye(J.shape[-1], dtype=J.dtype)
    raw = torch.zeros_like(eye, requires_grad=True)

    def basis() -> Tensor:
        return (eye + raw.triu(1)) * raw.diagonal().exp()

    optimiser = torch.optim.Adam([raw], lr=0.1)
    for step in range(_DESCENT_STEPS):
        optimiser.param_groups[0]["lr"] = 0.15 * (1 - step / _DESCENT_STEPS)
        T = basis()
        S = torch.linalg.inv(T)
        A = T @ J @ S
        top = torch.linalg.eigvalsh((A.mT @ A).mean(dim=1) + 1e-12 * eye)[:, -1]
        growth = top.pow(4).mean().log()
        loss = growth + 0.01 * growth.detach().abs() * (T.norm() * S.norm()).log()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return _norm(basis().detach())
