"""Samplers whose weight is undefined or infinite at an end: every claim is about the formula."""

import copy
import math

import numpy as np
import pytest
from scipy import special, stats

import certify
from certify.core import NotCertified
from certify.core.engines.pairs.formula import simplified
from certify.core.engines.pairs.parts import split
from certify.core.engines.pairs.tails import Tails
from certify.core.engines.pairs.target import Stationary
from certify.core.interval import Box
from certify.core.model import premises
from certify.core.tape import Program
from certify.simulation.points import PointProgram

UNIT, HALF = (0, 1), (0, math.inf)
INVERSE_GAMMA, LOGNORMAL = "-4 * log(x) - 2 / x", "-log(x) ** 2 / 2 - log(x)"


@pytest.fixture(autouse=True)
def short_lags(monkeypatch):
    monkeypatch.setattr("certify.questions.mixing.pairs.tuning.LONGEST_LAG", 256)


def walk(target, x, proposal="normal(0, 1)"):
    return certify.Sampler(target, state={"x": x}, method="random_walk", proposal=proposal)


def independent(target, x, proposal):
    return certify.Sampler(target, state={"x": x}, method="independence", proposal=proposal)


def chain_of(sampler):
    return sampler.case(mixing={}).chain


def parts_of(chain):
    return split(chain, simplified([chain.sampler.target])[0])


@pytest.mark.parametrize(
    "sampler",
    [
        independent("-0.01 * log(x)", UNIT, "uniform(0, 1)"),
        independent("-x", HALF, "gamma(1.01, rate=0.9)"),
        walk("-0.01 * log(x)", UNIT, "uniform(-1, 1)"),
    ],
)
def test_an_unbounded_weight_has_no_rate(sampler):
    found = sampler.mixing()
    assert found.certificate is None and "without bound as x goes to 0" in found.reason


def test_a_proposal_that_grows_as_the_target_does_gives_its_rate():
    """The weight is a multiple of exp(-x / 2), and the target over the proposal peaks at 2^0.5."""
    sampler = independent("-0.5 * log(x - 1) - x", (1, math.inf), stats.gamma(0.5, 1, 2))
    assert 1 - 0.5**0.5 <= sampler.mixing(effort=0.02).rate < 0.33


def test_a_start_next_to_an_end_is_held_there():
    """Its weight is 100, so it leaves with the chance 1 / 99 at each step."""
    found = independent("-0.01 * log(x)", UNIT, "uniform(0, 1)").mixing(
        {"x": 1e-200}, 0.3, effort=0.02
    )
    assert found.steps >= math.log(0.3) / math.log1p(-1 / 99)


def test_a_proposal_that_is_infinite_at_an_end_keeps_the_target():
    """The weight is (1 - x)^0.439, so the rate is 1 less its mean under the proposal."""
    sampler = independent("-0.56 * log(1 - x)", UNIT, "beta(1, 0.001)")
    found = sampler.mixing(tolerance=1e-6, effort=0.02)
    assert 1 - 0.001 / 0.44 <= found.rate < 1


def test_a_range_shorter_than_any_rounding_of_1():
    """The weight is y^50 (1 - y), in y = 1e110 x."""
    target = "50 * log(x) + log(1e-110 - x)"
    found = independent(target, (0, 1e-110), "uniform(0, 1e-110)").mixing(effort=0.02)
    assert found.rate is None or found.rate >= 1 - 1 / stats.beta(51, 2).pdf(50 / 51)


@pytest.mark.parametrize(
    ("target", "x", "start", "reason"),
    [
        ("log(1 + 1e-110 / x)", UNIT, 0.5, "not proved to be finite"),
        ("-log(1 - x)", UNIT, 0.5, "not proved to be finite"),
        ("-0.9 * log(1 - x)", UNIT, 0.5, "doubles cannot resolve"),
        ("-0.5 * log(x - 1e9) - (x - 1e9)", (1e9, math.inf), 1e9 + 1, "doubles cannot resolve"),
    ],
)
def test_mass_at_an_end_gives_no_certificate(target, x, start, reason):
    found = walk(target, x).mixing({"x": start}, effort=0.01)
    assert found.certificate is None and reason in found.reason


