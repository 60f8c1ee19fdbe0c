"""Fits q(y) = integral of q(x) p(x, y) dx, with q integrating to 1, on a frame's box."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from certify.core import Floats, NotCertified, runtime
from certify.core.graph import Node
from certify.core.model import Chain
from certify.learn import tuning
from certify.learn.family import Family, Model
from certify.learn.trainer import Residuals, minimise, solve
from certify.learn.transitions import training_states
from certify.simulation.frame import LARGEST_WITNESS, Frame, grid
from certify.simulation.points import PointProgram


class Rule(NamedTuple):
    """A quadrature rule: the integral of f over a frame's box is about f(x) @ weight."""

    x: Floats
    weight: Floats


def stretch(frame: Frame, x: Floats) -> Floats:
    """The volume of states for each unit of volume in the frame's unit cube, at each state."""
    low, high = (np.arcsinh((end - frame.centre) / frame.scale) for end in (frame.low, frame.high))
    slopes = np.hypot(frame.scale[:, None], x - frame.centre[:, None]) * (high - low)[:, None]
    return np.asarray(slopes.prod(axis=0))


def rule(frame: Frame, count: int, order: int = 4) -> Rule:
    """About `count` nodes: Gauss panels of this order, or in many dimensions Sobol points."""
    if frame.d > LARGEST_WITNESS:
        engine = torch.quasirandom.SobolEngine(frame.d, scramble=True, seed=count)
        u, weight = engine.draw(count, dtype=torch.float64).numpy().T, np.full(count, 1 / count)
    else:
        panels = max(1, round(count ** (1 / frame.d) / order))
        t, w = np.polynomial.legendre.leggauss(order)
        u = grid([(np.arange(panels)[:, None] + (1 + t) / 2).ravel() / panels] * frame.d)
        weight = grid([np.tile(w / 2 / panels, panels)] * frame.d).prod(axis=0)
    x = frame.states(u)
    return Rule(x, weight * stretch(frame, x))


def fine_rule(frame: Frame) -> Rule:
    return rule(frame, tuning.DENSITY_NODES_IN_A_PLANE if frame.d == 2 else tuning.DENSITY_NODES)


def tabulate(chain: Chain, p: Node, x: Floats, y: Floats) -> Floats:
    """p(x[:, i], y[:, j]) at [i, j]."""
    program, n = PointProgram([p], chain.x, chain.next), y.shape[1]
    table, rows = np.empty((x.shape[1], n)), max(1, tuning.PAIRS_AT_ONCE // n)
    select = np.divmod(np.arange(rows * n), n)
    for start in range(0, len(table), rows):
        part = table[start : start + rows]
        chosen = [columns[: part.size] for columns in select]
        part[:] = program.values(x[:, start : start + rows], y, select=chosen).reshape(-1, n)
    if not np.isfinite(table).all():
        i, j = np.argwhere(~np.isfinite(table))[0]
        step = f"from {chain.place(x[:, i])} to {chain.place(y[:, j])}"
        raise NotCertified(f"the kernel is undefined or overflows on the step {step}")
    table[np.abs(table) < tuning.LEAST_KERNEL] = 0
    return table


@dataclass(frozen=True)
class Learned:
    """A model's positive part times `factor` on its frame's box, and 0 outside."""

    model: Model
    factor: float

    def __call__(self, x: Floats) -> Floats:
        frame, x = self.model.family.frame, np.asarray(x, dtype=np.float64)
        return np.where(frame.holds(x), self.factor * np.maximum(self.model(x), 0), 0.0)


def fit(chain: Chain, p: Node, family: Family, rng: np.random.Generator) -> Learned:
    """Least squares on the residual's mass around each training state, and on the total mass."""
    frame = family.frame
    inside = frame.unit(training_states(family, rng)).clip(tuning.INSET, 1 - tuning.INSET)
    nodes, y = fine_rule(frame), frame.states(inside)
    unit, n, count = float(stretch(frame, frame.centre[:, None])[0]), y.shape[1], len(nodes.weight)
    # The equation for the total mass weighs as much as the n others together.
    share, emphasis = stretch(frame, y) / unit, np.sqrt(n)
    table = tabulate(chain, p, nodes.x, y).T
    table *= share[:, None]
    operator = torch.from_numpy(np.vstack([table, np.full(count, emphasis / unit)]))
    operator *= torch.from_numpy(nodes.weight)
    own, target = torch.from_numpy(share), torch.zeros(n + 1, dtype=torch.float64)
    target[n] = emphasis
    here, there, ones = family.sites(y), family.sites(nodes.x), torch.ones_like(target)

    def jacobian(theta: Tensor) -> Tensor:
        basis = there.jacobian(theta, torch.arange(count), ones.new_ones(count), count)
        return operator @ basis - here.jacobian(theta, torch.arange(n), own, n + 1)

    def residuals(theta: Tensor) -> Residuals:
        values = operator @ there.values(theta) - target
        values[:n] -= own * here.values(theta)
        return Residuals(values, lambda: jacobian(theta), ones, ones)

    theta, linear = family.start().clone(), slice(family.hidden, None)
    first, later = (family.roughness * weight for weight in tuning.DENSITY_SMOOTHING)
    roughness = first if family.hidden else family.roughness * tuning.EXACT_SMOOTHING
    theta[linear] = solve(jacobian(theta)[:, linear], target[:, None], roughness[:, linear])[:, 0]
    for _ in range(tuning.DENSITY_ROUNDS if family.hidden else 0):
        close = residuals(theta).values.norm() < tuning.CLOSE_ENOUGH * emphasis
        if close or runtime.current().expired:
            break
        theta = minimise(residuals, theta, later, tuning.DENSITY_STEPS, linear=False)
    model = Model(family, theta)
    return Learned(model, float(1 / (Learned(model, 1.0)(nodes.x) @ nodes.weight)))
