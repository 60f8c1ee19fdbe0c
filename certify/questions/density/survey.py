"""Where a kernel's chain lives and whether it mixes, judged without the trainer. Not rigorous."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from certify.core import Floats, Ints, NotCertified, runtime
from certify.core.graph import Node
from certify.core.interval import Box
from certify.core.model import Chain, finite_ends
from certify.core.theorems.density import Density
from certify.learn.density import rule, tabulate
from certify.questions.density import tuning
from certify.questions.density.derived import transition_density
from certify.questions.density.kernel import wrong_mass
from certify.questions.pilots import asked_states
from certify.questions.task import Task
from certify.simulation.ends import beside
from certify.simulation.frame import LARGEST_WITNESS, Frame
from certify.simulation.pilot import settle, unsettled
from certify.simulation.stepper import Stepper, absorbing_ends, paths
from certify.simulation.tuning import PILOT_PATHS

_REGION = "If a stationary density exists, set `region` to a box that holds nearly all its mass."


@dataclass(frozen=True)
class GridChain:
    """The kernel's chain on the midpoints of a grid, and its stationary law."""

    frame: Frame
    x: Floats
    moves: Floats
    law: Floats

    @staticmethod
    def of(chain: Chain, p: Node, frame: Frame) -> GridChain:
        """The fundamental matrix has entries of the order of the mixing time, and two closed
        classes make it singular."""
        x, weight = rule(
            frame, tuning.GRID_ON_A_LINE if frame.d == 1 else tuning.GRID_STATES, order=1
        )
        moves, n = tabulate(chain, p, x, x).clip(0) * weight, len(weight)
        moves[moves.sum(axis=1) < 1e-200] = 1
        moves /= moves.sum(axis=1, keepdims=True)
        moves[moves < 1e-100] = 0
        fundamental = np.linalg.inv(np.eye(n) * (1 + 1e-12) - moves + 1 / n)
        if not np.abs(fundamental).sum(axis=1).max() < tuning.SLOWEST_MIXING:
            raise NotCertified(
                f"on a grid of {n:,} states the chain does not mix: it has two or more closed "
                "classes, and so no single stationary density, or its steps are too small or its "
                "crossings too rare to resolve",
                "If there are closed classes, restrict `[state]` to one of them.",
            )
        law = fundamental.mean(axis=0).clip(0)
        return GridChain(frame, x, moves, law / law.sum())

    def quantiles(self, levels: list[float]) -> Floats:
        """One row for each level, and one column for each axis."""
        return np.asarray(
            np.quantile(self.x, levels, axis=1, weights=self.law, method="inverted_cdf")
        )

    def _spread_out(self, cells: Ints, rng: np.random.Generator) -> Floats:
        frame = self.frame
        width = len(self.law) ** (-1 / frame.d) * (frame.d <= LARGEST_WITNESS)
        u = frame.unit(self.x[:, cells])
        return frame.states(u + width * rng.uniform(-0.5, 0.5, u.shape))

    def simulate(self, chain: Chain, by_step: bool, rng: np.random.Generator) -> Floats:
        """States on paths of the chain's own step, or else of the grid's chain, step by step."""
        n = len(self.law)
        path = [rng.choice(n, tuning.PATHS, p=self.law)]
        if by_step:
            run = Stepper(chain).every(self._spread_out(path[0], rng), 1, 2 * tuning.STEPS, rng)
            return np.hstack(list(run)[tuning.STEPS :])
        cumulative = self.moves.cumsum()  # row i covers (i, i + 1]
        for _ in range(tuning.STEPS):
            places = np.searchsorted(cumulative[:-1], path[-1] + rng.random(tuning.PATHS))
            path.append(places % n)
        return self._spread_out(np.concatenate(path[1:]), rng)


