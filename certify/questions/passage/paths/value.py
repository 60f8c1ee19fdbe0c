"""Learns u as a network, from the pilot's paths and from the equation u = g + Hu."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from certify.core import Floats, NotCertified
from certify.core.engines.paths.controls import Network
from certify.core.graph import Node, apply, tested, walk
from certify.core.model import Chain, draw
from certify.learn.perceptron import Perceptron, whitening, with_ones
from certify.questions.passage.paths import tuning
from certify.questions.passage.paths.pilot import Pilot
from certify.simulation.points import PointProgram


def scores(chain: Chain, until: Node) -> list[Node]:
    """The functions of several coordinates that `until` compares. Among many, the nearest to its
    threshold usually matters most, so their largest and least take their place."""
    found = [tested(node) for node in walk([until]) if node.is_comparison]
    if len(found) > tuning.MOST_SCORES:
        found = [functools.reduce(functools.partial(apply, op), found) for op in ("max", "min")]
    return [
        s for s in dict.fromkeys(found) if s.uses and not any(s.uses == x.uses for x in chain.x)
    ]


def stratified(pilot: Pilot, states: int, count: int) -> Iterator[Floats]:
    """`count` draws of the noise for each state. In few dimensions each coordinate takes each of
    `count` equally likely strata once, which makes their means more accurate."""
    noise, rng = pilot.chain.noise, pilot.rng
    if not (pilot.beside_cells and 0 < len(noise) <= tuning.MOST_TABLE_AXES) or any(
        n.subset is not None for n in noise
    ):
        yield from (draw(noise, rng, states) for _ in range(count))
        return
    for strata in rng.permuted(
        np.tile(np.arange(count)[:, None, None], (len(noise), states)), axis=0
    ):
        u = ((strata + rng.random(strata.shape)) / count).clip(1e-16, 1 - 1e-16)
        yield np.stack([n.law.quantile(row) for n, row in zip(noise, u, strict=True)])


@dataclass(frozen=True)
class Learned:
    """The network's `inputs` are nodes in the state, scaled to be of order 1."""

    inputs: list[Node]
    program: PointProgram
    network: Network

    def __call__(self, x: Floats) -> Floats:
        return np.asarray(self.network(self.program.values(x))[0])

    def scaled(self, x: Floats) -> Floats:
        return np.nan_to_num(self.program.values(x), posinf=0, neginf=0)


def _inputs(pilot: Pilot, x: Floats) -> list[Node]:
    chain = pilot.chain
    nodes = [*chain.x, *scores(chain, pilot.question.until)]
    rows = zip(nodes, PointProgram(nodes, chain.x).values(x), strict=True)
    usable = [(node, row) for node, row in rows if np.isfinite(row.std())]
    return [(node - float(row.mean())) * (1 / (float(row.std()) or 1)) for node, row in usable]


def learn(pilot: Pilot, width: int | None) -> Learned:
    """The hidden layer is trained by gradients. The output layer then makes the equation's residual
    orthogonal to every unit, which is far less noisy than a fit to the payoffs."""
    (x, targets), rng = pilot.training_set(), pilot.rng
    inputs = _inputs(pilot, x) if x.size else []
    if not inputs:
        raise NotCertified("the simulated paths gave no states to learn from")
    program, size = PointProgram(inputs, pilot.chain.x), float(np.abs(targets).mean()) or 1.0
    here, draws = program.values(x), tuning.NEXT_STATES[not pilot.beside_cells]
    moves = [pilot.stepper(x, z) for z in stratified(pilot, x.shape[1], draws)]
    reward = np.mean([g for _, (g, _) in moves], axis=0) / size
    ahead = [
        with_ones(np.nan_to_num(program.values(y), posinf=0, neginf=0)) * h.astype(np.float32)
        for y, (_, h) in moves
    ]
    weight = np.mean([h for _, (_, h) in moves], axis=0)
    net = Perceptron.through(here, min(width or tuning.UNITS, tuning.MOST_UNITS), 1, rng)
    targets = targets / size
    for steps in tuning.VALUE_STEPS:
        net.train(here, lambda out, k, aim=targets: out - aim[k], steps, rng)  # type: ignore[misc]
        units = net.units(with_ones(here)).astype(np.float64)
        later = np.zeros_like(units)
        for weighted in ahead:  # h >= 0 passes through the ReLUs
            later += net.units(weighted) / draws
        later[-1] = weight
        basis = whitening(units)
        matrix, right = basis @ (units @ (units - later).T) @ basis.T, basis @ (units @ reward)
        weights = np.linalg.lstsq(matrix, right, rcond=None)[0] @ basis
        net.output[0], targets = weights, reward + weights @ later
    limit = tuning.VALUE_LIMIT * size * max(float(np.abs(targets).max()), 1.0)
    return Learned(
        inputs, program, Network(net.hidden, net.output * np.float64(size), np.array([limit]))
    )
