"""The estimates, the function and the plots that a high-order enclosure gives."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.polynomial.chebyshev import chebval

from certify.core import Bools, Floats, InputError, Ints
from certify.core.theorems.series.law import Law
from certify.core.theorems.series.passage import ROOM, Found
from certify.questions.listed import middle
from certify.questions.passage.law.result import LawResult, from_spans, law_plot
from certify.questions.passage.result import PassageResult
from certify.questions.passage.series import tuning
from certify.questions.passage.series.mesh import thin
from certify.questions.passage.series.search import Trial, typical_size
from certify.questions.passage.stopping import Stopping
from certify.questions.pictures import guarded
from certify.results import Curve, Plot
from certify.results.labels import U

_PLOTTED = 401  # states, or times
_PLOTTED_MEANS = 4  # the law of T is drawn up to this multiple of its mean


def _cells(found: Found, x: Floats) -> Ints:
    """A state in a thin cell takes the polynomial of the cell beside it."""
    knots = found.enclosed.mesh.knots
    wide = np.flatnonzero(np.diff(knots) > thin(knots))
    return np.take(wide, np.searchsorted(knots[wide], x, "right") - 1, mode="clip")


def _polynomial(found: Found, x: Floats) -> Floats:
    mesh, v, cell = found.enclosed.mesh, found.u.solution.v, _cells(found, x)
    low, high = mesh.knots[cell], mesh.knots[cell + 1]
    coefficients = v[: mesh.cells * mesh.order].reshape(mesh.cells, -1)[cell].T
    values = chebval(((2 * x - low - high) / (high - low)).clip(-1, 1), coefficients, tensor=False)
    for point, value in zip(mesh.points.anchor, v[mesh.first[mesh.cells :]], strict=True):
        values[x == point] = value
    return np.asarray(values)


def _trusted(found: Found, x: Floats) -> Bools:
    """Where the polynomials are near u: in the range, and not too near a tail."""
    mesh, size = found.enclosed.mesh, typical_size(found.enclosed, found.u.solution.v)
    accurate = found.u.from_tail[_cells(found, x)] <= tuning.TRUSTED * size + 1e-90
    return np.asarray(accurate & (mesh.knots[0] <= x) & (x <= mesh.knots[-1]))


def _stopping(found: Found) -> Stopping:
    return Stopping(found.enclosed.problem.chain, found.enclosed.problem.question)


def _law_plot(law: Law) -> tuple[Plot, ...]:
    problem, survival = law.enclosed.problem, law.survival
    if survival is None:
        return ()
    latest = _PLOTTED_MEANS * law.enclosed.at(law.mean, 1.0).mid.max()
    times = np.unique(np.linspace(0, latest, _PLOTTED).round())
    at = [state for state, runs in zip(problem.question.at, problem.running, strict=True) if runs]
    curves = [[1 - survival.estimate(k, n) for n in times] for k in range(len(at))]
    return (law_plot(problem.chain, at, [(times, np.clip(curve, 0, 1)) for curve in curves]),)


def plots(found: Found, certified: bool) -> tuple[Plot, ...]:
    def compute() -> tuple[Plot, ...]:
        knots, (axis,) = found.enclosed.mesh.knots, found.enclosed.problem.chain.axes
        x = np.linspace(knots[0], knots[-1], _PLOTTED)
        x = x[_trusted(found, x)]
        x = np.where(_stopping(found).running(x[None]), x, np.nan)
        u, cell = _polynomial(found, x), _cells(found, x)
        curves = [Curve("u (estimate)", x, u)]
        if certified:
            inside = (knots[cell] <= x) & (x <= knots[cell + 1])
            inside &= ~np.isin(x, found.enclosed.mesh.points.anchor)  # these have their own errors
            errors = np.where(inside, ROOM * found.u.errors[cell], np.nan)
            curves.insert(0, Curve("certified bracket", x, u - errors, "band", u + errors))
        caption = "The solution u, as piecewise polynomials, where the chain has not stopped."
        solution = Plot("solution", caption, axis.name, U, tuple(curves))
        return solution, *(_law_plot(found.law) if found.law else ())

    return guarded("solution", compute)


def _law(law: Law) -> LawResult | None:
    question = law.enclosed.problem.question
    if (keys := question.law) is None:
        return None
    pairs = zip(law.claims(1.0), question.at, strict=True)
    return LawResult.of(keys, [from_spans(claim, at, tie=True) for claim, at in pairs])


def answer(found: Found, elsewhere: Callable[[Floats], Trial | None]) -> PassageResult:
    """`elsewhere` solves the problem again, on a range that holds some more states."""

    stopping = _stopping(found)

    def v(states: Floats) -> Floats:
        x = states[0]
        values = _polynomial(found, x)
        if (far := stopping.running(states) & ~_trusted(found, x)).any():
            with np.errstate(all="ignore"):
                if (wider := elsewhere(x[far])) is None:
                    raise InputError("u cannot be computed so far from the states of `at`")
            values[far] = _polynomial(wider.found, x[far])
        return values

    return PassageResult(
        grade="estimate",
        values=tuple(map(middle, *found.values(1.0), found.enclosed.problem.question.at)),
        scale=typical_size(found.enclosed, found.u.solution.v),
        function=stopping.solution(v),
        plots=plots(found, False),
        law=_law(found.law) if found.law else None,
    )
