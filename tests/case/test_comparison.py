"""A function is refused if its graph differs from what NumPy computes, and only then."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import special

import certify
from certify import InputError
from certify.simulation.points import PointProgram

STATE = {"x": {"range": (-3, 3), "size": 3}, "n": {"range": (0, 80), "size": 3, "integer": True}}
NOISE = {"U": "uniform(0, 1)", "K": "integers(3)"}
DATA = {"table": np.array([0.5, 2.0, -1.0]), "single": np.float32([0.1, 0.2, 0.3])}


def reward(function):
    chain = certify.Chain(lambda x, n: (x, n), STATE, NOISE, data=DATA)
    case = chain.case(poisson={"reward": function})
    program = PointProgram([case.questions["poisson"].reward], case.chain.x, case.chain.z)
    return lambda x, n, U, K: program.values(np.r_[x, n][:, None], np.array([[U], [K]])).item()


def stored(dtype):
    def function(x):
        out = np.zeros_like(x, dtype=dtype)
        out[0] = x[0] / 3
        return out.sum()

    return function


def halved_in_place(n):
    n[0] /= 2
    return n[0]


def aliased(x):
    same = np.asarray(x)
    same[0] = 0
    return x.sum()


def aliased_number(x):
    old = new = np.where(x[0] > 0, x[1], x[2])
    new += 1
    return new - old


def unset(x):
    out = np.empty_like(x)
    out[:2] = x[:2]
    return out.sum()


def rarely_rounded(x, U):
    out = np.zeros_like(x, dtype=int)
    out[0] = np.where(U < 1e-9, 0.5, 1)
    return out[0]


def at_one_state(n):
    n[1] = np.where(n[0] == 37, 0.5, 1)
    return n[1]


def through_helper(x):
    y = 2 * x
    return y[0] + stored(int)(y)


@pytest.mark.parametrize(
    ("function", "operation"),
    [
        (stored(int), r"out\[0\] = x\[0\] / 3"),
        (stored(bool), r"out\[0\] = x\[0\] / 3"),
        (stored(np.float32), r"out\[0\] = x\[0\] / 3"),
        (through_helper, r"out\[0\] = x\[0\] / 3"),
        (halved_in_place, "/= 2"),
        (aliased, r"same\[0\] = 0"),
        (aliased_number, r"new \+= 1"),
        (unset, "empty_like"),
        (rarely_rounded, "1e-9"),
        (at_one_state, "== 37"),
        (lambda x: np.diff(x > 0).sum(), "np.diff"),
        (lambda x: ~(x[0] > 0).astype(int), "~"),
        (lambda x: (x > 0) @ (x < 2), "@"),
        (lambda n: np.reciprocal(n[0] + 1), "reciprocal"),
        (lambda x, table: table[x[0] > 0].sum(), "table"),
    ],
)
def test_a_departure_from_numpy_is_refused_at_its_line(function, operation):
    with pytest.raises(InputError, match=rf"test_comparison.py, line \d+: `.*{operation}.*NumPy"):
        reward(function)


def test_the_refusal_gives_both_values():
    def switches(B):
        return np.diff(np.stack([B, 0]) > 0.5)

    with pytest.raises(InputError, match="At B = 1, the function gives 1 with NumPy, but -1 when"):
        certify.Chain(switches, {"x": (-1, 1)}, {"B": "bernoulli(0.5)"}).case(poisson={"reward": 1})


def counted(x):
    first = count = (x[0] > 0).astype(float)
    count += x[1] > 0
    hits = x > 0
    hits += x > 1
    return first + count + hits.sum()


def accumulated(x, n, K):
    total = np.zeros(3)
    total += x
    total[K] += 1
    n += 0.5
    return total @ n


def floored(n):
    out = np.zeros_like(n, dtype=float)
    out[0] = np.floor(n[0] / 2)
    return out[0]


def chaotic(U):
    for _ in range(80):
        U = np.expm1(np.log1p(3.9 * U * (1 - U)))
    return U


@pytest.mark.parametrize(
    ("function", "value"),
    [
        (lambda x: (x[0] > 0) + (x[1] > 0), 2),
        (lambda x: ((x > 0) + (x > 1) + True).sum() - (x[0] > 0), 5),
        (lambda x: (x[0] > 0) - (x[2] > 0) + np.exp(x[0] > 0), 1 + np.e),
        (counted, 6),
        (accumulated, 0.5 * 3.5 + 2 * 0.5 + 0 * 7.5),
        (floored, 1),
        (lambda x: np.sum((x > 0)[1:] != (x > 0)[:-1]), 1),
        (lambda U, x, table: table[np.floor(2 * U)] + x[np.floor(2 * U)], 1),
        (lambda x, K: certify.take([1, 5], x[0] > 0) + certify.take([4, 5, 6], K), 11),
        (lambda x, K: np.take(x, K / 1) + np.stack([x[0], x[1]]).dot(x[:2]), 3.25),
        (lambda K, single: single[K] * single[K] * 0.1, 0.009),
        (lambda n, table: table[n[1]] + table[n[0] - 1], -0.5),
        (lambda n: (n[0] + 1) ** -1 + 2 ** n[2] + n[1] ** 30, 128.25),
        (lambda n: np.floor(10 ** (n[0] % 4)) * 0 + (n[2] * 0.1) // 0.1 * 0, 0),
        (lambda x: np.log1p(1e-18 * x[0]) * 0 + np.expm1(1e-9 * x[1]) * 1e9, 2),
        (lambda x: np.logaddexp(1e9 * x[2], x[1]) + x[1] % 0.25, 2),
        (lambda x: np.where(x[0] > 0, np.log(x[0]), 0) + np.sqrt(x[1]) / x[2], -np.log(2) - 2**0.5),
        (lambda x: 1 / np.hypot(np.exp(300 * x[1]), 1) + special.expit(999 * x[0]), 1),
        (lambda x: np.sum(np.tile(x, 30) * np.repeat([0.1, -0.1], 45)), 0),
        (lambda U: 0 * U + (chaotic(U) < 2), 1),
    ],
)
def test_documented_forms_and_rounding_are_not_refused(function, value):
    assert reward(function)([0.5, 2, -1], [3, 0, 7], 0.25, 2) == pytest.approx(value, abs=1e-6)


def test_checking_a_function_imports_nothing_heavy():
    script = """
