"""How fast nearby copies of a chain approach when they share their noise.

The decay is -log of the factor by which their mean distance shrinks in a step. That mean is
carried by the paths that contract least, so those are cloned as the simulation goes.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from certify.core import Floats, runtime
from certify.core.graph import ZERO, Node, jacobian, reduced, substitute, variable, variables
from certify.core.model import Chain
from certify.results import Estimate
from certify.simulation.estimates import RESOLUTION, Doubt, Finding
from certify.simulation.pilot import Pilot
from certify.simulation.stepper import Stepper

FASTEST_DECAY = 6.0  # that is aimed at, and that stands for copies which meet at once
_FEWEST_PATHS, _MOST_PATHS = 32, 2048
_FEWEST_STEPS, _SHORT_RUN = 30, 200
_RELAXATIONS = 8  # times 1 / decay steps: long enough for the slowest direction to take over
_UNEVEN = 1.5  # paths are cloned once the weights' mean square is this many times the least
_LARGEST_FACTOR = 20  # the logarithm of the most that a tangent may change between rescalings
_PARTS = 8  # of a run, whose scatter gives the standard error
_QUICK_WORK, _MOST_WORK = 2e8, 4e9  # operations: what a run should take, and what a slow chain may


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
    def exact(chain: Chain, moment: int = 1) -> Tangents:
        """v' = Jv."""
        v = variables("tangent", len(chain.axes))
        carried = dict(zip(v, Tangents.slopes(chain), strict=True))
        return Tangents(Stepper(chain, carried=carried), len(v), moment)

    @staticmethod
    def bounded_by(chain: Chain, Df: Node) -> Tangents:
        """v' = Df v, whose decay is -log of the spectral radius of K."""
        v = variable("tangent", 0)
        return Tangents(Stepper(chain, carried={v: Df * v}), 1)

    def _run(self, states: Floats, count: int, steps: int, rng: np.random.Generator) -> Estimate:
        x = states[:, rng.integers(states.shape[1], size=count)]
        v, weight = rng.normal(size=(self.size, count)), np.full(count, 1 / count)
        times, logs, stride = [0], [0.0], 1
        while times[-1] < steps and not (len(times) > _PARTS and runtime.current().expired):
            x, v = np.split(self.stepper.after(np.vstack([x, v]), stride, rng), [len(x)])
            lengths = np.nan_to_num(np.linalg.norm(v, axis=0), posinf=1e100)
            v, weight = np.nan_to_num(v / lengths), weight * lengths**self.moment
            if not weight.sum() > 0:
                return Estimate(FASTEST_DECAY, FASTEST_DECAY / _PARTS)
            times.append(times[-1] + stride)
            logs.append(logs[-1] + math.log(weight.sum()) / self.moment)
            weight /= weight.sum()
            even = (lengths ** (2 * self.moment)).mean() < 1.1 * (lengths**self.moment).mean() ** 2
            calm = even and abs(logs[-1] - logs[-2]) < _LARGEST_FACTOR
            stride = max(1, min(2 * stride if calm else stride // 2, steps // (4 * _PARTS)))
            if (weight**2).sum() > _UNEVEN / count:
                marks = (np.arange(count) + rng.random()) / count
                kept = np.searchsorted(np.cumsum(weight)[:-1], marks)
                x, v, weight = x[:, kept], v[:, kept], np.full(count, 1 / count)
        edges = np.linspace(times[-1] / 3, times[-1], _PARTS + 1)
        decays = -np.diff(np.interp(edges, times, logs)) / np.diff(edges)
        error = float(decays.std(ddof=1)) / math.sqrt(_PARTS)
        return Estimate(float(decays.mean()), error)

    def _paths(self, steps: int) -> int:
        return int(np.clip(_QUICK_WORK / (self.stepper.cost * steps), _FEWEST_PATHS, _MOST_PATHS))

    def _affordable(self, work: float) -> int:
        return max(_FEWEST_STEPS, int(work / (self.stepper.cost * _FEWEST_PATHS)))

    def guess(self, pilot: Pilot, rng: np.random.Generator) -> float:
        """The decay over a short run. It is for steering, and is never printed."""
        steps = min(
            int(np.clip(pilot.steps, _SHORT_RUN, 3 * _SHORT_RUN)), self._affordable(_QUICK_WORK)
        )
        found = self._run(pilot.states, min(self._paths(steps), _MOST_PATHS // 2), steps, rng)
        return min(found.value, FASTEST_DECAY)

    def decay(self, states: Floats, effort: float, rng: np.random.Generator) -> Finding:
        """From a run that is long beside 1 / decay. Too few paths or steps both overstate the
        decay, so the change from a run with fewer of each is added to the error."""
        most = self._affordable(_MOST_WORK * effort)
        steps = min(_SHORT_RUN, most)
        while True:
            found = self._run(states, self._paths(steps), steps, rng)
            wanted = _RELAXATIONS / max(abs(found.value), 1e-300)
            if 2 * steps >= min(wanted, most) or runtime.current().expired:
                break
            steps = int(min(wanted, most))
        if found.value <= 0:
            return Doubt(
                f"nearby copies of the chain did not approach in {steps:,} simulated steps"
            )
        if found.value * steps < 1:
            return Doubt.of_length(f"nearby copies had hardly approached after {steps:,} steps")
        smaller = self._run(states, self._paths(steps) // 4, steps // 2, rng)
        error = math.hypot(found.error, found.value - smaller.value)
        return Estimate(found.value, error + RESOLUTION * found.value)
