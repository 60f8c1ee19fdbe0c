"""Array and special functions, traced, against NumPy and SciPy."""

import numpy as np
import pytest
from flint import arb
from scipy import special

from certify.case.expressions import evaluate
from certify.case.tracing import Traced
from certify.case.tracing.floating import Evaluator
from certify.core import InputError
from certify.core.engines.cells.polynomial import collect
from certify.core.evidence import Writer, read_nodes
from certify.core.graph import Table, apply, constant, jacobian, unrolled, variables, walk
from certify.core.interval import Box
from certify.core.model import Axis, Chain
from certify.core.model.laws.balls import precision
from certify.core.model.premises import continuous
from certify.simulation.points import PointProgram

X = variables("state", 3)
POINTS = np.random.default_rng(0).uniform(-2, 2, (3, 12))
XS, YS = [-1.5, -1, 0.25, 1], [3, -1, 0.5, 0.7]
NAMES = {"xs": np.array(XS), "ys": np.array(YS), "B": np.random.default_rng(1).normal(size=(6, 6))}
B = NAMES["B"]


def spd(x, n):
    return B[:n, :n] @ B[:n, :n].T + np.diag(np.exp(x)[np.arange(n) % 3])


def spd_text(n):
    return f"B[:{n}, :{n}] @ B[:{n}, :{n}].T + diag(exp(x)[{[k % 3 for k in range(n)]}])"


CASES = {
    "interp(x, xs, ys)": lambda x: np.interp(x, XS, YS),
    "interp(x[0], xs, ys * x[1])": lambda x: np.interp(x[0], XS, np.multiply(YS, x[1])),
    "normal_ppf(sigmoid(3 * x))": lambda x: special.ndtri(special.expit(3 * x)),
    "gammaln(exp(3 * x))": lambda x: special.gammaln(np.exp(3 * x)),
    "log1p(x ** 2)": lambda x: np.log1p(x**2),
    "logsumexp(900 * x)": lambda x: special.logsumexp(900 * x),
    "logsumexp([x, -x], axis=0)": lambda x: np.logaddexp(x, -x),
    "logsumexp([x[0], -inf, x[1]])": lambda x: np.logaddexp(x[0], x[1]),
    "softmax(x + 900)": lambda x: special.softmax(x),
    "softmax([x, 900 * x], axis=1)": lambda x: special.softmax([x, 900 * x], axis=1),
    "softmax([x[0], -inf])": lambda x: [1, 0],
    "argmax(x)": np.argmax,
    "argmax([floor(x), x], axis=1)": lambda x: np.argmax([np.floor(x), x], axis=1),
    "var(x)": np.var,
    "var([x, x ** 2], axis=0)": lambda x: np.var([x, x**2], axis=0),
    "diag(diag(x) + 1)": lambda x: x + 1,
    "solve(B[:3, :3], x)": lambda x: np.linalg.solve(B[:3, :3], x),
    "solve([[0, x[0]], [x[1], 1]], x[1:])": lambda x: np.linalg.solve(
        [[0, x[0]], [x[1], 1]], x[1:]
    ),
    f"solve({spd_text(4)}, B[:4, :2])": lambda x: np.linalg.solve(spd(x, 4), B[:4, :2]),
    f"solve({spd_text(6)}, B[0])": lambda x: np.linalg.solve(spd(x, 6), B[0]),
    f"cholesky({spd_text(4)})": lambda x: np.linalg.cholesky(spd(x, 4)),
}


def traced(text):
    return unrolled(list(evaluate(text, NAMES | {"x": Traced(X)}).nodes.flat))


