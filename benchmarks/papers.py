"""The seven experiments of the two papers, in both loops; and networks against splines.

Every run is saved in the folder `papers` of `--out`, so an interrupted benchmark goes on where it
stopped. Delete that folder to measure again.
"""

from __future__ import annotations

import json
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import certify
from benchmarks import answers
from benchmarks.answers import Printed
from benchmarks.harness import CASES, Options, Outcome, figure
from certify.report import data
from certify.report.text import table
from certify.results import numbers

_LOOPS = ("batched", "single")
_QUICK_CASES, _QUICK = ("regulated_walk", "bernoulli_poisson"), {"effort": 0.05, "width": 16}
_CHECK = ("Maximum", "Mean", "Standard deviation")
_THEOREM_3 = "The paper's Theorem 3, unverified"

# As printed: max V; the maximum, mean and deviation of KV - V; Theorem 3's gap and C. The paper
# prints the first mean as -0.9999, and no rate for the walk, whose gap here is 0.0662 / 0.972.
_PUBLISHED = {
    "logistic_sgd": ("91.87", "-0.0986, -0.0999, 0.0003", "0.00107, 8.1"),
    "tandem_fluid": ("3.78", "-0.0668, -0.0989, 0.0097", "0.017, 5.67"),
    "regulated_walk": ("0.972", "-0.0662, -0.0964, 0.0106", "0.068"),
}


class _Experiment(NamedTuple):
    """`right` has the values at the case's states, to within the relative `error`. `reward`
    replaces that of the case."""

    case: str
    question: str
    right: tuple[float, ...]
    error: float = 0.0
    reward: str | None = None


# The hitting times come from 10^7 paths, and their errors are four standard errors.
_EXPERIMENTS = (
    _Experiment("fluid_hitting", "passage", (24.334, 10.017, 11.827, 7.718), 1.2e-3),
    _Experiment("gg2_queue", "passage", (2.9404, 6.6159, 11.1181, 3.7985), 1.3e-3),
    _Experiment("bernoulli_poisson", "poisson", (0, 1, 2), reward="x"),
    _Experiment("bernoulli_poisson", "poisson", (0, 2 / 3, 2), reward="x ** 2"),
    _Experiment("gibbs_density", "density", (0.36, 0.135, 0.241171875)),
)


class _Runs:
    """Runs one question at a time, and checks its certificate."""

    def __init__(self, options: Options) -> None:
        self._options, self.failures = options, list[str]()
        self._folder = options.scratch if options.quick else options.out / "papers"
        self._folder.mkdir(exist_ok=True)

    def wanted(self, case: str) -> bool:
        return case in _QUICK_CASES or not self._options.quick

    def _measure(self, file: Path, question: str, settings: dict[str, Any]) -> Printed:
        case = certify.load_case(file)
        case = replace(case, questions={question: case.questions[question]})
        began = time.process_time()
        run = certify.run(case, **settings | (_QUICK if self._options.quick else {}))
        seconds = time.process_time() - began
        check = certify.check(run.certificate).outcome if run.certificate else None
        answer = run.answers[question]
        rows = dict((*answer.facts, *answer.estimates))
        return data.answers(run)[question] | {"rows": rows, "seconds": seconds, "check": check}

    def __call__(self, file: Path, question: str, **settings: Any) -> Printed:
        name = "-".join([file.stem, question, *settings.values()])
        saved = self._folder / f"{name}.json"
        if not saved.exists():
            saved.write_text(json.dumps(self._measure(file, question, settings)))
        found: Printed = json.loads(saved.read_text())
        if found["check"] not in ("confirmed", None):
            self.failures.append(f"{name}: the check is {found['check']}")
        return found

    def paper(self, file: Path, question: str, loop: str) -> Printed:
        return self(file, question, method="paper", paper_loop=loop)


