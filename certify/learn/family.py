"""What the trainer needs from a family of functions, and the tail that any family can be given."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from certify.core import Floats
from certify.core.witnesses import TableWitness
from certify.learn import tuning
from certify.simulation.frame import Frame


class Sites(Protocol):
    """Fixed points, called sites, at which a family is evaluated for one theta after another.

    What does not depend on theta, such as a spline's basis, is computed only once.
    """

    def values(self, theta: Tensor) -> Tensor: ...

    def jacobian(self, theta: Tensor, row: Tensor, weight: Tensor, rows: int) -> Tensor:
        """Row i is the gradient in theta of the sum of weight[k] * values[k] over the sites k with
        row[k] = i. With transition probabilities as weights, that sum is an expectation."""


class Family(Protocol):
    """Functions on a frame's box, constant beyond it. `roughness` @ theta is what to keep small
    where the equation says nothing. Only the first `hidden` parameters enter nonlinearly."""

    frame: Frame
    hidden: int
    most_integers: int  # an integer axis with at most so many values is trained at each
    roughness: Tensor

    def start(self) -> Tensor:
        """Parameters of the zero function."""

    def sites(self, x: Floats) -> Sites: ...


class _TailedSites:
    def __init__(self, model: Model, x: Floats) -> None:
        self._inner, self._size = model.family.sites(x), model.family.roughness.shape[1]
        past = model.family.frame.distances(x) / model.reach
        powers = [(past**k).sum(axis=0) for k in range(1, model.degree + 1)]
        self._tail = torch.from_numpy(np.reshape(powers, (len(powers), x.shape[1])).T.copy())

    def values(self, theta: Tensor) -> Tensor:
        return self._inner.values(theta[: self._size]) + self._tail @ theta[self._size :].abs()

    def jacobian(self, theta: Tensor, row: Tensor, weight: Tensor, rows: int) -> Tensor:
        inner = self._inner.jacobian(theta[: self._size], row, weight, rows)
        signs = torch.where(theta[self._size :] < 0, -1.0, 1.0)
        tail = inner.new_zeros(rows, len(signs)).index_add_(0, row, weight[:, None] * self._tail)
        return torch.cat([inner, tail * signs], dim=1) if len(signs) else inner


@dataclass(frozen=True)
class Model:
    """One function: a member of a family, plus a polynomial in the distance past the box whose
    coefficients are the absolute values of the last `degree` parameters."""

    family: Family
    theta: Tensor
    degree: int = 0

    @staticmethod
    def zero(family: Family) -> Model:
        return Model(family, family.start())

    @property
    def reach(self) -> float:
        """The longest side of the box, which is the unit of distance in the tail."""
        return float((self.family.frame.high - self.family.frame.low).max())

    @property
    def roughness(self) -> Tensor:
        return torch.nn.functional.pad(self.family.roughness, (0, self.degree))

    def with_tail(self, degree: int, size: float = 0.0) -> Model:
        """The same function in the box, with a tail of a higher degree."""
        padded = torch.nn.functional.pad(self.theta, (0, degree - self.degree), value=size)
        return replace(self, theta=padded, degree=degree)

    def scaled(self, factor: float) -> Model:
        theta = self.theta.clone()
        theta[self.family.hidden :] *= factor
        return replace(self, theta=theta)

    def sites(self, x: Floats) -> Sites:
        return _TailedSites(self, x)

    def __call__(self, x: Floats) -> Floats:
        parts = np.array_split(
            np.asarray(x, float), x.shape[1] // tuning.POINTS_AT_ONCE + 1, axis=1
        )
        return np.concatenate([self.sites(p).values(self.theta).numpy() for p in parts])

    def freeze(
        self, sign: float = 1.0, least: float = -np.inf, exponential: bool = False
    ) -> TableWitness:
        """The witness of sign * function, raised to `least` wherever it is below that."""
        coefficients = self.theta[len(self.theta) - self.degree :].abs().tolist()
        tail = tuple(sign * c / self.reach**k for k, c in enumerate(coefficients, 1))
        frame = self.family.frame
        return frame.freeze(lambda x: np.maximum(sign * self(x), least), tail, exponential, sign)
