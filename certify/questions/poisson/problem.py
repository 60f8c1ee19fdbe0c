"""Poisson's equation made ready for training: where the chain lives, and data from there."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice

import numpy as np

from certify import runtime
from certify.arrays import Floats
from certify.certificate.poisson import counted_reward
from certify.chain.graph import Node, mask
from certify.chain.model import Chain, Poisson
from certify.errors import NotCertified
from certify.kernels.simulate import Stepper, first_states
from certify.learn import pilot
from certify.learn.breaks import state_jumps, with_breaks
from certify.learn.family import Family
from certify.learn.frame import LARGEST_WITNESS, Frame
from certify.learn.linear import Equation
from certify.learn.transitions import Transitions, training_states
from certify.questions.pictures import Function
from certify.questions.sides import node_count
from certify.questions.work import Work, columns


@dataclass(frozen=True)
class Problem:
    """With `ahead`, the reward is counted on arrival at a state, which smooths a reward that jumps.
    The mean and the variance are the same, and the solution is less by the reward."""

    chain: Chain
    question: Poisson
    work: Work
    cloud: pilot.Cloud
    frame: Frame
    ahead: bool

    @property
    def reward(self) -> Node:
        return counted_reward(self.chain, self.question, self.ahead)

    def transitions(self, x: Floats) -> Transitions:
        count = node_count(self.frame.d)
        return Transitions.sample(self.chain, [self.reward], x, count, self.work.rng)

    def equation(self, family: Family, beyond: bool) -> Equation:
        x = training_states(family, self.work.rng, beyond)
        if self.frame.d > LARGEST_WITNESS:
            x = self.cloud.pick(x.shape[1], self.work.rng)
        data = self.transitions(x)
        return Equation(data, np.ones(len(data.row)), centred=True)

    def shifted(self, u: Function) -> Function:
        origin = float(u(first_states(self.chain, self.question, 1, self.work.rng))[0])
        return lambda x: u(x) - origin

    def total_rewards(self, x: Floats, paths: int, steps: int) -> Floats:
        """The total reward over some steps, by state and path. All states share the same noise."""
        stepper, n = Stepper(self.chain, [self.question.reward]), x.shape[1]
        x, total = x.repeat(paths, axis=1), np.zeros(n * paths)
        for z in islice(stepper.noise(self.work.rng, paths), steps):
            x, (reward,) = stepper(x, np.tile(z, n))
            total += reward
        return total.reshape(n, paths)

    def depends_on_start(self) -> bool:
        """Whether the averages along long paths from across the box disagree with each other."""
        rng, steps = self.work.rng, int(np.clip(4 * self.cloud.steps, 512, 2048))
        x = np.hstack([self.frame.points(16, rng), columns(self.chain, self.question.at)])
        later = next(islice(Stepper(self.chain).run(x.repeat(4, axis=1), rng), steps, None))
        averages = (self.total_rewards(later, 4, steps) / steps).reshape(-1, 16)
        noise = 8 * np.median(averages.std(axis=1)) + 0.02 * np.abs(averages).max() + 1e-9
        return bool(np.ptp(averages.mean(axis=1)) > noise)


def prepare(chain: Chain, question: Poisson, work: Work, smoothing: bool = False) -> Problem:
    runtime.current().progress("simulating")
    with runtime.share_of_time(0.2):
        cloud = pilot.settle(chain, first_states(chain, question, pilot.PATHS, work.rng), work.rng)
    if cloud.trend and not chain.bounded:
        raise NotCertified(
            f"there seems to be no stationary law: {cloud.trend}",
            "Check that the chain is stable at these parameters.",
        )
    region = np.array(question.region or np.zeros((len(chain.axes), 0)))
    frame = cloud.frame(chain, np.hstack([columns(chain, question.at), region]))
    jumpy = bool(state_jumps(chain, [question.reward])) and not chain.integer.all()
    ahead = smoothing and jumpy and not question.reward.uses & mask(chain.z)
    frame = with_breaks(frame, chain, [*chain.f, counted_reward(chain, question, ahead)])
    return Problem(chain, question, work, cloud, frame, ahead)
