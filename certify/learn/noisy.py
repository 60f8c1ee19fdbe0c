"""Linear equations whose expectations are means of independent draws.

Least squares would also minimise the variance of those means, which flattens u. Galerkin's method
avoids that: it makes the residual orthogonal to the family's own functions at the training states.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import torch

from certify.core import Floats
from certify.learn import tuning
from certify.learn.family import Model
from certify.learn.trainer import solve
from certify.learn.transitions import Transitions
from certify.simulation.tuning import TINY


def refit(
    model: Model, data: Transitions, h: Floats, g: Floats, centred: bool
) -> tuple[Model, float, Floats]:
    """New linear parameters, the mean, and the residual scaled to leave out its sampling noise."""
    n, family = len(g), model.family
    linear, row, b = slice(family.hidden, None), torch.from_numpy(data.row), torch.from_numpy(g)
    here, there = model.sites(data.x), model.sites(data.y)
    basis = here.jacobian(model.theta, torch.arange(n), torch.ones_like(b), n)[:, linear]
    A = there.jacobian(model.theta, row, torch.from_numpy(data.weight * h), n)[:, linear] - basis
    A = torch.nn.functional.pad(A, (0, int(centred)), value=-1.0)  # the column of the mean
    directions, sizes, _ = torch.linalg.svd(basis, full_matrices=False)
    tests = directions[:, sizes > tuning.RANK * sizes[0]].T
    roughness = torch.nn.functional.pad(family.roughness[:, linear], (0, int(centred)))
    found = solve(tests @ A, -tests @ b[:, None], roughness * tuning.SMOOTHING)[:, 0]
    theta = torch.cat([model.theta[: family.hidden], found[: basis.shape[1]]])
    residual = (b + A @ found).numpy()
    ahead = h * there.values(theta).numpy()
    noise = float(data.mean(data.weight * (ahead - data.mean(ahead)[data.row]) ** 2).mean())
    square = float(np.mean(residual**2)) + TINY
    residual *= np.sqrt(np.clip(1 - noise / square, 1 / n, 1))
    return replace(model, theta=theta), float(found[-1]) * centred, residual