import sys, certify
chain = certify.Chain(lambda x, Z: x / 2 + Z, {"x": (0, 2)}, {"Z": "beta(2, 3)"})
chain.case(poisson={"reward": lambda x: x})
assert not {"torch", "numba", "matplotlib", "scipy.stats"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


# Each statement keeps a, b and c as vectors of length 3. Comparisons are never added to each other.
FAITHFUL = [
    "{0} = 1 * {1} + {2}",
    "{0} = 0.3 * {1} - {2} * U",
    "{0} = np.where({1} > {2}, {1}, 0.7 * {2})",
    "{0} = np.floor(1.0 * {1}) + ({2} >= 1)",
    "{0} = np.clip(1.0 * {1}, -1, 2) % 0.75",
    "{0} = np.log1p(np.abs(1.0 * {1})) / (1 + np.square(1.0 * {2}))",
    "{0} = np.cumsum(np.sort({1})) * np.mean({2})",
    "{0} = np.roll({1}, 1) * certify.take({2}, K)",
    "{0} = np.tanh(np.outer(1.0 * {1}, {2}) @ {0})",
    "{0} = {1}[::-1]",
    "{0} = {1}",
]
RISKY = [
    "{0} = {1} > 0.5",
    "{0} = np.zeros_like({1}, dtype={3})",
    "{0} = ({1} > 1).astype({3})",
    "{0} = np.append(np.diff({1}), {2}[0])",
    "{0} = ~(({1} > 0) * 1)",
    "{0} = {1} * ({1} @ {2})",
    "{0} = np.asarray({1}); {0}[0] = {2}[1]; {0} = np.stack(list({0}))",
    "{0}[K] = {1}[0] / 2",
    "{0}[1:] = {1}[:-1]",
    "{0} *= {1}",
]


def generated(rng, statements):
    lines = ["a, b, c = x, n, 1.0 * n"]
    for template in rng.choice(statements, 5):
        lines.append(
            template.format(*rng.choice(list("abc"), 3), rng.choice(["int", "bool", "float"]))
        )
    lines.append("return np.sum(1.0 * a + 2.0 * b + 3.0 * c * np.arange(1, 4))")
    return "def f(x, n, U, K):\n    " + "\n    ".join(lines)


@pytest.mark.parametrize("risky", [False, True])
def test_generated_programs_are_refused_or_agree_with_numpy(risky):
    rng = np.random.default_rng(0)
    loaded = refused = 0
    for _ in range(80 if risky else 40):
        source = generated(rng, FAITHFUL + RISKY * risky)
        names = {"np": np, "certify": certify}
        exec(source, names)
        try:
            traced = reward(names["f"])
        except InputError:
            assert risky, source
            refused += 1
            continue
        loaded += 1
        agreed = []
        for _ in range(20):
            point = rng.uniform(-3, 3, 3), rng.integers(0, 81, 3), rng.random(), rng.integers(3)
            ours = traced(*point)
            try:
                agreed.append(ours == pytest.approx(names["f"](*point), rel=1e-7, abs=1e-7))
            except TypeError:  # NumPy rejects the types, so the program has no other meaning
                break
        assert all(agreed), source
    assert loaded >= 30
    assert refused >= 10 * risky