@pytest.mark.parametrize(
    ("target", "x", "cdf"),
    [
        (INVERSE_GAMMA, HALF, stats.invgamma(3, scale=2).cdf),
        (LOGNORMAL, HALF, stats.lognorm(1).cdf),
        ("-0.9 * log(x)", UNIT, stats.beta(0.1, 1).cdf),
        ("-0.5 * log(1 - x ** 2)", (-1, 1), stats.arcsine(-1, 2).cdf),
        ("-0.5 * log(2 - x) + x", (-math.inf, 2), lambda x: stats.gamma(0.5).sf(2 - x)),
        ("log(sin(x))", (0, 2), lambda x: (1 - np.cos(x)) / (1 - np.cos(2))),
        ("-0.5 * log(1 - exp(-x)) - x", HALF, lambda x: np.sqrt(-np.expm1(-x))),
    ],
)
def test_the_step_is_defined_and_draws_have_the_targets_law(target, x, cdf):
    chain = chain_of(walk(target, x))
    assert premises.closed(chain)
    found, decided = Stationary(chain, parts_of(chain), {}, 0.1).draw(
        5000, np.random.default_rng(0)
    )
    assert decided.mean() > 0.99 and stats.kstest(found.anchor[0, decided], cdf).pvalue > 1e-3


@pytest.mark.parametrize("depth", [1, 2, 4])
def test_the_mass_next_to_the_ends_is_bounded_closely(depth):
    (part,) = parts_of(chain_of(walk("-0.7 * log(x) - 0.4 * log(1 - x)", UNIT)))
    tails = Tails(part, 2.0**20, depth)
    ends = special.betainc(
        [0.3, 0.6], [0.6, 0.3], [tails.box.low.item(), 1 - tails.box.high.item()]
    )
    mass = special.beta(0.3, 0.6) * ends.sum()
    assert mass <= math.exp(tails.bound(-math.inf, True).bound) <= 20 * mass


def test_an_improper_corner_has_no_envelope():
    chain = chain_of(walk("-2 * log(x[0] + x[1])", {"size": 2, "range": UNIT}))
    with pytest.raises(NotCertified, match="not proved to be finite"):
        Stationary(chain, parts_of(chain), {}, 0.1)


def test_the_step_is_the_written_one_next_to_an_end_and_has_a_convention_on_it():
    chain = chain_of(walk("0.01 * log(x)", UNIT))
    x, z, u, y = np.transpose(
        [
            (1e-200, -0.99e-200, 0.95, 1e-202),  # the ratio is 0.955
            (1e-200, -0.99e-200, 0.96, 1e-200),
            (0.5, -0.5, 1e-9, 0.5),
            (0.0, 0.5, 0.99, 0.5),
            (0.0, -0.5, 0.5, 0.0),
        ]
    )
    found = PointProgram(chain.f, chain.x + chain.z).values(np.array([x, z, u]))
    np.testing.assert_allclose(found[0], y, rtol=1e-9)


@pytest.mark.parametrize("target", [INVERSE_GAMMA, LOGNORMAL, "2 * log(x) - x"])
def test_intervals_see_the_chain_leave_an_end_where_the_density_vanishes(target):
    chain = chain_of(walk(target, HALF))
    cell = Box.column([0, 1, 0.5], [1e-6, 1.1, 0.9])
    assert Program(chain.f, chain.x + chain.z).bounds(cell).low.item() >= 1


def test_a_changed_ceiling_is_not_confirmed():
    found = walk(INVERSE_GAMMA, HALF).mixing({"x": 0}, 0.1, effort=0.02)
    assert certify.check(found.certificate).outcome == "confirmed"
    changed = copy.deepcopy(found.certificate)
    changed["mixing"]["sampler"]["ceiling"]["height"] -= 1
    assert certify.check(changed).outcome != "confirmed"


def test_a_normal_samples_mean_and_deviation_are_certified():
    state = {"size": 2, "range": [[-math.inf, 0], [math.inf, math.inf]]}
    target = "-7 * log(x[1]) - sum(([3, 4, 4.5, 5, 6, 7] - x[0]) ** 2) / (2 * x[1] ** 2)"
    assert walk(target, state).mixing({"x": [5, 1]}, 0.1, effort=0.02).steps


def test_a_proposal_with_atoms_may_not_meet_an_open_end():
    state = {"x": {"size": 2, "range": (0, 2)}}
    sampler = certify.Sampler(
        "log(x[0] + x[1])",
        state=state,
        method="random_walk",
        proposal="choice([-1, 1], [0.5, 0.5])",
    )
    with pytest.raises(certify.InputError, match="atoms"):
        sampler.case(mixing={})


def test_a_proposal_covers_the_range_in_exact_arithmetic():
    proposal, state = stats.beta(1, 1, 1e16, 3.2), {"x": (1e16, 1e16 + 4)}
    sampler = certify.Sampler("0 * x", state=state, method="independence", proposal=proposal)
    with pytest.raises(certify.InputError, match="whole range"):
        sampler.case(mixing={})


def test_a_term_of_weight_zero_must_be_defined():
    target = "log(1 + x + 0 * sqrt(abs(x - 0.3) - 1e-4))"
    sampler = certify.Sampler(
        target, state={"x": UNIT}, method="independence", proposal="uniform(0, 1)"
    )
    assert not sampler.mixing(effort=0.02).certified
