"""The question `[convergence]`."""

from certify.core.theorems.convergence import ConvergenceSection
from certify.questions.convergence.keys import ConvergenceKeys
from certify.questions.convergence.outlook import outlook
from certify.questions.convergence.result import ConvergenceResult
from certify.questions.interface import Kind

KIND = Kind(__name__, ConvergenceKeys, ConvergenceResult, ConvergenceSection.STREAM, outlook)
