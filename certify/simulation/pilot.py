"""The pilot run: a first, plain simulation that shows where a chain settles."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from certify.core import Floats, NotCertified, runtime
from certify.core.model import Chain
from certify.simulation import tuning
from certify.simulation.frame import Frame
from certify.simulation.stepper import Stepper

UNSETTLED = (
    "Check that the chain is stable at these parameters. If it is, start nearer to where it "
    "settles, or allow longer paths with `--effort` and `--time-limit`."
)


def robust_spread(states: Floats) -> Floats:
    """A standard deviation that ignores outliers: 90% of a normal law spans 3.3 of them."""
    low, high = np.quantile(states, [0.05, 0.95], axis=1)
    return np.asarray((high - low) / 3.3)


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
        return robust_spread(self.states)

    def pick(self, count: int, rng: np.random.Generator) -> Floats:
        return self.states[:, rng.integers(self.states.shape[1], size=count)]

    def frame(self, chain: Chain, include: Floats) -> Frame:
        """The domain; on an unbounded side, well past the pilot and the states to `include`."""
        seen = np.hstack([self.states, include])
        least, most = seen.min(axis=1), seen.max(axis=1)
        pad = np.where(most > least, tuning.FRAME_PADDING * (most - least), 1.0)
        low = np.where(np.isfinite(chain.low), chain.low, least - pad)
        high = np.where(np.isfinite(chain.high), chain.high, most + pad)
        parts, finest = tuning.EVEN_PARTS, (high - low) / tuning.FINEST_PARTS
        part = np.minimum((high - low) / parts, parts * self.spread + finest)
        visited = np.maximum(tuning.EVEN_SPREADS * self.spread, tuning.EVEN_STEPS * self.stride)
        scale = np.maximum(visited, part) + tuning.LEAST_LENGTH
        return Frame.of(chain.axes, low, high, self.centre, scale)


def unsettled(trend: str) -> NotCertified:
    return NotCertified(f"{trend}: the chain is unstable, or too slow to simulate", UNSETTLED)


def settle(chain: Chain, start: Floats, rng: np.random.Generator, effort: float = 1.0) -> Pilot:
    """Double the paths' length until two successive halves look alike."""
    stepper, x, budget = Stepper(chain), start, tuning.PILOT_BUDGET * effort
    pilot = Pilot(start, np.zeros(len(start)), 0, None)
    while True:
        more = pilot.steps or tuning.PILOT_STEPS
        count = min(more, tuning.PILOT_KEPT)
        kept = list(stepper.every(x, more // count, count, rng))
        states, x = np.hstack(kept), stepper.after(kept[-1], 1, rng)
        if not (np.abs(states) < tuning.HUGE).all():
            return replace(pilot, trend="simulated paths overflow or become undefined")
        stride = np.abs(x - kept[-1]).mean(axis=1)
        previous, pilot = pilot, Pilot(states, stride, pilot.steps + more, None)
        rounding = tuning.RESOLUTION * np.abs(pilot.centre) + tuning.LEAST_LENGTH
        room = tuning.SETTLED_CHANGE * pilot.spread + rounding
        # On an integer axis a quantile can jump by 1 however long the paths are.
        moved = np.abs(pilot.centre - previous.centre) > tuning.MEDIAN_ROOM * room + chain.integer
        widened = np.abs(pilot.spread - previous.spread) > room + chain.integer / 3
        if pilot.steps > 2 * tuning.PILOT_STEPS:
            if not (moved.any() or widened.any()):
                return pilot
            expired = runtime.current().expired
            if expired or 2 * pilot.steps * stepper.cost * x.shape[1] > budget:
                trend = "keep drifting" if moved.any() else "keep spreading out"
                limit = "the time limit" if expired else "the end of their budget"
                seen = f"simulated paths {trend} after {pilot.steps:,} steps, at {limit}"
                return replace(pilot, trend=seen)
