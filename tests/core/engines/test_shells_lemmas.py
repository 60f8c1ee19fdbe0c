"""Each lemma of the shells, against exact arithmetic or every batch in turn."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from scipy.special import hyp0f1

import certify
from certify.core.engines.shells import Coordinates, decompose, profile
from certify.core.engines.shells.drift import growths
from certify.core.engines.shells.functions import ARGUMENT, Functions
from certify.core.engines.shells.profile import Profile, Scatter, Shell
from certify.core.graph import apply, variable
from certify.core.interval.balls import Ball, Vectors
from certify.core.model import precision
from certify.core.witnesses.radial import Psi

exact = np.vectorize(Fraction, otypes=[object])


def holds(ball, values):
    return (abs(exact(ball.mid) - values) <= exact(ball.radius)).all()


@pytest.mark.parametrize("width", [0, 1e-3])
def test_balls_hold_the_exact_products(width):
    rng = np.random.default_rng(0)

    def drawn(*shape):
        mid = rng.normal(size=shape) * 10.0 ** rng.integers(-8, 8, shape)
        ball = Ball(mid, width * abs(mid))
        return ball, exact(mid) + exact(ball.radius) * rng.choice([-1, 1], shape)

    (A, a), (B, b), (W, w) = drawn(40, 3), drawn(40, 3), drawn(40)
    assert holds(A.T @ B, a.T @ b) and holds(A * B - A / 3.0, a * b - a / 3)
    assert holds(A.sum(), a.sum(axis=0)) and holds(Vectors(A).outer(W, Vectors(B)), (a.T * w) @ b)
    assert (exact(A.lengths) ** 2 >= (a * a).sum(axis=1)).all()


def test_an_ill_conditioned_basis_is_inverted_within_its_radius():
    S = np.array([[1, 1], [1, 1 + 3e-11]]) / 3
    (p, q), (r, s) = exact(S)
    inverse = np.array([[s, -q], [-r, p]]) / (p * s - q * r)
    assert holds(Coordinates(np.zeros(2), S).vectors(Ball.exact(np.eye(2))), inverse.T)


def test_rational_functions_get_their_slopes_on_the_whole_line():
    t = ARGUMENT - 1
    written = [t / apply("sqrt", 1 + t * t), t / (1 + t * t), t * apply("pow", 1 + t * t, -0.5)]
    low, high = Functions(written, variable("row", 0), 1, {}).all_slopes
    assert (low <= [0, -0.125, 0]).all() and (high >= 1).all()
    assert low == pytest.approx([0, -0.125, 0], abs=0.06) and high == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("seed", range(6))
def test_every_shell_bounds_every_batch(seed):
    """A step with every kind of part and no symmetry, in a skewed norm, off its fixed point."""
    rng, d, n = np.random.default_rng(seed), 3, 5
    U, V, K, S, A = (rng.normal(size=(rows, d)) for rows in (n, n, n, d, d))
    S, A, c, h = np.eye(d) + S / 4, 0.6 * np.eye(d) + A / 10, rng.normal(size=d) / 4, 0.3 / 2**seed

    def step(x, B, Z, U, V, K, A):
        t = U[B] @ x
        rows = np.tanh(t - K[B, 0]) @ V[B] + np.maximum(t, 0) @ K[B] + K[B].sum(axis=0)
        return A @ x + h * (rows + np.sin(V @ x) @ U + Z * A[0] + seed % 2 * Z * x)

    state = {"x": {"size": d, "range": (-np.inf, np.inf)}}
    noise = {"B": f"subset({n}, 2)", "Z": "choice([-1, 2], [0.5, 0.5])"}
    model = certify.Chain(step, state=state, noise=noise, data={"U": U, "V": V, "K": K, "A": A})
    chain = model.case(convergence={"start": {"x": 0}}).chain
    draws = [(list(B), Z) for B in itertools.combinations(range(n), 2) for Z in (-1, 2)]

    def after(u):
        images = [step(c + S @ u, B, Z, U, V, K, A) - c for B, Z in draws]
        return np.linalg.solve(S, np.transpose(images))

    def psi(theta, nu, R):
        return nu * (hyp0f1(nu / 2, (theta * R / 2) ** 2) - 1) / theta**2 if theta else R * R / 2

    family = [Psi(0.0, 1), Psi(0.7, 1), Psi(1.5, d)]
    with np.errstate(all="ignore"), precision():
        radii = [*np.geomspace(0.01, 8, 12).tolist(), np.inf]
        found = profile(decompose(chain.step, chain.noise), Coordinates(c, S), radii)
        table = [growths(found, p) for p in family]
    for j, shell in enumerate(found.shells):
        for u in rng.normal(size=(6, d)):
            u *= (R := rng.uniform(shell.low, min(shell.high, 40))) / np.linalg.norm(u)
            J = np.array([(after(u + e) - after(u - e)) / 2e-7 for e in 1e-7 * np.eye(d)])
            stretch = np.linalg.eigvalsh(np.einsum("ikz,jkz->ij", J, J) / len(draws))[-1]
            assert stretch <= shell.contraction**2 + 1e-6 < np.inf
            assert after(u).var(axis=1).sum() <= shell.scatter.total**2
            for p, row in zip(family, table, strict=True):
                bound = row[j].factor * psi(*p, R) + row[j].constant
                assert bound.is_finite() or p.theta
                assert not psi(*p, np.linalg.norm(after(u), axis=0)).mean() > bound


@pytest.mark.parametrize("theta", [0.0, 0.4, 2.0])
@pytest.mark.parametrize(("offset", "sd"), [(0.0, 0.0), (0.0, 0.5), (0.3, 0.0), (0.3, 0.5)])
@pytest.mark.parametrize("slopes", [(0.5, 0.5, 0.5), (1.5, 1.5, 1.5), (2, 0.1, 0.9), (0.2, 3, 0.5)])
def test_the_drift_holds_for_a_step_that_attains_its_profile(theta, offset, sd, slopes):
    """On a line, x' = m(x) + sd Z with normal Z, and m has one slope on each shell. Nothing is to
    spare in this profile, and E cosh(theta x') = cosh(theta m) exp((theta sd)^2 / 2)."""
    radii, noise = np.array([0.0, 1.0, 2.5, 6.0]), Scatter(sd, sd)
    shells = [Shell(*radii[j : j + 2].tolist(), slope, noise) for j, slope in enumerate(slopes)]
    knots = offset + np.cumsum([0, *(np.diff(radii) * slopes)])

    def mean_psi(m, sd):
        if not theta:
            return (m * m + sd * sd) / 2
        return (np.cosh(theta * m) * np.exp((theta * sd) ** 2 / 2) - 1) / theta**2

    with precision():
        found = growths(Profile(offset, noise, tuple(shells)), Psi(theta, 1))
    for shell, growth in zip(shells, found, strict=True):
        R = np.linspace(shell.low, shell.high, 9)
        bound = float(growth.factor) * mean_psi(R, 0) + float(growth.constant)
        assert np.isfinite(bound).all()
        assert (mean_psi(np.interp(R, radii, knots), sd) <= bound * (1 + 1e-9)).all()
