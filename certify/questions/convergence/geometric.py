"""Geometric bounds: witnesses along the frontier of rate against pre-multiplier, with proofs."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from certify.core import Floats, LimitReached, NotCertified, runtime
from certify.core.engines.shells import Decomposition
from certify.core.evidence import Drift, StoredWitness
from certify.core.graph import Node, Table
from certify.core.interval import Box
from certify.core.model import Chain, draw, support_of
from certify.core.model.slopes import step_jacobian
from certify.core.tape import Program
from certify.core.theorems.convergence import (
    Convergence,
    Geometric,
    drift_inequality,
    length_inequality,
)
from certify.core.theorems.norms import Norm
from certify.core.theorems.shells import Shells
from certify.core.witnesses import TableWitness
from certify.learn.contraction import contraction_terms
from certify.learn.on_demand import load_torch
from certify.learn.transitions import Transitions, training_states
from certify.questions.convergence import tuning
from certify.questions.convergence.choice import Candidate
from certify.questions.task import Task
from certify.search.attempt import Attempt
from certify.search.cover import Goal
from certify.search.far import needs_far_form
from certify.simulation.frame import Frame
from certify.simulation.pilot import Pilot
from certify.simulation.stepper import first_states

if TYPE_CHECKING:
    from certify.learn.drift import Fit


def steps_to(tolerance: float, decay: float, premultiplier: float) -> float:
    return math.log(max(premultiplier / tolerance, 1.0)) / decay


@dataclass(frozen=True)
class Option:
    """A witness, with the -log r and the inf (V - KV) that a spot check suggests."""

    norm: Norm
    witness: TableWitness
    decay: float
    floor: float

    @property
    def stretch(self) -> float:
        """About what the norm's lengths are multiplied by, to be Euclidean."""
        return float(np.linalg.norm(self.norm.inverse, 2)) if self.norm.inverse else 1.0


@dataclass(frozen=True)
class Verified:
    option: Option
    record: Geometric
    attempt: Attempt
    premultiplier: float  # roughly

    @property
    def decay(self) -> float:
        return -math.log(max(self.attempt.bounds[0], 1e-300))


