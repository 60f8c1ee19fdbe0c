"""The batches that the learner takes for a `subset`."""

import numpy as np
import pytest

import certify
from certify.learn.quadrature import quadrature


def batches(n, size, seed=0, **other):
    def step(x, B):
        return x / 2 + B.sum() / (2 * n * size)

    noise = {"B": f"subset({n}, {size})", **other}
    chain = certify.Chain(step, state={"x": (0, 1)}, noise=noise).case(convergence={}).chain
    (found,) = quadrature(chain, chain.f, np.zeros((1, 1)), 64, np.random.default_rng(seed))
    return found.z[:size].astype(int)


@pytest.mark.parametrize("other", [{}, {"U": "uniform(0, 1)"}])
@pytest.mark.parametrize(("n", "size"), [(5, 3), (7, 6), (4, 4), (100, 10), (103, 10), (30, 17)])
def test_batches_are_subsets_and_rows_count_equally(n, size, other):
    z = batches(n, size, **other)
    assert (np.diff(np.sort(z, axis=0), axis=0) > 0).all()
    assert np.ptp(np.bincount(z.ravel(), minlength=n)) <= (n > 100)


def test_a_batch_that_spans_two_decks_is_uniform():
    seen = [tuple(sorted(batches(5, 3, seed)[:, 1])) for seed in range(400)]
    counts = np.unique(seen, axis=0, return_counts=True)[1]
    assert len(counts) == 10
    assert np.abs(counts - 40).max() < 24  # four standard deviations
