"""The long-run average of a reward, its CLT variance, and differences in total reward.

Independent paths are cut into batches. If a batch is long beside the chain's memory, only
neighbouring batches are correlated, and the variance is (g0 + 2 g1) / length, where g0 and g1 are
the batch sums' variance and their covariance with the next. Errors come from comparing the paths.

In continuous time the mean is a ratio, of the reward earned to the time taken. Its error and its
variance are those of the reward less the mean times the time, by the delta method.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from certify.core import Floats, runtime
from certify.results import Estimate
from certify.simulation import samples, tuning
from certify.simulation.estimates import MAY_BE_INFINITE, Doubt, Finding
from certify.simulation.stepper import Stepper


@dataclass(frozen=True)
class LongRun:
    """What paths of `steps` steps show. The reward seems to forget its past in `memory` steps.
    A step takes the time `wait` on average."""

    mean: Finding
    variance: Finding
    steps: int
    memory: int = 1
    wait: float = 1.0


def _merged(sums: Floats) -> Floats:
    """The sums of batches that are twice as long."""
    return sums[::2] + sums[1::2]


def _variances(centred: Floats, length: int) -> Floats:
    """One estimate from each path."""
    lagged = (centred[1:] * centred[:-1]).mean(axis=0)
    return np.asarray(((centred**2).mean(axis=0) + 2 * lagged) / length)


def _shortest_consistent(estimates: list[Estimate]) -> int:
    """Lepski's rule: the shortest batches whose estimate agrees with those of all longer ones."""
    return next(
        k
        for k, own in enumerate(estimates)
        if all(abs(own.value - later.value) <= 2 * later.error for later in estimates[k:])
    )


def _summary(sums: Floats, length: int, bounded: bool) -> LongRun:
    """`sums` has a row for each batch of `length` steps, and a column for each path."""
    steps, sums = len(sums) * length, sums[len(sums) // 4 :]
    if doubt := samples.unusable(sums):
        return LongRun(doubt, doubt, steps)
    levels = [sums - sums.mean()]
    while len(levels[-1]) >= 2 * tuning.FEWEST_BATCHES:
        levels.append(_merged(levels[-1]))
    # Short batches show the reward's own tail, and long ones that of whole excursions.
    index = math.inf if bounded else min(map(samples.tail_index, (sums, levels[len(levels) // 2])))
    longest, noise = levels[-1], (tuning.RESOLUTION * np.abs(sums).max()) ** 2
    if (longest[1:] * longest[:-1]).mean() > tuning.FORGOTTEN * (longest**2).mean() + noise:
        seen = f"averages along simulated paths had not settled after {steps:,} steps"
        doubt = Doubt.of_length(seen + MAY_BE_INFINITE * (not bounded))
        return LongRun(doubt, doubt, steps)
    variances = [
        samples.standard_mean(_variances(level, length << k), index / 2)
        for k, level in enumerate(levels)
    ]
    k = _shortest_consistent(variances)
    # Lepski's rule can miss a bias as large as the error of the next longer batches.
    error = variances[min(k + 1, len(levels) - 1)].error
    return LongRun(
        samples.heavy(index, 1) or samples.standard_mean(sums.mean(axis=0) / length, index),
        samples.heavy(index, 2) or Estimate(variances[k].value, max(error, variances[k].error)),
        steps,
        length << k,
    )


def _timed_summary(rewards: Floats, times: Floats, length: int, bounded: bool) -> LongRun:
    later = slice(len(rewards) // 4, None)
    if doubt := samples.unusable(rewards[later]):
        return LongRun(doubt, doubt, len(rewards) * length)
    mean, wait = rewards[later].sum() / times[later].sum(), float(times[later].mean()) / length
    run = _summary(mean * length + (rewards - mean * times) / wait, length, bounded)
    variance = run.variance
    if isinstance(variance, Estimate):
        variance = Estimate(variance.value * wait, variance.error * wait)
    return replace(run, variance=variance, wait=wait)


def _batch_sums(
    stepper: Stepper, x: Floats, count: int, length: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """For each batch, the reward on each path and in continuous time the time taken; and the
    states at the end."""
    timed = stepper.chain.speed is not None
    sums, done = np.zeros((count, 1 + timed, x.shape[1])), 0
    for states, (rewards, *waits) in stepper.blocks(x, count * length, rng):
        times = [wait * rng.standard_exponential(wait.shape) for wait in waits]
        cuts = np.union1d(0, np.arange(-done % length, len(rewards), length))
        for k, values in enumerate([rewards * times[0], *times] if timed else [rewards]):
            sums[(done + cuts) // length, k] += np.add.reduceat(values, cuts)
        x, done = states[:, -1], done + len(rewards)
    return sums, x


def long_runs(
    stepper: Stepper, x: Floats, budget: float, bounded: bool, rng: np.random.Generator
) -> Iterator[LongRun]:
    """Results from ever longer paths, within `budget` operations. The stepper's extra value is
    the reward, and `bounded` says that it is known to be bounded. In continuous time a second
    extra value is the mean wait."""
    most = budget / (stepper.cost * x.shape[1])
    length = int(np.clip(most // tuning.BATCHES, 1, tuning.FIRST_BATCH_LENGTH))
    count = 1 << int(math.log2(np.clip(most, 8 * tuning.FEWEST_BATCHES, tuning.BATCHES)))
    sums, x = _batch_sums(stepper, x, count, length, rng)
    while True:
        if stepper.chain.speed is None:
            yield _summary(sums[:, 0], length, bounded)
        else:
            yield _timed_summary(sums[:, 0], sums[:, 1], length, bounded)
        if 2 * count * length > most or runtime.current().expired:
            return
        length *= 2
        later, x = _batch_sums(stepper, x, count // 2, length, rng)
        sums = np.vstack([_merged(sums), later])


def differences(
    stepper: Stepper, x: Floats, paths: int, memory: int, budget: float, rng: np.random.Generator
) -> tuple[list[Finding], int]:
    """For each state, the total reward from it less that from the first state; and the horizon.

    The copies share their noise. The horizon doubles until the differences stop changing. They are
    averaged over its second half, so that a periodic chain has a limit too.
    """
    count, steps = x.shape[1], 0
    x, total = x.repeat(paths, axis=1), np.zeros((count, paths))
    before = np.full((count, paths), np.inf)
    while True:
        more, average = steps or tuning.FIRST_HORIZON, np.zeros_like(total)
        for states, (rewards,) in stepper.blocks(x, more, rng, copies=count):
            rewards = rewards.reshape(-1, count, paths)
            running = total + (rewards - rewards[:, :1]).cumsum(axis=0)
            x, total, average = states[:, -1], running[-1], average + running.sum(axis=0) / more
        steps, change, before = steps + more, np.abs((average - before).mean(axis=1)), average
        found = [samples.standard_mean(row) for row in average]
        values, errors = np.array([[own.value, own.error] for own in found]).T
        errors += tuning.RESOLUTION * np.abs(average).max()
        growth = (change - tuning.UNCHANGED * errors) / (np.abs(values) + tuning.TINY)
        spent = 2 * steps * stepper.cost * x.shape[1] > budget or runtime.current().expired
        if spent or ((growth <= tuning.CONVERGED).all() and steps >= memory):
            break
    doubt = Doubt.of_length(f"simulated differences in reward still changed after {steps:,} steps")
    estimates = map(Estimate, values.tolist(), (errors + change).tolist())
    changing = ~(growth <= tuning.SLOWING)
    return [doubt if c else own for own, c in zip(estimates, changing, strict=True)], steps
