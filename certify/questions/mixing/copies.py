"""An estimate of the mixing time, from copies that share their noise: one from the start, and one
from the end of a long run. The share that have not met exactly estimates a bound on the distance.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from certify.case.opaque import Opaque
from certify.core import Floats, NotCertified, runtime
from certify.core.engines.paths.boxes import Cuts, Maps, maps_of
from certify.core.interval import Box
from certify.core.model import Chain, Support
from certify.core.theorems.distance import Mixing
from certify.questions.mixing.meetings import MeetingTimes, span, stages
from certify.questions.task import Task
from certify.search.boxes import affordable
from certify.simulation.stepper import Stepper, first_states

_PROBE_BUDGET, _BUDGET = 6e9, 1e10  # operations at effort 1: to find the time scale, and to measure
_PROBE_PATHS, _PATHS = 96, (192, 3072)  # the latter are the fewest and the most
_FIRST_TICKS, _MOSTLY = 16, 0.9  # a probe doubles its length until this share of its pairs meet
_BURN_IN, _LONGEST = 2, 8  # the long run, and the longest wait for a meeting, in probes' lengths
# Reals whose relative gap is between these have come close. Below, they are equal but for rounding.
_EQUAL, _CLOSE = 1e-13, 1e-6
_FEWEST_FOLLOWED = 64  # a simulator shares its noise only between large batches
# Unbounded rates are bounded within each of these distances of the start, until no path leaves.
_REACHES = 16 * 2 ** np.arange(10)


class _Outgrown(Exception):
    """A path left the states on which the rates were bounded."""


class _Mover:
    """Moves copies of some paths, side by side in the columns, with the same noise. Events need
    slots to share their noise, and moves make a large integer chain much faster."""

    def __init__(self, chain: Chain, reach: Box | None) -> None:
        self._maps, self._reach, self.work = None, reach, 0.0
        if reach is not None:
            ends = zip(chain.axes, *reach, strict=True)
            axes = tuple(replace(a, low=max(a.low, p), high=min(a.high, q)) for a, p, q in ends)
            self._maps = Maps(chain, Support(axes, chain.noise))
        elif not isinstance(chain, Opaque) and (chain.speed or chain.integer.all()):
            self._maps = maps_of(chain).cutting(Cuts(0, 1))
        else:
            self._stepper = Stepper(chain)
        self.rate = self._maps.rate if self._maps else None

    def __call__(self, x: Floats, ticks: int, rng: np.random.Generator, copies: int = 1) -> Floats:
        if (maps := self._maps) is None:
            self.work += self._stepper.cost * ticks * x.shape[1]
            return self._stepper.after(x, ticks, rng, copies)
        seed, found = int(rng.integers(2**63)), []
        for own in np.split(x, copies, axis=1):
            same = np.random.default_rng(seed)
            boxes, work = maps.counted(maps.holding(Box.point(own)), ticks, same)
            found.append(maps.states(boxes).low)
            self.work += work
        x = np.hstack(found)
        if self._reach and ((self._reach.low > x.T) | (self._reach.high < x.T)).any():
            raise _Outgrown
        return x


def _spread_out(chain: Chain, usual: Floats, rng: np.random.Generator) -> Floats:
    """In turn the lowest corner, the highest and a random state. `usual` stands in for an infinite
    end. Long runs start from these, so that a mode which the start never leaves is noticed."""
    low, high = (np.where(np.isfinite(e), e, usual.T).T for e in (chain.low, chain.high))
    whole = chain.integer[:, None]
    x = low + rng.random(usual.shape) * (high - low + whole)
    return np.choose(np.arange(x.shape[1]) % 3, [low, high, np.where(whole, np.floor(x), x)])


def _couple(
    move: _Mover, x: Floats, y: Floats, most: int, rng: np.random.Generator
) -> tuple[Floats, float]:
    """The tick at which each pair met, and the share of the pairs that only came close."""
    met, followed = np.full(x.shape[1], np.inf), np.arange(x.shape[1])
    close, done, faded = np.zeros(x.shape, dtype=np.bool_), 0, np.zeros(len(met), dtype=np.bool_)
    for ticks in stages():
        x, y = np.split(move(np.hstack([x, y]), ticks - done, rng, 2), 2, axis=1)
        size = np.abs(x) + np.abs(y)
        gap, done = np.abs(x - y) / (size + size.mean(axis=1, keepdims=True) + 1e-300), ticks
        equal = gap <= _EQUAL
        close = np.where(equal, close, (gap < _CLOSE) & (np.abs(x - y) < 1))
        together, waiting = equal.all(axis=0), np.isinf(met[followed]) & ~faded[followed]
        faded[followed[together & waiting & close.any(axis=0)]] = True
        met[followed[together & waiting & ~close.any(axis=0)]] = ticks
        if not (waiting := waiting & ~together).any() or ticks >= most:
            break
        if waiting.sum() >= _FEWEST_FOLLOWED:
            x, y, close = x[:, waiting], y[:, waiting], close[:, waiting]
            followed = followed[waiting]
    faded[followed[waiting & close.any(axis=0)]] = True
    return met, float(faded.mean())


def _estimate(chain: Chain, question: Mixing, task: Task, move: _Mover) -> MeetingTimes:
    rng, budget = task.rng, affordable(_PROBE_BUDGET + _BUDGET, task.settings)

    def starts(count: int) -> Floats:
        x = first_states(chain, question, count, rng)
        return x if question.start is not None else _spread_out(chain, x, rng)

    def long_runs(count: int, ticks: int) -> Floats:
        y = np.array(move(_spread_out(chain, starts(count), rng), ticks, rng))
        y[:, ::2] = move(y[:, ::2].copy(), 1, rng)  # so that a period keeps some pairs apart
        return np.roll(y, 1, axis=1)  # so that no copy's partner began where it does

    ticks, y = _FIRST_TICKS, long_runs(_PROBE_PATHS, _FIRST_TICKS)
    while True:
        met, faded = _couple(move, starts(_PROBE_PATHS), y, ticks, rng)
        if np.isfinite(met).mean() >= _MOSTLY:
            break
        if faded >= 1 / 2:
            raise NotCertified("copies that share their noise come close, but do not meet exactly")
        if move.work > budget * _PROBE_BUDGET / (_PROBE_BUDGET + _BUDGET) / 2 or (
            runtime.current().expired
        ):
            apart, within = np.isinf(met).mean(), span(chain, ticks / (move.rate or 1))
            raise NotCertified(
                f"{apart:.0%} of the pairs of copies that share their noise had not met in {within}"
            )
        y, ticks = move(y, ticks, rng), 2 * ticks
    count = int(np.clip((budget - move.work) / move.work * _PROBE_PATHS, *_PATHS))
    met, _ = _couple(move, starts(count), long_runs(count, _BURN_IN * ticks), _LONGEST * ticks, rng)
    groups = [met] if question.start is not None else [met[k::3] for k in range(3)]
    found = [MeetingTimes.of(group, move.rate, rng) for group in groups]
    worst = max(found, key=lambda times: times.exceeded_by(question.tolerance))
    if np.isinf(worst.exceeded_by(question.tolerance)):
        within = span(chain, _LONGEST * ticks / (move.rate or 1))
        raise NotCertified(
            f"too many copies that share their noise had not met exactly in {within}"
        )
    return worst


def meeting_times(chain: Chain, question: Mixing, task: Task) -> MeetingTimes:
    """From the start or, with none, from the worst of some. It raises why there are none."""
    if question.start is None and not chain.bounded:
        raise NotCertified(
            "an unbounded domain has no worst start to simulate", "Give `[mixing]` a `start`."
        )
    runtime.current().progress("coupling copies")
    try:
        move = _Mover(chain, None)
    except NotCertified:
        if chain.bounded or chain.speed is None:
            raise
    else:
        return _estimate(chain, question, task, move)
    seen = _spread_out(chain, first_states(chain, question, _PROBE_PATHS, task.rng), task.rng)
    for reach in _REACHES:
        move = _Mover(chain, Box(seen.min(axis=1) - reach, seen.max(axis=1) + reach))
        try:
            return _estimate(chain, question, task, move)
        except _Outgrown:
            continue
    raise NotCertified(f"simulated paths went further than {reach:,} from the start")
