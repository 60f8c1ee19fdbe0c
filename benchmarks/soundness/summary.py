"""The tables of the soundness benchmark, and what counts as its failure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from statistics import median

from scipy import stats

from benchmarks.harness import Outcome, figure
from benchmarks.soundness.deck import FAMILIES
from benchmarks.soundness.trial import Trial
from certify.report.text import table
from certify.results.numbers import MISSING

_LEAST_CHANCE = 1e-3  # false statistical claims fail the run if so many are less likely than this
_MEASURES = {"width": "{:.0e}", "gap": "{:.1%}", "steps": "{:.3g}"}
_HEADER = ("family", "model", "cases", "certified", "claims", "false", "false, sampled", *_MEASURES)


def _tightness(trials: Sequence[Trial], measure: str) -> str:
    values = [value for trial in trials for value in trial.tightness.get(measure, ())]
    return _MEASURES[measure].format(median(values)) if values else MISSING


def _cells(trials: Sequence[Trial]) -> list[str]:
    questions = sum(trial.questions for trial in trials)
    return [
        f"{len(trials):,}",
        f"{sum(trial.certified for trial in trials) / questions:.0%}" if questions else MISSING,
        f"{sum(trial.claims for trial in trials):,}",
        str(sum(len(trial.false) for trial in trials)),
        str(sum(len(trial.unlucky) for trial in trials)),
        *(_tightness(trials, measure) for measure in _MEASURES),
        figure(sum(trial.seconds for trial in trials) / len(trials)),
    ]


def _families(trials: Sequence[Trial]) -> str:
    rows = []
    for name, family in FAMILIES.items():
        if group := [trial for trial in trials if trial.family == name]:
            used = Counter(engine for trial in group for _, engine, _ in trial.engines)
            engines = ", ".join(engine for engine, _ in used.most_common()) or MISSING
            rows.append([name, family.model + ", linear" * family.linear, *_cells(group), engines])
    return table((*_HEADER, "CPU s", "engines"), [*rows, ["all", "", *_cells(trials), ""]])


def _engines(trials: Sequence[Trial]) -> str:
    counts = Counter(tuple(section) for trial in trials for section in trial.engines)
    rows = [
        [*pair, *(f"{counts[(*pair, grade)]:,}" for grade in ("proved", "statistical"))]
        for pair in sorted({section[:2] for section in counts})
    ]
    return table(("section", "engine", "proved", "statistical"), rows)


def _failures(trials: Sequence[Trial]) -> list[str]:
    found = [f"{t.name} gets a false certificate: {t.false[0]}" for t in trials if t.false]
    found += [f"{t.name} crashes: {t.crash.splitlines()[-1]}" for t in trials if t.crash]
    for trial in trials:  # a sampled test may fail on other draws, but is never refuted
        if trial.check == "refuted" or (trial.check == "inconclusive" and not trial.risk):
            found.append(f"{trial.name}: the check is {trial.check}")
    unlucky = [trial for trial in trials if trial.unlucky]
    if stats.poisson.sf(len(unlucky) - 1, sum(trial.risk for trial in trials)) < _LEAST_CHANCE:
        found += [f"{t.name} is false beyond the budget: {t.unlucky[0]}" for t in unlucky]
    return found


def summarise(trials: Sequence[Trial]) -> Outcome:
    checks = [trial.check for trial in trials if trial.check]
    linear = sum(FAMILIES[trial.family].linear for trial in trials) / len(trials)
    unlucky = [str(trial.name) for trial in trials if trial.unlucky]
    sentences = (
        f"Of {len(trials):,} cases, {linear:.0%} are linear, "
        f"{sum(bool(trial.false) for trial in trials)} have a false `proved` claim, and "
        f"{sum(bool(trial.crash) for trial in trials)} crash.",
        f"{sum(trial.risk > 0 for trial in trials):,} certificates rest on draws. "
        f"Their ledgers allow {sum(trial.risk for trial in trials):.2g} false ones in the mean, "
        f"and {len(unlucky)} are false" + f": {', '.join(unlucky)}" * bool(unlucky) + ".",
        f"`check` confirms {checks.count('confirmed'):,} of {len(checks):,} certificates.",
        f"The cases took {figure(sum(trial.seconds for trial in trials) / 60)} minutes of CPU.",
    )
    parts = [_families(trials), _engines(trials), "\n".join(sentences)]
    return Outcome("\n\n".join(parts), tuple(_failures(trials)))
