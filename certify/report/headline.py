"""The first screen of an answer, as plain text that the report and the terminal both show."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tabulate import tabulate

from certify.case.case import Case
from certify.report.text import line, printable
from certify.results import Answer, numbers

_LAST = ("estimate", "grade", "confidence", "remark")  # these columns come last, in this order


class Headline(NamedTuple):
    """`notes` pairs a label with a sentence: why nothing is certified, what to try, what u is."""

    claim: str
    rows: list[dict[str, str]]
    notes: list[tuple[str, str]]


def headline(case: Case, name: str, answer: Answer) -> Headline:
    chain, question = case.chain, case.questions.get(name)
    status: dict[str, str] = {"grade": answer.grade}
    if answer.certified:
        status["confidence"] = str(answer.confidence).removesuffix(".0")
        sampled = f"Certified at confidence {answer.confidence}"
        claim = ("Proved" if answer.grade == "proved" else sampled) + answer.claim(chain, question)
    elif answer.grade == "estimate":
        claim = "Not certified: the figures below are estimates, with no guarantee."
    else:
        claim = "Not certified, and there is no usable estimate."
    notes = [("Why", answer.reason), ("What to try", answer.advice), *answer.notes(chain)]
    notes += [("Note", note) for note in case.notes]
    return Headline(
        " ".join([claim, *answer.caveats(chain, question)]),
        [row if "grade" in row else {**row, **status} for row in answer.figures(chain) or [{}]],
        [(label, text) for label, text in notes if text],
    )


def plain_text(case: Case, name: str, answer: Answer) -> str:
    top = headline(case, name, answer)
    header, rows = grid(top.rows)
    figures = tabulate(rows, header, disable_numparse=True)
    notes = (f"{label}: {line(text)}" for label, text in top.notes)
    return printable("\n".join([f"{answer.TITLE}. {top.claim}", figures, *notes]))


def columns(rows: Sequence[Mapping[str, object]]) -> list[str]:
    """Every key, in the order of the fullest row."""
    keys = dict.fromkeys(key for row in sorted(rows, key=len, reverse=True) for key in row)
    return sorted(keys, key=lambda key: _LAST.index(key) if key in _LAST else -1)


def grid(rows: Sequence[Mapping[str, str]]) -> tuple[list[str], list[list[str]]]:
    """The header and the cells of a table whose rows may lack some columns."""
    header = columns(rows)
    return header, [[row.get(key, numbers.MISSING) for key in header] for row in rows]
