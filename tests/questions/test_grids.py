"""The engine of grids against closed forms: means, solutions, CLT variances and densities."""

import contextlib
import copy
import math

import numpy as np
import pytest
from chains import holds
from scipy import stats

import certify
from certify.core import NotCertified
from certify.core.engines.grid.stages import stages
from certify.core.evidence import Writer
from certify.core.graph import ZERO, variable
from certify.core.interval import Box
from certify.core.model import draw, make_law
from certify.core.model.laws.exact import exact_density
from certify.core.tape import Program
from certify.core.theorems.grid import means
from certify.core.theorems.grid.lyapunov import Layout, Lyapunov, Sheet, StoredReach
from certify.questions.density import grid as densities
from certify.questions.poisson import grid
from certify.questions.task import Task
from certify.search.refinement import GUIDE
from certify.simulation.points import PointProgram

LINE, HALF_LINE = {"x": (-math.inf, math.inf)}, {"x": (0, math.inf)}
QUICK = {"effort": 0.1, "precision": 0.05}


def at(*states):
    return [{"x": x} for x in states]


def on_grids(chain, **keys):
    """The grids' own answer, without the estimates that training would add."""
    case = chain.case(poisson=keys, effort=0.05)
    with np.errstate(all="ignore"):
        task = Task(case.settings, 2, Writer())
        return grid._on_grids(case.chain, case.questions["poisson"], task)[0].section


@pytest.fixture(scope="module")
def queue():
    noise = {"S": "exponential(rate=1)", "A": "exponential(rate=0.5)"}
    return certify.Chain({"x": "max(x + S - A, 0)"}, HALF_LINE, noise)


@pytest.fixture(scope="module")
def waits(queue):
    return queue.poisson("x", at=at(0, 3), **QUICK)


@pytest.mark.parametrize("centre", [-1.0, 0.0, 0.3, 0.5, 0.7, 1.0, 2.0])
@pytest.mark.parametrize("slope", [-1.0, 0.0, 0.9, 2.0])
def test_any_centre_and_any_solution_give_a_true_bracket(centre, slope):
    """The states are independent and uniform. The right centre is 1/2, and the right slope 1."""
    model = certify.Chain({"x": "U"}, {"x": (0, 1)}, {"U": "uniform(0, 1)"})
    case = model.case(poisson={"reward": "x"})
    flat, reach = Sheet(values=[0.0, 0.0], levels=[10]), StoredReach(slopes=[], starts=[])
    proof = means.MeanProof(
        layout=Layout(late=[], knots=[[[0.0, 1.0]]]),
        ahead=False,
        centre=centre,
        solution=[Sheet(values=[0.0, slope], levels=[10])],
        lyapunov=Lyapunov(
            sheets=[flat], reaches=[reach], size=1.0, separate=False, degree=1, weight=0
        ),
    )
    found = means.establish(case.chain, case.questions["poisson"].reward, proof, GUIDE).bracket
    assert -9 < found.lower <= 0.5 <= found.upper < 9


def test_a_queue_regenerates_at_its_atom(waits):
    """u = (rho x^2 + 2 x) / (2 (1 - rho)), and Daley's formula gives the variance."""
    rho = 0.5
    holds(waits.mean, rho / (1 - rho), 0.05)
    holds(waits.values[1], (rho * 9 + 6) / (2 * (1 - rho)), 0.3)
    holds(waits.variance, rho * (2 + 5 * rho - 4 * rho**2 + rho**3) / (1 - rho) ** 4, 0.3)
    assert waits.grade == "proved" and waits.unique
    assert certify.check(waits.certificate).outcome == "confirmed"


def test_a_small_tail_probability_has_a_relative_width(queue):
    case = queue.case(poisson={"reward": "x > 17"})
    section = on_grids(queue, reward="x > 17", precision=0.2)
    found = means.establish(case.chain, case.questions["poisson"].reward, section.average, GUIDE)
    assert abs(section.average.centre - 0.5 * math.exp(-8.5)) <= found.delta < 1e-5


