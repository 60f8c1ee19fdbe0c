"""Random chains with known answers. `python -m benchmarks soundness` is the long form."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from benchmarks import nystrom
from benchmarks.families import FAMILIES, draw
from certify.core.theorems.convergence import GeometricBound, PolynomialBound
from certify.questions.convergence.result import ConvergenceResult

seeds = st.integers(0, 2**32)


def few(count):
    return settings(max_examples=count, phases=[Phase.generate])


@pytest.mark.parametrize(
    ("family", "grade"),
    [*((family, "auto") for family in FAMILIES), ("affine", "statistical")],
)
@few(2)
@given(seed=seeds)
def test_no_bound_is_below_the_truth(family, grade, seed):
    specimen = draw(family, seed, effort=0.25, grade=grade)
    answer = specimen.solve()
    assert not specimen.contradictions(answer), specimen.toml
    if specimen.rate < 1 and len(answer.run.case.chain.axes) == 1:
        assert answer.certified, answer.reason


@pytest.mark.parametrize("family", ["affine", "gaussian"])
@few(4)
@given(seed=seeds)
def test_a_constant_slope_is_the_certified_rate(family, seed):
    specimen = draw(family, seed, effort=0.25)
    answer = specimen.solve()
    assert answer.grade == "proved", answer.reason
    assert not specimen.contradictions(answer), specimen.toml
    rate = min(bound.rate for bound in answer.bounds)
    assert specimen.rate <= rate <= specimen.rate + 0.02 * (1 - specimen.rate)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_oracles_expose_false_claims(family):
    specimen = draw(family, 1)
    first = min(specimen.distances[0], 1e9)
    for claim in (
        {"bounds": (GeometricBound(rate=0.999 * specimen.rate, premultiplier=1e9),)},
        {"bounds": (GeometricBound(rate=specimen.rate, premultiplier=0.999 * first),)},
        {"polynomial": (PolynomialBound(order=2, constant=0.999 * first),)},
        {"steps": 0, "tolerance": 0.999 * first},
    ):
        assert specimen.contradictions(ConvergenceResult(grade="proved", **claim))


@pytest.mark.parametrize("family", ["monotone", "gaussian"])
@given(seed=seeds)
@few(10)
def test_exact_distances_decay_at_the_true_rate(family, seed):
    specimen = draw(family, seed)
    assert specimen.distances[-1] / specimen.distances[-2] == pytest.approx(specimen.rate, 0.03)


def test_quadrature_reproduces_an_autoregression():
    x, P = nystrom.clipped(lambda x: 0.7 * x, 1, -14, 14, 120)
    assert nystrom.mean_errors(x, P, 70, 60) == pytest.approx(x[70] * 0.7 ** np.arange(60), 1e-9, 0)
