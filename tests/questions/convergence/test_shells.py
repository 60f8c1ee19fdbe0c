"""Rates in many dimensions, against chains whose rates are known."""

import copy

import numpy as np
import pytest
from scipy.special import expit

import certify
from benchmarks import nystrom
from certify.core import NotCertified
from certify.core.engines.shells import decompose
from certify.core.theorems.convergence import prove_premises
from certify.core.theorems.shells import establish
from certify.questions.convergence.radial import seek_shells


def chain_of(step, d, noise, **data):
    state = {"x": {"size": d, "range": (-np.inf, np.inf)}}
    return certify.Chain(step, state=state, noise=noise, data=data)


def bounds(chain, start, near=None):
    """The (rate, pre-multiplier) that shells give, once the core has established them."""
    case = chain.case(convergence={"start": {"x": start}})
    chain, question = case.chain, case.questions["convergence"]
    prove_premises(chain, question)
    with np.errstate(all="ignore"):
        near = np.zeros(len(chain.axes)) if near is None else near
        found = seek_shells(chain, question, decompose(chain.step, chain.noise), near)
        for evidence in found:
            establish(chain, question, evidence)
    return [(w.rate, w.premultiplier) for evidence in found for w in evidence.witnesses]


def rotation(d, rng):
    return np.linalg.qr(rng.normal(size=(d, d)))[0]


@pytest.mark.parametrize("seed", range(4))
def test_rotated_products_converge_no_faster_than_their_factors(seed):
    """In the rotated coordinates each factor is u' = a u - b tanh(u - s) + sd Z. The error of its
    mean, by quadrature, is a lower bound on the distance."""
    rng = np.random.default_rng(seed)
    d = int(rng.integers(5, 31))
    Q, a, sd = rotation(d, rng), rng.uniform(0.85, 0.97), rng.uniform(0.1, 0.2)
    kinds = [(rng.uniform(0.05, 0.4), rng.uniform(-0.3, 0.3)) for _ in range(2)]
    b, s = np.array(kinds)[np.arange(d) % 2].T

    def step(x, Z, Q, b, s):
        return a * x - Q @ (b * np.tanh(x @ Q - s)) + sd * Z

    errors, starts, n = [], [], np.arange(60)
    for height, shift in kinds:
        mean = lambda u, height=height, shift=shift: a * u - height * np.tanh(u - shift)  # noqa: E731
        nodes, P = nystrom.clipped(mean, sd, -5, 5, 250)
        k = int(rng.integers(100, 150))
        errors.append(nystrom.mean_errors(nodes, P, k, len(n)))
        starts.append(nodes[k])
    least = np.linalg.norm(np.array(errors)[np.arange(d) % 2], axis=0)
    start = Q @ np.array(starts)[np.arange(d) % 2]
    found = bounds(chain_of(step, d, {"Z": f"normal(0, 1, size={d})"}, Q=Q, b=b, s=s), start)
    assert found and min(found)[0] < a + 1e-4
    for rate, premultiplier in found:
        assert (premultiplier * rate**n >= least - 1e-9).all()
        assert rate >= least[30] / least[29] or least[30] < 1e-8


@pytest.mark.parametrize("seed", range(3))
def test_a_second_basin_gets_no_rate(seed):
    """Bounded noise can neither reach nor leave it, so there are two stationary laws."""
    rng = np.random.default_rng(seed)
    d, far = int(rng.integers(5, 31)), 10 ** rng.uniform(1.5, 12)
    e = rotation(d, rng)[0]
    rise = [expit, lambda t: np.clip(t, 0, 1), lambda t: (1 + t / np.sqrt(1 + t * t)) / 2][seed % 3]

    def step(x, Z, e):
        return 0.9 * x + 0.1 * far * rise(x @ e - far / 2) * e + Z

    chain = chain_of(step, d, {"Z": f"uniform(-0.1, 0.1, size={d})"}, e=e)
    assert not bounds(chain, 0) and not bounds(chain, 0, near=far * e)


