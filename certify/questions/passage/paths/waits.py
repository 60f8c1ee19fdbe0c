"""Plans the trials that bound the mean stopping time from every state."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, Literal, NamedTuple, TypeVar

import numpy as np

from certify.core import Bools, Floats, LimitReached, NotCertified
from certify.core.engines.paths.boxes import Cuts
from certify.core.graph import Node
from certify.core.interval import Box
from certify.core.model import draw
from certify.core.tape import Program
from certify.core.theorems.paths import distances
from certify.core.theorems.paths.waits import (
    Absorbed,
    Attracted,
    Drained,
    Recalled,
    Sweep,
    Wait,
    Wander,
    ball,
    overhang,
    pull_inequality,
    slab,
)
from certify.questions.passage.paths import tuning
from certify.questions.passage.paths.pilot import Pilot, extrapolated
from certify.questions.task import Task
from certify.search.cover import Goal
from certify.search.proofs import open_proof
from certify.simulation.points import PointProgram

Kind = TypeVar("Kind", bound=Wait, covariant=True)


class Planned(NamedTuple, Generic[Kind]):
    """`time` is about the bound that the trials will give, as a node in the state."""

    wait: Kind
    time: Node
    words: str


def _patience(longest: int) -> int:
    return int(np.clip(tuning.PATIENCE * longest, *tuning.TICKS))


def _best_length(stopped: Iterable[Bools], quiet: int, most: int) -> tuple[int, float]:
    """The ticks that give the least bound, and the chance of failure that a test would show."""
    shares = [0.0]
    for done in itertools.islice(stopped, most):
        shares.append(float(done.mean()))
        if shares[-1] >= tuning.ENOUGH_STOPPED and len(shares) > quiet / 2:
            break
    if shares[-1] < tuning.FEWEST_STOPPED:
        raise NotCertified(
            f"too few boxes of all starts had stopped after {len(shares) - 1:,} steps"
        )
    shown = np.array(shares) - tuning.TEST_MARGIN
    best = int(np.argmax(shown[1:] / (quiet + np.arange(1, len(shown))))) + 1
    return quiet + best, 1 - float(shown[best])


def _while_bounded(boxes: Iterable[tuple[Bools, Box]]) -> Iterator[Bools]:
    for tick, (stopped, box) in enumerate(boxes):
        stuck = tick == tuning.UNBOUNDED_TICKS and not stopped.any()
        if stuck and np.isinf(box.high - box.low).any(axis=0).all():
            raise NotCertified("the states that have not stopped lie in no bounded box")
        yield stopped


def _absorbed(pilot: Pilot, cuts: Cuts, longest: int) -> Planned[Absorbed]:
    sweep = Sweep(pilot.chain, pilot.question.until, pilot.running_box, cuts, narrowing=True)
    if cuts != Cuts() and not sweep.maps.can_cut:
        raise NotCertified("the boxes cannot be cut more finely")
    stopped = _while_bounded(sweep.follow(tuning.PILOT_TRIALS, 0, pilot.rng))
    ticks, q = _best_length(stopped, 0, _patience(longest))
    wait = Absorbed(ticks=ticks, trials=tuning.TRIALS, proof=open_proof(1), **cuts._asdict())
    words = f"{wait.trials:,} boxes of all the starts, followed for {ticks:,} ticks"
    return Planned(wait, wait.time(q, sweep.maps.rate), words)


def _centre(pilot: Pilot) -> list[float]:
    """A typical state at which paths stop."""
    ends = np.hstack([sample.ends for sample in pilot.samples.values()])
    return list(np.quantile(ends, 0.5, axis=1, method="nearest").tolist())


def _attracted(pilot: Pilot, forgotten: float) -> Planned[Attracted]:
    chain, centre, x = pilot.chain, _centre(pilot), pilot.visited
    factor, moved = distances.contraction(chain, tuple(centre))
    steps = pilot.stepper(x, draw(chain.noise, pilot.rng, x.shape[1]))[0] - x
    margin = tuning.MARGIN_SHARE * float(np.abs(steps).mean()) + 1e-100
    reach = moved / (1 - factor) + margin
    quiet = math.ceil(math.log1p(2 * reach / forgotten / margin) / -math.log(factor))
    if quiet > tuning.TICKS[1]:
        raise NotCertified(f"distances are only shown to shrink by a factor of {factor:.9g} a step")
    rounding = tuning.ROUNDING_SHARE * margin / (quiet + _patience(pilot.longest))
    wander = Wander(chain, pilot.question.until, centre, margin, rounding)
    stopped = wander.follow(tuning.PILOT_TRIALS, quiet, pilot.rng)
    ticks, q = _best_length(stopped, quiet, _patience(pilot.longest))
    sizes = {"margin": margin, "rounding": rounding, "quiet": quiet, "centre": centre}
    wait = Attracted(ticks=ticks, trials=tuning.TRIALS, proof=open_proof(1), **sizes)  # type: ignore[arg-type]
    words = f"{wait.trials:,} paths of {ticks:,} steps, to which every start comes close"
    return Planned(wait, wait.time(chain, q), words)


def _hits(pilot: Pilot, sweep: Sweep, size: Program, small: float) -> Floats:
    """The tick by which each of some boxes has stopped, and has been small."""
    times, boxes = np.ones(tuning.PILOT_TRIALS), sweep.follow(tuning.PILOT_TRIALS, 0, pilot.rng)
    shrunk = np.zeros(len(times), dtype=np.bool_)
    each = _patience(pilot.longest)
    patience = min(each * len(pilot.chain.axes), tuning.TICKS[1])  # one queue at a time
    for stopped, box in itertools.islice(boxes, patience):
        shrunk |= size.bounds(box).high[0] <= small
        times += ~(stopped & shrunk)
        if (stopped & shrunk).all():
            return times
    raise NotCertified(f"a ball of starts had not drained after {times.max() - 1:,.0f} steps")


def _drained(
    pilot: Pilot, norm: Literal["l1", "linf"], region: Box, effort: float
) -> Planned[Drained]:
    """The centre is at any finite end of the domain, where a queue is empty."""
    chain, until = pilot.chain, pilot.question.until
    distances.nonexpansive(chain, norm)
    ends = np.where(np.isfinite(chain.low), chain.low, chain.high)
    centre = np.where(np.isfinite(ends), ends, _centre(pilot)).tolist()
    size = Program([distances.distance(norm, chain.x, centre)], chain.x)
    held = Box.column(*region) if norm == "linf" else Box.point(pilot.visited)
    radius = tuning.BALL_MARGIN * float(size.bounds(held).high.max()) + 1e-100
    for _ in range(tuning.RADII):
        radius = float(math.ceil(radius)) if chain.integer.any() else radius
        sweep = Sweep(chain, until, ball(chain, centre, radius), Cuts())
        times, rate = _hits(pilot, sweep, size, radius / tuning.DRAINED_TO), sweep.maps.rate
        mean, spread = distances.displacement(chain, norm, centre, rate)
        # The failures that are allowed, times the ticks, are the square of this root.
        allowed = tuning.LOST_SHARE * radius
        root = 2 * allowed / (spread + math.sqrt(spread**2 + 4 * mean * allowed) + 1e-100)
        q = min(root**2 / (2 * times.max()), tuning.TEST_MARGIN)
        trials = max(math.ceil(tuning.TRIALS_A_FAILURE / (q + 1e-100)), tuning.TRIALS)
        ticks = math.ceil(extrapolated(times, (q + 1e-100) / tuning.RARER))
        if trials > tuning.MOST_TRIALS or trials * ticks > tuning.TICK_BUDGET * effort:
            raise NotCertified("a ball of starts drains too slowly to test", "Raise `--effort`.")
        boxes = next(sweep.follow(tuning.TRIALS, ticks - 1, pilot.rng))[1]
        inner = extrapolated(size.bounds(boxes).high[0], q / tuning.RARER) + 1e-100
        if inner <= 2 * allowed:
            wait = Drained(
                ticks=ticks,
                trials=trials,
                proof=open_proof(1),
                norm=norm,
                centre=centre,
                radius=radius,
                inner=inner,
                quiet=int(np.median(times)) - 1,
                **Cuts()._asdict(),
            )
            words = (
                f"{trials:,} balls of starts of radius {radius:.3g}, followed for {ticks:,} ticks"
            )
            return Planned(wait, wait.time(chain, q, rate), words)
        if not (radius := tuning.DRAINED_TO * inner) < 1e100:
            break
    raise NotCertified("no ball of starts was seen to shrink")


def _pull(pilot: Pilot, centre: list[float]) -> tuple[float, float]:
    """The mean overhang after a step: from a usual state, and as a share of a far state's."""
    chain, box, x = pilot.chain, pilot.running_box, pilot.visited
    size = PointProgram([overhang(chain.x, centre, box)], chain.x)

    def after(states: Floats) -> float:
        y = pilot.stepper(states, draw(chain.noise, pilot.rng, states.shape[1]))[0]
        return float(size.values(y).mean())

    usual, shares = after(x) + 1e-100, [0.0]
    for side, i in np.argwhere(np.isinf(np.array(box))):
        far = x[:, : tuning.PILOT_TRIALS].copy()
        far[i] = centre[i] + (2 * side - 1) * np.ceil(tuning.FAR_OUT * usual)
        shares.append(after(far) / float(size.values(far).mean()))
    return usual, float(np.max(shares))


