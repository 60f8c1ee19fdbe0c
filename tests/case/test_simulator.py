"""Simulators that cannot be traced, against closed forms."""

import json

import numba
import numpy as np
import pytest
from typer.testing import CliRunner

import certify
from certify.cli import app
from certify.simulation.stepper import Stepper, paths
from certify.sweep.packing import pack, unpack

SCRIPT = """
import numba
import certify

@numba.njit
def step(x, rng, a):
    return a * x + rng.random(), a

chain = certify.Simulator(step, state={"x": (0, 10)}, params={"a": 0.5}, returns=["Df"])
"""


def gamble(x, rng, p):
    if x in (0, 10):
        raise ValueError("the game is over")
    return x + 1 if rng.random() < p else x - 1


def only_estimates(result):
    assert (result.grade, result.confidence, result.certificate) == ("estimate", None, None)
    assert "simulator" in result.reason
    assert not any(value.bracket for value in getattr(result, "values", ()))


def simulate(step, state=(0, 1), **keys):
    case = certify.Simulator(step, state={"x": state}, **keys).case(poisson={"reward": 1})
    start = np.ones((len(case.chain.axes), 8))
    return paths(case.chain, start, 3, np.random.default_rng(0))


def test_gamblers_ruin_from_a_python_function():
    state = {"x": {"range": (0, 10), "integer": True}}
    chain = certify.Simulator(gamble, state=state, params={"p": 0.45})
    result = chain.passage("x <= 0 or x >= 10", reward=0, final="x >= 10", at={"x": 5}, effort=0.1)
    only_estimates(result)
    x = np.arange(11)
    exact = (1 - (11 / 9) ** x) / (1 - (11 / 9) ** 10)
    assert result.values[0].estimate == pytest.approx(exact[5], abs=0.02)
    assert result(x=x) == pytest.approx(exact, abs=0.01)


def test_noise_does_not_flatten_the_solution_for_a_slow_chain():
    @numba.njit
    def step(x, rng):
        y = 0.98 * x + rng.normal()
        return y, y + 1

    chain = certify.Simulator(step, state={"x": (-np.inf, np.inf)}, returns=["gain"])
    result = chain.poisson("gain", at=[{"x": 0}, {"x": 5}])
    only_estimates(result)
    assert result.mean.bracket is None
    assert result.mean.estimate == pytest.approx(1, abs=0.3)
    assert result.values[1].estimate == pytest.approx(5 * 49, rel=0.03)
    assert result.variance.estimate == pytest.approx(2500, rel=0.05)


def test_a_case_reaches_a_numba_simulator(tmp_path):
    (tmp_path / "model.py").write_text(SCRIPT)
    case = tmp_path / "case.toml"
    case.write_text('python = "model.py:chain"\n[convergence]\nstart = { x = 0 }\n')
    command = ["run", str(case), "--out", str(tmp_path / "out"), "--json", "--set", "a=0.8"]
    outcome = CliRunner().invoke(app, command)
    found = json.loads(outcome.stdout)
    assert (outcome.exit_code, found["certificate"]) == (1, None)
    assert (found["convergence"]["grade"], found["convergence"]["rate"]) == ("estimate", None)
    assert found["convergence"]["estimated_rate"] == pytest.approx(0.8)
    loaded = certify.load_case(case)
    walks = [
        paths(c.chain, np.zeros((1, 4)), 3, np.random.default_rng(1))
        for c in (loaded, unpack(pack(loaded)))
    ]
    assert np.array_equal(*walks)


def test_python_and_numba_agree_and_copies_share_their_noise():
    def step(x, rng):
        return (x[1] / 2, rng.random()), 1

    found = []
    for function in (step, numba.njit(step)):
        chain = certify.Simulator(function, state={"a": (0, 1), "b": (0, 1)}, returns=["cost"])
        stepper = Stepper(chain.case(poisson={"reward": "cost"}).chain)
        z = np.random.default_rng(0).random((1, 100))
        found.append(stepper(np.ones((2, 200)), np.tile(z, 2))[0])
    assert np.array_equal(*found)
    assert np.array_equal(found[0][:, :100], found[0][:, 100:])
    assert len(set(found[0][1])) == 100


@pytest.mark.parametrize(
    ("step", "keys", "message"),
    [
        (lambda x, rng: x / 0, {}, r"test_simulator.py, line \d+: ZeroDivisionError"),
        (lambda x, rng: None, {}, "the first is None"),
        (lambda x, rng: [x, x], {}, "returned 2 numbers, but it must always return 1: x"),
        (lambda x, rng: [x] * rng.integers(1, 3), {}, "not numbers of one shape"),
        (lambda x, rng: np.nan, {}, "from x = 1 the function returned x = nan"),
        (lambda x, rng: x + 1, {}, "leaves its declared domain"),
        (lambda x, rng: 0.5, {"state": {"range": (0, 1), "integer": True}}, "be an integer"),
        (lambda x, rng: (x, -1), {"returns": ["Df"]}, "Df = -1"),
        (lambda x: x, {}, "a random generator"),
        (lambda x, rng, rat: x, {"params": {"rate": 1}}, "did you mean 'rate'"),
        (lambda x, rng: x, {"returns": "Df"}, "must list"),
        (lambda x, rng: x, {"returns": ["x"]}, "already used"),
        (lambda x, rng: x, {"noise": {"Z": "normal(0, 1)"}}, "takes no noise"),
        (numba.njit(lambda x, rng: np.zeros(3)), {}, "returned 3 numbers"),
        (numba.njit(lambda x, rng: rng.no_such_law()), {}, "no_such_law"),
    ],
)
def test_bad_simulators_are_bad_input(step, keys, message):
    with pytest.raises(certify.InputError, match=message):
        simulate(step, **keys)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"convergence": {}}, "Lipschitz constant"),
        ({"density": {}}, "cannot ask"),
        ({"passage": {"until": "cost > 0"}}, "function of the state"),
    ],
)
def test_questions_that_a_simulator_cannot_answer(question, message):
    chain = certify.Simulator(lambda x, rng: (x, 1), state={"x": (0, 1)}, returns=["cost"])
    with pytest.raises(certify.InputError, match=message):
        chain.case(**question)
