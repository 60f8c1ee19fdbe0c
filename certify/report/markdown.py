"""The report: each answer's first screen, then everything needed to judge and repeat it."""

from __future__ import annotations

import math
import platform
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import PurePath

from certify.case.case import Case
from certify.report import exhibits
from certify.report.headline import grid, headline
from certify.report.text import code_block, escape, prose, slug, table
from certify.results import Answer, Plot, Run, is_left_out, numbers

_PACKAGES = ("markov-certify", "numpy", "scipy", "numba", "torch", "python-flint")
_GRADES = {
    "proved": "`proved` means that the claims were established with no sampling.",
    "statistical": "`statistical` means that the claims hold, unless an event of probability at "
    "most 1 - confidence occurred in the verifier's own draws. The error ledgers share it out.",
}
_TRUSTED = (
    "IEEE 754 double arithmetic with rounding to nearest.",
    "Arb, for the noise laws' probabilities and tails.",
    "The C library's exp, log, log1p, pow, sin, cos, tanh and erfc, to within 32 ulp.",
    "NumPy's exp, expm1, log, log1p, power, sin and cos, to within 32 ulp.",
    "NumPy's and SciPy's matrix products, in any order of summation, and SciPy's graph routines.",
    "The model as stored, with its constants as doubles.",
)
_DRAWS = "NumPy's random draws, treated as ideal (for the grade `statistical` only)."


def summary(run: Run, name: str) -> str:
    """The first screen of one answer: the claim, its figures, and why if there is no claim."""
    top = headline(run.case, name, run.answers[name])
    notes = (f"**{escape(label)}:** {prose(text)}" for label, text in top.notes)
    return "\n\n".join([f"**{prose(top.claim)}**", table(*grid(top.rows)), *notes])


def figure_name(question: str, plot: Plot) -> str:
    return f"{question}-{slug(plot.name)}"


def report(run: Run, certificate: str) -> str:
    """The whole report. `certificate` is the name of the certificate's file, if there is one."""
    case = run.case
    blocks = [f"# {escape(case.title)}"]
    for name, answer in run.answers.items():
        blocks += [f"## {answer.TITLE}", summary(run, name)]
    if run.certificate is not None:
        blocks.append(
            f"Certified figures are rounded outwards. To derive them again from "
            f"[the certificate]({certificate}), run `certify check {certificate}`."
        )
    if case.source:
        blocks += ["## Model", code_block(case.source)]
        shapes = [(name, " x ".join(map(str, shape)) or "1") for name, shape in case.shapes.items()]
        blocks += _section("Data", ("array", "shape"), shapes)
    for name, answer in run.answers.items():
        if details := list(_details(name, answer)):
            blocks += [f"## {answer.TITLE} in detail", *details]
    return "\n\n".join([*blocks, *_trusted_base(run), *_provenance(case)]) + "\n"


def _section(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    return [f"### {title}", table(header, rows, cell=prose)] if rows else []


def _details(name: str, answer: Answer) -> Iterator[str]:
    for title, entries in answer.tables():
        yield from _section(title, *grid(entries))
    yield from _section("Premises", ("premise", "how it was established"), answer.premises)
    yield from _section("Computation", ("item", "value"), answer.facts)
    yield from _section("Estimates, with no guarantee", ("quantity", "estimate"), answer.estimates)
    yield from _section("Error ledger", ("statement", "chance of error allowed"), _ledger(answer))
    if answer.plots:
        yield "### Figures"
    for plot in answer.plots:
        if is_left_out(plot):
            yield escape(plot.caption)
        else:
            yield exhibits.markdown(plot, figure_name(name, plot))


def _ledger(answer: Answer) -> list[tuple[str, str]]:
    """Tests of the same statement, for different witnesses, share a row."""
    charges = defaultdict(list)
    for charge in answer.ledger:
        charges[charge.statement].append(charge.probability)
    rows = [
        (statement + f" ({len(each)} tests)" * (len(each) > 1), math.fsum(each))
        for statement, each in charges.items()
    ]
    if len(rows) > 1:
        rows.append(("total", math.fsum(charge.probability for charge in answer.ledger)))
    return [(statement, numbers.near(probability, 3)) for statement, probability in rows]


def _trusted_base(run: Run) -> list[str]:
    grades = {answer.grade for answer in run.answers.values() if answer.certified}
    grades |= {"statistical" for answer in run.answers.values() if answer.ledger}
    if not grades and run.certificate is None:  # the law of T may be proved though u is not
        return []
    trusted = [*_TRUSTED, _DRAWS] if "statistical" in grades else _TRUSTED
    return [
        "## Trusted base",
        *(_GRADES[grade] for grade in sorted(grades)),
        "No search, training or estimate is trusted. The claims rest on the verifier's code and:",
        "\n".join(f"- {item}" for item in trusted),
    ]


def _provenance(case: Case) -> list[str]:
    settings = [(key, str(v)) for key, v in asdict(case.settings).items() if v is not None]
    versions = [("Python", platform.python_version()), *((p, version(p)) for p in _PACKAGES)]
    inputs = [
        (PurePath(file).name if PurePath(file).is_absolute() else file, digest)
        for file, digest in case.inputs.items()
    ]
    return [
        "## Reproducing this run",
        *_section("Settings", ("setting", "value"), settings),
        *_section("Versions", ("package", "version"), versions),
        *_section("Inputs", ("file", "SHA-256"), inputs),
    ]
