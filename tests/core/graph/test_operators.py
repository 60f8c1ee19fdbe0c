"""Each record's value, slope and enclosure agree with exact arithmetic: Arb, or fractions.

The cases come from the registry, so a new record is tested as soon as it is written.
"""

import inspect
import itertools
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from doubles import EDGES, INF, intervals
from flint import arb
from hypothesis import given, settings

from certify.case.operations import FUNCTIONS
from certify.case.tracing import Traced
from certify.case.tracing.floating import Evaluator
from certify.core.graph.calculus import jacobian
from certify.core.graph.nodes import apply, constant, variables
from certify.core.graph.record import OPERATORS
from certify.core.interval.box import Box
from certify.core.model.laws.balls import precision
from certify.core.tape import opcodes
from certify.simulation.points import PointProgram

A, B = INPUTS = variables("state", 2)
# These are not functions of their arguments alone, and have tests of their own.
ELSEWHERE = {"dot", "pick", "width", "lookup", "interpolate", "locate", "range", "piecewise"}
ELSEWHERE |= {"binomial", "poisson", "log_gamma_ppf", "shape_slope"}
CASES = {
    name: apply(name, *INPUTS[: rule.arity])
    for name, rule in OPERATORS.items()
    if name not in ELSEWHERE
    and name not in ("where", "pow", "zeta")  # their arguments are restricted
}
CASES["where"] = apply("where", apply("lt", A, 1), B, -A)
CASES |= {f"pow {p}": apply("pow", A, p) for p in (0.3, 2.5, -0.5, -7.25, 300.5)}
CASES |= {f"zeta {s}": apply("zeta", A, s) for s in (2, 3, 6)}
PROGRAMS = [PointProgram(list(CASES.values()), INPUTS, rough=rough) for rough in (False, True)]
POINTS = np.random.default_rng(0).uniform(-4, 4, (2, 40))
POINTS_WITH_TIES = np.hstack([POINTS, np.array([*itertools.product([-2, 0, 1], repeat=2)]).T])
INSIDE = {"nonzero": lambda a: a != 0, "positive": lambda a: a > 0, "nonnegative": lambda a: a >= 0}
each_case = pytest.mark.parametrize("node", CASES.values(), ids=CASES)


@pytest.fixture(autouse=True)
def many_digits():
    with precision(1200):
        yield


def ball(number):
    return number if isinstance(number, arb) else arb(number.numerator) / number.denominator


def exact(node, point):
    """A fraction or a ball, or None where the node is undefined."""
    if not node.args:
        return Fraction(node.data if node.op == "const" else point[node.data[1]])
    rule, args = OPERATORS[node.op], [exact(arg, point) for arg in node.args]
    if rule.domain:
        arg, domain = rule.domain(node, *node.args)
        if not INSIDE[domain](exact(arg, point)):
            return None
    if rule.rational:
        return Fraction(np.asarray(rule.value(*args)).item())
    value = (rule.ball or rule.value)(*map(ball, args))
    assert isinstance(value, arb), f"the record of {node.op} needs a `ball`"
    return value


def defined_at(node, points):
    found = [(p, y) for p in points.T.tolist() if (y := exact(node, p)) is not None]
    assert found
    return np.array([p for p, _ in found]).T, [y for _, y in found]


def check_enclosures(a, b):
    truths = [[exact(node, p) for p in itertools.product(a[2], b[2])] for node in CASES.values()]
    for program in PROGRAMS:
        lows, highs = program.bounds(Box.column([a[0], b[0]], [a[1], b[1]])).columns(0)
        for name, values, low, high in zip(
            CASES, truths, lows.tolist(), highs.tolist(), strict=True
        ):
            assert low <= high and low < INF and high > -INF, name
            assert not any(y is not None and (y < low or y > high) for y in values), (name, a, b)


@settings(max_examples=400)
@given(intervals(), intervals())
def test_enclosures_contain_the_exact_value(a, b):
    check_enclosures(a, b)


def test_enclosures_contain_the_exact_value_at_extreme_magnitudes():
    for a, b in itertools.product(EDGES + [-edge for edge in EDGES], repeat=2):
        check_enclosures((a, a, [a]), (b, b, [b]))


