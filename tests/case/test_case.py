"""Case files load to the model that they describe, and mistakes name the file, key and cause."""

import contextlib
import hashlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from certify.api import load_case
from certify.case.case import Settings
from certify.case.settings import with_settings
from certify.core import InputError
from certify.core.graph import nodes as graph
from certify.core.model.chain import Axis
from certify.core.model.laws.catalogue import make_law
from certify.simulation.points import PointProgram

CASES = Path(__file__).parents[2] / "cases"
BASE = """
[params]
a = 0.5
[state]
x = [0, 1]
[noise]
Z = "uniform(0, 1 - a)"
[step]
x = "a * x + Z"
[convergence]
start = { x = 0 }
"""
QUESTION = "[convergence]\nstart = { x = 0 }"


def load(folder, text, **overrides):
    (folder / "case.toml").write_bytes(text.encode())
    return load_case(folder / "case.toml", overrides)


@pytest.mark.parametrize("path", sorted(CASES.glob("*.toml")), ids=lambda path: path.stem)
def test_shipped_cases_load(path):
    case = load_case(path)
    assert case.questions
    for name, digest in case.inputs.items():
        assert hashlib.sha256((CASES / name).read_bytes()).hexdigest() == digest


def test_logistic_step_matches_numpy():
    chain = load_case(CASES / "logistic_sgd.toml").chain
    data = np.loadtxt(CASES / "logistic_sgd.csv", delimiter=",", skiprows=1)
    b, rows = np.array([0.3, -2.0]), np.arange(5, 100, 10)
    X, y = data[rows, :2], data[rows, 2]
    expected = 0.999 * b + 0.01 * (y - 1 / (1 + np.exp(-X @ b))) @ X
    values = PointProgram(chain.f, chain.x, chain.z).values(b[:, None], rows[:, None] * 1.0)
    np.testing.assert_allclose(values[:, 0], expected)
    assert chain.axes == (Axis("b[0]", -50, 50), Axis("b[1]", -50, 50))
    assert {(z.law, z.subset) for z in chain.noise} == {(make_law("integers", [100]), 0)}


def test_step_follows_the_order_of_the_state():
    chain = load_case(CASES / "momentum_sgd.toml").chain
    values = PointProgram(chain.f, chain.x, chain.z).values(
        np.array([[1.0], [2.0]]), np.zeros((1, 1))
    )
    np.testing.assert_allclose(values[:, 0], [0.72, 2.8])


def test_overrides_reach_the_laws_and_the_source(tmp_path):
    case = load(tmp_path, "\ufeff" + BASE.replace("\n", "\r\n"), a="1 / 4")
    assert case.chain.noise[0].law == make_law("uniform", [0, 0.75])
    assert "a = '1 / 4'" in case.source
    with pytest.raises(InputError, match="--set: unknown param 'aa'; did you mean 'a'"):
        load(tmp_path, BASE, aa="1")


def test_vector_laws_and_random_starts(tmp_path):
    case = load(
        tmp_path,
        """
        [state]
        x = { size = 2, range = [0, inf] }
        n = { range = [0, 3], integer = true }
        [noise]
        G = "gamma([1, 2], scale=4)"
        C = "choice([0, 3], probs=[0.25, 0.75], size=2)"
        [step]
        x = "x / 2 + G"
        n = "min(C)"
        [convergence]
        start = { x = ["exponential(rate=2)", "sqrt(4)"], n = "integers(4)" }
        orders = [3, 2]
        """,
    )
    assert [z.name for z in case.chain.noise] == ["G[0]", "G[1]", "C[0]", "C[1]"]
    assert case.chain.noise[1].law == make_law("gamma", [2, 0.25])
    question = case.questions["convergence"]
    drawn = graph.variables("noise", 6)
    assert question.start == (drawn[4], graph.constant(2), drawn[5])
    assert [z.law.name for z in question.start_noise] == ["exponential", "integers"]
    assert question.orders == (2, 3)


