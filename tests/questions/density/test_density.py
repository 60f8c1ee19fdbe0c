import copy
import json
import math

import numpy as np
import pytest
from scipy import special, stats

from certify import check
from certify.api import load_case
from certify.case.settings import with_settings
from certify.core import InputError
from certify.core.certificate.format import dumps
from certify.core.engines.draws import Draws
from certify.core.evidence.audit import Audit
from certify.core.evidence.model import Reader, StoredModel
from certify.core.evidence.rows import Writer
from certify.questions.density.derived import transition_density
from certify.questions.density.solve import conclude
from certify.questions.density.survey import frame_for
from certify.questions.run import answer, outlook
from certify.questions.task import Task
from certify.search.refinement import GUIDE
from certify.simulation.points import PointProgram

LINE = "[-inf, inf]"
TILTED = "1 + x * (2 * next_x - 1)"  # the mean goes to 1/2 + x/6, so the density is 0.4 + 1.2 y


def given(kernel, domain="[0, 1]", at=(0.25,)):
    places = ", ".join(f"{{ x = {x} }}" for x in at)
    return f'[state]\nx = {domain}\n[density]\nkernel = "{kernel}"\nat = [{places}]'


def stepped(step, law, domain=LINE, at=0.5):
    return (
        f'[state]\nx = {domain}\n[noise]\nz = "{law}"\n[step]\nx = "{step}"\n'
        f"[density]\nat = [{{ x = {at} }}]"
    )


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    def load(text, **settings):
        path = tmp_path_factory.mktemp("density") / "case.toml"
        path.write_text(f'title = "A density"\n{text}')
        return with_settings(load_case(path), **settings)

    return load


@pytest.fixture(scope="module")
def tilted(load):
    return answer(load(given(TILTED, at=(0, 0.25, 1))))


def assert_brackets(result, truths, width):
    assert result.grade == "proved"
    for value, truth in zip(result.values, truths, strict=True):
        assert value.estimate == pytest.approx(truth, rel=1e-3)
        assert value.bracket.lower <= truth <= value.bracket.upper
        assert value.bracket.upper - value.bracket.lower <= width * truth


def test_the_gibbs_density_is_certified(cases):
    run = answer(load_case(cases / "gibbs_density.toml"))
    assert_brackets(run.answers["density"], [0.36, 0.135, 0.241171875], 0.05)


def test_a_certificate_is_confirmed_and_its_band_holds_the_density(tilted):
    result = tilted.answers["density"]
    assert_brackets(result, [0.4, 0.7, 1.6], 0.005)
    band = next(curve for curve in result.plots[0].curves if curve.style == "band")
    assert (band.y <= 0.4 + 1.2 * band.x).all() and (0.4 + 1.2 * band.x <= band.upper).all()
    assert check(json.loads(dumps(tilted.certificate))).outcome == "confirmed"


def test_a_kernel_with_jumps_is_derived_and_certified(load):
    run = answer(load(stepped("0.3 * x + 0.7 * z", "uniform(0, 1)", "[0, 1]"), effort=0.25))
    assert_brackets(run.answers["density"], [1 / 0.7], 0.01)


def test_a_poor_function_gets_a_bracket_that_is_still_true(load):
    case, write = load(given(TILTED, at=(0, 0.25, 1))), Writer()
    problem = case.chain, case.questions["density"], Task(case.settings, 0, write)
    proposal = conclude(*problem, frame_for(*problem), lambda x: 0.5 + x[0])
    audit = Audit(Draws((0,), 0.01), GUIDE, None, issuing=True)
    section = proposal.section.derive(Reader(StoredModel.of(case.chain, write)), audit).section
    result = proposal.answer.claiming(section)
    assert section.distance >= 0.05  # the integral of |0.1 - 0.2 y|
    for value, truth in zip(result.values, [0.4, 0.7, 1.6], strict=True):
        assert value.bracket.lower <= truth <= value.bracket.upper


def _other_kernel(data):
    nodes = data["model"]["nodes"]
    nodes.append(["next", 0])
    nodes.append(["add", len(nodes) - 1, len(nodes) - 1])
    data["density"]["kernel"] = len(nodes) - 1


