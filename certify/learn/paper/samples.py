"""The double samples of the five algorithms. States are uniform on a box."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from certify.arrays import Floats
from certify.chain.graph import Node
from certify.chain.kernel import following
from certify.chain.laws import draw
from certify.chain.model import Chain
from certify.kernels.program import Program
from certify.kernels.simulate import Stepper
from certify.learn.frame import Frame
from certify.learn.paper.adam import Pairs

U = 0.1
Move = Callable[[Floats], tuple[Floats, Floats, Floats]]


def uniform(frame: Frame, count: int, rng: np.random.Generator) -> Floats:
    half = np.array([axis.integer / 2 for axis in frame.axes])
    return frame.snap(rng.uniform(frame.low - half, frame.high + half, (count, frame.d)).T)


def linear(x: Floats, move: Move) -> Pairs:
    """u(X_0) - g - h u(Y), where `move` draws (Y, g, h)."""
    (y, g, h), (y2, g2, h2) = move(x), move(x)
    one, zero = np.ones_like(h), np.zeros_like(h)
    return Pairs(np.array([x, y, y2]), np.array([[one, -h, zero], [one, zero, -h2]]), -np.array([g, g2]))


def contractive(stepper: Stepper, x: Floats, rng: np.random.Generator) -> Pairs:
    """V(X_0) - U - Df(X_0) V(f(X_0)). The stepper's extra value is Df."""

    def move(x: Floats) -> tuple[Floats, Floats, Floats]:
        y, (Df,) = stepper(x, draw(stepper.chain.noise, rng, x.shape[1]))
        return y, np.full_like(Df, U), Df

    return linear(x, move)


def poisson(stepper: Stepper, x: Floats, rng: np.random.Generator) -> Pairs:
    """u(X_0) - 2 u(X_1) + u(X_2) - r(X_0) + r(X_1). The stepper's extra value is the reward."""
    points, offsets, count = [x], [], x.shape[1]
    for _ in range(2):
        first, (reward,) = stepper(x, draw(stepper.chain.noise, rng, count))
        second, (later,) = stepper(first, draw(stepper.chain.noise, rng, count))
        points += [first, second]
        offsets.append(later - reward)
    weights = np.array([[1.0, -2, 1, 0, 0], [1, 0, 0, -2, 1]])[..., None].repeat(count, axis=2)
    return Pairs(np.array(points), weights, np.array(offsets))


def balance(
    chain: Chain, p: Node, frame: Frame, pin: Floats, count: int, rng: np.random.Generator
) -> Pairs:
    """q(Y) - volume p(Z, Y) q(Z), for q = u - u(pin) + 1."""
    y, z, z2 = (uniform(frame, count, rng) for _ in range(3))
    kernel, volume = Program([p], chain.x, following(chain)), np.prod(frame.high - frame.low)
    a, b = (volume * kernel.values(source, y)[0] for source in (z, z2))
    one, zero = np.ones(count), np.zeros(count)
    weights = np.array([[one, -a, zero, a - 1], [one, zero, -b, b - 1]])
    return Pairs(np.array([y, z, z2, pin.repeat(count, axis=1)]), weights, 1 - np.array([a, b]))