@each_case
def test_every_way_to_compute_a_value_agrees(node):
    points, truth = defined_at(node, POINTS_WITH_TIES)
    program = PointProgram([node], INPUTS)
    found = [program.values(points)]
    if node.op != "hull":  # its enclosure is wide by design
        found += program.bounds(Box.point(points))
    if OPERATORS[node.op].public:
        found.append(Evaluator([node]).values(dict(zip(INPUTS, points, strict=True)), len(truth)))
    near_zero = 3e-12 if node.op in ("normal_ppf", "gammaln", "digamma", "logaddexp") else 1e-300
    for values in found:
        np.testing.assert_allclose(values[0], list(map(float, truth)), rtol=1e-12, atol=near_zero)


@each_case
def test_slopes_match_exact_difference_quotients(node):
    if node.op == "hull":
        return
    points, truth = defined_at(node, POINTS)
    slopes = PointProgram(jacobian([node], INPUTS)[0], INPUTS).bounds(Box.point(points))
    step = Fraction(1, 2**200)
    for j, k in np.ndindex(points.shape):
        moved = [Fraction(x) + step * (i == j) for i, x in enumerate(points[:, k].tolist())]
        slope = float(ball(exact(node, moved) - truth[k]) / ball(step))
        low, high = slopes.low[j, k], slopes.high[j, k]
        assert low <= slope <= high and high - low <= 1e-9 * (1 + abs(slope))


@each_case
def test_a_record_has_the_properties_that_it_claims(node):
    rule = OPERATORS[node.op]
    points, truth = defined_at(node, POINTS_WITH_TIES)
    for point, y in zip(points.T.tolist(), truth, strict=True):
        args = [exact(arg, point) for arg in node.args]
        if rule.integer == "always" or (rule.integer == "closed" and not any(a % 1 for a in args)):
            assert y % 1 == 0
        if rule.comparison or (rule.logical and set(args) <= {0, 1}):
            assert y in (0, 1)
        if rule.product and all(args):
            assert y != 0
        if rule.rational:
            folded = apply(node.op, *map(float, args))
            assert (folded is constant(float(y))) == (float(y) == y)
    if rule.growth:
        for g in (1, 64):
            bound = PointProgram([rule.growth(node, abs(A) / g) * g], INPUTS).values(points)[0]
            assert (np.abs(list(map(float, truth))) <= bound * (1 + 1e-12)).all()


@pytest.mark.parametrize("name", [name for name, rule in OPERATORS.items() if rule.case_files])
def test_a_case_file_can_call_it_on_constants_and_on_the_state(name):
    assert FUNCTIONS[name](Traced(A)).nodes.item() is CASES[name]
    assert FUNCTIONS[name](0.7) == pytest.approx(float(exact(CASES[name], [0.7])), rel=1e-14)


def test_a_public_enclosure_is_never_empty():
    ends = np.array([*itertools.combinations_with_replacement([-INF, -3, 0, 0.5, 1, 7, INF], 2)])
    pairs = np.array([*itertools.product(ends[(ends[:, 0] < INF) & (ends[:, 1] > -INF)], repeat=2)])
    nodes = [node for node in CASES.values() if OPERATORS[node.op].public]
    nodes += [apply(name, A, B) for name in ("poisson", "log_gamma_ppf")]
    low, high = PointProgram(nodes, INPUTS).bounds(Box(*pairs.T.copy()))
    assert (low <= high).all()


def test_an_enclosure_takes_both_ends_of_each_argument():
    for arity, function in opcodes.cases("enclosure").values():
        assert len(inspect.signature(function).parameters) == 2 * arity


def test_width_bounds_the_width_of_an_enclosure():
    found = PointProgram([apply("width", A)], [A]).bounds(Box.column(-1, 2))
    assert (found.low.item(), found.high.item()) == (0, 3)


@pytest.mark.parametrize("code", [opcodes.ROUGH, opcodes.ROUGH + opcodes.CODES["exp"], 2**63])
def test_an_unknown_opcode_is_an_error(code):
    program = PointProgram([-A], [A])
    program._tape[1, 0] = code
    with pytest.raises(NotImplementedError, match="unknown"):
        program.bounds(Box.column(0, 1))
    with pytest.raises(NotImplementedError, match="unknown"):
        program.values(np.zeros((1, 1)))


def test_the_operators_and_interpreters_import_no_compiler():
    script = "import sys, certify.simulation.points; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
