"""Traced code computes what the same code computes on plain arrays."""

import math

import numpy as np
import pytest
from scipy import special

import certify
from certify.case.tracing import Constants, Traced, counting, nodes, take
from certify.core import InputError
from certify.core.graph import nodes as graph
from certify.simulation.points import PointProgram

X, INDEX = graph.variables("state", 5), graph.variables("noise", 2)
RNG = np.random.default_rng(0)
A = RNG.normal(size=(3, 5))
CUBE = RNG.normal(size=(3, 3, 4))


def assign(x, i):
    y = np.zeros_like(x)
    y[1:] = x[:-1]
    y[0] = x[4] * 2
    view = y[2:]
    view += 1
    y[y < 0] = 0.5
    y[i[0]] += 3
    return y


def accumulate(x, i):
    first = total = x[0]
    vector = np.zeros(5)
    for entry in x:
        total += entry
        vector += entry * x
    return np.append(vector, [first, total])


FUNCTIONS = [
    assign,
    accumulate,
    lambda x, i: (1 - x) / (2 + x * x) * -x + abs(x),
    lambda x, i: x**3 + abs(x) ** 0.5 + abs(x) ** 1.7 + 2**x + x**-2 + abs(x) ** x,
    lambda x, i: special.expit(x) + special.ndtr(x) + np.logaddexp(0, x) + np.logaddexp(x, x[0]),
    lambda x, i: np.log1p(np.square(x)) + np.expm1(x) + np.sin(x) * np.cos(x) + np.tanh(x),
    lambda x, i: np.floor(x) + np.ceil(x) + np.sign(x) + x % 0.3 + x // 0.7 + np.hypot(x, 2),
    lambda x, i: A @ x + np.dot(A, x) + x @ A.T + x.dot(x),
    lambda x, i: np.outer(x, x) @ (A * x).T,
    lambda x, i: (A * x).sum(axis=0) + (A * x).T.mean(1) + x.mean() + x.prod() + np.cumsum(x),
    lambda x, i: np.max(A * x, axis=1, keepdims=True) + x.min() + np.diff(x),
    lambda x, i: np.concatenate([x[::2], [1.0, x[1]], np.stack([x[0], 2.0]), np.roll(x, 1)]),
    lambda x, i: A[:, :2] @ np.exp(np.array([x[0], x[1] + 1])),
    lambda x, i: np.array([x, 2 * x]).sum(axis=0),
    lambda x, i: [np.linalg.norm(x, order) for order in (None, 1, 2, np.inf)],
    lambda x, i: np.linalg.norm(A * x, axis=1),
    lambda x, i: np.sort(x) + np.sort(A * x, axis=0),
    lambda x, i: np.clip(x, -0.5, 0.5) + x.clip(min=0) + np.clip(x, -np.inf, 0.1),
    lambda x, i: np.where((x > 0) & ~(x >= 1) | (x < -1), x, 7) + (x < np.inf),
    lambda x, i: np.where(i, 2, x[:2]) + (i != 1) + np.any(x > 1) + 2 * np.all(i),
    lambda x, i: take(A, i) @ x + x[i] + np.take(x, i),
    lambda x, i: A.view(Constants)[i[0], i[1]] + (2 * A.view(Constants))[:, i[0]],
    lambda x, i: CUBE.view(Constants)[:, i, 1:3],
    lambda x, i: CUBE.view(Constants)[i, :, i[0]],
    lambda x, i: take(A * x, (i[0], i[1])) + take(A * x, i[1]),
]


def traced(function):
    return nodes(function(Traced(X), Traced(INDEX)))


@pytest.mark.parametrize("function", FUNCTIONS)
def test_agrees_with_numpy(function):
    rng = np.random.default_rng(1)
    x, i = rng.normal(size=(5, 20)), rng.integers(3, size=(2, 20))
    result = traced(function)
    expected = np.array([function(x[:, k].copy(), i[:, k]) for k in range(20)])
    assert result.shape == expected.shape[1:]
    values = PointProgram(graph.unrolled(list(result.flat)), X, INDEX).values(x, i.astype(float))
    np.testing.assert_allclose(values.T, expected.reshape(20, -1), rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("n", range(1, 12))
def test_sort_orders_every_sequence_of_bits(n):
    x = graph.variables("state", n)
    bits = (np.arange(2**n) >> np.arange(n)[:, None] & 1).astype(float)
    values = PointProgram(list(np.sort(Traced(x)).nodes), x).values(bits)
    np.testing.assert_array_equal(values, np.sort(bits, axis=0))


def test_an_index_out_of_range_does_not_reach_another_row():
    node = traced(lambda x, i: take(A, (i[0], i[1]))).item()
    assert np.isnan(PointProgram([node], INDEX).values(np.array([[0.0], [5.0]]))).all()


@pytest.mark.parametrize(
    "shapes", [((3,), (3,)), ((2, 3), (3,)), ((3,), (2, 3, 4)), ((2, 1, 4, 3), (5, 3, 2))]
)
def test_a_matrix_product_stays_a_node_and_unrolls_to_a_sum_from_the_left(shapes):
    rng = np.random.default_rng(0)
    a = rng.choice(np.array(X), shapes[0])
    b = rng.choice(np.array([*X[:2], graph.ZERO, graph.ONE, graph.constant(0.1)]), shapes[1])
    product = list(nodes(Traced(a) @ Traced(b)).flat)
    assert {node.op for node in product} == {"dot"}
    assert graph.unrolled(product) == list(np.ravel(a @ b))
    with pytest.raises(ValueError, match="unrolled"):
        PointProgram(product, X)


def test_a_matrix_product_that_is_a_constant_is_seen_to_be_one():
    node = traced(lambda x, i: x[0] ** (np.ones_like(x[:2]) @ np.ones(2))).item()
    assert node is X[0] * X[0]


def test_a_chain_keeps_its_step_as_written_and_unrolls_its_questions():
    chain = certify.Chain(lambda x: np.eye(2) @ x / 2, {"x": {"size": 2, "range": (0, 1)}})
    case = chain.case(poisson={"reward": "x @ x"})
    assert [node.args[0].op for node in case.chain.step] == ["dot", "dot"]
    assert case.chain.f == ((X[0] + 0 * X[1]) / 2, (0 * X[0] + X[1]) / 2)
    assert case.questions["poisson"].reward is X[0] * X[0] + X[1] * X[1]


def test_infinite_sides_drop_out():
    assert traced(lambda x, i: np.clip(x[0], -np.inf, np.inf)).item() is X[0]
    assert traced(lambda x, i: x[0] > np.inf).item() is graph.ZERO


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, i: 1 if x[0] > 0 else 0, "np.where"),
        (lambda x, i: max(x[0], 0), "np.maximum"),
        (lambda x, i: math.exp(x[0]), "NumPy's functions"),
        (lambda x, i: [1, 2][i[0]], "certify.take"),
        (lambda x, i: x[x > 0], "varying length"),
        (lambda x, i: i & 1, "need comparisons"),
        (lambda x, i: x + np.inf, "inf"),
        (lambda x, i: x + np.nan, "NaN"),
        (lambda x, i: x**1e9, "limit"),
        (lambda x, i: x.astype(int), "np.floor"),
        (lambda x, i: np.arctan(x), "arctan cannot be traced"),
        (lambda x, i: np.median(x), "median cannot be traced"),
        (lambda x, i: x[:, None, None] * x[:, None] * np.ones(10**5), "limit"),
    ],
)
def test_refusals(function, message):
    with pytest.raises(InputError, match=message), counting():
        traced(function)
