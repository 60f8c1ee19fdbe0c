"""Training data: states, and weighted next states from each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from certify.case.opaque import Opaque
from certify.core import Floats, Ints, NotCertified, memory
from certify.core.graph import Node
from certify.core.model import Chain
from certify.learn import tuning
from certify.learn.family import Family
from certify.learn.quadrature import quadrature
from certify.learn.spline import Spline
from certify.simulation.ends import moved_inside
from certify.simulation.stepper import Stepper


@dataclass(frozen=True)
class Transitions:
    """From x[:, row[k]] the chain moves to y[:, k] with probability weight[k]; `terms` has the
    values of some expressions of that step."""

    x: Floats
    row: Ints
    weight: Floats
    y: Floats
    terms: Floats
    noisy: bool = False  # plain draws, not quadrature

    @staticmethod
    def sample(
        chain: Chain,
        terms: Sequence[Node],
        x: Floats,
        count: int,
        rng: np.random.Generator,
        deep: bool = False,
    ) -> Transitions:
        """About `count` next states from each state; fewer, if they would fill the memory."""
        room = tuning.MOST_NUMBERS // max(x.shape[1] * (len(x) + len(terms)), 1)
        count = min(count, max(room, tuning.FEWEST_NEXT_STATES))
        x = moved_inside(chain, terms, x)
        stepper, parts, held = Stepper(chain, terms), [], 0
        for row, weight, z in quadrature(chain, [*chain.f, *terms], x, count, rng, deep):
            held += len(row) * (2 + len(x) + len(terms))
            memory.require(held, "the training data")
            parts.append((row, weight, *stepper(x[:, row], z)))
        row, weight, y, values = (np.concatenate(p, axis=-1) for p in zip(*parts, strict=True))
        if not (finite := np.isfinite(y).all(axis=0) & np.isfinite(values).all(axis=0)).all():
            place = chain.place(x[:, row[np.argmin(finite)]])
            raise NotCertified(f"the step or its derivative is undefined or overflows at {place}")
        return Transitions(x, row, weight, y, values, isinstance(chain, Opaque))

    def thinned(self, count: int) -> Transitions:
        """The first transitions from each state, moved to have the mean of them all. A mini-batch
        step's mean needs a pass over all the data, but a few steps show its spread."""
        n = self.x.shape[1]
        if len(self.row) < tuning.THINNING_GAIN * count * n or np.ptp(self.weight) or self.noisy:
            return self

        def kept(values: Floats) -> Floats:
            grouped = values.reshape(len(values), n, len(self.row) // n)
            shift = grouped.mean(axis=2) - grouped[..., :count].mean(axis=2)
            return np.reshape(grouped[..., :count] + shift[..., None], (len(values), n * count))

        row, weight = np.arange(n).repeat(count), np.full(n * count, 1 / count)
        return Transitions(self.x, row, weight, kept(self.y), kept(self.terms))

    def mean(self, values: Floats) -> Floats:
        """The expectation from each state, of values given for each transition."""
        return np.bincount(self.row, self.weight * values, self.x.shape[1]).astype(np.float64)


def training_states(family: Family, rng: np.random.Generator, beyond: bool = False) -> Floats:
    """A few states for each parameter; with `beyond`, also those that an inequality must
    not miss: near the faces of the box, and past its open sides."""
    frame, parameters = family.frame, max(len(family.start()), tuning.FEWEST_PARAMETERS)
    count = tuning.STATES_EACH[frame.d > 2] * parameters
    x = frame.points(count, rng, family.most_integers if isinstance(family, Spline) else 0)
    if frame.breaks:
        x = np.hstack([x, frame.beside_breaks(-1, 1).reshape(1, -1)])
    if beyond:
        x = np.hstack([x, frame.near_faces(int(x.shape[1] * tuning.NEAR_FACES), rng)])
    if beyond and frame.open_sides:
        count = max(int(x.shape[1] * tuning.PAST_THE_BOX), tuning.FEWEST_PAST)
        x = np.hstack([x, frame.beyond(count, rng)])
    return x
