"""A figure never costs the answer."""

import math
from dataclasses import replace

import numpy as np
import pytest

from certify import report
from certify.case.case import Settings
from certify.core import Escapes, runtime
from certify.core.model.chain import Axis
from certify.questions.pictures import guarded, picture
from certify.report import figures
from certify.simulation.frame import Frame, grid


def with_plots(run, plots):
    return replace(run, answers={"convergence": replace(run.answers["convergence"], plots=plots)})


def test_the_last_line_of_a_grid_varies_fastest():
    lines = [np.array([1.0, 2]), np.array([3.0]), np.array([4.0, 5])]
    assert grid(lines).T.tolist() == [[1, 3, 4], [1, 3, 5], [2, 3, 4], [2, 3, 5]]


def test_a_slice_of_200_coordinates_is_plotted():
    axes = tuple(Axis(f"x[{i}]", 0, 2) for i in range(200))
    frame = Frame.of(axes, np.zeros(200), np.full(200, 2.0))
    (surface,) = picture("sum", "", "", frame, {"sum": lambda x: x.sum(axis=0)}).surfaces
    assert surface.values == pytest.approx(np.add.outer(surface.x, surface.y) + 198)


@pytest.mark.parametrize(
    ("compute", "cause"), [(lambda: 1 / 0, "ZeroDivisionError"), (runtime.checkpoint, "time limit")]
)
def test_a_plot_that_cannot_be_computed_becomes_a_sentence(made_run, compute, cause):
    with runtime.using(stop=-math.inf):
        plots = guarded("V", compute)
    document = report.render(with_plots(made_run, plots))
    assert not document.files
    assert "is left out" in document.text
    assert cause in document.text


def test_bad_input_found_by_a_plot_is_still_refused():
    def escape():
        raise Escapes("the chain leaves its declared domain")

    with pytest.raises(Escapes):
        guarded("V", escape)


def test_a_plot_that_cannot_be_drawn_becomes_a_sentence(made_run, monkeypatch):
    monkeypatch.setattr(figures, "png", lambda plot: 1 / 0)
    document = report.render(made_run)
    assert not document.files
    assert "is left out" in document.text
    assert "3,251" in document.text


def test_no_figure_is_drawn_once_the_time_is_up(made_run):
    case = replace(made_run.case, settings=Settings(time_limit=2))
    document = report.render(replace(made_run, case=case, seconds=5.0))
    assert not document.files
    assert "is left out: the time limit" in document.text
