"""The question `[mixing]`."""

from certify.core.theorems.distance import MixingTerms
from certify.questions.interface import Kind
from certify.questions.mixing.keys import MixingKeys
from certify.questions.mixing.outlook import outlook
from certify.questions.mixing.result import MixingResult

KIND = Kind(
    __name__,
    MixingKeys,
    MixingResult,
    MixingTerms.STREAM,
    outlook,
    routes=("pairs.solve", "last_step.solve", "boxes", "estimate"),
    paper=False,
)