def regression(slope, d=6, rows=200, batch=5, size=0.05, penalty=0.01):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(rows, d)) / 2, rng.choice([-1.0, 1.0], rows)

    def step(x, B, X, y):
        return x - size * (slope(X[B] @ x, y[B]) @ X[B] / batch + penalty * x)

    return chain_of(step, d, {"B": f"subset({rows}, {batch})"}, X=X, y=y), X


@pytest.mark.parametrize(
    ("slope", "curvature"),
    [
        (lambda t, y: -y / (1 + np.exp(y * t)), 0.25),
        (lambda t, y: np.exp(t) / (np.exp(t) + 1) - (y > 0), 0.25),
        (lambda t, y: np.tanh(t - y), 1),
        (lambda t, y: np.clip(t - y, -2, 2), 1),
        (lambda t, y: (t - y) / np.sqrt(1 + (t - y) ** 2), 1),
        (lambda t, y: -y * np.maximum(1 - y * t, 0), 1),
        (lambda t, y: t - y, 1),
    ],
)
def test_any_loss_beats_its_penalty_but_not_its_curvature(slope, curvature):
    chain, X = regression(slope)
    gap = 1 - min(bounds(chain, 0))[0]
    assert 0.05 * 0.015 < gap < 0.05 * (0.01 + curvature * np.linalg.eigvalsh(X.T @ X / 200)[0])


def test_least_squares_on_single_rows_has_nearly_its_mean_square_rate():
    chain, X = regression(lambda t, y: t - y, batch=1)
    J = 0.9995 * np.eye(6) - 0.05 * X[:, :, None] * X[:, None, :]
    gap = 1 - np.sqrt(np.linalg.eigvalsh((J @ J).mean(axis=0))[-1])
    assert 0.98 * gap < 1 - min(bounds(chain, 0))[0] <= gap


def test_fresh_rows_have_their_exact_moments():
    """E J'J = 1 - 2h + h^2 (d + 2) for normal rows, and with d + 0.8 for uniform ones."""
    for law, fourth in (("normal(0, 1", 12), (f"uniform({-(3**0.5)}, {3**0.5}", 10.8)):
        noise = {"A": f"{law}, size=10)", "E": "student_t(5)"}
        chain = chain_of(lambda x, A, E: x - 0.05 * (A @ x - E) * A, 10, noise)
        exact = np.sqrt(0.9 + 0.0025 * fourth)
        assert exact <= min(bounds(chain, 1))[0] < exact + 1e-5


@pytest.mark.parametrize(("start", "distance"), [(0, 0), (3, 3), ("normal(0, 2, size=9)", 2)])
def test_the_premultiplier_adds_the_start_to_the_stationary_spread(start, distance):
    chain = chain_of(lambda x, Z: 0.8 * x + 0.6 * Z, 9, {"Z": "normal(0, 1, size=9)"})
    ((rate, premultiplier),) = bounds(chain, start)
    assert rate == pytest.approx(0.8, 1e-4)
    assert 3 * (1 + distance) <= premultiplier < 3 * (1.3 + distance)


def test_a_resampled_shock_far_from_zero():
    rows = 100 + np.random.default_rng(0).normal(size=(50, 5))
    chain = chain_of(lambda x, i, rows: x / 2 + rows[i], 5, {"i": "integers(50)"}, rows=rows)
    ((_, premultiplier),) = bounds(chain, 2 * rows.mean(axis=0))
    assert 1 <= premultiplier / np.sqrt(rows.var(axis=0).sum() / 0.75) < 1.3


def test_a_preconditioner_chooses_the_norm():
    rng = np.random.default_rng(1)
    X, Q = rng.normal(size=(40, 5)), rotation(5, rng)
    P = Q @ np.diag([1, 0.5, 0.1, 0.05, 0.02]) @ Q.T

    def step(x, Z, X, P):
        return x - 0.05 * P @ (np.tanh(X @ x) @ X / 4 + 0.01 * x) + 0.002 * Z

    assert min(bounds(chain_of(step, 5, {"Z": "normal(0, 1, size=5)"}, X=X, P=P), 0))[0] < 0.9999


