"""Simulation in floating point: for plots, training and estimates, never for a certificate."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType

import numpy as np

from certify.case.case import Case
from certify.case.opaque import Opaque, drawn
from certify.core import Escapes, Floats
from certify.core.graph import ZERO, Node, apply, variables
from certify.core.interval import Box
from certify.core.model import Chain, End, Question, draw, finite_ends
from certify.simulation import tuning
from certify.simulation.draws import fill
from certify.simulation.ends import moved_inside
from certify.simulation.points import PointProgram


def _clipped(f: Node, depth: int = tuning.CLIP_DEPTH) -> tuple[float, float]:
    """The bounds on f that its outermost minima and maxima with constants show."""
    if f.op == "const":
        return f.data, f.data
    if f.op not in ("min", "max") or not depth:
        return -np.inf, np.inf
    lows, highs = zip(*(_clipped(arg, depth - 1) for arg in f.args), strict=True)
    return (min(lows), min(highs)) if f.op == "min" else (max(lows), max(highs))


def _within(chain: Chain) -> tuple[list[Node], Node]:
    """The step, put back into the domain, and whether it was further out than rounding explains."""
    step, escapes = [], [ZERO]
    for f, axis in zip(chain.f, chain.axes, strict=True):
        kept, (least, most) = f, _clipped(f)
        if least < axis.low:
            escapes.append(apply("lt", f, axis.low - tuning.RESOLUTION * (1 + abs(axis.low))))
            kept = apply("max", kept, axis.low)
        if most > axis.high:
            escapes.append(apply("lt", axis.high + tuning.RESOLUTION * (1 + abs(axis.high)), f))
            kept = apply("min", kept, axis.high)
        step.append(kept)
    return step, functools.reduce(Node.__add__, escapes)


class Stepper:
    """Steps of the chain from many states, with the values of `extra` expressions of each step.

    `carried` maps further inputs to their next values. They follow the state as its last rows.
    A step that leaves the domain is bad input.
    """

    def __init__(
        self,
        chain: Chain,
        extra: Sequence[Node] = (),
        carried: Mapping[Node, Node] = MappingProxyType({}),
    ) -> None:
        self.chain = chain
        step, escapes = _within(chain)
        outputs = [*step, *carried.values(), *extra, escapes]
        self._inputs = [*chain.x, *carried]
        self._program = PointProgram(outputs, self._inputs, drawn(chain))
        self._height = len(outputs) + len(chain.noise)
        black_box = isinstance(chain, Opaque)
        draws = tuning.SIMULATOR_COST if black_box else tuning.DRAW_COST * len(chain.noise)
        self.cost = len(self._program) + draws  # the operations in one step of one path

    def _escape(self, x: Floats, z: Floats) -> Escapes:
        """The error for a step from x with the noise z, which leaves the domain."""
        chain = self.chain
        y = PointProgram(chain.f, self._inputs, drawn(chain)).values(x[:, None], z[:, None])[:, 0]
        axis = int(np.nanargmax(np.fmax(chain.low - y, y - chain.high)))
        return Escapes(chain.escape(axis, x[: len(y)], y[axis]))

    def __call__(self, x: Floats, z: Floats) -> tuple[Floats, Floats]:
        """The next states and the extra values."""
        if isinstance(self.chain, Opaque):
            z = self.chain.take(x[: len(self.chain.axes)], z)
        out = self._program.values(x, z)
        if out[-1].any():
            k = int(out[-1].argmax())
            raise self._escape(x[:, k % x.shape[1]], z[:, k % z.shape[1]])
        return out[: len(x)], out[len(x) : -1]

    def _advance(
        self, x: Floats, steps: int, rng: np.random.Generator, copies: int
    ) -> tuple[Floats, Floats]:
        noise, distinct = self.chain.noise, x.shape[1] // copies
        if isinstance(self.chain, Opaque):
            y, extra = self(x, np.tile(draw(noise, rng, distinct), copies))
            return y[:, None], extra[:, None]
        out, z = self._program.iterate(x, functools.partial(fill, noise, rng), distinct, steps)
        if out[-1].max():  # faster than `any`
            n, k = np.argwhere(out[-1])[0]
            before = out[: len(x), n - 1] if n else x
            raise self._escape(before[:, k], z[:, n * distinct + k % distinct])
        return out[: len(x)], out[len(x) : -1]

    def blocks(
        self, x: Floats, steps: int, rng: np.random.Generator, copies: int = 1
    ) -> Iterator[tuple[Floats, Floats]]:
        """The states reached and the extra values, by row, step and path, some steps at a time.

        The columns of x may be several `copies` of a set of paths, which all get the same noise.
        """
        fitting = tuning.NUMBERS_AT_ONCE // (self._height * x.shape[1]) + 1
        most = 1 if isinstance(self.chain, Opaque) else fitting
        for done in range(0, steps, most):
            states, extra = self._advance(x, min(most, steps - done), rng, copies)
            yield states, extra
            x = states[:, -1]

    def after(self, x: Floats, steps: int, rng: np.random.Generator, copies: int = 1) -> Floats:
        """The states after some steps."""
        for states, _ in self.blocks(x, steps, rng, copies):
            x = states[:, -1]
        return x

    def every(
        self, x: Floats, stride: int, count: int, rng: np.random.Generator, copies: int = 1
    ) -> Iterator[Floats]:
        """The states after stride, 2 stride, ..., count * stride steps."""
        done = 0
        for states, _ in self.blocks(x, stride * count, rng, copies):
            yield from states[:, (-done - 1) % stride :: stride].swapaxes(0, 1).copy()
            done += states.shape[1]


def paths(chain: Chain, start: Floats, steps: int, rng: np.random.Generator) -> Floats:
    """An array of shape (steps + 1, coordinates, paths)."""
    return np.stack([start, *Stepper(chain).every(start, 1, steps, rng)])


def jump_times(chain: Chain, states: Floats, rng: np.random.Generator) -> Floats | None:
    """In continuous time, when each state of some `paths` is reached, by step and path."""
    if chain.speed is None:
        return None
    speeds = PointProgram([chain.speed], chain.x).values(np.hstack(list(states[:-1])))
    waits = (rng.standard_exponential(speeds.shape) / speeds).reshape(-1, states.shape[2])
    return np.vstack([np.zeros(states.shape[2]), waits.cumsum(axis=0)])


def absorbing_ends(chain: Chain, x: Floats) -> list[End]:
    """The ends on which some of the states lie, and which no simulated step from those leaves."""
    found, rng = [], np.random.default_rng(0)
    for end in finite_ends(chain) if isinstance(chain, Opaque) or chain.step else []:
        on, axis = np.flatnonzero(x[end.axis] == end.value), chain.axes[end.axis]
        if len(on) and axis.low < axis.high:
            with np.errstate(all="ignore"):
                y = Stepper(chain).after(x[:, np.resize(on, tuning.END_STEPS)], 1, rng)
            if np.allclose(y[end.axis], end.value, rtol=tuning.RESOLUTION, atol=0):
                found.append(end)
    return found


def first_states(chain: Chain, question: Question, count: int, rng: np.random.Generator) -> Floats:
    """States from the question's start, or its first `at` point, or the middle of the domain.
    The middle of a half-line is its end, unless the model fails there or the chain stays there."""
    if question.at:
        return chain.columns(question.at[:1]).repeat(count, axis=1)
    if question.start is not None:
        inputs = variables("noise", len(chain.noise) + len(question.start_noise))
        program = PointProgram(question.start, inputs[len(chain.noise) :])
        return program.values(draw(question.start_noise, rng, count))
    middle = Box(chain.low, chain.high).anchor
    terms = [term for term in vars(question).values() if isinstance(term, Node)]
    state = moved_inside(chain, terms, np.where(chain.integer, np.floor(middle), middle)[:, None])
    for end in absorbing_ends(chain, state):
        state[end.axis] -= end.sign
    return state.repeat(count, axis=1)


def starts(case: Case, count: int, rng: np.random.Generator) -> Floats:
    return first_states(case.chain, next(iter(case.questions.values())), count, rng)
