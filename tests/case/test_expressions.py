"""Expressions mean what they mean in NumPy, and bad ones give only InputError."""

import contextlib
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from certify.case.expressions import evaluate
from certify.case.operations import FUNCTIONS
from certify.case.tracing import Traced, nodes
from certify.core import InputError
from certify.core.graph import nodes as graph
from certify.core.graph.nodes import unrolled
from certify.simulation.points import PointProgram

X = graph.variables("state", 3)
POINT = np.array([3.0, -4.0, 1.0])
CONSTANTS = {"a": 2, "M": np.array([[1.0, 2, 3], [4, 5, 6]]), "v": POINT}
NAMES = CONSTANTS | {"x": Traced(X), "s": Traced(X[0])}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-a ** 2 + x[0] / 2", -2.5),
        ("x[0]  # first\n  + x[-1]", 4),
        ("M @ x", [-2, -2]),
        ("(M * x).T[1]", [-8, -20]),
        ("min(x) + max(x, 0, 2)", [-1, -2, -2]),
        ("max(M * x, axis=1)", [3, 12]),
        ("sum(x > 0) + (x[0] > 0) + (x[2] > 0) - -(x[0] > 0)", 5),
        ("0 < x < 2", [0, 0, 1]),
        ("x[0] and not x[1] > 0 or 0", 1),
        ("norm(x[:2]) + norm(x, 1) + norm(x[1])", 17),
        ("sort(x)", [-4, 1, 3]),
        ("mean([x[0], 1, 2]) * len(M)", 4),
        ("where(x - 1, clip(x, -inf, 2), pi)", [2, -4, math.pi]),
        ("M[x[2], x[0] - 1] + v[x[0] > 0]", 2),
        ("sum(v[v > 0]) * x[2]", 4),
        ("sigmoid(x[2]) + softplus(x[2])", 1 / (1 + math.exp(-1)) + math.log(1 + math.e)),
        ("normal_cdf(x[2])", (1 + math.erf(0.5**0.5)) / 2),
    ],
)
def test_values_as_constants_and_traced(text, expected):
    np.testing.assert_allclose(evaluate(text, CONSTANTS | {"x": POINT}), expected)
    values = PointProgram(unrolled(list(nodes(evaluate(text, NAMES)).flat)), X).values(
        POINT[:, None]
    )
    np.testing.assert_allclose(values[:, 0], np.ravel(expected))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sqr(x)", "did you mean 'sqrt'"),
        ("m @ x", "did you mean 'M'"),
        ("x ^ 2", r"write \*\*"),
        ("1 if s else 0", "where"),
        ("np.exp(x)", "no prefix"),
        ("x.shape", "only attribute"),
        ("s + normal(0, 1)", "stand alone"),
        ("s) + (s", "brackets"),
        ("s] + [s", "one expression"),
        ("x + [1, 2]", "do not match"),
        ("x[3]", "out of bounds"),
        ("x[0.5]", "whole number"),
        ("log(-1) < s", "NaN"),
        ("clip(x, 0)", r"clip\(x, low, high\)"),
        ("s ** 9 ** 9 ** 9", "limit"),
        pytest.param("+".join(["s"] * 500), "depth", id="deep"),
        pytest.param("-" * 50_000 + "s", "depth", id="deeper"),
        pytest.param("s" * 200_000, "length", id="long"),
    ],
)
def test_messages(text, message):
    with pytest.raises(InputError, match=message):
        evaluate(text, NAMES)


def test_huge_arrays_are_refused_before_they_are_made():
    for text in ("w[:, None] * w", "w[:, None] @ w[None]", "w[None][0 * w]"):
        with pytest.raises(InputError, match="limit"):
            evaluate(text, {"w": np.ones(10**6)})


ATOMS = st.sampled_from(
    [*NAMES, "0", "1", "-1", "0.5", "inf", "1e999", "9" * 400, "[]", "None", "'a'", "1j", "True"]
)
OPERATORS = st.sampled_from(["+", "-", "*", "/", "**", "@", "<", "==", "and", "or", "in", ","])
FORMS = st.sampled_from(["{}[{}]", "[{}, {}]", "M[{}, {}]", "x[{}:{}]", "(not {}).T[None, {}]"])
EXPRESSIONS = st.recursive(
    ATOMS,
    lambda inner: (
        st.builds("({} {} {})".format, inner, OPERATORS, inner)
        | st.builds(str.format, FORMS, inner, inner)
        | st.builds(
            lambda name, args: f"{name}({', '.join(args)})",
            st.sampled_from(sorted(FUNCTIONS)),
            st.lists(inner | inner.map("axis={}".format), max_size=3),
        )
    ),
    max_leaves=6,
)


@settings(max_examples=1000, deadline=None, derandomize=True)
@given(EXPRESSIONS | st.text() | st.text("sxM01.e+-*/@()[],:<=# \n\\"))
def test_generated_input_gives_a_value_or_an_input_error(text):
    with contextlib.suppress(InputError):
        nodes(evaluate(text, NAMES))
