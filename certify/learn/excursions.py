"""Paths of a passage problem in floating point, run until they stop or come back to a box."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from certify.arrays import Bools, Floats
from certify.certificate.passage import transition
from certify.chain.laws import draw
from certify.chain.model import Chain, Passage
from certify.kernels.simulate import Stepper
from certify.learn.frame import Frame

_NEGLIGIBLE = 1e-14  # a discount below this ends a path
_STEP_COST = 300  # the fixed cost of a step, in paths


class Excursions(NamedTuple):
    """u(start) = E[reward + discount * u(end)]. `unfinished` paths ran out of work first."""

    reward: Floats
    discount: Floats
    end: Floats
    steps: Floats
    unfinished: Bools


def inside(frame: Frame, x: Floats) -> Bools:
    return np.asarray(((x >= frame.low[:, None]) & (x <= frame.high[:, None])).all(axis=0))


def follow(
    chain: Chain,
    question: Passage,
    x: Floats,
    rng: np.random.Generator,
    work: float,
    frame: Frame | None = None,
    least: int = 0,
) -> Excursions:
    """From states that have not stopped. With a frame, a path ends at its first visit to the box
    after `least` steps. `work` caps the steps of all the paths together."""
    stepper, n = Stepper(chain, transition(chain, question)), x.shape[1]
    found = Excursions(np.zeros(n), np.ones(n), x.copy(), np.zeros(n), np.zeros(n, dtype=np.bool_))
    running, reward, discount, step = np.arange(n), np.zeros(n), np.ones(n), 0
    while len(running):
        done = ~(discount > _NEGLIGIBLE)
        if frame is not None and step >= least:
            done |= inside(frame, x)
        if work < 0:
            found.unfinished[running], done = ~done, np.ones_like(done)
        if done.any():
            ended, alive = running[done], np.flatnonzero(~done)
            found.reward[ended], found.discount[ended] = reward[done], discount[done]
            found.end[:, ended], found.steps[ended] = x[:, done], step
            running, x, reward, discount = (
                running[alive],
                x.take(alive, 1),
                reward[alive],
                discount[alive],
            )
        x, (g, h) = stepper(x, draw(chain.noise, rng, len(running)))
        reward, discount = reward + discount * g, discount * h
        step, work = step + 1, work - len(running) - _STEP_COST
    return found
