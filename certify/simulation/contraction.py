"""How fast nearby copies of a chain approach when they share their noise.

The decay is -log of the factor by which their mean distance shrinks in a step. That mean is
dominated by the paths that contract least, so paths are weighted by their distance and resampled,
as in a particle filter. A tangent is the difference of two copies that are infinitely close.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from certify.core import Floats, runtime
from certify.core.graph import ZERO, Node, jacobian, reduced, substitute, variable, variables
from certify.core.model import Chain
from certify.results import Estimate
from certify.simulation import tuning
from certify.simulation.estimates import Doubt, Finding
from certify.simulation.pilot import Pilot
from certify.simulation.stepper import Stepper
from certify.simulation.tuning import FASTEST_DECAY, PARTS


@dataclass(frozen=True)
class Tangents:
    """A stepper that carries a vector of `size` entries beside the state, and the moment of that
    vector's length whose decay is wanted."""

    stepper: Stepper
    size: int
    moment: int = 1

    @staticmethod
    def slopes(chain: Chain) -> list[Node]:
        """Jv, as the derivative of f(x + tv) in t. It costs about as much as the step."""
        v, t = variables("tangent", len(chain.axes)), variable("along", 0)
        moved = substitute(chain.f, {x: x + t * own for x, own in zip(chain.x, v, strict=True)})
        return substitute([row[0] for row in jacobian(moved, [t])], {t: ZERO}, reduced)

    @staticmethod
    def exact(chain: Chain, moment: int = 1, slopes: list[Node] | None = None) -> Tangents:
        """v' = Jv. A caller that has the `slopes` gives them, since a large graph's are slow."""
        v = variables("tangent", len(chain.axes))
        carried = dict(zip(v, slopes or Tangents.slopes(chain), strict=True))
        return Tangents(Stepper(chain, carried=carried), len(v), moment)

    @staticmethod
    def bounded_by(chain: Chain, Df: Node) -> Tangents:
        """v' = Df v, whose decay is -log of the spectral radius of K."""
        v = variable("tangent", 0)
        return Tangents(Stepper(chain, carried={v: Df * v}), 1)

    def _run(self, states: Floats, count: int, steps: int, rng: np.random.Generator) -> Estimate:
        """The decay over the last two thirds of a run of `count` paths."""
        x = states[:, rng.integers(states.shape[1], size=count)]
        v, weight = rng.normal(size=(self.size, count)), np.full(count, 1 / count)
        times, logs, stride = [0], [0.0], 1
        while times[-1] < steps and not (len(times) > PARTS and runtime.current().expired):
            x, v = np.split(self.stepper.after(np.vstack([x, v]), stride, rng), [len(x)])
            lengths = np.nan_to_num(np.linalg.norm(v, axis=0), posinf=tuning.HUGE)
            growth = lengths**self.moment
            v, weight = np.nan_to_num(v / lengths), weight * growth
            if not weight.sum() > 0:
                return Estimate(FASTEST_DECAY, FASTEST_DECAY / PARTS)
            times.append(times[-1] + stride)
            logs.append(logs[-1] + math.log(weight.sum()) / self.moment)
            weight /= weight.sum()
            even = (growth**2).mean() < tuning.EVEN * growth.mean() ** 2
            calm = even and abs(logs[-1] - logs[-2]) < tuning.LARGEST_CHANGE
            stride = max(1, min(2 * stride if calm else stride // 2, steps // (4 * PARTS)))
            if (weight**2).sum() > tuning.UNEVEN / count:
                marks = (np.arange(count) + rng.random()) / count
                kept = np.searchsorted(np.cumsum(weight)[:-1], marks)
                x, v, weight = x[:, kept], v[:, kept], np.full(count, 1 / count)
        edges = np.linspace(times[-1] / 3, times[-1], PARTS + 1)
        decays = -np.diff(np.interp(edges, times, logs)) / np.diff(edges)
        return Estimate(float(decays.mean()), float(decays.std(ddof=1)) / math.sqrt(PARTS))

    def _paths(self, steps: int) -> int:
        """The paths that the usual budget allows."""
        paths = tuning.QUICK_BUDGET / (self.stepper.cost * steps)
        return int(np.clip(paths, *tuning.TANGENT_PATHS))

    def _affordable(self, budget: float) -> int:
        """The steps that the budget allows on the fewest paths."""
        return max(tuning.FEWEST_STEPS, int(budget / (self.stepper.cost * tuning.TANGENT_PATHS[0])))

    def guess(self, pilot: Pilot, rng: np.random.Generator) -> float:
        """The decay over a short run. It guides the search, and is never printed."""
        wanted = int(np.clip(pilot.steps, tuning.SHORT_RUN, 3 * tuning.SHORT_RUN))
        steps = min(wanted, self._affordable(tuning.QUICK_BUDGET))
        count = min(self._paths(steps), tuning.TANGENT_PATHS[1] // 2)
        return min(self._run(pilot.states, count, steps, rng).value, FASTEST_DECAY)

    def decay(self, states: Floats, effort: float, rng: np.random.Generator) -> Finding:
        """From a run that is long beside 1 / decay. Too few paths or steps both overstate the
        decay, so the change from a run with fewer of each is added to the error."""
        most = self._affordable(tuning.LONG_BUDGET * effort)
        steps = min(tuning.SHORT_RUN, most)
        while True:
            found = self._run(states, self._paths(steps), steps, rng)
            wanted = tuning.RELAXATIONS / max(abs(found.value), tuning.TINY)
            if 2 * steps >= min(wanted, most) or runtime.current().expired:
                break
            steps = int(min(wanted, most))
        if found.value <= 0:
            seen = f"nearby copies of the chain did not approach in {steps:,} simulated steps"
            return Doubt(seen)
        if found.value * steps < 1:
            return Doubt.of_length(f"nearby copies had hardly approached after {steps:,} steps")
        smaller = self._run(states, self._paths(steps) // 4, steps // 2, rng)
        error = math.hypot(found.error, found.value - smaller.value)
        return Estimate(found.value, error + tuning.RESOLUTION * found.value)
