"""The long form of the property test: many random chains, each against its known truth."""

from __future__ import annotations

from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context

import numpy as np

from benchmarks.families import Specimen, draw
from benchmarks.harness import Options, Outcome, figure, timed
from certify.core import runtime
from certify.report.text import table
from certify.results.numbers import MISSING

_EFFORT = 0.25
_MIX = {  # chains in a thousand, by family and grade asked for; the cheaper, the more
    ("affine", "auto"): 230,
    ("affine", "statistical"): 30,
    ("random_slope", "auto"): 170,
    ("random_slope", "statistical"): 10,
    ("rare_expansion", "auto"): 100,
    ("monotone", "auto"): 70,
    ("monotone", "statistical"): 4,
    ("gaussian", "auto"): 220,
    ("lindley", "auto"): 10,
    ("non_normal", "auto"): 76,
    ("triangular", "auto"): 70,
    ("triangular", "statistical"): 10,
}
_HEADER = ("family", "grade asked", "chains", "stable", "certified", "false")
_TIGHTNESS = ("median share of gap", "least share", "median bound / distance", "mean time (s)")


@dataclass(frozen=True)
class Trial:
    """`share` is the certified gap over the true one, and `looseness` the least bound at n = 0
    over the known distance. Both are None without a geometric bound."""

    specimen: Specimen
    seconds: float
    certified: bool
    share: float | None
    looseness: float | None
    contradictions: list[str]


def _trial(family: str, grade: str, seed: int) -> Trial:
    specimen = draw(family, seed, effort=_EFFORT, grade=grade)
    with runtime.using(blocks=runtime.threads(1)):
        try:
            seconds, answer = timed(specimen.solve)
        except Exception as error:
            error.add_note(f"The chain was:\n{specimen.toml}")
            raise
    share = looseness = None
    if answer.bounds:
        share = (1 - min(bound.rate for bound in answer.bounds)) / (1 - specimen.rate)
        looseness = min(bound.premultiplier for bound in answer.bounds) / specimen.distances[0]
    wrong = specimen.contradictions(answer)
    return Trial(specimen, seconds, answer.certified, share, looseness, wrong)


def _cells(trials: list[Trial]) -> list[str]:
    counts = (
        len(trials),
        sum(trial.specimen.rate < 1 for trial in trials),
        sum(trial.certified for trial in trials),
        sum(bool(trial.contradictions) for trial in trials),
    )
    shares = [trial.share for trial in trials if trial.share is not None]
    ratios = [trial.looseness for trial in trials if trial.looseness is not None]
    tightness = [MISSING] * 3
    if shares:
        tightness = [f"{np.median(shares):.1%}", f"{min(shares):.1%}", figure(np.median(ratios))]
    seconds = sum(trial.seconds for trial in trials) / len(trials)
    return [*(f"{count:,}" for count in counts), *tightness, figure(seconds)]


def measure(options: Options) -> Outcome:
    count = options.chains or (8 if options.quick else 1000)
    deck = [kind for kind, weight in _MIX.items() for _ in range(weight)]
    kinds = [deck[k * len(deck) // count] for k in range(count)]
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        seconds, trials = timed(
            lambda: list(pool.map(_trial, *zip(*kinds, strict=True), range(count)))
        )
    groups: dict[tuple[str, str], list[Trial]] = {}
    failures = []
    for seed, (kind, trial) in enumerate(zip(kinds, trials, strict=True)):
        groups.setdefault(kind, []).append(trial)
        if trial.contradictions:
            path = options.out / f"false-{kind[0]}-{seed}.toml"
            path.write_text(trial.specimen.toml)
            failures.append(f"{path.name} gets a false certificate: {trial.contradictions[0]}")
    rows = [[*kind, *_cells(group)] for kind, group in {**groups, ("all", ""): trials}.items()]
    return Outcome(
        f"{table((*_HEADER, *_TIGHTNESS), rows)}\n\nThe run took {figure(seconds)} s.",
        tuple(failures),
    )
