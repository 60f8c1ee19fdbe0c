"""Plants faults in a copy of the core, one at a time, and finds the test that catches each.

Each fault is a slip on the unsound side: it neither crashes nor merely loosens a bound.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import pytest

from benchmarks.harness import CASES, Options, Outcome
from certify.report.text import table

ROOT = CASES.parent
_COPIED = ("certify", "tests", "benchmarks", "cases", "docs", "reports", "pyproject.toml")
_TIME_LIMIT = 1800  # seconds for one run of pytest, since a fault may cause an endless loop


@dataclass(frozen=True)
class Fault:
    """`right` becomes `wrong` in a `file` under certify/core. `tests` are paths under tests."""

    part: str
    slip: str
    file: str
    right: str
    wrong: str
    tests: tuple[str, ...]

    def planted(self, root: Path) -> str:
        """The text of the file with the fault in it."""
        source = (root / "certify" / "core" / self.file).read_text(encoding="utf-8")
        if (count := source.count(self.right)) != 1:
            raise ValueError(f"{self.right!r} occurs {count} times in {self.file}, and not once")
        return source.replace(self.right, self.wrong)


FAULTS = (
    Fault(
        "rounding",
        "A product that underflows is taken to be exact",
        "interval/rounding.py",
        "(fma(a, b, -p) <= 0) & (abs(p) > _UNDERFLOW)",
        "fma(a, b, -p) <= 0",
        ("core/interval", "core/graph/test_operators.py"),
    ),
    Fault(
        "laws",
        "A truncated normal's tail is not divided by the mass that is kept",
        "model/laws/truncated.py",
        "self._normal._beyond(start, degree, rate, sign) / self._mass",
        "self._normal._beyond(start, degree, rate, sign)",
        ("core/model/test_laws.py", "core/engines/test_tails.py"),
    ),
    Fault(
        "premises",
        "A term that two branches use need be defined only where both are taken",
        "model/premises.py",
        'apply("max", known, condition)',
        'apply("min", known, condition)',
        ("core/model/test_premises.py", "core/model/test_refutation.py"),
    ),
    Fault(
        "cells",
        "One draw's tail is not multiplied by the other draws' moments",
        "engines/cells/tails.py",
        "t * w * _UP_MANY",
        "t * _UP_MANY",
        ("core/engines/test_tails.py", "core/engines/test_expectations.py"),
    ),
    Fault(
        "matrix",
        "A product of matrices forgets the error of its left factor",
        "engines/matrix/powers.py",
        "(self.error + added) * (1 + 8 * EPSILON)",
        "added * (1 + 8 * EPSILON)",
        ("core/engines/test_powers.py", "questions/test_listed_exactly.py"),
    ),
    Fault(
        "shells",
        "Where a step expands, its growth is read at the shell's inner radius",
        "engines/shells/drift.py",
        "psi(q * shell.high) / high",
        "psi(q * shell.low) / low",
        ("core/engines/test_shells_lemmas.py", "questions/convergence/test_shells.py"),
    ),
    Fault(
        "series",
        "The sine has slope at most 1 on a complex disc too",
        "engines/series/discs.py",
        "np.sin(a.mid), np.expm1(a.radius)",
        "np.sin(a.mid), a.radius",
        ("core/engines/test_series.py",),
    ),
    Fault(
        "grids",
        "A residual's size is read from its upper end alone",
        "theorems/grid/means.py",
        "np.maximum(-low, high)",
        "np.abs(high)",
        ("questions/test_grids.py",),
    ),
    Fault(
        "pairs",
        "Two copies meet when their proposals do, even if one is rejected",
        "engines/pairs/coupling.py",
        "met & surely(test), lost",
        "met, lost",
        ("core/engines/pairs/test_couplings.py",),
    ),
    Fault(
        "paths",
        "The bias from clipping payoffs is counted for one step only",
        "engines/paths/walker.py",
        "above(cut.steps * (chance * (arb(high) - low) + found.rest))",
        "above(chance * (arb(high) - low) + found.rest)",
        ("core/engines/test_controls.py", "questions/passage/test_paths.py"),
    ),
    Fault(
        "ledger",
        "Each look at a sample spends the whole risk",
        "engines/looks.py",
        "draws.branch(0, 1 if self.anytime else 1 / len(self.growth)).risk",
        "draws.branch(0).risk",
        (
            "core/engines/test_engines.py",
            "core/engines/test_calibration.py",
            "questions/mixing/test_burn_in.py",
        ),
    ),
    Fault(
        "checker",
        "A stated bound on a distance passes if its rate or its pre-multiplier does",
        "theorems/convergence.py",
        "k.rate <= self.rate and k.premultiplier",
        "k.rate <= self.rate or k.premultiplier",
        ("questions/test_listed.py", "core/certificate"),
    ),
)
_QUICK = "series"  # its test is short, and needs no compiled code


class Session(NamedTuple):
    """A run of pytest. `ran` names its tests in order; the last of them `failed`, if any did.
    `error` says why it could not run them, if so."""

    ran: tuple[str, ...] = ()
    failed: bool = False
    error: str = ""


def _session(root: Path, scratch: Path, fault: Fault | None, tests: Sequence[str]) -> Session:
    """Test a fresh copy. Its path is always the same, since Numba keeps compiled code by path."""
    copy = scratch.resolve() / "copy"
    shutil.rmtree(copy, ignore_errors=True)
    copy.mkdir()
    for path in (root / name for name in _COPIED):
        if path.is_dir():
            shutil.copytree(path, copy / path.name, ignore=shutil.ignore_patterns("__pycache__"))
        elif path.is_file():
            shutil.copy2(path, copy)
    if fault:
        (copy / "certify" / "core" / fault.file).write_text(fault.planted(root), encoding="utf-8")
    record = copy / "results.xml"
    line = [sys.executable, "-m", "pytest", "-xq", f"--rootdir={copy}", f"--junitxml={record}"]
    line += ["-o", "junit_family=xunit1", *tests]  # this family records each test's file
    own = {"PYTHONPATH": str(copy), "CERTIFY_CACHE": str(scratch.resolve() / "cache")}
    # Bytecode that is kept outside the copy could carry a fault into the next run.
    environment = os.environ | own | {"PYTHONPYCACHEPREFIX": "", "PYTEST_ADDOPTS": ""}
    try:
        code = subprocess.run(
            line, cwd=copy, env=environment, capture_output=True, timeout=_TIME_LIMIT
        ).returncode
    except subprocess.TimeoutExpired:
        return Session(error="pytest ran out of time")
    results = ElementTree.parse(record).findall(".//testcase") if record.is_file() else []
    for result in results:
        if (error := result.find("error")) is not None:  # in collection, or in a fixture
            return Session(error=f"{result.get('name')}: {error.get('message', ''):.200}")
    failed = bool(results) and results[-1].find("failure") is not None
    if code != (pytest.ExitCode.TESTS_FAILED if failed else pytest.ExitCode.OK):
        return Session(error=f"pytest exited with {code}")
    return Session(tuple(f"{r.get('file')}::{r.get('name')}" for r in results), failed)


class Trial(NamedTuple):
    """`detail` is the test that caught the fault, or else why none did."""

    caught: bool
    detail: str


def trial(fault: Fault, root: Path, scratch: Path) -> Trial:
    """A fault is caught if a test fails with it, and the same tests up to that one pass without."""
    faulty = _session(root, scratch, fault, [f"tests/{path}" for path in fault.tests])
    if faulty.error:
        return Trial(False, f"the tests did not run: {faulty.error}")
    if not faulty.failed:
        return Trial(False, f"it survived {len(faulty.ran)} tests")
    sound = _session(root, scratch, None, faulty.ran)
    if sound.error:
        return Trial(False, f"the tests did not run without it: {sound.error}")
    if sound.failed:
        return Trial(False, f"{sound.ran[-1]} fails without it")
    return Trial(True, faulty.ran[-1].removeprefix("tests/"))


def measure(options: Options) -> Outcome:
    rows, failures = [], []
    for fault in (f for f in FAULTS if not options.quick or f.part == _QUICK):
        caught, detail = trial(fault, ROOT, options.scratch)
        print(f"{fault.part}: {detail}", file=sys.stderr, flush=True)
        rows.append([fault.part, fault.file, fault.slip, detail if caught else "none"])
        if not caught:
            failures.append(f"The fault in {fault.file} is not caught: {detail}.")
    total = f"The tests catch {len(rows) - len(failures)} of {len(rows)} faults."
    header = ("part", "file", "fault", "first test that fails")
    return Outcome(f"{total}\n\n{table(header, rows)}", tuple(failures))
