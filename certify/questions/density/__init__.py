"""The question `[density]`."""

from certify.core.theorems.density import DensitySection
from certify.questions.density.keys import DensityKeys
from certify.questions.density.outlook import outlook
from certify.questions.density.result import DensityResult
from certify.questions.interface import Kind

KIND = Kind(__name__, DensityKeys, DensityResult, DensitySection.STREAM, outlook, listed=False)
