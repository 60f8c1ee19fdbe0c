"""Chains written in Python give the same cases as TOML, and results wrap their answers."""

from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

import certify
from certify import InputError
from certify.core.model.laws.catalogue import make_law
from certify.questions.passage.result import PassageResult
from certify.questions.poisson.result import PoissonResult
from certify.results.values import Value
from certify.simulation.points import PointProgram

CASES = Path(__file__).parents[1] / "cases"
SCRIPT = """import certify
def step(x, Z, a):
    return a * x + Z
chain = certify.Chain(step, {"x": (0, 1)}, {"Z": "uniform(0, 1 - a)"}, params={"a": 0.5})
"""


def unit_chain(step, **others):
    return certify.Chain(step, state={"x": (0, 1)}, noise={"Z": "integers(2)"}, **others)


def assert_same(case, name):
    written = certify.load_case(CASES / name)
    assert (case.chain, case.questions) == (written.chain, written.questions)


def test_tandem_has_the_same_nodes_as_its_case_file():
    def step(x1, x2, T, Z, r1=1.1, r2=1.0):
        busy, idle = np.minimum(T, x1 / r1), np.maximum(T - x1 / r1, 0)
        first = np.minimum(np.maximum(x1 - r1 * T, 0) + Z, 1)
        return first, np.maximum(np.minimum(x2 + (r1 - r2) * busy, 1) - r2 * idle, 0)

    noise = {"T": stats.uniform(0, 0.2), "Z": stats.uniform(scale=0.1)}
    chain = certify.Chain(step, state={"x1": (0, 1), "x2": (0, 1)}, noise=noise)
    case = chain.case(convergence={"start": {"x1": 0, "x2": 0}})
    written = certify.load_case(CASES / "tandem_fluid.toml")
    assert case.chain == written.chain
    assert "def step(x1, x2" in case.source
    assert "uniform(scale=0.1)" in case.source


def test_logistic_has_the_same_nodes_as_its_case_file():
    def step(b, B, X, y, alpha, m):
        return (1 - alpha / m) * b + alpha / 10 * (y[B] - special.expit(X[B] @ b)) @ X[B]

    table = np.loadtxt(CASES / "logistic_sgd.csv", delimiter=",", skiprows=1)
    chain = certify.Chain(
        step,
        state={"b": {"size": 2, "range": (-50, 50)}},
        noise={"B": "subset(m, 10)"},
        params={"alpha": 0.1, "m": "len(y)"},
        data={"X": table[:, :2], "y": table[:, 2]},
    )
    assert_same(chain.case(convergence={"start": {"b": np.zeros(2)}}), "logistic_sgd.toml")


def test_questions_take_functions():
    chain = certify.Chain(
        lambda x, win: {"x": np.clip(x + 2 * win - 1, 0, 10)},
        state={"x": {"range": (0, 10), "integer": True}},
        noise={"win": stats.bernoulli(0.5)},
    )
    question = {"until": lambda x: (x == 0) | (x == 10), "at": ({"x": 1}, {"x": 5})}
    assert_same(chain.case(passage=question), "gamblers_ruin.toml")


@pytest.mark.parametrize(
    "law",
    [
        stats.uniform(-1, 3),
        stats.triang(0.25, 1, 2),
        stats.norm(1, scale=2),
        stats.beta(2, 3, -1, 4),
        stats.lognorm(0.5, 1, 3),
        stats.expon(1, 3),
        stats.gamma(2.5, scale=3),
        stats.erlang(2, 1, 3),
        stats.chi2(3, 1, 2),
        stats.weibull_min(1.5, 1, 2),
        stats.pareto(3, -1, 2),
        stats.t(4, 1, 2),
        stats.cauchy(1, 2),
        stats.bernoulli(0.3, loc=2),
        stats.binom(7, 0.4),
        stats.poisson(3, 1),
        stats.randint(-2, 5),
        stats.rv_discrete(values=([1, 4], [0.25, 0.75]))(loc=1),
    ],
    ids=lambda law: law.dist.name,
)
def test_scipy_laws_keep_their_quantiles(law):
    chain = certify.Chain(lambda Z: Z, {"x": (-np.inf, np.inf)}, {"Z": law})
    model = chain.case(poisson={"reward": "x"}).chain
    u = np.array([0.03, 0.31, 0.52, 0.97])
    values = PointProgram(model.f, model.z).values(model.noise[0].law.quantile(u)[None])
    np.testing.assert_allclose(values[0], law.ppf(u), rtol=1e-7)


