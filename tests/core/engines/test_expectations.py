"""Enclosed expectations contain closed forms and enumerations, by both methods."""

import itertools
import math

import numpy as np
import pytest
from scipy import integrate, stats

from certify.core import runtime
from certify.core.engines.cells import quadrature
from certify.core.engines.cells.accumulate import NoiseBoxes
from certify.core.engines.cells.inequality import Inequality, mean
from certify.core.engines.cells.scores import Scores
from certify.core.engines.confidence import Tally
from certify.core.engines.draws import Draws
from certify.core.graph.nodes import ONE, Table, apply, power, total, variable, variables
from certify.core.interval.box import Box
from certify.core.model.chain import Axis
from certify.core.model.extremum import Maximiser
from certify.core.model.laws.catalogue import make_law
from certify.core.model.laws.noise import Noise
from certify.core.model.support import Support
from certify.search.refinement import GUIDE

INF, X, (Z, W) = math.inf, variable("state", 0), variables("noise", 2)
UNIFORM, NORMAL, EXPONENTIAL = ("uniform", 0, 1), ("normal", 0, 1), ("exponential", 2)
both_methods = pytest.mark.parametrize("sampled", [False, True], ids=["partition", "sampling"])


def exp(a):
    return apply("exp", a)


def scores_of(integrand, laws, sampled, weight=ONE, subset=None):
    noise = tuple(Noise("z", make_law(name, rest), subset) for name, *rest in laws)
    support = Support((Axis("x", -INF, INF),), noise)
    return Scores(Inequality(support, (integrand,), (mean(0),), ("mean",), weight), sampled)


def enclose(scores, low, high, level=13, guide=GUIDE):
    cells = Box(np.array([low], dtype=float), np.array([high], dtype=float))
    draws = Draws((0,), 1e-6) if scores.sampled else None
    return scores.enclose(cells, np.full(cells.size, level), guide, draws).rows(0)


def check(scores, truth, width, guide=GUIDE):
    """On random cells in [0, 1]. The first is a point, whose enclosure must also be narrow."""
    rng = np.random.default_rng(0)
    low = np.append(rng.uniform(0.1, 0.7, 5), 0)
    high = low + np.array([0, 1e-6, 1e-3, 0.03, 0.3, 1])
    found = enclose(scores, low, high, guide=guide)
    for k, share in itertools.product(range(len(low)), [0, rng.random(), 1]):
        value = truth(low[k] + share * (high[k] - low[k]))
        assert found.low[k] - 1e-12 <= value <= found.high[k] + 1e-12
    assert found.high[0] - found.low[0] <= width


def normal_excess(x):
    return x * stats.norm.cdf(x) + stats.norm.pdf(x)