@pytest.mark.parametrize(
    "step",
    [
        lambda x, Z, W: np.tanh(W @ x + Z),
        lambda x, Z, W: np.tanh(W[:, :4] @ x[:4] + Z + W[:, 4:] @ x[4:]),
        lambda x, Z, W: np.clip(W @ x + Z, -1, 2),
    ],
)
def test_a_contraction_after_the_noise_keeps_the_rate_of_the_matrix(step):
    W = 0.7 * rotation(8, np.random.default_rng(0))
    found = bounds(chain_of(step, 8, {"Z": "normal(0, 0.01, size=8)"}, W=W), 0)
    assert 0.7 <= min(found)[0] < 0.701


def test_momentum_is_certified_in_a_balanced_norm():
    X = np.random.default_rng(0).uniform(-0.5, 0.5, (100, 3))

    def step(x, B, X):
        v = 0.5 * x[3:] - 0.1 * ((expit(X[B] @ x[:3]) - 0.5) @ X[B] / 4 + 0.01 * x[:3])
        return np.concatenate([x[:3] + v, v])

    h = 0.1 * (0.01 + np.linalg.eigvalsh(X.T @ X / 400)[0])  # no noise is left at 0
    exact = 1 - np.roots([1, h - 1.5, 0.5]).max()
    assert (
        exact / 2 < 1 - min(bounds(chain_of(step, 6, {"B": "subset(100, 4)"}, X=X), 1))[0] <= exact
    )


@pytest.fixture(scope="module")
def certificate():
    chain, _ = regression(lambda t, y: expit(t) - (y > 0), size=0.5)
    answer = chain.convergence(start={"x": 0})
    assert answer.grade == "proved" and answer.rate < 0.99
    return answer.run.certificate


def test_the_certificate_is_confirmed(certificate):
    assert certify.check(certificate).outcome == "confirmed"


@pytest.mark.parametrize(
    "change",
    [
        lambda s, w: w.update(rate=1 - 1.01 * (1 - w["rate"])),
        lambda s, w: w.update(premultiplier=0.99 * w["premultiplier"]),
        lambda s, w: [term.update(weight=0.0) for term in w["terms"]],
        lambda s, w: [term.update(shrink=1.0) for term in w["terms"]],
        lambda s, w: s.update(radii=s["radii"][:10]),
        lambda s, w: s.update(centre=[c + 3 for c in s["centre"]]),
        lambda s, w: s.update(centre=s["centre"][1:]),
        lambda s, w: s.update(axes=np.ones((6, 6)).tolist()),
    ],
)
def test_altered_evidence_is_not_confirmed(certificate, change):
    altered = copy.deepcopy(certificate)
    shells = altered["convergence"]["shells"][0]
    change(shells, shells["witnesses"][0])
    assert certify.check(altered).outcome == "inconclusive"


def test_a_step_that_jumps_is_refused_before_the_shells():
    chain = chain_of(lambda x, Z: x / 2 + 9 * (x > 5) + Z, 5, {"Z": "uniform(0, 1, size=5)"})
    with pytest.raises(NotCertified, match="continuous"):
        bounds(chain, 0)


def test_a_batch_is_found_wherever_a_constant_is_added():
    X, y = np.random.default_rng(0).normal(size=(6, 2)), np.arange(6.0)
    chain = (
        certify.Chain(
            lambda x, B, X, y: x - 0.1 * ((expit(X[B] @ x) - y[B]) @ X[B] + (x - 1)),
            {"x": {"size": 2, "range": (-np.inf, np.inf)}},
            {"B": "subset(6, 3)"},
            data={"X": X, "y": y},
        )
        .case(convergence={"start": {"x": 0}})
        .chain
    )
    (ridges,) = decompose(chain.step, chain.noise).ridges
    assert ridges.batch is not None
