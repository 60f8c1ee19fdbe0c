"""Brackets for a passage problem on a line, at high order. docs/high-order.md has the proofs.

The section stores only a mesh. A check encloses the operator on it and solves the equations again.
"""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from certify.core.engines.series.mesh import Mesh
from certify.core.evidence import Audit, Derivation, Interval, Reader, intervals
from certify.core.evidence.records import Moderate
from certify.core.graph import ONE, ZERO
from certify.core.interval import Box
from certify.core.theorems.passage import prove_premises
from certify.core.theorems.series.brackets import Bracketed, Enclosed
from certify.core.theorems.series.law import Law
from certify.core.theorems.series.problem import REWARD, Problem
from certify.core.theorems.stopping import PassageWithLaw

MOST_KNOTS, MOST_CUTS, MOST_STATES = 1000, 20_000, 1000
ROOM = 1.5  # a run states brackets this much wider, so that a check on another machine passes


def for_the_law(problem: Problem) -> Problem | None:
    """The problem whose operator is that of T, if its law is asked for."""
    if problem.question.law is None:
        return None
    if problem.question.discount is ONE:
        return problem
    plain = replace(problem.question, reward=ONE, final=ZERO, discount=ONE)
    return Problem(problem.chain, plain, *problem.ends)


class Found(NamedTuple):
    enclosed: Enclosed
    u: Bracketed
    law: Law | None

    @staticmethod
    def of(problem: Problem, timing: Problem | None, mesh: Mesh, tolerance: float) -> Found:
        """`timing` is `for_the_law` of the problem."""

        def enclose(one: Problem) -> Enclosed:
            return Enclosed(one, replace(mesh, points=one.points), tolerance)

        enclosed, law = enclose(problem), None
        u = enclosed.bracketed(REWARD, problem.tail.most if problem.tail else 0.0)
        if timing and problem.question.law:
            law = Law(enclosed if timing is problem else enclose(timing), problem.question.law)
        return Found(enclosed, u, law)

    def values(self, room: float) -> Box:
        problem = self.enclosed.problem
        low, high = (end.copy() for end in problem.final)
        low[problem.running], high[problem.running] = self.enclosed.at(self.u, room).box
        return Box(low, high)


class SeriesPassage(PassageWithLaw):
    """The claims are `values`, and those of `law`."""

    engine: Literal["series"] = "series"
    knots: Annotated[list[Moderate], Field(min_length=2, max_length=MOST_KNOTS)]
    cuts: Annotated[list[Moderate], Field(max_length=MOST_CUTS)]
    degree: Annotated[int, Field(ge=1, le=30)]
    tolerance: Annotated[float, Field(ge=1e-60, le=1)]
    values: list[Interval] = Field(default_factory=list)

    @model_validator(mode="after")
    def _is_a_mesh(self) -> Self:
        if any(a >= b for a, b in itertools.pairwise(self.knots)):
            raise ValueError("the knots must increase")
        if not 1 <= len(self.at) <= MOST_STATES:
            raise ValueError(f"there must be from 1 to {MOST_STATES} states in `at`")
        return self

    def derive(self, model: Reader, audit: Audit) -> Derivation:
        chain, question = model.on(self.domain), self.question(model)
        problem = Problem(chain, question, self.knots[0], self.knots[-1])
        audit.premises += prove_premises(chain, question)[0]
        mesh = Mesh(np.array(self.knots), np.array(self.cuts), problem.points, self.degree)
        found = Found.of(problem, for_the_law(problem), mesh, self.tolerance)
        span = f"from {chain.place(self.knots[:1])} to {chain.place(self.knots[-1:])}"
        how = f"a piecewise polynomial's drift exceeds the residual {span}, where `until` is false"
        audit.premises.append(("Foster-Lyapunov inequality", how))
        if problem.tail:
            what = f"The chain comes back from beyond {chain.place([problem.tail.end])}"
            how = "its distance past the range's other end falls at each step, in root mean square"
            audit.premises.append((what, how))
        room = ROOM if audit.issuing else 1.0
        law = self.law and found.law and self.law.claiming(found.law.claims(room))
        claimed = self.claiming(values=intervals(found.values(room)), law=law)
        return Derivation(claimed, details=found)

    def findings(self, derived: Self, model: Reader) -> list[str]:
        values = self.value_findings(self.values, derived.values, model)
        return values + self.law_findings(derived, model)