BOUNDED = {
    "smooth": (apply("sin", X + 3 * Z), [UNIFORM], lambda x: (np.cos(x) - np.cos(x + 3)) / 3),
    "jump": (apply("lt", Z, X) * (X + Z), [UNIFORM], lambda x: 1.5 * x * x),
    "kink": (abs(X - Z), [UNIFORM], lambda x: x * x - x + 0.5),
    "floor": (apply("floor", X + Z) * X, [UNIFORM], lambda x: x * x),
    "guarded root": (
        apply("where", apply("lt", Z - X, 0), apply("sqrt", X - Z), 0),
        [UNIFORM],
        lambda x: x**1.5 / 1.5,
    ),
    "guarded power": (
        apply("where", apply("lt", Z - X, 0), apply("pow", X - Z, 1.5), 1),
        [UNIFORM],
        lambda x: x**2.5 / 2.5 + 1 - x,
    ),
    "threshold, then a branch that uses the draw": (
        apply("where", apply("lt", Z, X), Z, 0),
        [UNIFORM],
        lambda x: x * x / 2,
    ),
    "logarithm of a threshold": (
        apply("where", apply("lt", apply("log", Z), -X), W, X),
        [UNIFORM] * 2,
        lambda x: np.exp(-x) / 2 + (1 - np.exp(-x)) * x,
    ),
    "threshold from above": (apply("le", X, Z), [("uniform", -1, 3)], lambda x: (3 - x) / 4),
    "two noises": (apply("max", Z, W) * X, [UNIFORM] * 2, lambda x: 2 * x / 3),
    "singular density": (X * Z * Z, [("beta", 0.5, 0.5)], lambda x: 0.375 * x),
    "triangular": (X + Z, [("triangular", 0, 0.5, 1)], lambda x: x + 0.5),
    "tie on an atom": (
        apply("le", Z, 1) * X + apply("lt", Z, 1),
        [("choice", [-0.5, 1, 3], [0.25, 0.25, 0.5])],
        lambda x: x / 2 + 0.25,
    ),
    "pole between atoms": (X / (4 * Z - 2), [("bernoulli", 0.75)], lambda x: x / 4),
    "binomial": (
        power(X + Z / 20, 2) / 4,
        [("binomial", 20, 0.5)],
        lambda x: (x * x + x + 0.2625) / 4,
    ),
    "lookup": (
        apply("lookup", Z, data=Table([0, 1, 0.5])) * X * W,
        [("integers", 3), UNIFORM],
        lambda x: x / 4,
    ),
    "normal jump": (apply("lt", Z, X), [NORMAL], stats.norm.cdf),
    "Cauchy jump": (apply("lt", Z, X), [("student_t", 1)], stats.cauchy.cdf),
    "quadrature": (
        apply("sigmoid", X * Z),
        [EXPONENTIAL],
        lambda x: integrate.quad(lambda z: 2 * np.exp(-2 * z) / (1 + np.exp(-x * z)), 0, INF)[0],
    ),
}
GROWING = {
    "normal kink": (apply("max", X + Z, 0), [NORMAL], normal_excess),
    "normal quartic": (power(X + Z, 4), [NORMAL], lambda x: x**4 + 6 * x * x + 3),
    "normal exponential": (exp(X - Z / 2), [NORMAL], lambda x: np.exp(x + 0.125)),
    "tilted exponential": (X * Z * exp(Z / 2), [EXPONENTIAL], lambda x: 2 * x / 1.5**2),
    "rate in the state": (exp(apply("tanh", X) * Z), [EXPONENTIAL], lambda x: 2 / (2 - np.tanh(x))),
    "Poisson": (X * exp(Z / 4), [("poisson", 3)], lambda x: x * np.exp(3 * np.expm1(0.25))),
    "Erlang": (
        X * apply("lt", Z, 2) * Z,
        [("gamma", 3, 1)],
        lambda x: 3 * x * stats.gamma.cdf(2, 4),
    ),
    "a branch that grows": (
        exp(apply("where", apply("lt", X, 0.5), Z / 2, X - Z)),
        [EXPONENTIAL],
        lambda x: 4 / 3 if x < 0.5 else 2 * np.exp(x) / 3,
    ),
    "gamma root": (X * apply("sqrt", Z), [("gamma", 2, 1)], lambda x: x * math.gamma(2.5)),
    "Weibull": (X * Z, [("weibull", 0.5, 1)], lambda x: 2 * x),
    "lognormal": (X * Z * Z, [("lognormal", 0, 0.5)], lambda x: x * np.exp(0.5)),
    "Student": (X * Z * Z, [("student_t", 5)], lambda x: x * 5 / 3),
    "Pareto": (X * Z, [("pareto", 2.5, 1)], lambda x: x * 2.5 / 1.5),
    "Pareto logarithm": (X * apply("log", Z), [("pareto", 3, 1)], lambda x: x / 3),
    "product": (X * Z * W * W, [EXPONENTIAL, NORMAL], lambda x: x / 2),
}


@both_methods
@pytest.mark.parametrize("name", BOUNDED)
def test_a_bounded_integrand_is_enclosed(name, sampled):
    integrand, laws, truth = BOUNDED[name]
    check(scores_of(integrand, laws, sampled), truth, 0.1 if sampled else 0.02)


@both_methods
@pytest.mark.parametrize("name", GROWING)
def test_an_integrand_that_grows_with_unbounded_noise_is_enclosed(name, sampled):
    integrand, laws, truth = GROWING[name]
    check(scores_of(integrand, laws, sampled), truth, 1e6 if sampled else 0.2)


@both_methods
@pytest.mark.parametrize(
    ("integrand", "law"),
    [
        (abs(X + Z), ("student_t", 1)),
        (Z * Z, ("student_t", 2)),
        (apply("pow", Z, 1.5), ("pareto", 1.5, 1)),
        (exp(2 * Z), EXPONENTIAL),
        (exp(3 * X * Z), EXPONENTIAL),
        (exp(Z * 1e200 * 1e200), EXPONENTIAL),
        (exp(Z * Z), NORMAL),
        (exp(Z / 100), ("lognormal", 0, 1)),
        (exp(Z * 1e-200 * 1e-200), ("pareto", 3, 1)),
        (apply("pow", exp(Z * 1e-200), 1e-200), ("pareto", 3, 1)),
        (1 / Z, UNIFORM),
        (exp(apply("where", apply("lt", Z, 50), -Z, 2 * Z)), EXPONENTIAL),
        (apply("where", apply("lt", 1e9, Z), Z * Z, X), ("student_t", 2)),
    ],
)
def test_an_infinite_mean_has_no_finite_bound(integrand, law, sampled):
    level = 8 if sampled else -400  # no partition, however fine, would change the answer
    assert enclose(scores_of(integrand, [law], sampled), [0.9], [1], level).high[0] == INF