@pytest.mark.parametrize(
    ("law", "seed"),
    [("normal(0, 1)", 0), ("normal(0, 1)", 1), ("choice([-1, 1], [0.5, 0.5])", 0)],
)
def test_an_autoregression_has_a_density_or_contracts(law, seed):
    a, b = np.random.default_rng(seed).uniform([-0.8, -2], [0.8, 2]).tolist()
    chain = certify.Chain({"x": f"{a} * x + {b} + Z"}, LINE, {"Z": law})
    found = chain.poisson("x", at=at(0, 2), **QUICK)
    holds(found.mean, b / (1 - a), 0.05)
    holds(found.values[1], 2 / (1 - a), 0.1)
    holds(found.variance, 1 / (1 - a) ** 2, 0.2)


def test_a_reward_that_uses_the_noise():
    """The sum of x + Z is (1 / (1 - a) + 1) times that of Z, but for a bounded term."""
    chain = certify.Chain({"x": "x / 2 + Z"}, {"x": (0, 2)}, {"Z": "uniform(0, 1)"})
    found = chain.poisson("x + Z", at=at(0, 1), **QUICK)
    holds(found.values[1], 2, 0.05)
    holds(found.variance, 9 / 12, 0.1)


def test_a_reward_that_jumps_is_counted_ahead():
    """The states are independent, so u is the reward itself."""
    chain = certify.Chain({"x": "Z"}, LINE, {"Z": "normal(0, 1)"})
    found, p = chain.poisson("x > 1", at=at(0, 2), **QUICK), stats.norm.sf(1)
    holds(found.mean, p, 0.05)
    holds(found.values[1], 1, 0.05)
    holds(found.variance, p * (1 - p), 0.1)


def test_a_recursion_along_a_chain_of_modes():
    """u = 2 x + c s. The mode has the correlation r = 0.6, so c = 2 / (1 - r)."""
    state = {"s": {"range": [0, 1], "integer": True}, **LINE}
    step = {"s": "where(B == 1, 1 - s, s)", "x": "x / 2 + s"}
    starts = [{"s": 0, "x": 0}, {"s": 1, "x": 1}]
    found = certify.Chain(step, state, {"B": "bernoulli(0.2)"}).poisson("x", at=starts, **QUICK)
    holds(found.mean, 1, 0.05)
    holds(found.values[1], 7, 0.1)
    holds(found.variance, 4, 0.2)


def test_events_at_unbounded_rates():
    events = {"come": {"rate": 5, "q": "q + 1"}, "go": {"rate": "2 * q", "q": "q - 1"}}
    model = certify.Events(events, state={"q": {"range": [0, math.inf], "integer": True}})
    found = model.poisson("q", at=[{"q": 0}, {"q": 3}])
    holds(found.mean, 2.5, 0.01)
    holds(found.values[1], 1.5, 0.01)
    holds(found.variance, 2.5, 0.02)


@pytest.mark.parametrize("shape", [0.9, 1.0, 1.9, 2.0, 4.5])
def test_infinite_moments_get_no_bracket(shape):
    chain = certify.Chain({"x": "x / 2 + Z"}, HALF_LINE, {"Z": f"pareto({shape}, 1)"})
    try:
        section = on_grids(chain, reward="x", precision=0.5)
    except NotCertified:
        assert shape < 4
    else:
        assert shape > 1 and (section.fluctuation is None or shape > 2)


def test_two_closed_classes_get_no_solution():
    step = {"x": "where(x < 0, -U, U)"}
    chain = certify.Chain(step, {"x": (-1, 1)}, {"U": "uniform(0.5, 1)"})
    with contextlib.suppress(NotCertified):
        assert on_grids(chain, reward="x", at=at(0.7, -0.7)).regeneration is None


def test_a_density_on_a_half_line():
    """The sum of Z_k / 2^k over k >= 0 is a mixture of exponentials, with signed weights."""
    case = certify.Chain({"x": "x / 2 + Z"}, HALF_LINE, {"Z": "exponential(rate=1)"})
    found, rates = case.density(at=at(1.5), **QUICK), 2.0 ** np.arange(40)
    weights = [np.prod([b / (b - a) for b in rates if b != a]) for a in rates]
    holds(found.values[0], float(weights @ (rates * np.exp(-1.5 * rates))), 0.05)
    assert certify.check(found.certificate).outcome == "confirmed"


