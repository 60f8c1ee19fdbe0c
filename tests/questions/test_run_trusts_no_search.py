"""A run prints only what the core derives, whatever the search and the other sections say."""

from dataclasses import replace

import pytest

import certify
from certify.questions.interface import Proposal
from certify.questions.poisson import solve
from certify.search.attempt import Attempt

TRAINED = {"learner": "spline"}  # these tests concern the engine of cells


def averaging():
    """x' = (x + U) / 2 has the rate 1/2, and its stationary mean of x^2 is 1/4 + 1/36."""
    return certify.Chain(lambda x, U: (x + U) / 2, {"x": (0, 1)}, {"U": "uniform(0, 1)"})


@pytest.fixture
def boastful(monkeypatch):
    """A search that reports bounds well below those that it found."""
    honest = Attempt.proof

    def proof(self):
        found = honest(self)
        found.bounds[:] = [bound - 0.2 * abs(bound) - 0.01 for bound in found.bounds]
        return found

    monkeypatch.setattr(Attempt, "proof", proof)


@pytest.mark.parametrize("grade", ["proved", "statistical"])
def test_a_faulty_search_gives_no_false_bracket(boastful, grade):
    found = averaging().poisson("x ** 2", grade=grade, **TRAINED)
    assert found.mean.bracket.lower <= 1 / 4 + 1 / 36 <= found.mean.bracket.upper
    assert certify.check(found.certificate).outcome == "confirmed"


def test_a_faulty_search_gives_no_false_rate(boastful):
    assert min(bound.rate for bound in averaging().convergence().bounds) >= 0.5


def test_uniqueness_needs_its_lemma():
    case = averaging().case(convergence={}, poisson={"reward": "x"}, **TRAINED)
    certificate = certify.run(case).certificate
    assert certificate["poisson"]["unique"]
    assert certify.check(certificate).outcome == "confirmed"
    assert certify.check({**certificate, "convergence": None}).outcome == "inconclusive"


def test_evidence_for_another_question_is_refused(monkeypatch):
    honest = solve.solve

    def other(chain, question, task):
        return honest(chain, replace(question, reward=chain.x[0]), task)

    monkeypatch.setattr(solve, "solve", other)
    found = averaging().poisson("x ** 2", **TRAINED)
    assert not found.certified and "another question" in found.reason


def test_a_solver_cannot_grade_itself(monkeypatch):
    boast = Proposal(certify.PoissonResult(grade="proved"))
    monkeypatch.setattr(solve, "solve", lambda *_: boast)
    with pytest.raises(ValueError, match="cannot certify"):
        averaging().poisson("x", **TRAINED)