@pytest.mark.parametrize("text", CASES)
def test_values_enclosures_and_slopes(text):
    def truth(points):
        return np.array([np.ravel(CASES[text](x)) for x in points.T], float).T

    nodes = traced(text)
    program = PointProgram(nodes, X)
    for found in (
        program.values(POINTS),
        *program.bounds(Box.point(POINTS)),
        Evaluator(nodes).values(dict(zip(X, POINTS, strict=True)), POINTS.shape[1]),
        np.array([np.ravel(evaluate(text, NAMES | {"x": x})) for x in POINTS.T]).T,
    ):
        np.testing.assert_allclose(found, truth(POINTS), rtol=1e-9, atol=1e-9)
    h = np.array([[1e-6], [0], [0]])
    slopes = PointProgram([row[0] for row in jacobian(nodes, X)], X)
    expected = (truth(POINTS + h) - truth(POINTS - h)) / 2e-6
    for found in (slopes.values(POINTS), *slopes.bounds(Box.point(POINTS))):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


def test_special_functions_are_enclosed_tightly_over_their_whole_range():
    rng = np.random.default_rng(2)
    small, near = 10 ** rng.uniform(-279, 0, 150), rng.random(150)
    for name, points, truth in (
        (
            "normal_ppf",
            [small, near, 1 - near**8 / 2],
            lambda p: -(2 * p).erfcinv() * arb(2).sqrt(),
        ),
        ("gammaln", [small, 1 / small, 12 * near], arb.lgamma),
        ("digamma", [small, 1 / small, 12 * near], arb.digamma),
    ):
        x = np.concatenate(points)
        x = x[x != 1]
        found = PointProgram([apply(name, X[0])], X[:1]).bounds(Box.point(x[None]))
        with precision():
            for point, low, high in zip(x, found.low[0], found.high[0], strict=True):
                assert float(low) <= truth(arb(point)) <= float(high)
                assert high - low < 5e-12 * (1 + abs(high))


def test_logsumexp_grows_like_a_maximum_on_an_unbounded_cell():
    node = traced("logsumexp([x[0] / 2, 1 - x[0] / 3]) - x[0] / 2")[0]
    (terms,) = collect([node], X[:1], [constant(1)], {0: 1})
    far = PointProgram([terms[()], terms.get((0,), constant(0))], X[:1])
    assert np.isfinite(far.bounds(Box.column(1, np.inf))).all()
    x = np.linspace(1, 9, 17)
    level, slope = far.values(x[None])
    np.testing.assert_allclose(level + slope * (x - 1), np.logaddexp(x / 2, 1 - x / 3) - x / 2)


def test_a_long_table_is_one_continuous_node_that_a_certificate_can_hold():
    xs = np.linspace(0, 1, 5000)
    node = np.interp(Traced(X[0]), xs, xs**2).nodes.item()
    assert len(walk([node])) == 2
    assert continuous(Chain((Axis("x", 0, 1),), (), (node,)))
    write = Writer()
    write(node)
    knots, values = write.tables
    assert read_nodes(write.rows, [knots, values], ["state"])[-1] is node
    for tables in (
        [Table(xs[::-1]), values],
        [knots, Table(xs[1:])],
        [knots],
        [Table(xs * 1e200)] * 2,
    ):
        with pytest.raises(InputError):
            read_nodes(write.rows, tables, ["state"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("interp(x, [0, 2, 1], [1, 2, 3])", "must increase, but 1 follows 2"),
        ("interp(0.5, [0, 1, 1], [1, 2, 3])", "must increase"),
        ("interp(x, xs, [1, 2])", "two vectors of one length"),
        ("interp(0, x, x)", "knots of interp cannot depend"),
        ("cholesky([[1, 2], [2, 1]])", "positive definite"),
        ("cholesky([[1, 0.5], [0, 1]])", "symmetric"),
        ("cholesky(x)", "square matrix"),
        ("solve([[1, 1], [1, 1]], x[:2])", "not singular"),
        ("solve([[1, 1], [1, 1]], [1, 2])", "not singular"),
        ("solve(B, x)", r"shapes \(6, 6\) and \(3,\)"),
        ("diag(x[0])", "a vector or a matrix"),
        ("normal_ppf(2)", "undefined"),
    ],
)
def test_bad_arguments_are_named(text, message):
    with pytest.raises(InputError, match=message):
        evaluate(text, NAMES | {"x": Traced(X)})