def test_a_shifted_start_law_is_held_to_the_domain():
    chain = unit_chain(lambda x: x / 2)
    chain.case(convergence={"start": {"x": stats.beta(2, 2, 0.5, 0.5)}})
    with pytest.raises(InputError, match=r"on \[0.5, 1.5\]"):
        chain.case(convergence={"start": {"x": stats.beta(2, 2, 0.5)}})


def fill(x):
    plain = np.zeros(1)
    plain[0] = x
    return plain


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda x: x if x > 0 else 0, r"test_api\.py, line \d+: .*np\.where"),
        (lambda x, Z: np.array([0.1, 0.2])[Z] * x, r"certify\.take"),
        (fill, r"np\.zeros_like"),
        (lambda x, z: x, "unknown argument 'z'; did you mean 'Z'"),
        (lambda x: x * np.random.default_rng().random(), "declare those as noise"),
        (lambda x: None, "returned None"),
        (lambda x: (x, x), r"shape \(2,\)"),
        (lambda x: {"y": x}, "unknown state variable 'y'"),
    ],
)
def test_messages(step, message):
    with pytest.raises(InputError, match=message):
        unit_chain(step).convergence()


def load_script(folder, script, tables="", **overrides):
    (folder / "model.py").write_text(script)
    text = f'python = "model.py:chain"\n{tables}\n[poisson]\nreward = "a * x + Z"'
    (folder / "case.toml").write_text(text)
    return certify.load_case(folder / "case.toml", overrides)


def test_a_case_takes_its_chain_from_python(tmp_path):
    case = load_script(tmp_path, SCRIPT, "[params]\na = 0.25")
    assert case.chain.noise[0].law == make_law("uniform", [0, 0.75])
    assert case.questions["poisson"].reward is case.chain.f[0]
    assert list(case.inputs) == ["case.toml", "model.py"]
    assert "return a * x + Z" in case.source
    case = load_script(tmp_path, SCRIPT, "[params]\na = 0.25", a="0.75")
    assert case.chain.noise[0].law == make_law("uniform", [0, 0.25])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("a * x", "b * x", r"model\.py, line 3: NameError"),
        ("Z, a):", "Z, a)", r"model\.py, line 2: SyntaxError"),
        ("import certify", "raise SystemExit", r"model\.py, line 1: SystemExit"),
        ("chain =", "chains =", "did you mean 'chains'"),
    ],
)
def test_errors_in_a_script_name_the_line(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        load_script(tmp_path, SCRIPT.replace(old, new))


def test_results_expose_display_save_and_evaluate(tmp_path):
    state = {"t": (0, 5), "b": {"size": 2, "range": (0, 9)}}
    chain = certify.Chain(lambda t, b: (t / 2, b / 2), state)
    case = chain.case(poisson={"reward": "t"}, passage={"until": "t < 1"}, estimate=True)
    answers = {
        "passage": PassageResult(grade="none", reason="it never stops"),
        "poisson": PoissonResult(
            grade="estimate", mean=Value(0.25), function=lambda x: x[0] + x[1] * x[2]
        ),
    }
    results = certify.Results(case, answers)
    result = results.poisson
    assert (result.mean.estimate, result.certified, result.certificate) == (0.25, False, None)
    assert result(t=[[0], [1]], b=[[2, 3], [4, 5]]).tolist() == [[6, 20], [7, 21]]
    assert "0.25" in results._repr_markdown_()
    assert str(result).startswith("Poisson's equation. Not certified") and "0.25" in str(result)
    assert str(result) in str(results)
    report, certificate = result.save(tmp_path)
    assert report.is_file()
    assert certificate is None
    with pytest.raises(InputError, match="t = 6 is not within"):
        result(t=[1, 6], b=[0, 0])
    with pytest.raises(InputError, match="it never stops"):
        results.passage(t=0, b=[0, 0])


def test_check_takes_a_time_limit(autoregression):
    certificate = certify.run(autoregression).certificate
    assert certify.check(certificate, time_limit=600).outcome == "confirmed"
    assert certify.check(certificate, time_limit=1e-9).outcome == "inconclusive"
    with pytest.raises(InputError, match="time_limit"):
        certify.check(certificate, time_limit=-1)
