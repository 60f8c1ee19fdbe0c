"""A control variate from the learned function v: a term close to g + h v(X') less its mean."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from certify.core import Floats, Ints, memory
from certify.core.engines.paths import controls, features
from certify.core.engines.paths.controls import Control, Network
from certify.core.evidence import Writer
from certify.core.graph import OPERATORS, ZERO, Node, constant, jacobian, reduced, substitute, walk
from certify.core.model import ahead, draw
from certify.core.theorems.passage import transition
from certify.core.theorems.paths.passage import StoredControl
from certify.learn.perceptron import Perceptron, whitening
from certify.questions.passage.paths import tuning
from certify.questions.passage.paths.pilot import Pilot
from certify.questions.passage.paths.value import Learned, scores
from certify.simulation.points import PointProgram


@dataclass(frozen=True)
class Candidate:
    """`cost` is what it adds to a step, apart from its operations on the tape."""

    control: Control
    cost: float
    words: str
    stored: Callable[[Writer], StoredControl]


def _stored(
    network: Network, inputs: Sequence[Node], write: Writer, **rest: object
) -> StoredControl:
    layers = {key: getattr(network, key).tolist() for key in ("hidden", "output", "limits")}
    return StoredControl.model_validate({"inputs": list(map(write, inputs)), **layers, **rest})


def _gains(pilot: Pilot, v: Learned, x: Floats, z: Floats) -> Floats:
    y, (g, h) = pilot.stepper(x, z)
    return np.asarray(g + h * v(y))


def _important(pilot: Pilot, v: Learned, count: int) -> tuple[Floats, Floats]:
    """Visited states, drawn more often where a step adds more variance, and their weights."""
    x, noise, rng = pilot.visited, pilot.chain.noise, pilot.rng
    gains = [_gains(pilot, v, x, draw(noise, rng, x.shape[1])) for _ in range(tuning.SPREAD_DRAWS)]
    variance = np.var(gains, axis=0)
    chances = variance / (variance.mean() or 1) + tuning.EVEN_SHARE
    chosen = rng.choice(x.shape[1], count, p=chances / chances.sum())
    return x[:, chosen], chances.mean() / chances[chosen]


def _tabulated(pilot: Pilot, v: Learned, plain: float) -> Candidate:
    """Each axis gets equally likely points. One that takes few values leaves more to the others."""
    chain, x = pilot.chain, _important(pilot, v, tuning.STATES)[0]
    entries = float(np.clip(tuning.TABLE_SHARE * plain / tuning.ENTRY_COST, *tuning.ENTRIES))
    quantiles: list[Callable[[Floats], Any]] = [
        partial(np.quantile, row, method="nearest") for row in x
    ]
    quantiles += [noise.law.quantile for noise in chain.noise]

    def line(axis: int, count: int) -> Floats:
        return np.unique(quantiles[axis]((np.arange(count) + 0.5) / count))

    lines: dict[int, Floats] = {}
    for axis in sorted(range(len(quantiles)), key=lambda i: len(line(i, tuning.MOST_POINTS))):
        each, all_ = entries ** (1 / (len(quantiles) - len(lines))), line(axis, tuning.MOST_POINTS)
        lines[axis] = all_ if len(all_) <= each else line(axis, int(each))
        entries /= len(lines[axis])
    points = [lines[axis] for axis in sorted(lines)]
    gain = transition(chain, pilot.question)
    return Candidate(
        controls.tabulated(chain, v.network, v.inputs, gain, points),
        tuning.TABLE_COST,
        f"a table of {' x '.join(str(len(p)) for p in points)} steps of the learned network",
        lambda write: _stored(v.network, v.inputs, write, points=[p.tolist() for p in points]),
    )


def _directions(pilot: Pilot) -> list[list[Node]]:
    """How typical draws move each score of `until`, where several of them do."""
    chain = pilot.chain
    if chain.speed is not None:
        return []
    centre = {z: constant(n.law.centre) for z, n in zip(chain.z, chain.noise, strict=True)}
    found = []
    for row in jacobian(ahead(chain, scores(chain, pilot.question.until)), chain.z):
        pairs = zip(substitute(row, centre, reduced), chain.noise, strict=True)
        direction = [reduced("mul", slope, noise.law.scale) for slope, noise in pairs]
        if sum(entry is not ZERO for entry in direction) > 1 and _storable(direction):
            found.append(direction)
    return found


def _storable(nodes: Sequence[Node]) -> bool:
    return all(OPERATORS[node.op].public for node in walk(nodes) if node.args)


def _trained(
    x: Floats, terms: Floats, gains: Floats, steps: int, width: int, rng: np.random.Generator
) -> Perceptron:
    """A network whose outputs at x[:, k], weighting terms[k, draw], are close to gains[k, draw]."""
    basis = whitening(terms.reshape(-1, terms.shape[2]).T.astype(np.float64))
    even, net = terms @ basis.T.astype(np.float32), Perceptron.through(x, width, len(basis), rng)

    def slope(out: Floats, k: Ints) -> Floats:
        rows = even[k]
        errors = rows @ out.T[:, :, None] - gains[k, :, None]
        return np.asarray((errors.swapaxes(1, 2) @ rows)[:, 0].T)

    net.train(x, slope, steps, rng)
    return Perceptron(net.hidden, basis.T @ net.output)


def _weighted(pilot: Pilot, v: Learned) -> Candidate | None:
    """A second network weights the features. Those that do little are dropped."""
    chain, rng, directions = pilot.chain, pilot.rng, _directions(pilot)
    offered = features.offered(chain, directions)
    kept, draws = np.arange(len(offered))[-tuning.MOST_FEATURES :], tuning.CONTROL_DRAWS
    count = min(tuning.CONTROL_STATES, memory.columns_at_once(draws * len(kept) // 2))
    x, weights = _important(pilot, v, count)
    program = PointProgram([offered[k].node for k in kept], chain.x, chain.z)
    noise = (draw(chain.noise, rng, count) for _ in range(draws))
    rows = np.array([[_gains(pilot, v, x, z), *program.values(x, z)] for z in noise])
    rows = np.nan_to_num((rows - rows.mean(axis=0)) * np.sqrt(weights), posinf=0, neginf=0).T
    size, inputs = float(rows[:, 0].std()), v.scaled(x)
    gains: Any = np.ascontiguousarray(rows[:, 0] / (size or 1), dtype=np.float32)
    terms: Any = np.ascontiguousarray(rows[:, 1:].swapaxes(1, 2), dtype=np.float32)
    for last, steps in enumerate(tuning.CONTROL_STEPS):
        if not (size and terms.any()):
            return None
        net = _trained(inputs, terms, gains, steps, tuning.CONTROL_UNITS, rng)
        if not last:
            parts = terms * net(inputs).T[:, None, :]
            left = np.square(gains - parts.sum(axis=2)).mean()
            useful = np.square(parts).mean(axis=(0, 1)) > tuning.FEATURE_SHARE * left
            kept, terms = kept[useful], np.ascontiguousarray(terms[..., useful])
    limits = size * (np.quantile(np.abs(net(inputs)), tuning.OUTPUT_QUANTILE, axis=1) + 1e-9)
    network = Network(net.hidden, size * net.output, limits)

    def stored(write: Writer) -> StoredControl:
        written = [list(map(write, direction)) for direction in directions]
        return _stored(network, v.inputs, write, features=kept.tolist(), directions=written)

    return Candidate(
        controls.weighted(network, v.inputs, [offered[k] for k in kept]),
        tuning.WEIGHT_COST * (net.hidden.size + net.output.size),
        f"a network that weights {len(kept)} function{'s' * (len(kept) > 1)} of the draws",
        stored,
    )


def propose(pilot: Pilot, v: Learned, plain: float) -> Candidate | None:
    """`plain` is what the paths would cost with no control."""
    chain = pilot.chain
    few = len(chain.axes) + len(chain.noise) <= tuning.MOST_TABLE_AXES and chain.speed is None
    if few and all(noise.subset is None for noise in chain.noise):
        return _tabulated(pilot, v, plain)
    return _weighted(pilot, v)