def _recalled(pilot: Pilot, task: Task) -> Planned[Recalled]:
    chain, until, box = pilot.chain, pilot.question.until, pilot.running_box
    centre = np.quantile(pilot.visited, 0.5, axis=1, method="nearest").tolist()
    usual, share = _pull(pilot, centre)
    if not share < 1 - 1 / tuning.TICKS[1]:
        raise NotCertified("the unbounded coordinates are not pulled back")
    factor = (1 + share) / 2
    inequality = pull_inequality(chain, until, box, centre, factor)
    pull = task.attempt(inequality, [Goal(usual, usual)], tuning.PULL_EFFORT)
    s = max(pull.bounds[0], usual)
    if not (radius := tuning.RECALL_RADIUS * s / (1 - factor)) < 1e100:
        raise NotCertified("the pull on the unbounded coordinates was not verified")
    sweep = Sweep(chain, until, box, Cuts(), narrowing=True, among=slab(centre, radius, box))
    stopped = (done for done, _ in sweep.follow(tuning.PILOT_TRIALS, 0, pilot.rng))
    ticks, q = _best_length(stopped, 0, _patience(pilot.longest))
    wait = Recalled(
        ticks=max(ticks, math.ceil(1 / (1 - factor))),  # so that far starts come much closer
        trials=tuning.TRIALS,
        proof=open_proof(1),
        centre=centre,
        factor=factor,
        radius=radius,
        pull=pull.proof(),
        **Cuts()._asdict(),
    )
    starts = f"the starts within {radius:.3g} of a centre"
    words = f"{wait.trials:,} boxes of {starts}, followed for {wait.ticks:,} steps"
    return Planned(wait, wait.time(chain, box, q, s), words)