@both_methods
@pytest.mark.parametrize(("n", "size", "subset"), [(7, 3, 0), (5, 5, 0), (9, 4, None)])
@pytest.mark.parametrize("outer", ["square", "kink", "jump"])
def test_a_batch_sum_agrees_with_enumeration(n, size, subset, outer, sampled):
    data = np.random.default_rng(n).normal(size=n)
    rows = [apply("lookup", z, data=Table(data)) for z in variables("noise", size)]
    moved = X - total(apply("tanh", X * row) for row in rows) / size
    integrand, rule = {
        "square": (moved * moved, np.square),
        "kink": (abs(moved - 0.5), lambda y: abs(y - 0.5)),
        "jump": (apply("lt", moved, 0.5) * moved, lambda y: (y < 0.5) * y),
    }[outer]
    every = itertools.product(data, repeat=size)
    batches = np.array(list(every if subset is None else itertools.combinations(data, size)))
    scores = scores_of(integrand, [("integers", n)] * size, sampled, subset=subset)
    assert sampled or scores.batch is not None
    check(scores, lambda x: rule(x - np.tanh(x * batches).mean(axis=1)).mean(), 2)


FAR = {
    "drift": (power(X / 2 + Z, 2), 1 + X * X, [NORMAL], lambda x: (x * x / 4 + 1) / (1 + x * x)),
    "cancelling": (
        power(X + Z - 1, 2) - X * X,
        abs(X),
        [UNIFORM],
        lambda x: (1 / 3 - x) / abs(x),
    ),
    "reflected": (
        apply("max", X + Z, 0),
        1 + abs(X),
        [NORMAL],
        lambda x: normal_excess(x) / (1 + abs(x)),
    ),
    "bounded": (apply("lt", Z, X), ONE, [NORMAL], stats.norm.cdf),
}


@both_methods
@pytest.mark.parametrize("name", FAR)
def test_a_weighted_mean_is_enclosed_on_unbounded_cells(name, sampled):
    integrand, weight, laws, truth = FAR[name]
    low, high = [2, 20, -INF, 1], [INF, INF, -3, 1.5]
    found = enclose(scores_of(integrand, laws, sampled, weight), low, high, 8)
    for k, x in itertools.product(range(4), [-1e9, -40, -3, 1, 1.2, 2, 2.5, 20, 300, 1e9]):
        if low[k] <= x <= high[k]:
            assert found.low[k] - 1e-12 <= truth(x) <= found.high[k] + 1e-12
    assert np.isfinite(found).all()


def test_growth_smaller_than_a_rounding_error_is_still_unbounded():
    integrand = (X / 3 + X * 1e-30) - (X / 3 + X * 1e-31)
    assert enclose(scores_of(integrand, [], False), [0], [INF]).high[0] == INF


@both_methods
def test_the_top_eigenvalue_of_a_mean_matrix_is_enclosed(sampled):
    support = Support((Axis("x", 0, 1),), (Noise("z", make_law("uniform", (0, 1))),))
    inequality = Inequality(support, (ONE, X, Z, Z * Z), (mean(1),), ("top",), matrix=2)
    check(
        Scores(inequality, sampled), lambda x: np.linalg.eigvalsh([[x, 0.5], [0.5, 1 / 3]])[1], 0.2
    )


def test_confidence_bounds_cover_a_rare_event():
    """A sample that never sees the event must still leave room for it."""
    draws = np.random.default_rng(0).random((2000, 256)) < 0.005
    tally = Tally(Box(np.zeros(2000), np.ones(2000)), 0.05)
    tally.add(Box.point(draws))
    found = tally.interval()
    assert (found.high < 0.005).mean() <= 0.05 and (found.low > 0.005).mean() <= 0.05


@both_methods
def test_the_number_of_threads_changes_no_bit(sampled):
    """The law is new to each method, and two threads grow its partition first."""
    integrand = abs(apply("sin", X + Z)) + apply("lt", Z, X) * Z
    ends, results = np.linspace(0, 1, 301), []
    for count in (2, 1):
        with runtime.using(blocks=runtime.threads(count)):
            scores = scores_of(integrand, [("normal", 0.1, 0.7 + sampled)], sampled)
            results.append(np.array(enclose(scores, ends[:-1], ends[1:])).tobytes())
    assert results[0] == results[1]


@both_methods
def test_a_condition_on_the_state_is_taken_case_by_case(sampled):
    """The mean is 0 on both sides, though a mixture of the two branches has no such mean."""
    integrand = apply("where", apply("lt", X, 0.5), Z - 0.5, 0.5 - Z)
    low, high = enclose(scores_of(integrand, [UNIFORM], sampled), [0], [1])
    assert -0.03 < low[0] <= 0 <= high[0] < 0.03


