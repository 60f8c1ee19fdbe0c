"""The first screen of an answer, as plain text that the report and the terminal both show."""

from __future__ import annotations

from dataclasses import dataclass

from certify.chain.model import Case, Chain, Convergence, State
from certify.report import numbers
from certify.results import (
    Answer,
    ConvergenceAnswer,
    FunctionAnswer,
    PoissonAnswer,
    PolynomialBound,
    Value,
)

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
_DISTANCE = "the Wasserstein-1 distance to the stationary law"


@dataclass(frozen=True)
class Headline:
    """`notes` pairs a label with a sentence: why nothing is certified, what to try, what u is."""

    claim: str
    header: Row
    rows: list[Row]
    notes: list[tuple[str, str]]


def headline(case: Case, name: str, answer: Answer) -> Headline:
    header, rows = _figures(case, name, answer)
    meaning = _MEANINGS.get(name) if any(row[0].startswith("u") for row in rows) else None
    notes = [("Why", answer.reason), ("What to try", answer.advice), ("Notation", meaning)]
    return Headline(
        _claim(case, name, answer), header, rows, [(label, text) for label, text in notes if text]
    )


def quantities(chain: Chain, name: str, answer: FunctionAnswer) -> list[tuple[str, Value]]:
    """Each value of the answer with its label, the one that the grade refers to first."""
    symbol = "density" if name == "density" else "u"
    values = [
        (f"{symbol} at {_state(chain, value.at)}" if value.at else symbol, value)
        for value in answer.values
    ]
    if isinstance(answer, PoissonAnswer):
        mean = "stationary mean" if answer.stationary else "long-run average"
        return [(mean, answer.mean), ("CLT variance", answer.variance), *values]
    return values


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


def _claim(case: Case, name: str, answer: Answer) -> str:
    if answer.grade == "none":
        return "Not certified, and there is no usable estimate."
    if not answer.certified:
        return "Not certified: the figures below are estimates, with no guarantee."
    grade = "Proved" if answer.grade == "proved" else f"Certified at confidence {answer.confidence}"
    if isinstance(answer, ConvergenceAnswer):
        return f"{grade}: from {_start(case)}, {_convergence_claim(answer)}."
    if name == "density":
        grade += " for the kernel as stored, divided by its mass"
    found = quantities(case.chain, name, answer) if isinstance(answer, FunctionAnswer) else []
    brackets = [(label, value.bracket) for label, value in found if value.bracket]
    if not brackets:
        return f"{grade}: the inequalities listed in the report hold at every state."
    label, bracket = brackets[0]
    subject = label if label.startswith("u") else f"the {label}"
    others = ", and the other brackets below hold too" if len(brackets) > 1 else ""
    return f"{grade}: {subject} lies in {numbers.interval(bracket)}{others}."


def _convergence_claim(answer: ConvergenceAnswer) -> str:
    if answer.best:
        bound = f"{numbers.up(answer.best.premultiplier)} * {numbers.rate(answer.best.rate)}^n"
    else:
        bound = polynomial(max(answer.polynomial, key=lambda entry: entry.order))
    return f"{_DISTANCE} after n steps is at most {bound}, for every n"


def _figures(case: Case, name: str, answer: Answer) -> tuple[Row, list[Row]]:
    confidence = numbers.MISSING if answer.confidence is None else str(answer.confidence)
    status = {"grade": answer.grade, "confidence": confidence.removesuffix(".0")}
    if isinstance(answer, FunctionAnswer):
        found = [
            (label, value)
            for label, value in quantities(case.chain, name, answer)
            if value.bracket or value.estimate is not None
        ]
        if any(value.bracket for _, value in found):
            header = ("quantity", "certified bracket", "width", "estimate", *status)
            return header, [_bracket_row(label, value, status) for label, value in found]
        if found:
            rows: list[Row] = [(label, numbers.near(v.estimate), "estimate") for label, v in found]
            return ("quantity", "estimate", "grade"), rows
    cells = _convergence_cells(answer) if isinstance(answer, ConvergenceAnswer) else {}
    cells |= status
    return tuple(cells), [tuple(cells.values())]


def _bracket_row(label: str, value: Value, status: dict[str, str]) -> Row:
    estimate, missing = numbers.estimate(value.estimate, value.bracket), numbers.MISSING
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
    if answer.estimated_rate is not None and not answer.certified:
        cells["estimated rate"] = numbers.near(answer.estimated_rate)
        cells["estimated gap"] = numbers.near(1 - answer.estimated_rate, numbers.DIGITS)
    return cells
