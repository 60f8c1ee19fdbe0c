"""From a pilot to the evidence for one argument: how many trials, in which blocks."""

from __future__ import annotations

import math

import numpy as np

from certify.core import NotCertified
from certify.core.engines.pairs.coupling import Coupling
from certify.core.engines.pairs.regeneration import Regeneration
from certify.core.evidence import Proof
from certify.core.theorems.pairs.mixing import (
    LARGEST_BLOCK,
    MOST_BLOCKS,
    MOST_STEPS,
    Meeting,
    Renewal,
    Sample,
    Unreached,
)
from certify.questions.mixing.pairs import tuning
from certify.questions.mixing.pairs.pilot import Pilot, largest_block, unreached

_MORE_WORK = "Raise `--effort`, or the tolerance."


def _sample(trials: float, work: float, steps: int, largest: int) -> Sample:
    """`work` is that of one trial, of up to `steps` steps. The run raises the bound from 0."""
    worthwhile = int(trials * work / (tuning.BLOCK_WORK * tuning.STEP_WORK * steps))
    blocks = max(
        min(worthwhile, tuning.MOST_BLOCKS), math.ceil(trials / min(largest, LARGEST_BLOCK))
    )
    blocks = min(blocks + blocks % 2 * (blocks > 1), MOST_BLOCKS)  # most computers have two cores
    size = min(math.ceil(trials / blocks), LARGEST_BLOCK)
    return Sample(size=size, blocks=blocks, proof=Proof(method="sampling", cover=[], bounds=[0.0]))


def meeting(
    pilot: Pilot, coupling: Coupling, drawing: float, tolerance: float, effort: float, room: float
) -> Meeting:
    """`drawing` is the work of one stationary draw. There is time for `room` times the pilot."""
    floor = max(float(pilot.apart[-1]) - tuning.ENOUGH_MET * tolerance, 0)
    crowding = (tolerance / (tolerance - floor)) ** 2
    fewest = max(tuning.FEWEST_PAIRS * crowding / tolerance, tuning.FEWEST_TRIALS)
    work = pilot.work + drawing
    if fewest > tuning.MOST_TRIALS or fewest * work > tuning.MOST_WORK * effort:
        raise NotCertified(
            f"a bound of {tolerance} would take about {fewest:,.0f} pairs, which is more work than "
            "the tool allows itself",
            _MORE_WORK,
        )
    most = effort * max(tuning.MOST_PAIRS / tolerance, 4 * tuning.FEWEST_TRIALS)
    wanted = min(tuning.WANTED_WORK * effort / work, most, room * pilot.size, tuning.MOST_TRIALS)
    sample = _sample(max(wanted, fewest), work, pilot.steps, largest_block(coupling))
    return Meeting(horizon=min(tuning.HORIZON * (pilot.steps + 1), MOST_STEPS), steps=sample)


def region(pilot: Pilot, coupling: Coupling, drawing: float, tolerance: float) -> Unreached | None:
    """None unless the pilot saw the chain miss clearly more mass than the tolerance."""
    found = unreached(pilot)
    if found is None or found[0] <= tolerance:
        return None
    gap, coordinate, low, high = found
    if (gap - tolerance) ** 2 * pilot.size < gap * tuning.CLEAR_GAP**2:
        return None
    if gap * pilot.size < tuning.CLEAR_GAP * math.sqrt(2 * pilot.left[0].shape[1]):
        return None  # two samples of one law differ by as much on their worst range
    trials = max(tuning.REGION_TRIALS * gap / (gap - tolerance) ** 2, tuning.FEWEST_TRIALS)
    steps = int(min(pilot.steps, tuning.MOST_PILOT_WORK / (trials * coupling.cost)))
    draws = max(trials, min(tuning.WANTED_WORK / drawing / 4, LARGEST_BLOCK))
    return Unreached(
        coordinate=coordinate,
        low=low,
        high=high,
        steps=max(steps, 1),
        missing=_sample(draws, drawing, 1, largest_block(coupling)),
        reaching=_sample(trials, coupling.cost, 1, largest_block(coupling)),
    )


def renewal(
    trial: Regeneration, d: int, rng: np.random.Generator, effort: float
) -> tuple[Renewal, float]:
    """The evidence, and about the chance that a step forgets its start."""
    largest = tuning.BLOCK_NUMBERS // (d + 3)
    most = min(tuning.WANTED_WORK * effort / trial.cost, tuning.MOST_TRIALS)
    seen = tried = 0
    while seen < tuning.FEWEST_RENEWALS and tried < most:
        seen, tried = seen + int(trial.counts(largest, rng)[0]), tried + largest
    if seen < tuning.FEWEST_RENEWALS:
        raise NotCertified(
            f"only {seen} of {tried:,} steps were seen to end at the same state from every start, "
            "which is too few for a bound from every start",
            "Give a `start`.",
        )
    trials = max(min(max(tuning.RENEWALS * tried / seen, LARGEST_BLOCK), most), tried)
    return Renewal(rate=_sample(trials, trial.cost, 1, largest)), seen / tried
