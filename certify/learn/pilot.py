"""What plain simulation suggests about a chain: where it settles, and how fast it contracts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from certify import runtime
from certify.arrays import Floats
from certify.chain.calculus import jacobian
from certify.chain.graph import Node, walk
from certify.chain.model import Chain
from certify.kernels.simulate import Stepper
from certify.learn.frame import Frame

PATHS = 256
_GROWTH_WORK = 10**8  # operations
_LONGEST = 1 << 14
_FASTEST_DECAY = 6.0


@dataclass(frozen=True)
class Cloud:
    """States from the second half of some paths, each `steps` long, and a typical step's size.
    `trend` says how the paths failed to settle, if they did."""

    states: Floats
    stride: Floats
    steps: int
    trend: str | None

    @property
    def centre(self) -> Floats:
        return np.asarray(np.median(self.states, axis=1))

    @property
    def spread(self) -> Floats:
        low, high = np.quantile(self.states, [0.05, 0.95], axis=1)
        return np.asarray((high - low) / 3.3)

    def pick(self, count: int, rng: np.random.Generator) -> Floats:
        return self.states[:, rng.integers(self.states.shape[1], size=count)]

    def frame(self, chain: Chain, include: Floats) -> Frame:
        """The domain; on an unbounded side, well past the cloud and the states to `include`."""
        seen = np.hstack([self.states, include])
        least, most = seen.min(axis=1), seen.max(axis=1)
        pad = np.where(most > least, 0.6 * (most - least), 1.0)
        low = np.where(np.isfinite(chain.low), chain.low, least - pad)
        high = np.where(np.isfinite(chain.high), chain.high, most + pad)
        scale = (
            np.max(
                [
                    4 * self.spread,
                    15 * self.stride,
                    np.minimum((high - low) / 40, 40 * self.spread + (high - low) / 4000),
                ],
                axis=0,
            )
            + 1e-12
        )
        return Frame.of(chain.axes, low, high, self.centre, scale)


def settle(chain: Chain, start: Floats, rng: np.random.Generator) -> Cloud:
    """Double the paths' length until two successive halves look alike."""
    run, cloud = Stepper(chain).run(start, rng), Cloud(start, np.zeros(len(start)), 0, None)
    for length in (1 << k for k in range(5, _LONGEST.bit_length())):
        states = np.hstack(list(islice(run, 0, length - cloud.steps, max(1, length // 256))))
        stride = np.abs(next(run) - next(run)).mean(axis=1)
        if not (np.abs(states) < 1e100).all():
            return replace(cloud, trend="simulated paths overflow or become undefined")
        previous, cloud = cloud, Cloud(states, stride, length, None)
        room = 0.1 * cloud.spread + 1e-9 * np.abs(cloud.centre) + 1e-12
        moved = np.abs(cloud.centre - previous.centre) > 1.5 * room + chain.integer
        widened = np.abs(cloud.spread - previous.spread) > room + chain.integer / 3
        if length > 64 and not (moved.any() or widened.any()):
            return cloud
        trend = "keep drifting" if moved.any() else "keep spreading out"
        if runtime.current().expired:
            break
    return replace(cloud, trend=f"simulated paths {trend} after {cloud.steps:,} steps")


def _growth(
    chain: Chain, terms: Sequence[Node], cloud: Cloud, rng: np.random.Generator, moment: int = 1
) -> float:
    """The decay of the mean product of Df, or of a tangent's length, by cloning the paths that
    contract least. `terms` is Df, or the entries of the Jacobian."""
    d, count = len(chain.axes), 1024 if len(terms) < 50 else 128
    stepper, x, steps = (
        Stepper(chain, terms),
        cloud.pick(count, rng),
        min(max(cloud.steps, 200), 600),
    )
    steps = min(steps, max(30, _GROWTH_WORK // (count * len(walk(terms)))))
    tangent, weight, logs = rng.normal(size=(d, count)), np.full(count, 1 / count), []
    for z in islice(stepper.noise(rng, count), steps):
        x, values = stepper(x, z)
        if len(terms) > 1:
            tangent = np.einsum("ijn,jn->in", values.reshape(d, d, -1), tangent)
            values = np.linalg.norm(tangent, axis=0, keepdims=True)
            tangent /= values + 1e-300
        weight = weight * np.nan_to_num(values[0] ** moment, posinf=1e100)
        if not weight.sum() > 0:
            return _FASTEST_DECAY
        logs.append(math.log(weight.sum()))
        weight /= weight.sum()
        if (weight**2).sum() > 1.5 / count:
            kept = np.searchsorted(
                np.cumsum(weight)[:-1], (np.arange(count) + rng.random()) / count
            )
            x, tangent, weight = x[:, kept], tangent[:, kept], np.full(count, 1 / count)
    return min(-float(np.mean(logs[steps // 3 :])) / moment, _FASTEST_DECAY)


def scalar_decay(chain: Chain, lipschitz: Node, cloud: Cloud, rng: np.random.Generator) -> float:
    """Estimates -log of the spectral radius of K."""
    return _growth(chain, [lipschitz], cloud, rng)


def tangent_decay(chain: Chain, cloud: Cloud, rng: np.random.Generator, moment: int = 1) -> float:
    """Estimates -log of the rate at which two nearby copies approach, in a moment of any norm."""
    entries = [entry for row in jacobian(chain.f, chain.x) for entry in row]
    return _growth(chain, entries if len(entries) > 1 else [abs(entries[0])], cloud, rng, moment)
