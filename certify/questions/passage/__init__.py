"""The question `[passage]`."""

from functools import partial

from certify.core.theorems.passage import PassageSection, prove_premises
from certify.questions.interface import Kind
from certify.questions.outlook import outlook_on_cells
from certify.questions.passage.keys import PassageKeys
from certify.questions.passage.result import PassageResult

KIND = Kind(
    __name__,
    PassageKeys,
    PassageResult,
    PassageSection.STREAM,
    partial(outlook_on_cells, prove_premises, unless="paths can bracket u at the states of `at`"),
    routes=(
        "series.solve",
        "relative.route:before_paths",
        "paths.solve",
        "relative.route:after_paths",
        "solve",
    ),
    adds=lambda question: question.law is not None,
)