def _rates(runs: _Runs) -> str:
    rows, orders = [], []
    for case in filter(runs.wanted, _PUBLISHED):
        rows.append([case, "the paper", *_PUBLISHED[case], *[numbers.MISSING] * 2])
        for loop in _LOOPS:
            found = runs.paper(CASES / f"{case}.toml", "convergence", loop)
            own = found["rows"]
            gap, _, C = own[_THEOREM_3].partition("(gap ")[2].partition(") and C = ")
            check = ", ".join(own[f"{name} of KV - V"] for name in _CHECK)
            certified = answers.summary("convergence", found) if found["check"] else "none"
            theorem, seconds = f"{gap}, {C}" if gap else "none", figure(found["seconds"])
            rows.append([case, loop, own["Maximum of V"], check, theorem, certified, seconds])
            estimated = [v.partition(",")[0] for k, v in own.items() if "Theorem 4" in k]
            if estimated:
                estimated = [text.removeprefix("C = ") for text in estimated]
                constants = [numbers.up(bound["constant"], 3) for bound in found["polynomial"]]
                orders.append([case, loop, "; ".join(estimated), "; ".join(constants) or "none"])
    header = ("case", "from", "max V", "KV - V: max, mean, sd", "Theorem 3: gap, C", "certified")
    return (
        f"{table((*header, 'CPU (s)'), rows)}\n\nTheorem 4's constants, at the case's orders:\n\n"
        f"{table(('case', 'loop', 'estimated', 'certified'), orders)}"
    )


def _file(experiment: _Experiment, scratch: Path) -> Path:
    file = CASES / f"{experiment.case}.toml"
    if experiment.reward is None:
        return file
    changed = scratch / f"{experiment.case}_{_EXPERIMENTS.index(experiment)}.toml"
    changed.write_text(file.read_text().replace('"x ** 2"', f'"{experiment.reward}"'))
    return changed


def _functions(runs: _Runs, scratch: Path) -> str:
    rows = []
    for experiment in (e for e in _EXPERIMENTS if runs.wanted(e.case)):
        case, question, right, error, reward = experiment
        name = f"{case}, r = {reward}" if reward else case
        rows.append([name, "right", "; ".join(f"{v:.4g}" for v in right), *[numbers.MISSING] * 3])
        for loop in _LOOPS:
            found = runs.paper(_file(experiment, scratch), question, loop)
            pairs = list(zip(found["values"], right, strict=True))
            for value, true in pairs:
                low, high, room = value["lower"], value["upper"], error * abs(true) + 1e-12
                if (low is not None and low > true + room) or (
                    high is not None and high < true - room
                ):
                    runs.failures.append(f"{name}, {loop}: {true} is outside its bracket")
            learned, worst = "none", numbers.MISSING
            if all(value["estimate"] is not None for value, _ in pairs):
                learned = "; ".join(f"{value['estimate']:.4g}" for value, _ in pairs)
                worst = f"{max(abs(v['estimate'] / true - 1) for v, true in pairs if true):.2%}"
            certified = answers.summary(question, found) if found["check"] else "none"
            rows.append([name, loop, learned, worst, certified, figure(found["seconds"])])
    header = ("case", "from", "values at the case's states", "largest error", "certified")
    return table((*header, "CPU (s)"), rows)


def _learners(runs: _Runs) -> str:
    """Chains on integers are left out, since their states are listed and nothing is trained."""
    rows = []
    for file in sorted(CASES.glob("*.toml")):
        case = certify.load_case(file)
        if case.chain.integer.all() or not runs.wanted(file.stem):
            continue
        for question in (name for name in case.questions if name != "mixing"):
            row = [file.stem]
            for learner in ("spline", "network"):
                found = runs(file, question, learner=learner)
                result = answers.summary(question, found) if found["check"] else "not certified"
                row += [result, figure(found["seconds"])]
            rows.append(row)
    return table(("case", "spline", "CPU (s)", "network", "CPU (s)"), rows)


def measure(options: Options) -> Outcome:
    runs = _Runs(options)
    for loop in _LOOPS:  # so that no row pays for imports and compilation
        certify.run(CASES / "regulated_walk.toml", method="paper", paper_loop=loop, **_QUICK)
    parts = (
        f"The convergence paper:\n\n{_rates(runs)}",
        f"The first-transition paper:\n\n{_functions(runs, options.scratch)}",
        f"The default method, with `--learner`:\n\n{_learners(runs)}",
    )
    return Outcome("\n\n".join(parts), tuple(runs.failures))
