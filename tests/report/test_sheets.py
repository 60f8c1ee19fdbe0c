"""A figure shows the whole claim, and its data lie beside it."""

import csv
import io
import pickle
from dataclasses import replace

import numpy as np
import pytest

from certify import report
from certify.core.theorems.convergence import GeometricBound, PolynomialBound
from certify.questions.convergence.crosscheck import Coupling, distance_plot
from certify.report import exhibits, figures, sheets
from certify.results import Curve, Plot, Surface, labels
from certify.results.plots import unclaimed

X = np.array([0.0, 1.0, 2.0])


def rows(plot):
    return list(csv.reader(io.StringIO(sheets.sheet(plot).decode())))


def test_estimates_and_brackets_have_their_own_columns_and_all_their_digits():
    estimate = Curve("seen", X, np.array([1 / 3, np.nan, -2]), error=np.array([0.5, np.nan, 1]))
    bracket = Curve("bracket", X[:1], np.array([0.1]), "band", np.array([np.inf]))
    assert rows(Plot("p", "", "x", labels.U, (estimate, bracket))) == [
        ["series", "x", "u", "standard error", "lower", "upper"],
        ["seen", "0.0", repr(1 / 3), "0.5", "", ""],
        ["seen", "2.0", "-2.0", "1.0", "", ""],
        ["bracket", "0.0", "", "", "0.1", "inf"],
    ]


def test_a_surface_is_written_with_its_states():
    surface = Surface("sum", X, X[:2] * 10, np.add.outer(X, X[:2] * 10))
    _, *found = rows(Plot("p", "", "a", "b", surfaces=(surface,)))
    assert len(found) == 6
    assert all(float(a) + float(b) == float(value) for _, a, b, value in found)


@pytest.mark.parametrize("name", ["=1+1", "@SUM(A1)", "-x", '+a,"b"\n'])
def test_a_name_stays_text_in_a_spreadsheet(name):
    header, first, *_ = rows(Plot("p", "", name, name, (Curve(name, X, X),)))
    assert {header[1], header[2], first[0]} == {f"'{name.strip()}"}


def test_only_a_formula_is_parsed():
    def drawn(label):
        return figures.png(Plot("p", "", label, "y", (Curve("", X, X),)))

    formula = pickle.loads(pickle.dumps(labels.wasserstein(False)))
    assert drawn(formula) not in (drawn(formula.mathtext), drawn(str(formula)))
    assert formula.mathtext == labels.wasserstein(False).mathtext


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("bound", "steps"),
    [
        (GeometricBound(rate=0.9, premultiplier=1), 44),
        (GeometricBound(rate=0.9, premultiplier=0.001), 0),
        (PolynomialBound(order=2, constant=1e7), 10**9 - 1),
    ],
)
def test_the_distance_is_drawn_up_to_the_certified_steps(bound, steps):
    n = np.arange(20.0)
    coupling = Coupling(100, n, 0.5**n, 0.5**n / 10, 0.5**n / 2, 0.5**n)
    (plot,) = distance_plot(coupling, [bound], 0.01, steps)
    certified, above, below, tolerance, mark = plot.curves
    assert certified.y[certified.x == steps] <= 0.01 * (1 + 1e-12)
    assert certified.x.max() > steps and tolerance.x.max() > steps
    assert (mark.x.tolist(), mark.y.tolist()) == ([steps], [0.01])
    assert above.error is not None and below.error is not None
    assert plot.stretched == (steps > 1000)
    assert figures.png(plot)
    assert not any(c.label.startswith("certified") for c in unclaimed(plot).curves)


def test_the_data_are_linked_and_withdrawn_with_their_figure(made_run, tmp_path):
    page, _ = report.write(made_run, tmp_path)
    assert "(convergence-bound.csv)" in page.read_text()
    assert (tmp_path / "convergence-bound.csv").exists()
    (tmp_path / "mine.csv").write_text("mine")
    bare = replace(made_run.answers["convergence"], plots=())
    report.write(replace(made_run, answers={"convergence": bare}), tmp_path)
    assert [path.name for path in tmp_path.glob("*.csv")] == ["mine.csv"]


def test_too_many_points_are_not_written(monkeypatch):
    monkeypatch.setattr(sheets, "MOST_POINTS", 2)
    plot = Plot("p", "", "x", "y", (Curve("", X, X),))
    assert list(exhibits.files(plot, "p")) == ["p.png"]
    assert ".csv" not in exhibits.markdown(plot, "p")