@dataclass
class Search:
    """Keeps the bounds verified so far, the best fit, the last attempt that failed, and any limit
    of the tool that ended part of the search."""

    chain: Chain
    question: Convergence
    pilot: Pilot
    task: Task
    verified: list[Verified] = field(default_factory=list)
    failed: tuple[Option, Attempt] | None = None
    best: tuple[Norm, Fit] | None = None
    limit: LimitReached | None = None
    step: Decomposition | None = None  # if shells are to be tried
    shells: list[Shells] = field(default_factory=list)
    steps_only: bool = False  # then a small pre-multiplier is not sought for its own sake

    @contextmanager
    def within_limits(self) -> Iterator[None]:
        """A limit of the tool ends the block, and what was found before it is kept."""
        try:
            with runtime.share_of_stop(tuning.SEARCH_SHARE):
                yield
        except LimitReached as limit:
            self.limit = limit.with_traceback(None)  # the traceback would keep large arrays alive

    @cached_property
    def starts(self) -> Floats:
        return first_states(self.chain, self.question, tuning.STARTS, self.task.rng)

    @cached_property
    def frame(self) -> Frame:
        return self.pilot.frame(self.chain, self.starts)

    @cached_property
    def short(self) -> bool:
        """Whether a step is shorter than the smallest affordable cell."""
        moves = self.pilot.stride / (self.frame.high - self.frame.low)
        return self.frame.d > 1 and bool(moves.max() < tuning.SHORT_STEP)

    @cached_property
    def far(self) -> bool:
        """Whether the step's slope needs its far form."""
        J = [entry for row in step_jacobian(self.chain) for entry in row]
        return needs_far_form(J, support_of(self.chain))

    def _margin(self, x: Floats) -> Floats:
        """The extra decay to train for at each state. Short steps need it far out, where cells are
        many. It makes V larger, which beyond the start does not raise the pre-multiplier."""
        frame = self.frame

        def remoteness(states: Floats) -> Floats:
            stretched = np.arcsinh((states - frame.centre[:, None]) / frame.scale[:, None])
            return np.asarray(np.linalg.norm(stretched, axis=0))

        t, free = remoteness(x), remoteness(self.starts).max() if self.question.start else np.inf
        margin = tuning.NEAR_MARGIN * np.minimum(t, 1) ** 2 + np.minimum(
            tuning.FAR_MARGIN * np.maximum(t - free, 0) ** 2, tuning.MOST_MARGIN
        )
        return np.asarray(self.short * margin)

    @property
    def _next_states(self) -> int:
        return tuning.NEXT_ON_A_LINE if self.frame.d == 1 else tuning.NEXT_STATES

    def transitions(self, terms: list[Node], x: Floats) -> Transitions:
        return Transitions.sample(self.chain, terms, x, self._next_states, self.task.rng)

    def train(
        self, candidate: Candidate, finer: float = 1, extra: Floats | None = None
    ) -> list[Fit]:
        load_torch()
        from certify.learn.drift import frontier
        from certify.learn.trainer import family_for

        rng, d = self.task.rng, self.frame.d
        family = family_for(self.frame, self.task.settings, rng, finer)
        x = training_states(family, rng, beyond=True)
        x = x if extra is None else np.hstack([x, extra])
        unit = rng.uniform(
            -tuning.CHECK_OVERHANG, 1 + tuning.CHECK_OVERHANG, (d, x.shape[1] // 2)
        ).clip(0, 1)
        faces, usual = (
            self.frame.near_faces(x.shape[1] // tuning.FACE_EVERY, rng),
            self.pilot.pick(tuning.CHECK_PILOT, rng),
        )
        spots = np.hstack([self.frame.states(unit), x[:, :: tuning.KEPT_EVERY], faces, usual])
        terms, count = (
            contraction_terms(self.chain, candidate.norm),
            self._next_states if d <= 2 else tuning.FEWEST_NEXT_STATES,
        )
        count = round(count / finer) if finer == tuning.FINER_AT_FIRST else count
        most = tuning.MOST_TERMS // (len(terms) * count)
        x, spots = (s[:, :: s.shape[1] // most + 1] for s in (x, spots))
        data, check = (Transitions.sample(self.chain, terms, s, count, rng) for s in (x, spots))
        if self.short:
            data, check = data.thinned(count), check.thinned(count)
        fits = frontier(
            family, data, check, candidate.expected_decay, self._margin(x), tuning.ROUNDS.get(d, 0)
        )
        for fit in fits:
            if self.best is None or fit.decay > self.best[1].decay:
                self.best = candidate.norm, fit
        return fits

    def estimated_length(self, norm: Norm, V: TableWitness) -> float:
        inequality = length_inequality(self.chain, self.question, norm, V)
        support, rng = inequality.support, self.task.rng
        x = self.frame.states(rng.integers(3, size=(self.frame.d, tuning.LENGTH_STATES)) / 2)
        z, pairs = (
            draw(support.noise, rng, tuning.LENGTH_DRAWS),
            np.indices((tuning.LENGTH_STATES, tuning.LENGTH_DRAWS)).reshape(2, -1),
        )
        values = Program(inequality.integrands, support.x, support.z).bounds(
            Box.point(x), Box.point(z), select=list(pairs)
        )
        return float(values.anchor.reshape(tuning.LENGTH_STATES, -1).mean(axis=1).max())

    def length(self, norm: Norm, V: TableWitness, sampled: bool) -> Attempt:
        slack = tuning.LENGTH_SLACK * self.estimated_length(norm, V) + 1e-12
        inequality = length_inequality(self.chain, self.question, norm, V)
        return self.task.attempt(
            inequality, [Goal(-math.inf, slack)], tuning.LENGTH_EFFORT, sampled
        )

    def _premultiplier(self, option: Option) -> float:
        """An estimate, to choose among options."""
        return self.estimated_length(option.norm, option.witness) * option.stretch / option.floor

    def _drift(self, option: Option, effort: float, sampled: bool | None) -> Attempt:
        share, gap = self.slack, -math.expm1(-option.decay)
        if not option.witness.knots:
            share = min(share, tuning.FLAT_SLACK)
        rate = Goal(1 - gap * (1 - share / 2), share * min(gap, 1.01 - gap), hopeless=1.0)
        floor = Goal(-option.floor * (1 - 2 * share), 2 * share * option.floor)
        inequality = drift_inequality(self.chain, option.norm, option.witness, self.short, self.far)
        return self.task.attempt(
            inequality, [rate, floor], effort * tuning.EFFORT.get(self.frame.d, 1), sampled
        )

    def _contracts_far_out(self, norm: Norm) -> bool:
        """Whether a V that is level beyond the frame can have a rate."""
        far = self.frame.beyond(tuning.FLAT_BEYOND, self.task.rng)
        return flat_option(self.chain, norm, far, self.task).decay > 0

    def verify(self, option: Option, effort: float = 1.0) -> Verified | None:
        """The best rate that can be verified for a witness, whatever it was trained for."""
        with runtime.share_of_time(tuning.DRIFT_SHARE):
            attempt = self._drift(option, effort, None)
        heavy = attempt.found.at_worst == math.inf  # the noise may be too heavy for the tail
        if option.witness.tail and math.isinf(attempt.bounds[0]):
            level = replace(option, witness=replace(option.witness, tail=()))
            if attempt.found.at_worst < 1:
                return self.verify(level, effort)
            if (
                heavy
                and self._contracts_far_out(option.norm)
                and (item := self.verify(level, effort))
            ):
                return item
        gap = -math.expm1(-option.decay)
        coarse = (
            1 - attempt.bounds[0] < tuning.COARSE * gap < 1 - attempt.found.at_worst
            and not self.short
        )
        if coarse and not attempt.sampled and len(self.chain.noise) > 2 and self.frame.d < 3:
            attempt = min(attempt, self._drift(option, effort, True), key=lambda a: a.bounds[0])
        if not (attempt.bounds[0] < 1 and attempt.bounds[1] < 0):
            self.failed = option, attempt
            return None
        length = self.length(option.norm, option.witness, attempt.sampled)
        if not math.isfinite(length.bounds[0]):
            raise NotCertified("the first step's length, weighted by V, has no finite enclosure")
        drift = Drift(
            witness=StoredWitness.of(option.witness), proof=attempt.proof(), short=self.short
        )
        record = Geometric(norm=option.norm, drift=drift, length=length.proof(), far=self.far)
        premultiplier = option.stretch * length.bounds[0] / -attempt.bounds[1]
        self.verified.append(Verified(option, record, attempt, premultiplier))
        return self.verified[-1]

    @property
    def too_heavy(self) -> bool:
        """Whether the last failure was an infinite expectation at a single state."""
        return self.failed is not None and self.failed[1].found.at_worst == math.inf

    @property
    def slack(self) -> float:
        """The share of the gap that a cover may cost."""
        smooth = sum(not noise.law.discrete for noise in self.chain.noise)
        return tuning.SLACK.get((self.frame.d, min(max(smooth, 1), 2)), tuning.MOST_SLACK)

    @property
    def bounds(self) -> list[tuple[float, float]]:
        """The decay and the pre-multiplier of each witness so far."""
        radial = (w for evidence in self.shells for w in evidence.witnesses)
        found = [(-math.log(w.rate), w.premultiplier) for w in radial]
        return found + [(item.decay, item.premultiplier) for item in self.verified]

    @property
    def decay(self) -> float:
        return max((decay for decay, _ in self.bounds), default=0.0)

    def _likely_decay(self, option: Option) -> float:
        """A cover would cost an option the share that it cost one with much the same decay."""
        alike = (v for v in self.verified if tuning.DISTINCT < option.decay / v.option.decay <= 1)
        return option.decay * min(max((v.decay / v.option.decay for v in alike), default=1), 1)

    def verify_frontier(self, options: list[Option]) -> None:
        """Verify the options with the fastest rate, with the fewest steps to the tolerance, and
        with the least pre-multiplier."""
        ranked = sorted((o for o in options if o.decay > 0), key=lambda option: -option.decay)
        tried: list[Option] = []
        for option in ranked:
            gain = option.decay > (tuning.LATER_GAIN if tried else tuning.FIRST_GAIN) * self.decay
            distinct = not tried or option.decay < tuning.DISTINCT * tried[-1].decay
            affordable = len(tried) < (3 if self.frame.d == 1 else 2)
            if gain and distinct and affordable and not self.too_heavy:
                tried.append(option)
                self.verify(option)
        if not (ranked and self.verified):
            return
        sizes = {
            id(o): self._premultiplier(o) for o in [*ranked, *(v.option for v in self.verified)]
        }

        def steps(option: Option, decay: float) -> float:
            return steps_to(self.question.tolerance, decay, sizes[id(option)])

        soonest = min(ranked, key=lambda option: steps(option, option.decay))
        known = min(steps(item.option, item.decay) for item in self.verified)
        promised = steps(soonest, self._likely_decay(soonest))
        saves = promised < tuning.SOONER * known and promised <= np.ceil(known) - 1
        if soonest not in tried and saves:
            tried.append(soonest)
            self.verify(soonest, tuning.SOONER_EFFORT)
        if self.steps_only:
            return
        lowest = min(ranked, key=lambda option: sizes[id(option)])
        if lowest not in tried and all(
            sizes[id(lowest)] < tuning.LOWER * sizes.get(id(v.option), v.premultiplier)
            for v in self.verified
        ):
            self.verify(lowest, tuning.LOWER_EFFORT)


def flat_option(chain: Chain, norm: Norm, states: Floats, task: Task) -> Option:
    """V = 1, with the worst contraction seen at some states."""
    count = tuning.MANY_NEXT_STATES if len(states) <= tuning.FEW_AXES else tuning.FEWEST_NEXT_STATES
    data = Transitions.sample(chain, contraction_terms(chain, norm), states, count, task.rng)
    means = np.array([data.mean(term) for term in data.terms])
    if len(means) > 1:
        means = np.sqrt(np.linalg.eigvalsh(means.T.reshape(-1, len(states), len(states))).clip(0))
    rate = max(float(means.max()), tuning.LEAST_RATE)
    return Option(norm, TableWitness.flat(), -math.log(rate), 1 - rate)


def frozen(norm: Norm, fit: Fit) -> Option:
    V = fit.model.freeze(exponential=True)
    scaled = Table(np.round(V.values.values - V.least, 9))
    return Option(norm, replace(V, values=scaled), fit.decay, fit.floor)
