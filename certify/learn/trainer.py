"""The trainer: damped Gauss-Newton on the residuals of an equation, for any family."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from certify.case.case import Settings
from certify.core import runtime
from certify.learn.family import Family
from certify.learn.network import Network
from certify.learn.spline import Spline
from certify.simulation.frame import LARGEST_WITNESS, Frame

_ROWS_AT_ONCE = 256  # of a product of matrices, between two checkpoints
_COEFFICIENTS = {1: 64, 2: 576, 3: 1000, 4: 1296}


class Residuals(NamedTuple):
    """Each residual counts `excess` times its square if positive, and `slack` times if negative."""

    values: Tensor
    jacobian: Callable[[], Tensor]
    excess: Tensor
    slack: Tensor


@contextmanager
def reproducible() -> Iterator[None]:
    """Torch's linear algebra gives other bits on other numbers of threads, so training uses one."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def family_for(
    frame: Frame, settings: Settings, rng: np.random.Generator, finer: float = 1
) -> Family:
    if settings.learner == "network" or frame.d > LARGEST_WITNESS:
        return Network(
            frame, settings.width or (24 if frame.d == 1 else min(64, 800 // (frame.d + 2))), rng
        )
    return Spline(frame, round(_COEFFICIENTS[frame.d] * finer))


def solve(A: Tensor, b: Tensor, roughness: Tensor) -> Tensor:
    """Linear least squares by QR, which keeps the digits that a nearly singular equation needs."""
    runtime.checkpoint()
    ridge = torch.eye(A.shape[1], dtype=A.dtype) * 1e-13
    stacked = torch.cat([A, roughness, ridge])
    padded = torch.nn.functional.pad(b, (0, 0, 0, len(stacked) - len(b)))
    solution: Tensor = torch.linalg.lstsq(stacked, padded, driver="gels").solution
    return solution


def _gram(A: Tensor) -> Tensor:
    """A'A, which can take seconds."""
    rows = []
    for part in A.T.split(_ROWS_AT_ONCE):
        runtime.checkpoint()
        rows.append(part @ A)
    return torch.cat(rows)


def minimise(
    residuals: Callable[[Tensor], Residuals],
    theta: Tensor,
    roughness: Tensor,
    steps: int,
    linear: bool,
) -> Tensor:
    """Levenberg-Marquardt. The weights are held fixed while a step is judged."""
    penalty = _gram(roughness)
    damping, stalled = 1e-12 if linear else 1e-4, 0
    current = residuals(theta)

    def loss(values: Tensor, theta: Tensor) -> float:
        weights = torch.where(values > 0, current.excess, current.slack)
        return float(weights @ values.square() + theta @ penalty @ theta)

    for _ in range(steps):
        before = loss(current.values, theta)
        root = torch.where(current.values > 0, current.excess, current.slack).sqrt()
        A = current.jacobian() * root[:, None]
        normal, gradient = _gram(A) + penalty, A.T @ (root * current.values) + penalty @ theta
        scale = normal.diagonal().median() + normal.diagonal() * linear + 1e-300
        for attempt in range(12):
            runtime.checkpoint()
            if not (linear and attempt % 4):
                factor, _ = torch.linalg.cholesky_ex(normal + torch.diag(damping * scale))
                step = torch.cholesky_solve(gradient[:, None], factor)[:, 0]
            trial = residuals(theta - step)
            if (after := loss(trial.values, theta - step)) < before:
                break
            step, damping = step / 3, damping * (10 if linear else 4)
        else:
            break
        theta, current, damping = theta - step, trial, max(damping / (30 if linear else 5), 1e-14)
        stalled = stalled + 1 if after > (0.97 if linear else 0.99) * before else 0
        if stalled > (0 if linear and not attempt else 4) or runtime.current().expired:
            break
    return theta
