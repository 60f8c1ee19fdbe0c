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
from certify.learn import tuning
from certify.learn.family import Family
from certify.learn.network import Network
from certify.learn.spline import Spline
from certify.simulation.frame import LARGEST_WITNESS, Frame
from certify.simulation.tuning import TINY


class Residuals(NamedTuple):
    """Each residual counts `excess` times its square if positive, and `slack` times if negative."""

    values: Tensor
    jacobian: Callable[[], Tensor]
    excess: Tensor
    slack: Tensor


_Problem = Callable[[Tensor], Residuals]  # the residuals at any parameters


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
    """A spline where a table can hold it, unless a network is asked for."""
    if settings.learner == "network" or frame.d > LARGEST_WITNESS:
        return Network(frame, settings.width, settings.depth or 1, rng)
    return Spline(frame, round(tuning.COEFFICIENTS[frame.d] * finer))


def solve(A: Tensor, b: Tensor, roughness: Tensor) -> Tensor:
    """The x that minimises |Ax - b|^2 + |roughness @ x|^2. QR keeps the digits that a nearly
    singular equation needs."""
    runtime.checkpoint()
    ridge = torch.eye(A.shape[1], dtype=A.dtype) * tuning.RIDGE
    stacked = torch.cat([A, roughness, ridge])
    padded = torch.nn.functional.pad(b, (0, 0, 0, len(stacked) - len(b)))
    solution: Tensor = torch.linalg.lstsq(stacked, padded, driver="gels").solution
    return solution


def _gram(A: Tensor, weights: Tensor) -> Tensor:
    """A' diag(weights) A, a block of its lower triangle at a time, so that the time limit can
    interrupt it. A block needs only the rows of A that touch it, which for a spline are few."""
    A, weights = A[weights != 0], weights[weights != 0]
    lower = A.new_zeros(A.shape[1], A.shape[1])
    for start in range(0, A.shape[1], tuning.ROWS_AT_ONCE):
        runtime.checkpoint()
        end = start + tuning.ROWS_AT_ONCE
        rows = A[touching := A[:, start:end].any(dim=1), :end]
        lower[start:end, :end] = (rows[:, start:].T * weights[touching]) @ rows
    return lower.tril() + lower.tril(-1).T


def minimise(
    residuals: _Problem, theta: Tensor, roughness: Tensor, steps: int, linear: bool
) -> Tensor:
    """Levenberg-Marquardt on the weighted squares of the residuals, plus |roughness @ theta|^2.

    The weights are held fixed while a step is judged. `linear` says that the family is linear.
    While the Jacobian is the same tensor, only the rows whose weights changed are summed again.
    """
    penalty = _gram(roughness, roughness.new_ones(len(roughness)))
    damping, up, down, slow = tuning.LINEAR_SCHEDULE if linear else tuning.NETWORK_SCHEDULE
    current, stalled = residuals(theta), 0
    A, normal, summed = None, penalty, torch.zeros(())

    def loss(values: Tensor, theta: Tensor) -> float:
        weights = torch.where(values > 0, current.excess, current.slack)
        return float(weights @ values.square() + theta @ penalty @ theta)

    for _ in range(steps):
        before = loss(current.values, theta)
        weights = torch.where(current.values > 0, current.excess, current.slack)
        if A is not (A := current.jacobian()):
            normal, summed = penalty, torch.zeros(())
        normal, summed = normal + _gram(A, weights - summed), weights
        gradient = A.T @ (weights * current.values) + penalty @ theta
        scale = normal.diagonal().median() + normal.diagonal() * linear + TINY
        for attempt in range(tuning.ATTEMPTS):
            runtime.checkpoint()
            if not (linear and attempt % tuning.SOLVE_EVERY):
                factor, _ = torch.linalg.cholesky_ex(normal + torch.diag(damping * scale))
                step = torch.cholesky_solve(gradient[:, None], factor)[:, 0]
            trial = residuals(moved := theta - step)
            if (after := loss(trial.values, moved)) < before:
                break
            step, damping = step / tuning.SHORTEN, damping * up
        else:
            break
        theta, current, damping = moved, trial, max(damping / down, tuning.LEAST_DAMPING)
        stalled = stalled + 1 if after > slow * before else 0
        # For a linear family, a first attempt that stalls has reached the minimum.
        patience = 0 if linear and not attempt else tuning.PATIENCE
        if stalled > patience or runtime.current().expired:
            break
    return theta
