"""Logistic SGD on data from the convergence paper's recipe, and the spectral gap of its K."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from certify.core import Floats

_ALPHA, _BATCH, _PENALTY = 0.1, 10, 0.01  # the penalty is lam / m
PENALTY_GAP = _ALPHA * _PENALTY

_CASE = """\
title = "Logistic SGD with {d} weights and {rows} rows"

[data]
X = {{ file = "data.csv", columns = {columns} }}
y = {{ file = "data.csv", columns = "y" }}

[state]
b = {{ size = {d}, range = [-{radius}, {radius}] }}

[noise]
B = "subset({rows}, {batch})"

[step]
b = "(1 - {shrink}) * b + {alpha} / {batch} * (y[B] - sigmoid(X[B] @ b)) @ X[B]"

[convergence]
start = {{ b = {start} }}
"""


def recipe(rows: int, d: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Uniform points, labelled 1 with probability 0.9 where x1 > x2 and 0.1 elsewhere."""
    X = rng.uniform(-0.5, 0.5, (rows, d))
    return X, (rng.random(rows) < np.where(X[:, 0] > X[:, 1], 0.9, 0.1)).astype(np.float64)


def write_case(X: Floats, y: Floats, folder: Path) -> Path:
    rows, d = X.shape
    columns = [f"x{k + 1}" for k in range(d)]
    header = ",".join([*columns, "y"])
    folder.mkdir(parents=True)
    np.savetxt(
        folder / "data.csv", np.c_[X, y], fmt="%.15g", delimiter=",", header=header, comments=""
    )
    sizes = {"d": d, "rows": rows, "columns": columns, "start": [0] * d, "batch": _BATCH}
    path = folder / "case.toml"
    path.write_text(_CASE.format(**sizes, alpha=_ALPHA, shrink=PENALTY_GAP, radius=0.5 / _PENALTY))
    return path


def batches(rows: int, count: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Mini-batches cut from shuffles of the rows, so that each row is used equally often."""
    shuffles = np.tile(np.arange(rows), (count * _BATCH // rows + 1, 1))
    return rng.permuted(shuffles, axis=1).reshape(-1, _BATCH)[:count]


def step(b: Floats, X: Floats, y: Floats, B: NDArray[np.int64]) -> tuple[Floats, Floats]:
    """The next state and the Euclidean Df, for two weights and one row of `b` for each path."""
    u, v = X[:, 0][B], X[:, 1][B]
    p = expit(u * b[:, :1] + v * b[:, 1:])
    miss, curvature = y[B] - p, p * (1 - p)
    gradient = np.column_stack([(miss * u).mean(axis=1), (miss * v).mean(axis=1)])
    uu, uv, vv = ((curvature * product).mean(axis=1) for product in (u * u, u * v, v * v))
    least = (uu + vv) / 2 - np.hypot((uu - vv) / 2, uv)
    return (1 - PENALTY_GAP) * b + _ALPHA * gradient, 1 - PENALTY_GAP - _ALPHA * least


def spectral_gap(X: Floats, y: Floats, paths: int, rng: np.random.Generator) -> float:
    """By cloning: paths carry the product of Df as a weight and are resampled by it. Once they
    have settled, the mean weight falls at the spectral radius of K."""
    rounds, length = 60, 100
    b, pool, growth = np.zeros((paths, 2)), batches(len(y), 100_000, rng), []
    for _ in range(rounds):
        weight = np.ones(paths)
        for _ in range(length):
            b, Df = step(b, X, y, pool[rng.integers(len(pool), size=paths)])
            weight *= Df
        growth.append(np.log(weight.mean()) / length)
        marks = (np.arange(paths) + rng.random()) / paths
        b = b[np.searchsorted(weight.cumsum() / weight.sum(), marks)]
    return float(-np.expm1(np.mean(growth[rounds // 2 :])))
