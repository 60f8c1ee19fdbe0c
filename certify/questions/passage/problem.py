"""A passage problem made ready for training: the box to learn on, and data from it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from certify.case.opaque import Opaque
from certify.core import Floats, NotCertified, runtime
from certify.core.graph import Node
from certify.core.model import Chain, support_of
from certify.core.theorems.passage import far_chain, prove_premises, transition
from certify.core.theorems.stopping import Passage
from certify.learn.breaks import with_breaks
from certify.learn.family import Family, Model
from certify.learn.linear import Equation
from certify.learn.trainer import family_for
from certify.learn.transitions import Transitions, training_states
from certify.questions.passage import tuning
from certify.questions.passage.excursions import Excursions, Follower
from certify.questions.passage.stopping import Stopping
from certify.questions.sides import node_count, root_mean_square, second_fit
from certify.questions.task import Task
from certify.questions.tuning import TRAINING_SHARE
from certify.search.far import needs_far_form
from certify.simulation.ends import graded, moved_inside
from certify.simulation.frame import LARGEST_WITNESS, Frame
from certify.simulation.stepper import first_states


@dataclass
class Problem(Stopping):
    task: Task

    @cached_property
    def _follower(self) -> Follower:
        return Follower(self.chain, self.question)

    @property
    def step_cost(self) -> int:
        return self._follower.cost

    def follow(
        self, x: Floats, budget: float, frame: Frame | None = None, least: int = 0
    ) -> Excursions:
        follower = Follower(self.chain, self.question, frame, least) if frame else self._follower
        return follower(x, self.task.rng, budget)

    @cached_property
    def enclosed(self) -> bool:
        """Whether the chain stops as soon as it leaves a bounded box."""
        return bool(np.isfinite(self.running_box).all())

    @cached_property
    def far(self) -> bool:
        """Whether intervals need the step's far form to follow it from the farthest states."""
        if self.enclosed or self.chain.speed is not None:  # the far form would merge the events
            return False
        return needs_far_form(self.chain.f, support_of(self.chain), True)

    @cached_property
    def verified(self) -> Chain:
        """The chain as its inequalities hold it."""
        return far_chain(self.chain) if self.far else self.chain

    @cached_property
    def frame(self) -> Frame:
        terms = [*self.chain.f, self.question.reward, self.question.discount]
        return with_breaks(graded(self._box(), self.chain, terms), self.chain, terms)

    def _box(self) -> Frame:
        """The states that have not stopped; on an unbounded side, `region` or where paths go."""
        box, chain = self.running_box, self.chain
        axes = tuple(
            replace(axis, low=max(axis.low, low), high=min(axis.high, high))
            for axis, low, high in zip(chain.axes, *box, strict=True)
        )
        if self.enclosed:
            return Frame.of(axes, *box)
        seen = np.hstack(
            [first_states(chain, self.question, 1, self.task.rng), chain.columns(self.question.at)]
        )
        if self.question.region is None:
            x = np.repeat(seen[:, self.running(seen)], tuning.FRAME_PATHS, axis=1)
            ends = [self.follow(x, x.shape[1] * 2**k).end for k in range(tuning.FRAME_DOUBLINGS)]
            usual = np.quantile(np.hstack([seen, *ends]), tuning.FRAME_QUANTILES, axis=1)
            seen = np.hstack([seen, usual.T])
        else:
            seen = np.hstack([seen, np.array(self.question.region)])
        seen = seen.clip(-1e50, 1e50)
        pad = tuning.FRAME_PADDING * np.ptp(seen, axis=1) + (np.ptp(seen, axis=1) == 0)
        if len(axes) == 1 and chain.integer.all() and self.question.region is None:
            pad = np.maximum(pad, tuning.LEAST_INTEGER_PADDING)
        low = np.where(np.isfinite(box.low), box.low, seen.min(axis=1) - pad)
        return Frame.of(
            axes, low, np.where(np.isfinite(box.high), box.high, seen.max(axis=1) + pad)
        )

    def transitions(
        self, x: Floats, extra: tuple[Node, ...] = (), count: int | None = None, deep: bool = False
    ) -> Transitions:
        """The terms are g, h and the extra ones. The equation is also fitted a little way into the
        stopped set, if the step is defined there, which continues u smoothly across its edge."""
        terms = [*transition(self.chain, self.question), *extra]
        count, rng = count or node_count(self.frame.d), self.task.rng
        if isinstance(self.chain, Opaque):
            return Transitions.sample(self.chain, terms, x[:, self.running(x)], count, rng)
        x = moved_inside(self.chain, terms, x)
        free = replace(
            self.chain, axes=tuple(replace(a, low=-np.inf, high=np.inf) for a in self.chain.axes)
        )
        try:
            return Transitions.sample(free, terms, x, count, rng, deep)
        except NotCertified:
            return Transitions.sample(free, terms, x[:, self.running(x)], count, rng, deep)

    def states(self, family: Family, beyond: bool = False) -> Floats:
        x = training_states(family, self.task.rng, beyond)
        if self.frame.d > LARGEST_WITNESS:
            start = first_states(self.chain, self.question, x.shape[1], self.task.rng)
            parts = np.array_split(start[:, self.running(start)], tuning.VISIT_GROUPS, axis=1)
            visited = [
                self.follow(p, tuning.VISIT_BUDGET, self.frame, 3**k).end
                for k, p in enumerate(parts)
            ]
            x = np.hstack([x, *visited])
        # In one or two continuous dimensions, the stopped states of the frame are fitted too.
        continued = self.frame.d < 3 and not self.chain.integer.all()
        return x[:, self.running(x) | (continued & self.frame.holds(x))]

    def _returned(self, data: Transitions) -> tuple[Transitions, Floats, Floats]:
        """Continue each transition until it is in the box: the paper's (2.7) and Algorithm 4."""
        least = self._least_steps
        g, h, y = data.terms[0].copy(), data.terms[1].copy(), data.y.copy()
        away = np.flatnonzero((h > 0) & ((least > 0) | ~self.frame.holds(y)))
        rest = self.follow(
            y[:, away], tuning.RETURN_BUDGET * self.task.settings.effort, self.frame, least
        )
        rest.require_finished(
            "paths that left the region had neither returned nor stopped",
            "If the quantity is finite, raise `--effort` for longer simulations.",
        )
        g[away] += h[away] * rest.reward
        h[away] *= rest.discount
        y[:, away] = rest.end
        return replace(data, y=y), g, h

    @property
    def _least_steps(self) -> int:
        return tuning.STEPS_IN_HIGH_DIMENSION - 1 if self.frame.d > LARGEST_WITNESS else 0

    @property
    def training(self) -> str:
        """How the equation is fitted, in words."""
        steps = f"{self._least_steps + 1} steps" if self._least_steps else "one step"
        returns = ", continuing each path that leaves the box until it returns"
        return f"{steps} at a time" + ("" if self.enclosed else returns)

    def _fit(self, finer: float, share: float = 1.0) -> tuple[Model, float]:
        """Only the stages that can be cut short are held to a share of the time. Nothing can be
        fitted until the transitions have returned, so those may use all that is left."""
        runtime.current().progress("training")
        family = family_for(self.frame, self.task.settings, self.task.rng, finer)
        count = round(share * node_count(self.frame.d))
        with runtime.share_of_time(TRAINING_SHARE):
            x = self.states(family)
        data, g, h = self._returned(self.transitions(x, (), count))
        live = self.running(data.x)
        with runtime.share_of_time(TRAINING_SHARE):
            found = Equation(data, h).solve(family, data.mean(g))
        size = root_mean_square(data.mean(g)[live]) + 1e-300 if live.any() else 1.0
        return found.model, root_mean_square(found.residual * live) / size

    def learn(self) -> tuple[Model, list[tuple[Model, float]]]:
        """The fit to verify; and every fit with its residual relative to g, the best first. Where a
        spline covers every state that has not stopped, a second fit measures the error."""
        for finer in (1, tuning.FINER):
            v, residual = first = self._fit(finer)
            if v.family.hidden or not (self.enclosed or self.frame.graded):
                return v, [first]
            if residual < tuning.EXACT or isinstance(self.chain, Opaque) or self.frame.d > 1:
                break
        share = second_fit(self.frame.d)
        second = self._fit(finer * share, share)
        return v, [second, first] if share > 1 else [first, second]


def prepare(chain: Chain, question: Passage, task: Task) -> Problem:
    closed = task.on_closed_domain(chain, lambda candidate: prove_premises(candidate, question))
    return Problem(closed, question, task)
