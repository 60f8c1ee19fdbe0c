"""The simulator's own elementary functions and generators, against NumPy and SciPy."""

import numpy as np
import pytest
from scipy import special, stats

from certify.core.graph import apply, variables
from certify.core.model import Noise
from certify.core.model.laws.catalogue import make_law
from certify.simulation.draws import fill
from certify.simulation.points import PointProgram

(X,) = variables("state", 1)


@pytest.mark.parametrize(
    ("name", "exact"), [("exp", np.exp), ("tanh", np.tanh), ("sigmoid", special.expit)]
)
def test_elementary_functions(name, exact):
    sizes = np.r_[np.geomspace(1e-300, 1e300, 5000), np.linspace(0, 800, 20000), np.inf, np.nan]
    x = np.r_[sizes, -sizes]
    (found,) = PointProgram([apply(name, X)], [X]).values(x[None])
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(found, exact(x), rtol=1e-15, atol=1e-307)
    assert found[5000] == exact(0)


def test_draws_have_their_laws_and_are_independent():
    laws = [("uniform", [2, 5]), ("normal", [1, 3]), ("uniform", [0, 1]), ("normal", [0, 1])]
    z = np.empty((4, 100_000))
    fill([Noise("Z", make_law(*law)) for law in laws], np.random.default_rng(0), z)
    exact = [stats.uniform(2, 3), stats.norm(1, 3), stats.uniform(), stats.norm()]
    assert min(stats.kstest(row, law.cdf).pvalue for row, law in zip(z, exact, strict=True)) > 1e-3
    assert np.abs(np.corrcoef(np.vstack([z[:, 1:], z[:, :-1]])) - np.eye(8)).max() < 0.015


@pytest.mark.parametrize(("paths", "distinct"), [(300, 300), (300, 150), (6, 2), (1, 1)])
def test_copies_of_paths_share_their_noise(paths, distinct):
    (Z,), rng = variables("noise", 1), np.random.default_rng(0)
    start = rng.random((1, paths))
    out, z = PointProgram([X + Z], [X], [Z]).iterate(
        start, lambda z: rng.random(out=z), distinct, 5
    )
    steps = np.tile(z.reshape(5, distinct), paths // distinct)
    np.testing.assert_allclose(out[0], start + steps.cumsum(axis=0))