def test_settings(tmp_path):
    case = load(tmp_path, "seed = 3\n" + BASE + "[tuning]\nnorm = 'l1'\neffort = 2")
    changed = with_settings(case, seed=None, estimate=True)
    assert changed.settings == Settings(seed=3, norm="l1", effort=2.0, estimate=True)
    for bad in ({"confidence": 1}, {"seed": -1}, {"learner": "tree"}, {"widht": 3}):
        with pytest.raises(InputError, match=next(iter(bad))):
            with_settings(case, **bad)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[convergence]", "[convergance]", "did you mean 'convergence'"),
        ("start =", "strat =", r"\[convergence\]: unknown key 'strat'; did you mean 'start'"),
        ("start =", "seed = 1\nstart =", "top of the file"),
        ("start =", "orders = [9]\nstart =", "orders entry 1: .* 8, not 9"),
        ("start =", "tolerance = 0\nstart =", "tolerance: .*greater than 0"),
        ("{ x = 0 }", "{ x = 2 }", r"start: x = 2 is not within the range \[0, 1\]"),
        ("{ x = 0 }", "{ x = 'normal(0, 1)' }", "the law of x"),
        ("{ x = 0 }", "{ y = 0 }", "unknown state variable 'y'"),
        ("{ x = 0 }", "{ x = 'Z' }", "'Z' cannot be used here"),
        ("uniform", "unifrom", r"\[noise\] Z: unknown law 'unifrom'; did you mean 'uniform'"),
        ("uniform(0, 1 - a)", "exponential(2)", "by name"),
        ("uniform(0, 1 - a)", "normal(0, x)", "sd must be positive, but is 0 at x = 0"),
        ("uniform(0, 1 - a)", "normal(0, 1, size=1e9)", "limit"),
        ("uniform(0, 1 - a)", "subset(3, 4)", "k <= n"),
        ("a = 0.5", "a = 'b'\nb = 1", r"\[params\] a: 'b' .* defined later"),
        ("a = 0.5", "a = nan", "NaN"),
        ("a = 0.5", "a = 0.5\nx = 1", "already used"),
        ("a = 0.5", "lambda = 0.5", "reserved"),
        ("a = 0.5", "a = 0,5", "not valid TOML.*line 3"),
        ("[0, 1]", "[1, 0]", r"\[state\] x: the low end 1"),
        ("[0, 1]", "{ size = 201, range = [0, 1] }", "limit is 200"),
        ("[0, 1]", "{ range = [0, 1.5], integer = true }", "whole ends"),
        ("a * x + Z", "[x, Z]", r"\[step\] x: this gives shape \(2,\)"),
        ('[step]\nx = "a * x + Z"', "", r"\[step\] is missing"),
        (QUESTION, "", "asks no question"),
        (QUESTION, "[passage]\nuntil = 'Z > 0'", "until: this depends on the noise"),
        (QUESTION, "[passage]\nregion = { x = [0, 2] }", "region: .* not within"),
        (QUESTION, "[poisson]", r"\[poisson\] reward: this key is required"),
        (QUESTION, "[density]\nat = [{}]", "at entry 1: the state variable 'x' is missing"),
        (QUESTION, "[data]\ny = { file = 'no.csv', columns = 'y' }", "y: no.csv: there is no"),
    ],
)
def test_messages(tmp_path, old, new, message):
    with pytest.raises(InputError, match=r"case\.toml: .*" + message):
        load(tmp_path, BASE.replace(old, new))


def test_an_unbounded_domain_needs_a_start(tmp_path):
    text = BASE.replace("start = { x = 0 }", "")
    assert load(tmp_path, text).questions["convergence"].start is None
    with pytest.raises(InputError, match="start: this is required"):
        load(tmp_path, text.replace("[0, 1]", "[0, inf]"))


SLOTS = """
[params]
a = {}
[state]
x = {{ range = {}, size = {} }}
[noise]
Z = {}
[let]
y = {}
[step]
x = {}
[convergence]
start = {{ x = {} }}
[passage]
until = {}
region = {{ x = {} }}
at = [{{ x = {} }}]
"""
GOOD = ["1", "[0, 1]", "1", "'normal(0, a)'", "'Z'", "'x + y'", "0", "'x > a'", "[0, 1]", "0"]
WORDS = (
    "0 -1 2 0.5 inf nan 1e308 true 2020-01-01 {} {x=1} '' 'x' 'Z' 'a' 'x[:0]' 'a>0' 'subset(2,1)'"
)
LAWS = "'choice(1,1)' 'normal([0,1],[1,2,3])' 'gamma(1,scale=0)' 'poisson()' 'beta(*a)' 'beta(1,1)'"
VALUES = st.recursive(
    st.sampled_from([*WORDS.split(), *LAWS.split(), "9" * 400]),
    lambda inner: st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]"),
    max_leaves=4,
)


@settings(max_examples=500, deadline=None, derandomize=True)
@given(st.dictionaries(st.integers(0, len(GOOD) - 1), VALUES, max_size=2))
def test_generated_values_give_a_case_or_an_input_error(tmp_path_factory, changes):
    text = SLOTS.format(*(changes.get(i, good) for i, good in enumerate(GOOD)))
    with contextlib.suppress(InputError) if changes else contextlib.nullcontext():
        load(tmp_path_factory.getbasetemp(), text)


def test_loading_imports_nothing_heavy():
    script = f"""
import sys, certify
assert "numpy" not in sys.modules
certify.load_case({str(CASES / "logistic_sgd.toml")!r})
assert not {{"torch", "numba", "matplotlib", "scipy.stats"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=CASES.parent)