def test_a_step_with_an_atom_has_no_density(queue):
    case = queue.case(density={"at": at(1)})
    with pytest.raises(NotCertified, match="affine"):
        densities.spreading_draws(case.chain, case.questions["density"])


@pytest.mark.parametrize(
    ("path", "change"),
    [
        ("variance.upper", lambda old: 28.9),
        ("values.1.lower", lambda old: 10.6),
        ("average.centre", lambda old: old + 0.1),
        ("average.lyapunov.size", lambda old: 1e-30),
        ("regeneration.target.point.0", lambda old: 1.0),
        ("regeneration.target.point.0", lambda old: None),
        ("regeneration", lambda old: None),
        ("fluctuation", lambda old: None),
        ("average.layout.late", lambda old: []),
        ("average.solution.0.levels", lambda old: old[1:]),
    ],
)
def test_changed_evidence_is_not_confirmed(waits, path, change):
    certificate = copy.deepcopy(waits.certificate)
    *keys, last = (int(key) if key.isdigit() else key for key in f"poisson.{path}".split("."))
    record = certificate
    for key in keys:
        record = record[key]
    record[last] = change(record[last])
    assert certify.check(certificate).outcome == "inconclusive"


def test_the_stages_compose_to_the_step():
    step = {"x": "where(y > 1, max(x + 2 * (S - A) / 3, 0), A - 1)", "y": "0.5"}
    state = {"x": (-1, math.inf), "y": (0, 2)}
    noise = {"S": "exponential(rate=1)", "A": "uniform(0, 1)"}
    chain = certify.Chain(step, state, noise).case(poisson={"reward": "x"}).chain
    rng = np.random.default_rng(0)
    y = x = rng.uniform(0, 2, (2, 200))
    z = draw(chain.noise, rng, 200)
    for stage in stages(chain, [1], ZERO):
        assert ((stage.low <= y.T) & (stage.high >= y.T)).all()
        y = PointProgram(stage.f, stage.x, stage.z).values(y, z)
    assert y == pytest.approx(PointProgram(chain.f, chain.x, chain.z).values(x, z))
    with pytest.raises(NotCertified):
        stages(chain, [1], chain.z[1])


@pytest.mark.parametrize(
    ("name", "parameters", "law"),
    [
        ("beta", [0.7, 2.5], stats.beta(0.7, 2.5)),
        ("cauchy", [1, 2], stats.cauchy(1, 2)),
        ("exponential", [3], stats.expon(scale=1 / 3)),
        ("gamma", [2.5, 3], stats.gamma(2.5, scale=1 / 3)),
        ("laplace", [1, 2], stats.laplace(1, 2)),
        ("logistic", [1, 2], stats.logistic(1, 2)),
        ("lognormal", [0.3, 0.7], stats.lognorm(0.7, scale=math.exp(0.3))),
        ("normal", [1, 2], stats.norm(1, 2)),
        ("pareto", [2.5, 0.5], stats.pareto(2.5, scale=0.5)),
        ("student_t", [3.5], stats.t(3.5)),
        ("triangular", [0, 0.5, 2], stats.triang(0.25, scale=2)),
        ("triangular", [0, 0, 2], stats.triang(0, scale=2)),
        ("truncated_normal", [1, 2, 0, math.inf], stats.truncnorm(-0.5, math.inf, 1, 2)),
        ("uniform", [0, 2], stats.uniform(0, 2)),
        ("weibull", [1.5, 2], stats.weibull_min(1.5, scale=2)),
    ],
)
def test_exact_densities(name, parameters, law):
    z, values = variable("noise", 0), np.array([[-1.3, 0.1, 0.6, 1.7, 2.4]])
    found = Program([exact_density(make_law(name, parameters), z)], [z]).bounds(Box.point(values))
    for end in found:
        assert end[0] == pytest.approx(law.pdf(values[0]), rel=1e-10)


