"""Refusing a law whose arguments are seen to be invalid at a state where a step is taken.

The search is in floating point, and intervals confirm what it finds. Finding nothing proves
nothing: the core's premise that the model is defined does that.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from certify.case.points import points
from certify.case.scope import Scope
from certify.case.tracing.floating import Evaluator
from certify.case.validity import Requirement
from certify.core import Bools, Floats, InputError
from certify.core.graph import ZERO, Node, mask, unrolled, walk
from certify.core.interval import Box
from certify.core.model import Chain, Question, draw

_SEED = 0  # so that every load sees the same points
_MOST_POINTS, _FEWEST_POINTS = 2048, 8
_MOST_VALUES = 2_000_000  # nodes times points: a large graph gets fewer points
_MOST_LISTED = 20  # a finite domain is listed whole if it has at most this many times the points
_CONFIRMED = 16  # the suspect points of one requirement that are enclosed


def _states(chain: Chain, scope: Scope, nodes: list[Node], count: int) -> Floats:
    sizes = chain.high - chain.low + 1
    if chain.integer.all() and math.prod(sizes.tolist()) <= _MOST_LISTED * count:
        listed = np.indices(sizes.astype(int).tolist()).reshape(len(sizes), -1) + chain.low[:, None]
        return np.asarray(np.tile(listed, max(1, count // listed.shape[1])))
    found = points(list(dict.fromkeys([*chain.x, *nodes])), scope, count)
    return np.array([found[x] for x in chain.x])


def _named(chain: Chain, questions: Iterable[Question]) -> Floats:
    states = []
    for question in questions:
        states += question.at
        if question.start and not mask(question.start):
            states.append(tuple(node.data for node in question.start))
    return chain.columns(states)


def _at_an_end(chain: Chain, x: Floats) -> Bools:
    ends = (x == chain.low[:, None]) | (x == chain.high[:, None])
    return np.asarray(ends[~chain.integer].any(axis=0))


def _exact_steps(chain: Chain, at: Floats) -> Floats:
    """The results of those steps that stay in the domain, and owe nothing to rounding at an end."""
    from certify.core.tape import Program

    low, high = Program(chain.f, chain.x + chain.z).bounds(Box.point(at))
    inside = ((chain.low[:, None] <= low) & (high <= chain.high[:, None])).all(axis=0)
    exact = (_at_an_end(chain, np.where(low == high, low, np.nan))) & inside
    return np.asarray(low[:, exact])


def _confirm(need: Requirement, stop: Node, chain: Chain, at: Floats, strict: Bools) -> None:
    from certify.core.tape import Program

    program = Program(unrolled([need.test, stop, need.shown]), chain.x + chain.z)
    low, high = program.bounds(Box.point(at))
    wrong = ((high[0] < 0) | (strict & (high[0] == 0))) & (high[1] == 0)
    for k in np.flatnonzero(wrong).tolist():
        drawn = ", with some values of the other draws" * bool(need.shown.uses & mask(chain.z))
        place, value = chain.place(at[: len(chain.axes), k]), (low[2, k] + high[2, k]) / 2
        raise InputError(f"{need.complaint}, but is {value:.12g} at {place}{drawn}")


def refuse_invalid(chain: Chain, scope: Scope, questions: Iterable[Question]) -> None:
    """An argument may be 0 at the end of a real range, unless the chain is seen to be there."""
    if not scope.requirements or chain.step is None:
        return
    questions, rng = list(questions), np.random.default_rng(_SEED)
    stops = {getattr(question, "until", ZERO) for question in questions}
    stop = stops.pop() if len(stops) == 1 else ZERO
    tests = Evaluator([stop, *(need.test for need in scope.requirements)])
    nodes = walk([*tests.outputs, *chain.f])
    count = min(max(_MOST_VALUES // len(nodes), _FEWEST_POINTS), _MOST_POINTS)

    def values(evaluator: Evaluator, x: Floats) -> tuple[Floats, Floats]:
        at = np.vstack([x, draw(chain.noise, rng, x.shape[1])])
        return at, evaluator.values(dict(zip(chain.x + chain.z, at, strict=True)), x.shape[1])

    x = _states(chain, scope, nodes, count)
    reached = _named(chain, questions)
    if not chain.integer.all():
        at, found = values(Evaluator([stop, *chain.f]), x[:, ~_at_an_end(chain, x)])
        if (ending := (found[0] == 0) & _at_an_end(chain, found[1:])).any():
            reached = np.hstack([reached, _exact_steps(chain, at[:, ending])])
    open_end = np.append(_at_an_end(chain, x), np.zeros(reached.shape[1], bool))
    at, found = values(tests, np.hstack([x, reached]))
    for need, test in zip(scope.requirements, found[1:], strict=True):
        strict = need.strict & ~open_end
        suspects = np.flatnonzero((found[0] == 0) & ((test < 0) | (strict & (test == 0))))
        if suspects.size:
            suspects = suspects[np.argsort(np.abs(at[:, suspects]).max(axis=0))][:_CONFIRMED]
            _confirm(need, stop, chain, at[:, suspects], strict[suspects])