def plan(pilot: Pilot, region: Box, task: Task) -> Planned[Wait]:
    """For a bracket on u. `region` is about where paths will be followed."""
    effort = task.settings.effort
    return _first(
        lambda: _absorbed(pilot, Cuts(), pilot.longest),
        lambda: _attracted(pilot, tuning.FORGOTTEN),
        lambda: _drained(pilot, "linf", region, effort),
        lambda: _drained(pilot, "l1", region, effort),
        lambda: _absorbed(pilot, Cuts(*tuning.FINER_CUTS), pilot.longest),
        lambda: _recalled(pilot, task),
    )


def plan_tail(pilot: Pilot, longest: int) -> Planned[Absorbed | Attracted]:
    """For the tail of T, where a simulated path took at most `longest` steps. A ball that drains
    gives no tail on an unbounded domain, and on a bounded one a box of all starts does as well."""
    return _first(
        lambda: _absorbed(pilot, Cuts(), longest),
        lambda: _attracted(pilot, tuning.FORGOTTEN_IN_TAIL),
        lambda: _absorbed(pilot, Cuts(*tuning.FINER_CUTS), longest),
    )


def _first(*ways: Callable[[], Planned[Kind]]) -> Planned[Kind]:
    """The first kind of trial that serves."""
    failures = []
    for way in ways:
        try:
            return way()
        except LimitReached:
            raise
        except NotCertified as failure:
            failures.append(failure)
    raise NotCertified(
        f"no bound was found on the time to stop from every state: {failures[0]}, and the chain "
        "is not shown to contract or to drain",
        "If the chain has natural bounds, such as the sizes of buffers, put them in the model.",
    )
