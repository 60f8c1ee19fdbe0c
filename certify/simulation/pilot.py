"""Where plain simulation suggests that a chain settles."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from certify.core import Floats, runtime
from certify.core.model import Chain
from certify.simulation.frame import Frame
from certify.simulation.stepper import Stepper

PILOT_PATHS = 256
UNSETTLED = (
    "Check that the chain is stable at these parameters. If it is, start nearer to where it "
    "settles, or allow longer paths with `--effort` and `--time-limit`."
)
_FIRST_LENGTH = 32  # steps
_KEPT = 128  # states from each path
_WORK = 2e9  # operations, past which the paths are not doubled again


@dataclass(frozen=True)
class Pilot:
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
        """The domain; on an unbounded side, well past the pilot and the states to `include`."""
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


def settle(chain: Chain, start: Floats, rng: np.random.Generator, effort: float = 1.0) -> Pilot:
    """Double the paths' length until two successive halves look alike."""
    stepper, x = Stepper(chain), start
    pilot = Pilot(start, np.zeros(len(start)), 0, None)
    while True:
        more = pilot.steps or _FIRST_LENGTH
        kept = list(stepper.every(x, max(1, more // _KEPT), min(more, _KEPT), rng))
        states, x = np.hstack(kept), stepper.after(kept[-1], 1, rng)
        if not (np.abs(states) < 1e100).all():
            return replace(pilot, trend="simulated paths overflow or become undefined")
        stride = np.abs(x - kept[-1]).mean(axis=1)
        previous, pilot = pilot, Pilot(states, stride, pilot.steps + more, None)
        room = 0.1 * pilot.spread + 1e-9 * np.abs(pilot.centre) + 1e-12
        moved = np.abs(pilot.centre - previous.centre) > 1.5 * room + chain.integer
        widened = np.abs(pilot.spread - previous.spread) > room + chain.integer / 3
        if pilot.steps > 2 * _FIRST_LENGTH:
            if not (moved.any() or widened.any()):
                return pilot
            expired = runtime.current().expired
            if expired or 2 * pilot.steps * stepper.cost * x.shape[1] > _WORK * effort:
                trend = "keep drifting" if moved.any() else "keep spreading out"
                limit = "the time limit" if expired else "the end of their budget"
                seen = f"simulated paths {trend} after {pilot.steps:,} steps, at {limit}"
                return replace(pilot, trend=seen)
