"""The question `[convergence]`."""

from functools import partial

from certify.core.theorems.convergence import ConvergenceSection, prove_premises
from certify.questions.convergence.keys import ConvergenceKeys
from certify.questions.convergence.result import ConvergenceResult
from certify.questions.interface import Kind
from certify.questions.outlook import outlook_on_cells

KIND = Kind(
    __name__,
    ConvergenceKeys,
    ConvergenceResult,
    ConvergenceSection,
    partial(outlook_on_cells, prove_premises, unless="the step contracts at every state"),
)
