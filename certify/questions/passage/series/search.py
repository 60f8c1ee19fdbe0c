"""Refines a mesh until its brackets are as narrow as was asked."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from certify.core import Floats, NotCertified, OutOfTime, runtime
from certify.core.engines.series.equations import NoMajorant
from certify.core.engines.series.mesh import Mesh
from certify.core.engines.series.terms import Term
from certify.core.graph import walk
from certify.core.model import Chain
from certify.core.theorems.series.brackets import Bracketed, Enclosed, TailTooNear
from certify.core.theorems.series.passage import ROOM, Found, for_the_law
from certify.core.theorems.series.problem import Problem
from certify.core.theorems.stopping import Passage
from certify.questions.passage.series import mesh as series_mesh
from certify.questions.passage.series import tuning


class Trial(NamedTuple):
    """`excess` is the widest bracket over its goal, and `width` the relative width of u's."""

    found: Found
    tolerance: float
    excess: float
    width: float


class _Widths(NamedTuple):
    """What adds to the widths, in units of their goals: each cell's polynomial, the enclosure of
    the integrals, and the tail."""

    excess: float
    cells: Floats
    integrals: float
    tail: float


def typical_size(enclosed: Enclosed, v: Floats) -> float:
    mesh = enclosed.mesh
    return float(np.average(np.abs(v[mesh.first[: mesh.cells]]), weights=np.diff(mesh.knots)))


def _widths(
    enclosed: Enclosed, found: Bracketed, precision: float, later: Floats | None
) -> _Widths:
    """A residual counts as often as the chain visits its cell."""
    mesh, (v, _, residual, rounding) = enclosed.mesh, found.solution
    ball = enclosed.at(found, ROOM)
    sizes = np.abs(ball.mid)
    # A value that is lost in its error may be 0, or only small: it is pursued down to rounding.
    sizes = np.where(
        sizes > ball.radius, sizes, sizes + tuning.TOLERANCE * typical_size(enclosed, v)
    )
    weights = 2 * ROOM / (precision * sizes + 1e-90)
    starts = np.zeros(len(mesh.first))
    starts[enclosed.asked] = weights
    visits = enclosed.equations.visits(starts)
    cells = visits * mesh.by_site((residual - rounding).clip(0))
    if later is not None:  # the residuals of P(T > n), which add up over about E T steps
        cells += visits * mesh.by_site(later)
    excess, tail = ((weights * part[enclosed.asked]).max() for part in found[1:3])
    return _Widths(excess, cells[: mesh.cells], float(visits @ mesh.by_site(rounding)), tail)


def _judged(found: Found, precision: float) -> _Widths:
    parts = [_widths(found.enclosed, found.u, precision, None)]
    if law := found.law:
        goal = min(precision, tuning.LAW_PRECISION)
        parts.append(
            _widths(law.enclosed, law.mean, goal, law.survival.residual if law.survival else None)
        )
        if law.survival:
            excess = max(parts[-1].excess, law.survival.errors.max() * 2 * ROOM / goal)
            parts[-1] = parts[-1]._replace(excess=excess)
    excess, cells, integrals, tail = zip(*parts, strict=True)
    return _Widths(max(excess), np.sum(cells, axis=0), max(integrals), max(tail))


def _width(found: Found) -> float:
    ball = found.enclosed.at(found.u, ROOM)
    sizes, typical = np.abs(ball.mid), typical_size(found.enclosed, found.u.solution.v)
    return float((2 * ball.radius / np.where(sizes > ball.radius, sizes, typical + 1e-80)).max())


def _is_rough(terms: Iterable[Term]) -> bool:
    """Whether a bound on the draw may be a branch point of an integrand."""
    ends = (t for t in terms if np.isfinite([*t.carriers[0].low, *t.carriers[0].high]).any())
    formulas = [
        node for t in ends for node in (t.formula, *(c.inverse.formula for c in t.carriers))
    ]
    return any(node.op == "log" for node in walk(formulas))


class Search:
    """`best` is the trial with the narrowest brackets so far."""

    def __init__(self, chain: Chain, question: Passage, effort: float) -> None:
        self._chain, self._question = chain, question
        self._most = effort * tuning.MOST_VALUES
        self.best: Trial | None = None

    def _on_range(self, low: float, high: float) -> bool:
        """Whether a longer range is wanted."""
        problem = Problem(self._chain, self._question, low, high)
        precision = self._question.precision
        timing = for_the_law(problem)
        problems = dict.fromkeys([problem, timing or problem])
        terms = [term for p in problems for group in (p.moves, *p.gains) for term in group]
        degree, tolerance = tuning.DEGREE, tuning.TOLERANCE
        if _is_rough(problem.moves):
            degree = tuning.ROUGH_DEGREE
            tolerance = max(tolerance, min(precision, tuning.WIDEST) * tuning.ROUGH_TOLERANCE_SHARE)
        mesh = Mesh(series_mesh.kinks(terms, low, high), np.zeros(0), problem.points, degree)
        knots = series_mesh.first_knots(terms, mesh, tolerance, self._most)
        stalls, failures, least = 0, 0, math.inf
        for _ in range(tuning.ROUNDS):
            runtime.current().progress(f"enclosing the step on {len(knots) - 1} cells")
            knots = series_mesh.with_jumps(terms, knots)
            mesh = series_mesh.with_pieces(terms, replace(mesh, knots=knots), tolerance, self._most)
            try:
                found = Found.of(problem, timing, mesh, tolerance)
            except NoMajorant:
                if (failures := failures + 1) > tuning.BLIND_HALVINGS:
                    raise
                knots = series_mesh.halved(knots, ~mesh.blurred[: mesh.cells])
                tolerance = max(
                    tolerance * tuning.BLIND_TOLERANCE, min(tolerance, tuning.TOLERANCE)
                )
                continue
            widths = _judged(found, precision)
            if self.best is None or widths.excess < self.best.excess:
                self.best = Trial(found, tolerance, widths.excess, _width(found))
            stalls = stalls + 1 if widths.excess > tuning.GAIN * least else 0
            least = min(least, widths.excess)
            if widths.excess <= 1 or runtime.current().expired:
                break
            if widths.tail > widths.excess / 2:
                return True
            if stalls == tuning.STALLS:
                break
            if widths.cells.sum() > max(widths.integrals, 1) / 4:
                worst = widths.cells >= tuning.SPLIT_SHARE * widths.cells.max()
                knots = series_mesh.halved(knots, worst)
            if widths.integrals > 1 / 2:
                tolerance = max(tolerance / (4 * widths.integrals), tuning.LEAST_TOLERANCE)
        return False

    def run(self, ranges: Iterable[tuple[float, float]]) -> Trial | None:
        """A limit or a failure ends the search, and leaves what it has found."""
        try:
            for low, high in ranges:
                try:
                    if not self._on_range(low, high):
                        break
                except TailTooNear:
                    continue
        except OutOfTime:
            runtime.current().hurried.set()
        except (NotCertified, OverflowError):
            pass
        return self.best