@both_methods
@pytest.mark.parametrize("root", [apply("sqrt", X), apply("pow", X, 0.3)], ids=["sqrt", "pow"])
def test_a_case_that_is_undefined_on_part_of_a_cell_keeps_its_extremes(root, sampled):
    """The mean is largest at x = 0, where it is 0.005."""
    integrand = apply("where", apply("le", 0, X), X / 10 - root + Z / 100, -5)
    assert enclose(scores_of(integrand, [UNIFORM], sampled), [-1], [1]).high[0] >= 0.005


def shape_of_advice(boxes):
    d, (m, count) = len(boxes.cell_radius), boxes.spread.shape
    return (len(boxes.low) - d - m) // (2 + d + m), count


def random_guide(boxes):
    rng, shape = np.random.default_rng(boxes.low.size), shape_of_advice(boxes)
    return rng.integers(-1, 3, shape[1]) * (rng.random(shape[1]) < 0.5), rng.random(shape) < 0.5


GUIDES = {
    "random": random_guide,
    "splits everything, atoms too": lambda boxes: (0, True),
    "splits everything, never centres": lambda boxes: (len(boxes.spread) - 1, False),
    "names a coordinate that is not there": lambda boxes: (len(boxes.spread), True),
    "names a negative coordinate": lambda boxes: (-7, True),
    "splits one box for ever": lambda boxes: (-np.arange(len(boxes.cell)), True),
}


@pytest.mark.parametrize("guide", GUIDES)
@pytest.mark.parametrize("name", [*BOUNDED, "normal kink", "Poisson", "product"])
def test_any_guide_gives_an_enclosure(monkeypatch, name, guide):
    monkeypatch.setattr(quadrature, "_MOST_BOXES", 64)
    integrand, laws, truth = (BOUNDED | GROWING)[name]
    check(scores_of(integrand, laws, False), truth, INF, GUIDES[guide])


@pytest.mark.parametrize("guide", GUIDES)
@pytest.mark.parametrize("law", [UNIFORM, ("poisson", 3), ("choice", [0, 1, 3], [0.25, 0.25, 0.5])])
def test_no_guide_loses_or_repeats_any_probability(monkeypatch, law, guide):
    """The integrand is 1, in a form that still uses the noise."""
    monkeypatch.setattr(quadrature, "_MOST_BOXES", 2048)
    scores = scores_of(apply("min", Z + 2, 1), [law], False)
    assert scores.noise
    low, high = enclose(scores, [0], [0], guide=GUIDES[guide])
    assert 1 - 1e-9 < low[0] <= 1 <= high[0] < 1 + 1e-9


@pytest.mark.parametrize("field", NoiseBoxes._fields)
def test_a_guide_cannot_write_to_the_boxes(field):
    def guide(boxes):
        getattr(boxes, field)[...] = 0

    with pytest.raises(ValueError, match="read-only"):
        enclose(scores_of(X * Z, [UNIFORM], False), [0], [1], guide=guide)


def test_advice_of_the_wrong_shape_is_an_error():
    with pytest.raises(ValueError, match="broadcast"):
        enclose(scores_of(X * Z, [UNIFORM], False), [0], [1], guide=lambda _: ([0, 0], True))


PLANE = Support((Axis("x", -1, 1),), (Noise("z", make_law("uniform", (0, 1))),))
PEAKS = {
    "interior": (1 - (X - 0.3) * (X - 0.3) - Z * (Z - 1), 1.25),
    "needle beside a hill": (apply("max", 2 * exp(-1e8 * power(X - 0.7, 2)), 1 - X * X), 2),
    "jump": (apply("lt", X, Z - 1.5) * X * -2 + Z, 3),
    "defined for x >= 0": (X / 10 - apply("sqrt", X) + Z, 1),
}


@pytest.mark.parametrize("most", [1, 10, 100, 20_000])
@pytest.mark.parametrize("name", PEAKS)
def test_a_maximum_is_bounded_wherever_the_search_stops(name, most):
    node, peak = PEAKS[name]
    search = Maximiser(node, PLANE)
    assert search(PLANE.whole, goal=peak - 0.01, most_boxes=most).upper[0] >= peak
    upper = search(PLANE.whole, most_boxes=most).upper[0]
    assert peak <= upper and (most < 1000 or upper <= 1.06 * peak)


def test_each_root_of_a_search_gets_its_own_maximum():
    ends = np.linspace(-1, 1, 9)
    roots = Box(np.array([ends[:-1], [0] * 8]), np.array([ends[1:], [1] * 8]))
    upper = Maximiser(exp(3 * X) * Z * (1 - Z), PLANE)(roots).upper
    peaks = np.exp(3 * ends[1:]) / 4
    assert (peaks <= upper).all() and (upper <= 1.06 * peaks).all()
