"""`[mixing]` for a Metropolis sampler: from a start by coupled pairs, and from every start by steps
that forget it."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from certify.core import LimitReached, NotCertified, runtime
from certify.core.engines.draws import Start
from certify.core.engines.pairs.coupling import Coupling
from certify.core.engines.pairs.envelope import MOST_CANDIDATES
from certify.core.engines.pairs.formula import simplified
from certify.core.engines.pairs.parts import split
from certify.core.engines.pairs.paths import coupling_of
from certify.core.engines.pairs.regeneration import Regeneration, require_regeneration
from certify.core.engines.pairs.target import Frames, Stationary
from certify.core.model import Chain
from certify.core.model.sampler import SamplerChain
from certify.core.theorems.distance import Mixing
from certify.core.theorems.pairs.mixing import Meeting, PairedMixing, Renewal, Unreached
from certify.core.theorems.pairs.sampler import StoredFrame, StoredSampler, prove_premises
from certify.questions.interface import Proposal
from certify.questions.mixing.pairs import pilot as pilots
from certify.questions.mixing.pairs import plans, tuning, wording
from certify.questions.mixing.pairs.frames import acceptance, frames_for
from certify.questions.mixing.result import MixingResult
from certify.questions.task import Task


class _Solver:
    def __init__(self, chain: SamplerChain, question: Mixing, task: Task) -> None:
        self.chain, self.question, self.task = chain, question, task
        self.tolerance, self.effort = question.tolerance, task.settings.effort
        self.blank = MixingResult(grade="none", tolerance=self.tolerance, law="the target")
        self.obstacle = task.obstacle
        if not self.obstacle and task.settings.grade == "proved":
            self.obstacle = NotCertified("a sampler's paths are samples, and prove nothing")

    @cached_property
    def coupling(self) -> Coupling:
        return coupling_of(self.chain, 0.0)

    def _proposal(
        self,
        answer: MixingResult,
        argument: Meeting | Renewal | Unreached,
        frames: Frames,
        near: float = 0.0,
    ) -> Proposal:
        if self.obstacle:
            return Proposal(answer.failing(self.obstacle))
        section = PairedMixing.of(
            self.chain,
            self.question,
            self.tolerance,
            self.task.write,
            sampler=StoredSampler.of(self.chain.sampler, self.task.write),
            frames=StoredFrame.of(frames),
            near=near,
            argument=argument,
        )
        figures = None if isinstance(argument, Unreached) else wording.certified_plot
        return Proposal(answer, section, wording.facts(argument), figures)

    def from_every_start(self) -> Proposal:
        chain, rng = self.chain, self.task.rng
        require_regeneration(chain)
        prove_premises(chain, self.question)
        parts = split(chain, simplified([chain.sampler.weight(chain.axes, chain.noise)])[0])
        frames = frames_for(parts, rng)
        trial = Regeneration(chain, parts, frames)
        argument, chance = plans.renewal(trial, len(chain.axes), rng, self.effort)
        steps = math.ceil(math.log(self.tolerance) / math.log1p(-chance)) if chance < 1 else 1
        answer = replace(self.blank, grade="estimate", estimated_steps=steps)
        return self._proposal(answer, argument, frames)

    def _envelope(self) -> tuple[Stationary, Frames, float, float]:
        """The draws, their frames, the least acceptance of a part, and the work of one draw."""
        chain, rng = self.chain, self.task.rng
        prove_premises(chain, self.question)
        parts = split(chain, simplified([chain.sampler.target])[0])
        frames = frames_for(parts, rng)
        stationary = Stationary(chain, parts, frames, self.tolerance)
        rates = [acceptance(part, rng) for part in stationary.parts]
        if min(rates) * MOST_CANDIDATES < tuning.FEWEST_ACCEPTED / 2:
            raise wording.loose_envelope(min(rates))
        work = sum(p.cost / rate for p, rate in zip(stationary.parts, rates, strict=True))
        if work * tuning.FEWEST_PAIRS / self.tolerance > tuning.MOST_WORK * self.effort:
            raise wording.loose_envelope(min(rates))
        return stationary, frames, min(rates), work

    def _without_envelope(self, failure: NotCertified) -> Proposal:
        start, answer = Start(self.chain, self.question), self.blank
        with suppress(LimitReached):
            pilot = pilots.lagged(self.coupling, start, self.tolerance, self.task.rng, self.effort)
            answer = wording.lagged(answer, pilot) if pilot else answer
        return Proposal(answer.failing(failure))

    def _pilot(self, stationary: Stationary, size: int) -> tuple[pilots.Pilot, float]:
        """The pilot, and how many like it there is still time for."""
        began, rng = runtime.clock.now(), self.task.rng
        y, decided = stationary.draw(size, rng)
        states = [x.columns(decided) for x in (Start(self.chain, self.question)(size, rng), y)]
        pilot = pilots.run(self.coupling, states, size, self.tolerance, rng, self.effort)
        return pilot, runtime.current().seconds_left / (runtime.clock.now() - began + 1e-9)

    def from_the_start(self) -> Proposal:
        coupling, tolerance, rng = self.coupling, self.tolerance, self.task.rng
        runtime.current().progress("bounding the target")
        try:
            stationary, frames, accepted, drawing = self._envelope()
        except NotCertified as failure:
            return self._without_envelope(failure)
        runtime.current().progress("coupling pairs")
        near = pilots.tune_near(coupling, lambda n: stationary.draw(n, rng)[0], tolerance, rng)
        pilot, room = self._pilot(stationary, pilots.pilot_size(coupling, tolerance))
        size = tuning.SECOND_PILOT * pilot.size
        cheap = size * (pilot.work + drawing) < tuning.MOST_PILOT_WORK * self.effort / 4
        if pilot.doubtful(tolerance) and cheap and room > 2 * tuning.SECOND_PILOT:
            pilot, room = self._pilot(stationary, min(size, pilots.largest_pilot(coupling)))
        answer = wording.piloted(self.blank, pilot, accepted)
        propose = partial(self._proposal, frames=frames, near=near)
        if pilot.apart[-1] <= tuning.MOST_APART * tolerance:
            try:
                argument = plans.meeting(pilot, coupling, drawing, tolerance, self.effort, room)
            except NotCertified as failure:
                return Proposal(answer.failing(self.obstacle or failure))
            return propose(answer, argument)
        region = plans.region(pilot, coupling, drawing, tolerance)
        answer = answer.failing(wording.still_apart(self.chain, pilot, region))
        return propose(answer, region) if region else Proposal(answer)

    def best(self) -> Proposal:
        if self.question.start is None:
            return self.from_every_start()
        found = self.from_the_start()
        if not isinstance(getattr(found.section, "argument", None), Meeting):
            with suppress(NotCertified):
                uniform = self.from_every_start()
                if uniform.section or not found.answer.estimated:
                    return uniform
        return found


def solve(chain: Chain, question: Mixing, task: Task) -> Proposal | None:
    if not isinstance(chain, SamplerChain) or chain.sampler.method == "ula":
        return None
    solver = _Solver(chain, question, task)
    try:
        with np.errstate(all="ignore"):
            return replace(solver.best(), final=True)
    except NotCertified as failure:
        return Proposal(solver.blank.failing(failure), final=True)