EDITS = {
    "bracket": lambda data: data["density"]["values"][1].update(upper=0.6999),
    "state": lambda data: data["density"]["at"][1].__setitem__(0, 0.3),
    "distance": lambda data: data["density"].update(distance=1e-9),
    "witness": lambda data: data["density"]["witness"]["values"].reverse(),
    "sign": lambda data: data["density"]["witness"]["values"].__setitem__(0, -1e-9),
    "knots": lambda data: data["density"]["witness"]["knots"][0].__setitem__(-1, 1.5),
    "grid": lambda data: data["density"]["residual"].update(splits=[]),
    "axis": lambda data: data["density"]["mass"].update(splits=[1]),
    "domain": lambda data: data["density"].update(domain=[[0.0, 1.001]]),
    "kernel": _other_kernel,
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_certificate_is_not_confirmed(tilted, edit):
    data = copy.deepcopy(tilted.certificate)
    EDITS[edit](data)
    assert check(data).outcome != "confirmed"


def test_a_claim_names_its_state_exactly(tilted):
    data = copy.deepcopy(tilted.certificate)
    data["density"]["at"][1] = [0.2500000001]
    data["density"]["values"][1] = {"lower": 0.6, "upper": 0.8}
    assert "density(x = 0.2500000001)" in "".join(check(data).findings)


def test_the_autoregression_is_bracketed_from_its_step(cases):
    result = answer(load_case(cases / "autoregression_density.toml")).answers["density"]
    assert result.grade == "proved" and result.precision_met
    for value in result.values:
        assert (
            value.bracket.lower <= stats.norm.pdf(*value.at, 0, 0.19**-0.5) <= value.bracket.upper
        )
    x = np.linspace(-7, 7, 29)
    assert result.function(x[None]) == pytest.approx(stats.norm.pdf(x, 0, 0.19**-0.5), rel=5e-3)


@pytest.mark.parametrize(
    ("text", "settings", "truth"),
    [
        (given(TILTED), {"learner": "network"}, 0.7),
        (stepped("0.5 * x + z", "student_t(1)", at=0), {}, 1 / (2 * math.pi)),
        (
            given("exp(-(next_x - x / 2 - 100) ** 2 / 2) / sqrt(2 * pi)", LINE, at=(200,)),
            {},
            stats.norm.pdf(0, 0, 0.75**-0.5),
        ),
    ],
    ids=["network", "heavy tail", "far from the origin"],
)
def test_estimates(load, text, settings, truth):
    run = answer(load(text, estimate=True, **settings))
    assert run.certificate is None
    assert run.answers["density"].values[0].estimate == pytest.approx(truth, rel=5e-3)


@pytest.mark.parametrize(
    ("step", "matrix"),
    [
        ("[x[0] / 2 - 2 * z[1], x[1] / 2 + z[0] + z[1]]", [[0, -2], [1, 1]]),
        ("x / 2 + [[1, 0.5], [-2, 1]] @ z", [[1, 0.5], [-2, 1]]),
    ],
    ids=["triangular", "mixed"],
)
def test_a_derived_kernel_is_the_normal_density(load, step, matrix):
    text = stepped(step, "normal(0, 1, size=2)", f"{{ size = 2, range = {LINE} }}", "[0, 0]")
    case = load(text)
    p = transition_density(case.chain, case.questions["density"])
    x, y = np.random.default_rng(0).normal(size=(2, 2, 20))
    truth = stats.multivariate_normal(cov=np.array(matrix) @ np.transpose(matrix)).pdf(
        (y - x / 2).T
    )
    assert PointProgram([p], case.chain.x, case.chain.next).values(x, y)[0] == pytest.approx(truth)


@pytest.mark.parametrize(
    ("step", "undone", "slope"),
    [
        ("2 * exp(x + z)", lambda y: np.log(y / 2), lambda y: 1 / y),
        ("1 / (1 + exp(-x - z))", special.logit, lambda y: 1 / (y * (1 - y))),
        ("sigmoid(x + z)", special.logit, lambda y: 1 / (y * (1 - y))),
        ("-tanh(x + z)", lambda y: -np.arctanh(y), lambda y: 1 / (1 - y * y)),
        ("sqrt(exp(x + z))", lambda y: 2 * np.log(y), lambda y: 2 / y),
        ("log(1 + exp(x + z))", lambda y: np.log(np.expm1(y)), lambda y: -1 / np.expm1(-y)),
    ],
)
def test_the_kernel_of_a_monotone_step(load, step, undone, slope):
    """It is 0 at the values that the step cannot give."""
    case = load(stepped(step, "normal(0, 1)"))
    p = transition_density(case.chain, case.questions["density"])
    x, y = np.random.default_rng(0).uniform(-1.5, 1.5, (2, 1, 50))
    y[0, :3] = -1, 0, 1
    with np.errstate(all="ignore"):
        truth = np.nan_to_num(stats.norm.pdf(undone(y) - x) * slope(y))
    assert PointProgram([p], case.chain.x, case.chain.next).values(x, y) == pytest.approx(truth)


def ricker_density(y):
    """Of the logarithm, by power iteration with the trapezoid rule."""
    x = np.linspace(-6, 10, 321)
    means, law = x + 0.8 * (1 - np.exp(x) / 500), np.full(len(x), 1.0)
    moves = stats.norm.pdf(x, means[:, None], 0.5)
    for _ in range(100):
        law = law @ moves / (law @ moves).sum()
    return law @ stats.norm.pdf(y, means, 0.5)


@pytest.mark.parametrize(
    ("step", "domain", "at", "slope"),
    [
        ("x + 0.8 * (1 - exp(x) / 500) + z", LINE, math.log(500), 1),
        ("x * exp(0.8 * (1 - x / 500) + z)", "[0, inf]", 500, 500),
    ],
    ids=["far starts overshoot", "multiplicative noise"],
)
def test_the_density_of_a_population(load, step, domain, at, slope):
    (value,) = answer(load(stepped(step, "normal(0, 0.5)", domain, at))).answers["density"].values
    assert value.estimate == pytest.approx(ricker_density(math.log(500)) / slope, rel=1e-3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (stepped("exp(z) * x * x / (25 + x * x)", "uniform(3, 3.4)", "[0, inf]", 22), "get away"),
        (stepped("where(x > 20, -1000, x / 2 - 500 * (x < -200)) + z", "normal(0, 1)"), "not mix"),
        (stepped("x / 2 + z * z", "normal(0, 1)"), "give `kernel`"),
        (stepped("max(x / 2 + z, 0)", "normal(0, 1)"), "give `kernel`"),
        (stepped("x / 2 + z + floor(z)", "normal(0, 1)"), "give `kernel`"),
        (stepped("x / 2 + z", "bernoulli(0.5)"), "give `kernel`"),
        (given("where(x > 0.4, (next_x > 0.4) / 0.6, (next_x <= 0.4) / 0.4)"), "closed classes"),
        (stepped("x / 2 + where(x > 0, 5, -5) + z", "uniform(-1, 1)"), "closed classes"),
    ],
)
def test_no_estimate_without_one_density(load, text, cause):
    result = answer(load(text)).answers["density"]
    assert result.grade == "none" and cause in result.reason
    assert result.function is None and result.values[0].estimate is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (given("1 + 2 * x * (2 * next_x - 1)"), "negative"),
        (given(f"0.0001 + {TILTED}"), "not 1"),
        (given("exp(-(next_x - x / 2) ** 2 / 2) / 2.5", LINE), "not 1"),
        (stepped("0.6 * x + 0.5 * z", "uniform(0, 1)", "[0, 1]"), "leaves its declared domain"),
    ],
)
def test_a_kernel_that_is_no_density_is_bad_input(load, text, cause):
    with pytest.raises(InputError, match=cause):
        answer(load(text, estimate=True))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (given(TILTED), "`proved`"),
        (stepped("0.6 * x + 0.4 * z", "uniform(0, 1)", "[0, 1]"), "drift inequality"),
        (given("0.5 / sqrt(next_x)"), "not proved to be defined"),
    ],
)
def test_the_outlook(load, text, words):
    assert words in outlook(load(text))["density"]


def test_a_step_that_is_rarely_undefined_gets_no_certificate(load):
    run = answer(load(stepped("sqrt(z * (1 + x) / 2)", "uniform(-1e-7, 1)", "[0, 1]", 0.35)))
    assert run.certificate is None and "defined" in run.answers["density"].reason
