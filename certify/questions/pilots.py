"""Where a question's paths start, and the pilot that shows where they settle."""

from __future__ import annotations

import numpy as np

from certify.core import Floats, runtime
from certify.core.model import Chain, Question
from certify.questions.task import Task
from certify.questions.tuning import PILOT_SHARE
from certify.simulation.pilot import Pilot, settle
from certify.simulation.stepper import first_states


def starting_states(chain: Chain, question: Question, count: int, task: Task) -> list[Floats]:
    """A sample of the start. For a bound from every start, a few corners stand for them all."""
    if question.start is not None:
        return [first_states(chain, question, count, task.rng)]
    odd = np.arange(len(chain.axes)) % 2 > 0
    tops = np.unique([odd, ~odd, odd | True, odd & False], axis=0)[::-1]
    return [np.where(top, chain.high, chain.low)[:, None].repeat(count, axis=1) for top in tops]


def asked_states(chain: Chain, question: Question) -> Floats:
    """The states of `at`, and two opposite corners of any `region`."""
    return chain.columns([*question.at, *zip(*question.region or (), strict=True)])


def run_pilot(chain: Chain, starts: Floats, task: Task) -> Pilot:
    runtime.current().progress("simulating")
    with runtime.share_of_time(PILOT_SHARE):
        return settle(chain, starts, task.rng, task.settings.effort)
