"""The simulated distance: two copies share their noise, and are coupled maximally at the end.

One copy is stationary, so the chance that they differ is at least the distance in total variation.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from certify.core import Floats, runtime
from certify.core.graph import ONE, Node, apply, substitute, variables
from certify.core.model import Chain, Question, draw
from certify.questions.distances import FROM_ABOVE
from certify.questions.mixing.last_step.draws import Cut
from certify.questions.pilots import starting_states
from certify.questions.task import Task
from certify.results import Curve
from certify.simulation.pilot import settle
from certify.simulation.points import PointProgram
from certify.simulation.stepper import Stepper

# The operations that the pairs should take, and the most that they may; and how many there are.
_USUAL_BUDGET, _MOST_BUDGET, _FEWEST_PAIRS, _MOST_PAIRS = 1e9, 6e9, 48, 4096
_USUAL_STEPS, _MOST_STEPS = 1000, 1 << 20  # with no certificate to go by
_MARKS = 24  # values of n at which the distance is read, each time that n doubles
_PILOT_PATHS = 32
# Far copies start up to so many times the pilot's scale from it. They must come within this share
# of the tolerance of the others, or else the pilot may have missed where the chain lives.
_FARTHEST, _MERGED = 30.0, 0.2

Chance = Callable[[Floats, Floats, np.random.Generator], Floats]


@dataclass(frozen=True)
class Ending:
    """`apart` gives, for each pair of states, an unbiased estimate of the chance that they still
    differ `steps` later. The pairs have first shared the noise of `shared` of those steps."""

    steps: int
    shared: int
    apart: Chance


def normal_ending(covariance: Floats, lag: int) -> Ending:
    """After a step with shared noise, the states differ as the means of the two normal laws did."""
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    erf = np.vectorize(math.erf, otypes=[float])
    return Ending(lag, 1, lambda x, y, _: erf(np.linalg.norm(whiten @ (x - y), axis=0) / 8**0.5))


def ending_of(cut: Cut) -> Ending:
    """The second copy takes the first one's moved draws, with the ratio of their densities."""
    support, ratio = cut.support, ONE
    other = variables("other", len(support.axes))
    second: dict[Node, Node] = dict(zip(support.x, other, strict=True))
    for m in cut.moved:
        a, b = substitute([m.a, m.b], second)
        z, law = b / m.node if m.inverse else (m.node - a) / b, support.noise[m.z.data[1]].law
        second[m.z], stretch = z, b / m.b if m.inverse else m.b / b
        ratio = ratio * (law.density(z) / law.density(m.z) * abs(stretch))
    program = PointProgram([1 - apply("min", ratio, 1)], support.x, other, support.z)
    return Ending(
        cut.steps,
        0,
        lambda x, y, rng: program.values(x, y, draw(support.noise, rng, x.shape[1]))[0],
    )


class _Pairs:
    """Simulates pairs within a budget. `groups` is the number of starts that are compared."""

    def __init__(self, stepper: Stepper, ending: Ending, task: Task) -> None:
        self._stepper, self._ending, self._rng = stepper, ending, task.rng
        self._left = _MOST_BUDGET * task.settings.effort

    def follow(self, x: Floats, y: Floats, groups: int = 1) -> Iterator[tuple[int, Floats, Floats]]:
        """n, the chances of being apart in the worst group, and the second copies."""
        both, ending = np.hstack([x, y]), self._ending
        n, more = ending.steps - ending.shared, ending.shared
        while n < _MOST_STEPS and not runtime.current().expired:
            self._left -= more * both.shape[1] * self._stepper.cost
            if self._left < 0:
                return
            both, n = self._stepper.after(both, more, self._rng, copies=2), n + more
            if not np.isfinite(both).all():
                return
            x, y = np.split(both, 2, axis=1)
            apart = np.nan_to_num(ending.apart(x, y, self._rng), nan=1.0).reshape(groups, -1)
            yield n, apart[apart.mean(axis=1).argmax()], y
            more = n // _MARKS + 1


def _stationary(
    chain: Chain, x: Floats, pairs: _Pairs, tolerance: float, task: Task
) -> Floats | None:
    """Copies that started at x, once copies from far away have merged with them."""
    pilot = settle(chain, x[:, :: x.shape[1] // _PILOT_PATHS + 1], task.rng, task.settings.effort)
    if pilot.trend:
        return None
    scale = (pilot.spread + np.abs(pilot.centre))[:, None]
    offsets = task.rng.normal(size=x.shape) * np.geomspace(1, _FARTHEST, x.shape[1])
    far = (pilot.centre[:, None] + scale * offsets).clip(chain.low[:, None], chain.high[:, None])
    near = pilot.pick(x.shape[1], task.rng)
    # Where the very first step leaves the range of doubles, that says nothing about the chain.
    far = np.where(np.isfinite(Stepper(chain).after(far, 1, task.rng)).all(axis=0), far, near)
    for _, apart, y in pairs.follow(far, near):
        if apart.mean() <= _MERGED * min(tolerance, 1 / x.shape[1]):
            return y
    return None


def simulated_distance(
    chain: Chain,
    question: Question,
    tolerance: float,
    ending: Ending,
    task: Task,
    enough: int | None,
) -> Curve | None:
    """The distance against n, until it is well within the tolerance. `enough` steps are expected
    to be certified."""
    stepper = Stepper(chain)
    groups = len(starting_states(chain, question, 1, task))
    cost = 3 * stepper.cost * groups * (enough or _USUAL_STEPS)
    count = int(np.clip(_USUAL_BUDGET / cost, _FEWEST_PAIRS, _MOST_PAIRS))
    x, pairs = (
        np.hstack(starting_states(chain, question, count, task)),
        _Pairs(stepper, ending, task),
    )
    if enough is None:
        y = _stationary(chain, x, pairs, tolerance, task)
    elif cost * count <= _MOST_BUDGET * task.settings.effort:
        y = stepper.after(
            np.hstack(starting_states(chain, question, count, task)), enough, task.rng
        )
    else:
        y = None
    if y is None:
        return None
    rows = []
    for n, apart, _ in pairs.follow(x, y, groups):
        rows.append((n, apart.mean(), apart.std() / math.sqrt(len(apart))))
        if apart.mean() <= _MERGED * tolerance:
            break
    times, distances, errors = np.reshape(rows, (-1, 3)).T
    if not (rows and distances[-1] <= tolerance):
        return None
    return Curve(FROM_ABOVE, times, distances, "dashed", error=errors)