def test_two_queues_in_tandem():
    """By Jackson's theorem the queues are independent and geometric."""
    count = {"range": [0, math.inf], "integer": True}
    events = {
        "arrive": {"rate": 1, "a": "a + 1"},
        "move": {"rate": "3 * (a > 0)", "a": "a - 1", "b": "b + 1"},
        "leave": {"rate": "5 * (b > 0)", "b": "b - 1"},
    }
    model = certify.Events(events, state={"a": count, "b": count})
    case, section = model.case(poisson={"reward": "a"}), on_grids(model, reward="a")
    found = means.establish(case.chain, case.questions["poisson"].reward, section.average, GUIDE)
    assert abs(section.average.centre - 0.5) <= found.delta < 0.005


COUNT = {"range": [0, math.inf], "integer": True}
ARRIVE = {"rate": 2, "a": "a + 1"}
MOVE, LEAVE = {"rate": "a", "a": "a - 1", "b": "b + 1"}, {"rate": "b / 2", "b": "b - 1"}


def test_infinite_server_queues_in_series():
    """b is Poisson with mean 4. u = 2a + 2b, which only arrivals and departures move, by 2 and each
    at the mean rate 2. So the variance is 16."""
    events = {"arrive": ARRIVE, "move": MOVE, "leave": LEAVE}
    answer = certify.Events(events, state={"a": COUNT, "b": COUNT}).poisson("b")
    holds(answer.mean, 4, width=0.01)
    holds(answer.variance, 16, width=0.05)


GENE = {
    "switch": {"rate": "1 + 2 * g", "g": "1 - g"},
    "transcribe": {"rate": "4 * g", "a": "a + 1"},
    "decay": {"rate": "a", "a": "a - 1"},
    "translate": {"rate": "2 * a", "b": "b + 1"},
    "leave": LEAVE,
}
BACK = {"rate": "b / 2", "a": "a + 1", "b": "b - 1"}


@pytest.mark.parametrize(
    ("events", "modes", "reward", "right"),
    [
        (GENE, {"g": {"range": [0, 1], "integer": True}}, "b", 4),
        ({"arrive": ARRIVE, "move": MOVE, "back": BACK, "leave": LEAVE}, {}, "a + b", 8),
        ({"arrive": ARRIVE, "move": MOVE, "leave": LEAVE}, {}, "a * b", 8),
    ],
)
def test_networks_with_linear_rates(events, modes, reward, right):
    """The means solve the equations of the flow. In series the counts are independent."""
    model = certify.Events(events, state={**modes, "a": COUNT, "b": COUNT})
    case, section = model.case(poisson={"reward": reward}), on_grids(model, reward=reward)
    found = means.establish(case.chain, case.questions["poisson"].reward, section.average, GUIDE)
    assert abs(section.average.centre - right) <= found.delta < 0.005 * right


def test_events_on_a_real_state_that_never_repeats():
    events = {"grow": {"rate": 1, "x": "x + 1"}, "fall": {"rate": 2, "x": "0.75 * x"}}
    holds(certify.Events(events, state=HALF_LINE).poisson("x", **QUICK).mean, 2, width=0.05)


def test_a_density_is_not_read_at_a_single_point():
    """The law is uniform on (0, 2), and both supports of the step hold the state 1."""
    chain = certify.Chain({"x": "(x < 1) + U"}, LINE, {"U": "uniform(0, 1)"})
    for value in chain.density(at=at(1, 0.999), **QUICK).values:
        assert value.bracket.lower <= 0.5 <= value.bracket.upper


def test_doeblins_bracket_is_not_read_at_a_single_point():
    step, noise = {"x": "U", "y": "(x < 0.5) * (U < 0.5) + V"}, dict.fromkeys("UV", "uniform(0, 1)")
    chain = certify.Chain(step, {"x": (0, 1), "y": (0, 2)}, noise)
    (value,) = chain.density(at=[{"x": 0.25, "y": 1}], effort=0.02).values
    assert value.bracket.lower <= 0.5 <= value.bracket.upper
