"""The error that is carried with a law covers its distance from the exact one."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg

import certify
from certify.core.engines.matrix import powers
from certify.core.engines.matrix.explore import explore
from certify.core.interval import Box

STATE = {"x": {"range": (0, 1), "integer": True}}
CHANCE, DOUBT = 2.0**-12, 2.0**-26  # of a move from 0 to 1, where the chain stays
GENERATOR = np.array([[-CHANCE, CHANCE], [0, 0]])


def flow(continuous):
    """The true weights are at the far end of wide intervals, and the chain is slow. So errors are
    far above those of the exact law in doubles, and add up from step to step."""
    if continuous:
        model = certify.Events(
            {"on": {"rate": f"{CHANCE} * (1 - x)", "x": "1"}, "idle": {"rate": 1, "x": "x"}},
            state=STATE,
        )
    else:
        model = certify.Chain({"x": "max(x, B)"}, STATE, {"B": f"bernoulli({CHANCE})"})
    listing = explore(model.case(mixing={}).chain, None)
    low, high = listing.weight
    return powers.Flow(replace(listing, weight=Box(low - DOUBT, high)))


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("method", ["dense", "sparse", "backwards"])
def test_the_error_grows_with_the_distance_from_the_exact_law(monkeypatch, continuous, method):
    monkeypatch.setattr(powers, "LARGEST_DENSE", 2 if method == "dense" else 0)
    moving, backwards = flow(continuous), method == "backwards"
    start = np.array([[0.0, 1.0]]) if backwards else np.eye(2)
    laws, ticks = powers.Rounded(start, 0.0), 0
    for k in [*range(6), *[0] * 20]:
        laws, ticks = moving.advance(laws, k, backwards), ticks + 2**k
        if continuous:
            P = linalg.expm(GENERATOR * ticks * moving.tick)
        else:
            P = np.linalg.matrix_power(np.eye(2) + GENERATOR, ticks)
        apart = np.abs(laws.rows - start @ (P.T if backwards else P))
        assert 1e-9 < (apart if backwards else apart.sum(axis=1)).max() <= laws.error < 0.1