def _require_unit_mass(chain: Chain, p: Node, states: Floats, scale: Floats) -> None:
    """Refuse a kernel whose mass is far from 1 by three rules that agree with each other."""
    for state in states.T:
        low, high = state - tuning.MASS_REACH * scale, state + tuning.MASS_REACH * scale
        wide = Frame(chain.axes, low.clip(chain.low), high.clip(None, chain.high), state, scale)
        rules = (rule(wide, count) for count in tuning.MASS_RULES)
        masses = [float(tabulate(chain, p, state[:, None], y)[0] @ weight) for y, weight in rules]
        allowed = tuning.MASS_ERROR + tuning.MASS_DISAGREEMENT * np.ptp(masses)
        if min(masses) > tuning.LEAST_MASS and abs(masses[-1] - 1) > allowed:
            raise wrong_mass(chain, state, f"about {masses[-1]:.6g}")


def _framed(chain: Chain, include: Floats, ends: Floats, centre: Floats, spread: Floats) -> Frame:
    """The domain; on an open side, out to the `ends` and the states to `include`. A heavy tail is
    cut where quadrature could no longer resolve the kernel."""
    near = ends.clip(centre - tuning.FARTHEST * spread, centre + tuning.FARTHEST * spread)
    seen = np.hstack([near.T, include])
    low = np.where(np.isfinite(chain.low), chain.low, seen.min(axis=1))
    high = np.where(np.isfinite(chain.high), chain.high, seen.max(axis=1))
    return Frame.of(chain.axes, low, high, centre, spread * (1 if len(low) == 1 else 3) + 1e-100)


def _recalled(chain: Chain, starts: Floats, rng: np.random.Generator) -> Floats:
    """The starts; or, if some paths overshoot and then walk back, the states after that walk.

    A strong pull can throw a far start much further out on the other side. That path is in no
    closed class, but would take too long to return, so it is put back at the edge of the starts.
    """
    stepper, low, high = Stepper(chain), starts.min(axis=1)[:, None], starts.max(axis=1)[:, None]
    x = stepper.after(starts, tuning.THROWN_STEPS, rng)
    edge = x.clip(low, high)
    thrown = np.flatnonzero((np.abs(x - edge) > high - low).any(axis=0))
    if not len(thrown) or not np.isfinite(x).all():
        return starts
    # Further out than this, a step would be lost in rounding.
    far = (x - edge)[:, thrown].clip(*np.multiply.outer([-1, 1], tuning.RESOLVED * (high - low)))
    walk = paths(chain, edge[:, thrown] + far, tuning.RETURN_STEPS, rng)
    gains = -np.diff(np.abs(walk - edge[:, thrown]).sum(axis=1), axis=0)
    steady = gains.mean(axis=0) * np.sqrt(len(gains)) > tuning.RETURN_ERRORS * gains.std(axis=0)
    home = (np.abs(walk[-1] - edge[:, thrown]) <= high - low).all(axis=0)
    if not len(returning := thrown[steady | home]):
        return starts
    x[:, returning] = edge[:, returning]
    return stepper.after(x, tuning.RETURN_STEPS, rng)


def _from_step(chain: Chain, include: Floats, task: Task) -> Frame:
    """Paths start near and far, so that a second closed class can show itself."""
    shape, middle = (len(chain.axes), PILOT_PATHS), Box(chain.low, chain.high).anchor[:, None]
    reach = 10 ** task.rng.uniform(-1, 2, PILOT_PATHS) * task.rng.uniform(-1, 1, shape)
    starts = middle + np.where(middle == chain.low[:, None], np.abs(reach), reach)
    starts = np.hstack([starts.clip(chain.low[:, None], chain.high[:, None]), include])
    pilot = settle(chain, _recalled(chain, starts, task.rng), task.rng, task.settings.effort)
    if pilot.trend:
        raise unsettled(pilot.trend)
    seen = np.hstack([np.quantile(pilot.states, tuning.KEPT_QUANTILES, axis=1).T, include])
    box = pilot.frame(chain, include)
    return _framed(chain, seen, np.array([box.low, box.high]), pilot.centre, pilot.spread)


