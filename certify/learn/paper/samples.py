"""The residuals of the five algorithms, each for one independent draw from each state given."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from certify.core import Floats, memory
from certify.core.graph import Node
from certify.core.model import Chain, draw
from certify.simulation.frame import Frame
from certify.simulation.points import PointProgram
from certify.simulation.stepper import Stepper


class Sample(NamedTuple):
    """Draws of the residual u(x) - g - sum over k of h[k] u(y[k]), along each array's last axis."""

    g: Floats
    h: Floats
    y: Floats


def uniform(frame: Frame, count: int, rng: np.random.Generator) -> Floats:
    half = np.array([axis.integer / 2 for axis in frame.axes])
    return frame.snap(rng.uniform(frame.low - half, frame.high + half, (count, frame.d)).T)


def _step(stepper: Stepper, x: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """One step from each state, with the noise drawn a piece at a time."""
    noise = stepper.chain.noise
    parts = memory.pieces(x.shape[1], len(noise))
    steps = [stepper(x[:, p.start : p.stop], draw(noise, rng, len(p))) for p in parts]
    return np.hstack([y for y, _ in steps]), np.hstack([values for _, values in steps])


def contractive(
    stepper: Stepper, U: Callable[[Floats], Floats], x: Floats, rng: np.random.Generator
) -> Sample:
    """V(X_0) - U(X_0) - Df(X_0) V(f(X_0)). The stepper's extra value is Df. U may be a network,
    so it is evaluated once for each run of equal states."""
    y, Df = _step(stepper, x, rng)
    new = np.append(True, (x[:, 1:] != x[:, :-1]).any(axis=0))
    return Sample(U(x[:, new])[new.cumsum() - 1], Df, y[None])


def poisson(stepper: Stepper, x: Floats, rng: np.random.Generator) -> Sample:
    """u(X_0) - 2 u(X_1) + u(X_2) - r(X_0) + r(X_1). The stepper's extra value is the reward."""
    first, (reward,) = _step(stepper, x, rng)
    second, (later,) = _step(stepper, first, rng)
    h = np.outer([2, -1], np.ones_like(reward))
    return Sample(reward - later, h, np.array([first, second]))


def balance(
    chain: Chain, p: Node, frame: Frame, pin: Floats, y: Floats, rng: np.random.Generator
) -> Sample:
    """q(Y) - volume p(Z, Y) q(Z), for q = u - u(pin) + 1 and Z uniform on the frame's box."""
    z = uniform(frame, y.shape[1], rng)
    h = np.prod(frame.high - frame.low) * PointProgram([p], chain.x, chain.next).values(z, y)[0]
    return Sample(h - 1, np.array([h, 1 - h]), np.array([z, np.broadcast_to(pin, z.shape)]))
