"""Average run lengths of control charts: our brackets against the R package spc.

spc solves the same integral equations by quadrature, at its default settings, and gives no bound on
its error. Each tool is timed in its own process with its libraries loaded. Our time runs from the
model's text to the audited bracket.
"""

from __future__ import annotations

import math
import shutil
import subprocess
from functools import partial
from typing import NamedTuple

import certify
from benchmarks.generated import LINE
from benchmarks.harness import Options, Outcome, figure, timed
from certify.report.text import table
from certify.results import Value, numbers

PRECISION = 1e-6
_R_TIMING = """
clock <- function(f) {
  calls <- 0; began <- Sys.time()
  repeat { value <- f(); calls <- calls + 1; if (Sys.time() - began > 0.1) break }
  cat(sprintf("%.17g %.6g\\n", value, as.numeric(Sys.time() - began, units = "secs") / calls))
}
"""


class Chart(NamedTuple):
    """`call` computes the same run length in R."""

    name: str
    step: str
    noise: str
    until: str
    start: float
    call: str


def _cusum(k: float, h: float, mu: float, start: float = 0) -> Chart:
    name = f"CUSUM k={k} h={h} mu={mu}" + f" from {start}" * bool(start)
    call = f"xcusum.arl({k}, {h}, {mu}, hs={start})"
    return Chart(name, f"max(x + Z - {k}, 0)", f"normal({mu}, 1)", f"x > {h}", start, call)


def _ewma(lam: float, c: float, mu: float, floor: float | None = None) -> Chart:
    step, sd = f"(1 - {lam}) * x + {lam} * Z", math.sqrt(lam / (2 - lam))
    name, noise = f"EWMA lambda={lam} c={c} mu={mu}", f"normal({mu}, 1)"
    if floor is None:
        call = f'xewma.arl({lam}, {c}, {mu}, sided="two")'
        return Chart(name, step, noise, f"abs(x) > {c * sd}", 0, call)
    call, step = f"xewma.arl({lam}, {c}, {mu}, zr={floor})", f"max({step}, {floor * sd})"
    return Chart(f"{name}, reflected at {floor}", step, noise, f"x > {c * sd}", 0, call)


def _roberts(k: float, g: float, mu: float) -> Chart:
    """spc needs a reflecting barrier, and is given one that is too low to matter much."""
    step = f"max((1 + x) * exp({2 * k} * (Z - {k})), exp(-6))"
    call = f"xgrsr.arl({k}, {g}, {mu}, zr=-6, MPT=TRUE)"
    return Chart(
        f"Shiryaev-Roberts k={k} g={g} mu={mu}", step, f"normal({mu}, 1)", f"x > exp({g})", 0, call
    )


def _variance(df: int, k: float, h: float) -> Chart:
    noise, call = f"gamma({df / 2}, rate={df / 2})", f"scusum.arl({k}, {h}, 1, {df})"
    return Chart(
        f"CUSUM of S^2 df={df} k={k} h={h}", f"max(x + Z - {k}, 0)", noise, f"x > {h}", 0, call
    )


CHARTS = (
    _cusum(0.5, 4, 0),
    _cusum(0.5, 4, 1),
    _cusum(0.5, 5, 0, 2.5),
    _cusum(0.25, 8, 0),
    _cusum(0.5, 10, 0),
    _cusum(0.1, 25, 0),
    _ewma(0.25, 3, 0),
    _ewma(0.1, 2.814, 0),
    _ewma(0.1, 2.814, 1),
    _ewma(0.02, 2.5, 0),
    _ewma(0.005, 2.7, 0),
    _ewma(0.001, 2, 0),
    _ewma(0.1, 2.5, 0, 0),
    _ewma(0.05, 2.5, 0.5, -4),
    _roberts(0.5, 6, 0),
    _roberts(0.5, 6, 1),
    _variance(2, 1.5, 6),
    _variance(3, 1.3, 4),
    _variance(4, 1.46, 2.9),
    _ewma(0.1, 3, 0)._replace(
        name="EWMA lambda=0.1 c=3, Student df=5",
        noise="student_t(5)",
        call="xtewma.arl(0.1, 3, 5, 0)",
    ),
)


def _ours(chart: Chart) -> Value:
    state, noise = {"x": LINE}, {"Z": chart.noise}
    chain = certify.Chain({"x": chart.step}, state=state, noise=noise)
    found = chain.passage(until=chart.until, at=[{"x": chart.start}], precision=PRECISION)
    value: Value = found.values[0]
    return value


def _theirs(charts: tuple[Chart, ...]) -> list[tuple[float, float]] | None:
    """Each value and its time, or None if spc is missing."""
    if not (rscript := shutil.which("Rscript")):
        return None
    calls = "".join(f"clock(function() {chart.call})\n" for chart in charts)
    script = f'if (!requireNamespace("spc")) quit(status=3)\nlibrary(spc)\n{_R_TIMING}{calls}'
    done = subprocess.run([rscript, "-"], input=script, capture_output=True, text=True, timeout=600)
    if done.returncode == 3:
        return None
    done.check_returncode()
    return [(float(a), float(b)) for a, b in map(str.split, done.stdout.splitlines())]


def measure(options: Options) -> Outcome:
    charts = CHARTS[: 2 if options.quick else None]
    theirs, rows, failures = _theirs(charts), [], []
    _ours(charts[0])  # loads the compiled functions
    for k, chart in enumerate(charts):
        seconds, value = timed(partial(_ours, chart), 1 if options.quick else 3)
        if not (bracket := value.bracket):
            failures.append(f"{chart.name}: there is no bracket")
            continue
        width = (bracket.upper - bracket.lower) / bracket.lower
        rows.append([chart.name, numbers.interval(bracket), f"{width:.0e}", figure(1000 * seconds)])
        if theirs:
            other, taken = theirs[k]
            miss = max(bracket.lower - other, other - bracket.upper) / bracket.lower
            rows[-1] += [f"{other:.12g}", f"{miss:.0e}" if miss > 0 else "-", figure(1000 * taken)]
    heads = ["chart", "bracket", "width", "certify (ms)"]
    heads += ["spc", "outside by", "spc (ms)"] * bool(theirs)
    missing = "\n\nThe R package spc is missing, so it is left out. Debian calls it r-cran-spc."
    return Outcome(table(heads, rows) + missing * (not theirs), tuple(failures))
