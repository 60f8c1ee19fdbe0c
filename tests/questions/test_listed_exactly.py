"""The matrix engine against exact rational arithmetic, on generated transition matrices."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from flint import fmpq, fmpq_mat

import certify

KINDS = ("dense", "sparse", "reducible", "periodic", "nearly decomposable")


def generated(kind, seed):
    rng = np.random.default_rng([KINDS.index(kind), seed])
    n = int(rng.integers(4, 8))
    weights, group = rng.random((n, n)), np.arange(n) % 2
    if kind == "sparse":
        weights *= rng.random((n, n)) < 0.3
        weights[np.arange(n), rng.integers(n, size=n)] += 0.5
    elif kind == "reducible":
        weights[:-1] *= group[:-1, None] == group
        weights[:-1, -1] = 0
    elif kind == "periodic":
        weights *= group[:, None] != group
    elif kind == "nearly decomposable":
        weights *= np.where(group[:, None] == group, 1, 10.0 ** -rng.integers(3, 12))
    P = weights / weights.sum(axis=1, keepdims=True)
    state, noise = {"s": {"range": (0, n - 1), "integer": True}}, {"J": "choice(labels, P[s])"}
    params = {"P": P, "labels": np.arange(n), "r": rng.normal(size=n)}
    exact = [[Fraction(p) / sum(map(Fraction, row)) for p in row] for row in P.tolist()]
    chain = certify.Chain(lambda J: J, state, noise, params=params)
    return chain, np.array(exact), np.array(list(map(Fraction, params["r"].tolist())))


def solved(A, b):
    def matrix(rows):
        return fmpq_mat([[fmpq(*Fraction(x).as_integer_ratio()) for x in row] for row in rows])

    found = matrix(A).solve(matrix([[x] for x in b])) if len(b) else ()
    return np.array([Fraction(int(x.p), int(x.q)) for x in found], dtype=object)


def reach(P):
    return np.linalg.matrix_power((P > 0) + np.eye(len(P)), len(P)) > 0


def absorbed(P, free, g, boundary):
    """u = g + Pu on `free`, and `boundary` elsewhere."""
    u = np.where(free, 0, boundary).astype(object)
    u[free] = solved(np.eye(free.sum(), dtype=int) - P[free][:, free], (g + P @ u)[free])
    return u


def classes(P):
    paths = reach(P)
    return sorted({tuple(row) for row, back in zip(paths, paths.T, strict=True) if back[row].all()})


def stationary(P, members):
    members, law = np.array(members), np.zeros(len(P), dtype=object)
    A = np.eye(members.sum(), dtype=int) - P[members][:, members].T
    A[0] = 1
    law[members] = solved(A, np.eye(len(A), dtype=int)[0].tolist())
    return law


def tight(value, truth, scale=0):
    lower, upper = value.bracket.lower, value.bracket.upper
    assert lower <= truth <= upper
    assert upper - lower <= 1e-2 * max(abs(truth), scale) + 1e-290


CHAINS = pytest.mark.parametrize(("kind", "seed"), list(itertools.product(KINDS, range(5))))


def everywhere(P):
    return [{"s": k} for k in range(len(P))]


@CHAINS
def test_passage(kind, seed):
    chain, P, r = generated(kind, seed)
    going, at = np.arange(len(P)) > 0, everywhere(P)
    paths = reach(P * going[:, None])
    endless = (paths & ~paths[:, 0]).any(axis=1)
    times = absorbed(P, going & ~endless, 1, 0)
    for value, time, infinite in zip(
        chain.passage("s == 0", at=at).values, times, endless, strict=True
    ):
        assert value.bracket.lower == math.inf if infinite else tight(value, time) is None
    chances = absorbed(P, going & paths[:, 0], 0, 1 - going)
    for value, chance in zip(chain.passage("s == 0", 0, 1, at=at).values, chances, strict=True):
        tight(value, chance)
    worth = absorbed(P * Fraction(0.9), going, r, 2)
    for value, u in zip(chain.passage("s == 0", "r[s]", 2, 0.9, at=at).values, worth, strict=True):
        tight(value, u)


@CHAINS
def test_poisson(kind, seed):
    chain, P, r = generated(kind, seed)
    found, closed = chain.poisson("r[s]", at=everywhere(P)), classes(P)
    assert found.unique == (len(closed) == 1)
    laws = [stationary(P, members) for members in closed]
    if not found.unique:
        means = sum(
            np.array(members) * (law @ r) for members, law in zip(closed, laws, strict=True)
        )
        averages = absorbed(P, ~np.any(closed, axis=0), 0, means)
        for value, average in zip(found.averages, averages, strict=True):
            tight(value, average)
            assert found.mean.bracket.lower <= average <= found.mean.bracket.upper
        return
    (law,), centred = laws, r - laws[0] @ r
    u = absorbed(P, np.arange(len(P)) != np.argmax(law), centred, 0)
    tight(found.mean, law @ r)
    tight(found.variance, law @ (2 * u * centred - centred**2), 1e-9)
    for value, truth in zip(found.values, u - u[0], strict=True):
        tight(value, truth, np.abs(u).max())
    assert ("period 2" in found.classes) == (kind == "periodic") or kind == "sparse"


@pytest.mark.parametrize(("kind", "seed"), list(itertools.product(KINDS[:4], range(4))))
def test_distances(kind, seed):
    chain, P, _ = generated(kind, seed)
    start = {"start": {"s": 0}} if seed % 2 else {}
    run = certify.run(chain.case(mixing=start, convergence=start))
    rows = np.eye(len(P), dtype=int)[: 1 if start else None]
    closed = [c for c in classes(P) if not start or (reach(P)[0] & np.array(c)).any()]
    settled = np.linalg.matrix_power(P.astype(float), 2**30)[: len(rows)]
    if len(closed) > 1 or not np.allclose(settled, settled @ P.astype(float)):
        assert not run.mixing.certified and not run.convergence.certified
        assert "closed class" in run.mixing.reason
        return
    law, mixing, bound = stationary(P, closed[0]), run.mixing, run.convergence.best
    for n in range(max(40, run.convergence.steps + 2)):
        distance = np.abs(rows - law).sum(axis=1).max() / 2
        assert (distance <= Fraction(0.01)) == (n >= mixing.steps)
        assert distance <= Fraction(mixing.premultiplier) * Fraction(mixing.rate) ** n
        wasserstein = np.abs((rows - law).cumsum(axis=1)).sum(axis=1).max()
        assert wasserstein <= Fraction(bound.premultiplier) * Fraction(bound.rate) ** n
        assert wasserstein <= 0.01 or n < run.convergence.steps
        rows = rows @ P
    assert certify.check(run.certificate).outcome == "confirmed"
