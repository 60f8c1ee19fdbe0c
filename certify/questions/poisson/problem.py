"""Poisson's equation made ready for training: where the chain lives, and data from there."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from certify.core import Floats, NotCertified
from certify.core.graph import ONE, ZERO, Node, mask
from certify.core.model import Chain
from certify.core.theorems.poisson import Poisson, counted_reward, prove_premises
from certify.learn.breaks import state_jumps, with_breaks
from certify.learn.family import Family
from certify.learn.linear import Equation
from certify.learn.transitions import Transitions, training_states
from certify.questions.pictures import Function
from certify.questions.pilots import asked_states, run_pilot
from certify.questions.poisson import tuning
from certify.questions.sides import node_count
from certify.questions.task import Task
from certify.simulation.ends import graded
from certify.simulation.frame import LARGEST_WITNESS, Frame
from certify.simulation.pilot import UNSETTLED, Pilot
from certify.simulation.points import PointProgram
from certify.simulation.stepper import Stepper, first_states
from certify.simulation.tuning import PILOT_PATHS


@dataclass(frozen=True)
class Problem:
    """With `ahead`, the reward is counted on arrival at a state, which smooths a reward that jumps
    or has a pole at an open end. The mean and the variance are the same, and the solution is u
    minus the reward."""

    chain: Chain
    question: Poisson
    task: Task
    pilot: Pilot
    frame: Frame
    ahead: bool

    @property
    def reward(self) -> Node:
        return counted_reward(self.chain, self.question, self.ahead)

    def speed(self, x: Floats) -> Floats:
        """The steps in a unit of time, at each state."""
        if self.chain.speed is None:
            return np.ones(x.shape[1])
        return np.array(PointProgram([self.chain.speed], self.chain.x).values(x)[0])

    @property
    def wait(self) -> Node:
        """The mean time that a step takes."""
        return ONE / (self.chain.speed or ONE)

    def gain(self, mean: float) -> Node:
        """What a step adds to a total whose differences between two starts are those of u. In
        continuous time the paths take different times, so the mean is taken off."""
        reward = self.question.reward
        return reward if self.chain.speed is None else (reward - mean) * self.wait

    def transitions(self, x: Floats, share: float = 1.0) -> Transitions:
        count = round(share * node_count(self.frame.d))
        return Transitions.sample(self.chain, [self.reward], x, count, self.task.rng)

    def equation(
        self, family: Family, beyond: bool, share: float = 1.0, also: Floats | None = None
    ) -> Equation:
        """`share` scales the number of next states taken from each state. `also` has states to
        train at beside the usual ones."""
        x = training_states(family, self.task.rng, beyond)
        if also is not None:
            x = np.unique(np.hstack([also, x]), axis=1)
        if self.frame.d > LARGEST_WITNESS:
            x = self.pilot.pick(x.shape[1], self.task.rng)
        try:
            data = self.transitions(x, share)
        except NotCertified as failure:
            if not beyond or type(failure) is not NotCertified:
                raise
            raise NotCertified(
                "a bracket needs a witness at every state, and none can be trained far from where "
                f"the chain settles: {failure}"
            ) from None
        return Equation(data, np.ones(len(data.row)), centred=True, speed=self.speed(x))

    def solution(self, v: Function) -> Function:
        """u, from a solution for the reward as it is counted."""
        reward = PointProgram([self.question.reward if self.ahead else ZERO], self.chain.x)

        def unshifted(x: Floats) -> Floats:
            return np.asarray(v(x) + reward.values(x)[0])

        origin = float(unshifted(first_states(self.chain, self.question, 1, self.task.rng))[0])
        return lambda x: unshifted(x) - origin

    def totals(self, x: Floats, paths: int, mean: float = 0.0) -> Floats:
        """The total reward of each path, a row for each state, until the chain has settled. The
        mean difference between two rows estimates the difference in u."""
        stepper = Stepper(self.chain, [self.gain(mean)])
        steps = min(self.pilot.steps, tuning.LONGEST_TOTAL)
        blocks = stepper.blocks(x.repeat(paths, axis=1), steps, self.task.rng, x.shape[1])
        gains = (rewards.sum(axis=0) for _, (rewards,) in blocks)
        return sum(gains, np.zeros(x.shape[1] * paths)).reshape(-1, paths)


def prepare(chain: Chain, question: Poisson, task: Task, smoothing: bool = False) -> Problem:
    chain = task.on_closed_domain(chain, lambda candidate: prove_premises(candidate, question))
    pilot = run_pilot(chain, first_states(chain, question, PILOT_PATHS, task.rng), task)
    if pilot.trend and not chain.bounded:
        raise NotCertified(
            f"{pilot.trend}: the chain is unstable or too slow to simulate, and the mean may be "
            "infinite",
            UNSETTLED,
        )
    frame = pilot.frame(chain, asked_states(chain, question))
    frame = graded(frame, chain, [question.reward])
    jumpy = bool(state_jumps(chain, [question.reward])) and not chain.integer.all()
    ahead = smoothing and (jumpy or frame.graded) and not question.reward.uses & mask(chain.z)
    ahead = ahead and chain.speed is None
    frame = with_breaks(frame, chain, [*chain.f, counted_reward(chain, question, ahead)])
    return Problem(chain, question, task, pilot, frame, ahead)
