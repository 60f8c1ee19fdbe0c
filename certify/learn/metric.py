"""Fits the quadratic norm |Tv| in which the Jacobians of a chain contract best."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from certify.core import Floats
from certify.core.theorems.norms import Norm
from certify.learn import tuning
from certify.simulation.tuning import HUGE

_DECAYS, _EPSILON = (0.9, 0.999), 1e-8  # Adam's usual constants


def spectral_radius(A: Floats) -> float:
    return float(np.abs(np.linalg.eigvals(A)).max())


def _squares(A: Floats) -> Iterator[Floats]:
    """A, A^2, A^4 and so on. Each doubles the number of terms in a sum over the powers of A."""
    for _ in range(tuning.DOUBLINGS):
        if not tuning.NEGLIGIBLE < np.abs(A).max() < HUGE:
            return
        yield A
        A = A @ A


def gramian_root(A: Floats, T: Floats) -> Floats:
    """A triangular root of the sum of A'^k T'T A^k. In the norm that it gives, A contracts."""
    for power in _squares(A):
        T = np.asarray(np.linalg.qr(np.vstack([T, T @ power]), mode="r"))
    return T


class Metric:
    """Solves Q = I + E[J'QJ] / r^2, with Q = T'T, from a stack of sampled Jacobians.

    Where they vary and the dimension allows, the map from Q to E[J'QJ] is "lifted" to a matrix that
    acts on the entries of Q. Otherwise the mean Jacobian stands for them all. `decay` is -log r for
    the least r at which there is a solution.
    """

    def __init__(self, J: Floats) -> None:
        self._d = d = J.shape[1]
        self._lifted = d <= tuning.LARGEST_LIFTED and bool((J[0] != J).any())
        self._operator, self._power = J.mean(axis=0), 2 if self._lifted else 1
        if self._lifted:
            products = np.tensordot(J, J, (0, 0)).transpose(1, 3, 0, 2)
            self._operator = products.reshape(d * d, d * d) / len(J)
        radius = spectral_radius(self._operator) ** (1 / self._power)
        self.decay = -math.log(max(radius, tuning.LEAST_RADIUS))

    def _factor(self, rate: float) -> Floats:
        """T for this rate."""
        A, identity = self._operator / rate**self._power, np.eye(self._d)
        if not self._lifted:
            return gramian_root(A, identity)
        Q = identity.ravel()
        for power in _squares(A):
            Q = Q + power @ Q
        return np.asarray(np.linalg.cholesky(Q.reshape(identity.shape)).T)

    def norm(self, share: float) -> Norm | None:
        """The norm that aims at a share of the best decay. A lower share is better conditioned."""
        with suppress(np.linalg.LinAlgError):
            return _norm(self._factor(math.exp(-share * self.decay)))
        return None


def _norm(T: Floats) -> Norm | None:
    T = T / np.abs(T).max()
    S = np.triu(np.linalg.inv(T))
    if not np.abs(S).max() < HUGE:
        return None
    return Norm(kind="directional", basis=T.tolist(), inverse=S.tolist())


def _basis(raw: Floats) -> Floats:
    return np.asarray((np.eye(len(raw)) + np.triu(raw, 1)) * np.exp(raw.diagonal()))


def _gradient(J: Floats, raw: Floats) -> Floats:
    """Of log mean top^p, plus a cost times log(|T| |S|). Here S is the inverse of T, A = TJS, and
    `top` is the largest eigenvalue of E[A'A] at a state, with the eigenvector v.

    If T moves by ET then A moves by EA - AE, so top has the gradient 2 (E[Avv'A'] - top vv') in E.
    """
    T = _basis(raw)
    S = np.linalg.inv(T)
    A = T @ J @ S
    values, vectors = np.linalg.eigh((A.swapaxes(2, 3) @ A).mean(axis=1))
    top, v = values[:, -1] + tuning.NEGLIGIBLE, vectors[:, :, -1:]
    w = (A @ v[:, None])[..., 0]
    slopes = w.swapaxes(1, 2) @ w / J.shape[1] - values[:, -1, None, None] * v * v.swapaxes(1, 2)
    powers = (top / top.max()) ** tuning.WORST_POWER
    growth = np.log(powers.mean()) + tuning.WORST_POWER * np.log(top.max())
    in_E = np.tensordot(2 * tuning.WORST_POWER * powers / powers.sum() / top, slopes, 1)
    condition = T @ T.T / (T * T).sum() - S.T @ S / (S * S).sum()
    in_T = (in_E + tuning.CONDITION_COST * abs(growth) * condition) @ S.T
    return np.asarray(np.triu(in_T * np.exp(raw.diagonal()), 1) + np.diag((in_T * T).sum(axis=0)))


def statewise(J: Floats) -> Norm | None:
    """For Jacobians indexed by state and draw, the norm that contracts best state by state. Pooling
    them would let the states' differences cancel. The loss also penalises T's condition number."""
    raw, mean, square = np.zeros((3, *J.shape[2:]))
    with suppress(np.linalg.LinAlgError):
        for step in range(1, tuning.NORM_STEPS + 1):  # Adam
            gradient = _gradient(J, raw)
            mean += (1 - _DECAYS[0]) * (gradient - mean)
            square += (1 - _DECAYS[1]) * (gradient**2 - square)
            size = (
                tuning.NORM_RATE * (1 - (step - 1) / tuning.NORM_STEPS) / (1 - _DECAYS[0] ** step)
            )
            raw -= size * mean / (np.sqrt(square / (1 - _DECAYS[1] ** step)) + _EPSILON)
        return _norm(_basis(raw))
    return None
