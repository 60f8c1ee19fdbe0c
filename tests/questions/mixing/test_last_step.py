"""Mixing by one last step, and the curve's pre-multiplier, against closed forms and grids."""

import copy
import math
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import certify
from certify.core import NotCertified
from certify.core.graph import apply, variables
from certify.core.model import Axis, Chain, Noise, make_law
from certify.core.theorems.reduced import Reduced
from certify.questions.convergence import evidence
from certify.simulation.points import PointProgram
from tests.chains import LINE, NORMAL, UNIFORM, solve

FROM_FIVE = "[mixing]\nstart = { x = 5 }"
BRIEFLY = "\n[tuning]\neffort = 0.1"
PLANE, BOTH = f"{LINE}\ny = [-inf, inf]", "[mixing]\nstart = { x = 5, y = 5 }"


def agrees(run, distances, loss):
    """The claims hold beside the true distances for n = 0, 1, ..., and are not far off."""
    answer, distances = run.answers["mixing"], np.array(distances)
    truth = int(np.argmax(distances <= 0.01))
    assert answer.grade == "proved" and 0 < truth <= answer.steps <= loss * truth
    assert truth - 1 <= answer.estimated_steps <= answer.steps
    assert (distances <= answer.premultiplier * answer.rate ** np.arange(len(distances))).all()
    assert certify.check(run.certificate).outcome == "confirmed"


def normal_distances(A, noise, steps):
    """From (5, ..., 5), for x' = Ax + normal noise of this covariance, on a grid."""
    d, laws = len(A), [(np.full(len(A), 5.0), 0 * noise)]
    for _ in range(400):
        laws.append((A @ laws[-1][0], A @ laws[-1][1] @ A.T + noise))
    line = np.linspace(-7, 7, 2001 if d == 1 else 201)
    grid = np.stack(np.meshgrid(*[line] * d), axis=-1).reshape(-1, d)
    grid = grid @ np.linalg.cholesky(laws[-1][1]).T
    last = stats.multivariate_normal(*laws[-1]).pdf(grid)
    later = (stats.multivariate_normal(*law).pdf(grid) for law in laws[d:steps])
    return [1.0] * d + [np.maximum(last - p, 0).sum() / last.sum() for p in later]


@pytest.fixture(scope="module")
def second_order(tmp_path_factory):
    step = 'x = "1.2 * x - 0.4 * y + Z"\ny = "x"'
    return solve(tmp_path_factory.mktemp("ar"), PLANE, NORMAL, step, BOTH)


def test_a_normal_autoregression(tmp_path, monkeypatch):
    monkeypatch.setattr(evidence, "prepare", None)  # the rate must not be sought twice
    both = f"{FROM_FIVE}\n[convergence]\nstart = {{ x = 5 }}"
    run = solve(tmp_path, LINE, NORMAL, 'x = "0.9 * x + Z"', both)
    agrees(run, normal_distances(np.array([[0.9]]), np.eye(1), 70), 1.25)


def test_two_steps_together_have_a_density(second_order):
    A = np.array([[1.2, -0.4], [1, 0]])
    agrees(second_order, normal_distances(A, np.diag([1.0, 0]), 25), 1.6)


def test_a_gibbs_sampler_never_reads_its_first_block(tmp_path):
    noise = 'a = "normal(0.8 * y, 0.6)"\nb = "normal(0.8 * a, 0.6)"'
    run = solve(tmp_path, PLANE, noise, 'x = "a"\ny = "b"', BOTH)
    L = np.array([[0.6, 0], [0.48, 0.6]])
    agrees(run, normal_distances(np.array([[0, 0.8], [0, 0.64]]), L @ L.T, 20), 1.2)


def test_a_moving_scale_against_a_grid(tmp_path):
    state, noise, step = LINE, 'G = "gamma(4, rate=1)"', "(3 + x ** 2 / (1 + x ** 2) * 5) / G"
    y = np.geomspace(0.02, 300, 1200)
    P = stats.invgamma.pdf(y, 4, scale=3 + 5 / (1 + 1 / np.append(y, 5)[:, None] ** 2)) * y
    P /= P.sum(axis=1, keepdims=True)
    laws = [P[-1]]
    for _ in range(40):
        laws.append(laws[-1] @ P[:-1])
    distances = [1.0] + [np.abs(law - laws[-1]).sum() / 2 for law in laws[:10]]
    agrees(solve(tmp_path, state, noise, f'x = "{step}"', FROM_FIVE + BRIEFLY), distances, 2.5)


def test_a_step_that_uses_one_statistic(tmp_path):
    """The next state is normal, with the mean (g, g) for g = sin(x + y^2 / 10) / 4."""
    noise = f'{NORMAL}\nW = "normal(0, 1)"\n[let]\ng = "sin(x + y ** 2 / 10) / 4"'
    run = solve(tmp_path, PLANE, noise, 'x = "g + Z"\ny = "g + W"', BOTH + BRIEFLY)
    assert len(run.certificate["mixing"]["statistics"]) == 1
    line = np.linspace(-6, 6, 121)
    x, y = (part.ravel() for part in np.meshgrid(line, line))
    g = np.linspace(-0.25, 0.25, 201)
    P = np.exp(-((x - g[:, None]) ** 2 + (y - g[:, None]) ** 2) / 2)
    P /= P.sum(axis=1, keepdims=True)
    index = np.rint(100 + 100 * np.sin(np.append(x + y**2 / 10, 7.5))).astype(int)
    laws = [P[index[-1]]]
    for _ in range(20):
        laws.append(np.bincount(index[:-1], laws[-1], len(g)) @ P)
    agrees(run, [1.0] + [np.abs(law - laws[-1]).sum() / 2 for law in laws[:8]], 3)