def _from_kernel(chain: Chain, p: Node, question: Density, include: Floats) -> Frame:
    """Widen a box until the grid's chain keeps away from its open sides, then shrink it to fit."""
    centre = include.mean(axis=1) if include.size else Box(chain.low, chain.high).anchor
    spread = np.ptp(include, axis=1) / 4 if question.region else np.full(len(centre), 2.0)
    ends = centre + np.outer([-tuning.FIRST_REACH, tuning.FIRST_REACH], spread)
    frame = _framed(chain, include, ends, centre, spread)
    _require_unit_mass(chain, p, frame.snap(centre[:, None]), spread)
    for _ in range(tuning.WIDENINGS):
        # The middle 90% of a normal law is 3.3 standard deviations wide.
        levels = [tuning.NEGLIGIBLE, 0.05, 0.5, 0.95, 1 - tuning.NEGLIGIBLE]
        marks, before = GridChain.of(chain, p, frame).quantiles(levels), spread
        centre = marks[2]
        spread = np.maximum((marks[3] - marks[1]) / 3.3, before / tuning.SHRINKAGE)
        pad = np.outer([-1, 1], np.maximum(marks[4] - marks[0], spread))
        needed, snug, wider = (
            _framed(chain, include, marks[[0, 4]] + share * pad, centre, spread)
            for share in tuning.MARGINS
        )
        room = (needed.high - needed.low) / 50
        held = (frame.low - room <= needed.low) & (needed.high <= frame.high + room)
        if held.all() and (before < tuning.STEADY * spread).all():
            _require_unit_mass(chain, p, marks.T, spread)
            return snug
        frame = wider
        if runtime.current().expired:
            break
    raise NotCertified("the chain was not seen to settle in any bounded box", _REGION)


def _require_repelling_ends(chain: Chain, frame: Frame, rng: np.random.Generator) -> None:
    """Refuse a chain whose paths can collapse onto an end. No grid resolves the kernel there."""
    for end in finite_ends(chain):
        x = frame.states(rng.random((frame.d, tuning.END_PATHS)))
        x[end.axis] = end.value
        if end not in absorbing_ends(chain, x):
            continue
        x = beside(frame, x, [end])
        later = Stepper(chain).after(x, tuning.RETURN_STEPS, rng)
        if np.mean(end.sign * (later - x)[end.axis] >= 0) > tuning.COLLAPSING:
            raise NotCertified(
                f"the chain never leaves {end.text(chain)}, and simulated paths that start beside "
                "that end do not get away from it, so their long-run law has no density",
                "If other paths keep away from that end, restrict `[state]` to where they go.",
            )


def frame_for(chain: Chain, question: Density, task: Task) -> Frame:
    """The domain; if that is unbounded, a box that holds `region`, `at` and nearly all the mass."""
    runtime.current().progress("simulating")
    include = asked_states(chain, question)
    if chain.bounded:
        frame = Frame.of(chain.axes, chain.low, chain.high)
    elif question.kernel is None:
        frame = _from_step(chain, include, task)
    else:
        frame = _from_kernel(chain, transition_density(chain, question), question, include)
    if question.kernel is None:
        _require_repelling_ends(chain, frame, task.rng)
    return frame


def shown(frame: Frame, question: Density, sample: Floats) -> Frame:
    """The box to plot: `region`, or the domain cut to where the simulation goes."""
    if question.region:
        return Frame.of(frame.axes, *np.array(question.region, dtype=np.float64).T)
    ends = np.stack([frame.low, frame.high])
    visited = np.quantile(sample, tuning.PLOT_QUANTILES, axis=1).clip(*ends)
    low, high = np.where(np.isinf([[a.low, a.high] for a in frame.axes]).T, visited, ends)
    return replace(frame, low=low, high=high)
