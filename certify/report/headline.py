"""The first screen of an answer, as plain text that the report and the terminal both show."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

from certify.case.case import Case
from certify.core.interval import Bracket
from certify.core.model import Chain, Convergence, Density, State
from certify.core.theorems.convergence import PolynomialBound
from certify.results import ConvergenceAnswer, FunctionAnswer, PoissonAnswer, Run, Value, numbers

Row = tuple[str, ...]

TITLES = {
    "convergence": "Convergence",
    "passage": "First passage",
    "poisson": "Poisson's equation",
    "density": "Stationary density",
}
_MEANINGS = {
    "passage": "u is the expected sum of `reward` before `until` holds, plus `final`, with any "
    "`discount` applied. By default it is the expected number of steps.",
    "poisson": "u solves u - Pu = reward - mean, and is 0 at the first state of `at`.",
}
_PRECISION = 0.01  # the relative width that a bracket should have
_DISTANCE = "the Wasserstein-1 distance to the stationary law"


@dataclass(frozen=True)
class Headline:
    """`notes` pairs a label with a sentence: why nothing is certified, what to try, what u is."""

    claim: str
    header: Row
    rows: list[Row]
    notes: list[tuple[str, str]]


def headline(run: Run, name: str) -> Headline:
    answer = run.answers[name]
    header, rows = _figures(run, name)
    meaning = _MEANINGS.get(name) if any(row[0].startswith("u") for row in rows) else None
    notes = [("Why", answer.reason), ("What to try", answer.advice)]
    if answer.grade != "none":
        withheld: dict[str, list[str]] = {}
        for label, value in quantities(run, name):
            if value.withheld:
                withheld.setdefault(value.withheld, []).append(label)
        notes += [(f"No estimate of {'; '.join(labels)}", why) for why, labels in withheld.items()]
    notes.append(("Notation", meaning))
    claim = " ".join([_claim(run, name), *_caveats(run, name)])
    return Headline(claim, header, rows, [(label, text) for label, text in notes if text])


def quantities(run: Run, name: str) -> list[tuple[str, Value]]:
    """Each value of the answer with its label, the one that the grade refers to first."""
    answer, symbol = run.answers[name], "density" if name == "density" else "u"
    if not isinstance(answer, FunctionAnswer):
        return []
    values = [
        (f"{symbol} at {_state(run.case.chain, value.at)}" if value.at else symbol, value)
        for value in answer.values
    ]
    if isinstance(answer, PoissonAnswer):
        rate = run.answers.get("convergence")  # its certificate shows that the law is unique
        unique = answer.stationary and rate is not None and rate.certified
        mean = "stationary mean" if unique else "long-run average"
        return [(mean, answer.mean), ("CLT variance", answer.variance), *values]
    return values


def _is_wide(bracket: Bracket, scale: float) -> bool:
    size = abs(bracket.lower + bracket.upper) / 2
    if bracket.lower <= 0 <= bracket.upper:
        size = max(size, scale)
    return bracket.upper - bracket.lower > _PRECISION * size


def _caveats(run: Run, name: str) -> Iterator[str]:
    answer, question = run.answers[name], run.case.questions.get(name)
    if isinstance(answer, FunctionAnswer):
        brackets = [value.bracket for value in answer.main if value.bracket]
        if wide := sum(_is_wide(bracket, answer.scale) for bracket in brackets):
            subject = (
                "The bracket is" if len(brackets) == 1 else f"{wide} of {len(brackets)} brackets"
            )
            verb = "" if len(brackets) == 1 else " is" if wide == 1 else " are"
            yield f"{subject}{verb} wider than the {_PRECISION:.0%} aimed at."
    given = isinstance(question, Density) and question.kernel is not None
    if given and run.case.chain.step is not None and answer.grade != "none":
        yield "The given `kernel` was used in place of the step, and the two were not compared."


def polynomial(bound: PolynomialBound) -> str:
    factors = ["(1 + n)", *(f"(1 + n/{k})" for k in range(2, bound.order))][: bound.order - 1]
    product = f"({' '.join(factors)})" if len(factors) > 1 else "".join(factors)
    return numbers.up(bound.constant) + (f" / {product}" if factors else "")


def _state(chain: Chain, state: State) -> str:
    pairs = zip(chain.axes, state, strict=True)
    return ", ".join(f"{axis.name} = {str(float(x)).removesuffix('.0')}" for axis, x in pairs)


def _start(case: Case) -> str:
    question = case.questions.get("convergence")
    if not isinstance(question, Convergence) or question.start is None:
        return "every start"
    if len(question.start) <= 4 and all(node.op == "const" for node in question.start):
        return _state(case.chain, tuple(node.data for node in question.start))
    return "the given random start" if question.start_noise else "the given start"


def _claim(run: Run, name: str) -> str:
    case, answer = run.case, run.answers[name]
    if answer.grade == "none":
        return "Not certified, and there is no usable estimate."
    if not answer.certified:
        return "Not certified: the figures below are estimates, with no guarantee."
    grade = "Proved" if answer.grade == "proved" else f"Certified at confidence {answer.confidence}"
    if isinstance(answer, ConvergenceAnswer):
        return f"{grade}: from {_start(case)}, {_convergence_claim(answer)}."
    if name == "density":
        grade += " for the kernel as stored, divided by its mass"
    brackets = [(label, value.bracket) for label, value in quantities(run, name) if value.bracket]
    if not brackets:
        return f"{grade}: the inequalities listed in the report hold at every state."
    label, bracket = brackets[0]
    subject = label if label.startswith("u") else f"the {label}"
    others = ", and the other brackets below hold too" if len(brackets) > 1 else ""
    if label == "long-run average":
        subject = "from every start, " + subject
    return f"{grade}: {subject} lies in {numbers.interval(bracket)}{others}."


def _convergence_claim(answer: ConvergenceAnswer) -> str:
    if answer.best:
        bound = f"{numbers.up(answer.best.premultiplier)} * {numbers.rate(answer.best.rate)}^n"
    else:
        bound = polynomial(max(answer.polynomial, key=lambda entry: entry.order))
    return f"{_DISTANCE} after n steps is at most {bound}, for every n"


def _figures(run: Run, name: str) -> tuple[Row, list[Row]]:
    answer = run.answers[name]
    confidence = numbers.MISSING if answer.confidence is None else str(answer.confidence)
    status = {"grade": answer.grade, "confidence": confidence.removesuffix(".0")}
    if isinstance(answer, FunctionAnswer):
        found = [
            (label, value)
            for label, value in quantities(run, name)
            if value.bracket or value.estimate is not None
        ]
        if any(value.bracket for _, value in found):
            header = ("quantity", "certified bracket", "width", "estimate", *status)
            return header, [_bracket_row(label, value, status) for label, value in found]
        if found:
            rows: list[Row] = [
                (label, numbers.estimate(v.estimate, v.error), "estimate") for label, v in found
            ]
            return ("quantity", "estimate", "grade"), rows
    cells = _convergence_cells(answer) if isinstance(answer, ConvergenceAnswer) else {}
    cells |= status
    return tuple(cells), [tuple(cells.values())]


def _bracket_row(label: str, value: Value, status: dict[str, str]) -> Row:
    estimate, missing = (
        numbers.estimate(value.estimate, value.error, value.bracket),
        numbers.MISSING,
    )
    if value.bracket is None:
        return label, missing, missing, estimate, "estimate", missing
    bracket = numbers.interval(value.bracket), numbers.width(value.bracket)
    return label, *bracket, estimate, *status.values()


def _convergence_cells(answer: ConvergenceAnswer) -> dict[str, str]:
    cells = {}
    if answer.best:
        cells["rate"] = numbers.rate(answer.best.rate)
        cells["gap"] = numbers.gap(answer.best.rate)
        cells["pre-multiplier"] = numbers.up(answer.best.premultiplier)
        smallest = min(bound.rate for bound in (answer.best, *answer.bounds))
        if smallest < answer.best.rate:
            cells["largest gap of any bound"] = numbers.gap(smallest)
    if answer.steps is not None:
        cells[f"steps to {answer.tolerance}"] = f"{answer.steps:,}"
    return cells if answer.certified else cells | convergence_estimates(answer)


def convergence_estimates(answer: ConvergenceAnswer) -> dict[str, str]:
    cells = {}
    if answer.estimated_rate is not None:
        error = answer.estimated_rate_error
        cells["estimated rate"] = numbers.estimate(answer.estimated_rate, error)
        cells["estimated gap"] = numbers.estimate(1 - answer.estimated_rate, error)
    if answer.estimated_steps is not None:
        error = math.ceil(answer.estimated_steps_error or 0)
        steps = numbers.estimate(answer.estimated_steps, error).replace(".0", "")
        cells[f"estimated steps to {answer.tolerance}"] = steps
    return cells