def test_a_sum_of_squares_is_replaced_by_its_root():
    """With S = 4 + x^2 + y^2 and the step sqrt(S) (Z, Z), the next root is sqrt(4 + 2 S Z^2)."""
    (x, y), (z,) = variables("state", 2), variables("noise", 1)
    S, axes = 4 + x * x + y * y, (Axis("x", -math.inf, math.inf),) * 2
    whole = Chain(axes, (Noise("Z", make_law("normal", (0, 1))),), (apply("sqrt", S) * z,) * 2)
    chain = Reduced.of(whole, [S]).chain
    after = PointProgram(chain.f, chain.x, chain.z).values(np.array([[3.0]]), np.array([[0.5]]))
    assert (chain.axes[0].low, after.item()) == pytest.approx((2, math.sqrt(8.5)))


@pytest.mark.parametrize(
    ("noise", "step"),
    [
        (UNIFORM, "x / 2 + u"),
        ('B = "bernoulli(0.5)"', "(x + B) / 2"),
        (f'{NORMAL}\nB = "bernoulli(0.001)"', "x / 2 + B * Z"),
        (NORMAL, "x / 2 + max(Z - 3, 0)"),
        (NORMAL, "x / 2 + Z - Z"),
        (NORMAL, "x * Z / 2"),
    ],
)
def test_no_density_no_certificate(tmp_path, noise, step):
    run = solve(tmp_path, LINE, noise, f'x = "{step}"', FROM_FIVE)
    assert (run.certificate or {}).get("mixing") is None


def test_an_unvisited_mode_gives_no_estimate(tmp_path):
    path = tmp_path / "case.toml"
    step = 'x = "0.8 * x + 1.2 * tanh(6 * x) + 0.6 * Z"'
    path.write_text(f"[state]\n{LINE}\n[noise]\n{NORMAL}\n[step]\n{step}\n{FROM_FIVE}")
    assert certify.run(path, estimate=True, effort=0.02).mixing.estimated_steps is None


def test_a_chain_of_another_kind_does_not_load_torch(tmp_path):
    path = tmp_path / "case.toml"
    path.write_text(f'[state]\n{LINE}\n[noise]\n{UNIFORM}\n[step]\nx = "x / 2 + u"\n{FROM_FIVE}')
    code = f"import certify, sys; certify.run({str(path)!r}); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "change",
    [
        lambda s: s.update(steps=s["steps"] - 1),
        lambda s: s.update(smoothing=None),
        lambda s: s.update(longer_than=1),
        lambda s: s["statistics"].pop(),
        lambda s: s["smoothing"].update(steps=1),
        lambda s: s["smoothing"]["moved"].pop(),
        lambda s: s["smoothing"]["moved"].reverse(),
        lambda s: s["smoothing"]["proof"].update(bounds=[0.1]),
    ],
)
def test_altered_evidence_is_not_confirmed(second_order, change):
    certificate = copy.deepcopy(second_order.certificate)
    change(certificate["mixing"])
    assert certify.check(certificate).outcome != "confirmed"


def test_a_refused_rate_points_to_mixing_and_to_sampler(tmp_path):
    step = 'x = "where(u < exp((x ** 2 - (x + Z) ** 2) / 2), x + Z, x)"'
    advice = solve(tmp_path, LINE, f"{NORMAL}\n{UNIFORM}", step).answers["convergence"].advice
    assert "[mixing]" in advice and "[sampler]" in advice


@pytest.mark.parametrize(("start", "spread"), [("0", 0), ('"normal(0, 3)"', 3)])
def test_a_curve_drops_the_factor_of_the_gap(tmp_path, start, spread):
    """Between centred normal laws, W is sqrt(2 / pi) times the difference of the deviations."""
    question = f"[convergence]\nstart = {{ x = {start} }}"
    run = solve(tmp_path, LINE, NORMAL, 'x = "0.99 * x + Z"', question)
    (bound,), deviation = run.answers["convergence"].bounds, (1 - 0.99**2) ** -0.5
    unit = math.sqrt(2 / math.pi)
    assert unit * (deviation - spread) <= bound.premultiplier <= 1.3 * unit * (deviation + spread)
    assert certify.check(run.certificate).outcome == "confirmed"
    run.certificate["convergence"]["geometric"][0]["curve"]["settled"]["proof"]["bounds"] = [5.0]
    assert certify.check(run.certificate).outcome != "confirmed"


def test_a_condition_or_a_constant_is_no_statistic():
    """As a real coordinate, a condition would hide the step's jump."""
    (a, b), (z,) = variables("state", 2), variables("noise", 1)
    below, axes = apply("lt", a + b, 0), (Axis("a", -9, 9), Axis("b", -9, 9))
    chain = Chain(
        axes, (Noise("Z", make_law("uniform", (0, 1))),), (apply("where", below, 5, z), z)
    )
    for statistics in ([below], [a + b, apply("add", 2, 3)]):
        with pytest.raises(NotCertified, match="statistic"):
            Reduced.of(chain, statistics)
